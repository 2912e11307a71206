"""The crossing-number test and its index. Knows only NumPy and Numba. Start with `index.py`."""
