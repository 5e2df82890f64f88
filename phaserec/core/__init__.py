"""Errors, seeds, resources, atomic files and the cache: nothing about physics."""
