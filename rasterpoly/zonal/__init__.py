"""Polygons over pixels: `zonal_stats` and `rasterize`, on the crossing test's scanline."""
