"""The door for points, which is `reader.py`."""
