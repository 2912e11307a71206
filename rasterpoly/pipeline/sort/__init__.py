"""Sort: link corners into rings and polygons, and join sheets along their seams."""
