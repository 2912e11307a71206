"""Collision shapes from outlines: a vertex budget, and convex pieces. Knows only NumPy and Numba."""
