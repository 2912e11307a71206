"""The crossing-number test and its grid index. Knows only NumPy and Numba."""
