"""The door for rasters and pictures. `sources` opens them, and `raster.py` applies the options."""
