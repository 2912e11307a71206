"""Collision shapes: a vertex budget, and convex pieces. Knows only NumPy and Numba."""
