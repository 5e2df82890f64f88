"""Gates, architectures and noise."""
