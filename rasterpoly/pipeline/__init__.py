"""Pixels to flat polygons: trace → sort → simplify. Knows only NumPy and Numba."""
