"""Entropies, optimal measurements and generalisation bounds."""
