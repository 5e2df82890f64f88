"""Hamiltonians, their phases and their ground states."""
