"""Circuits and states as tensor networks, planned by cotengra and run by JAX."""
