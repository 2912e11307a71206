"""The door for polygons, which is `reader.py`."""
