"""Reprojecting without opening gaps: to degrees for GeoJSON, and to any CRS for `to_crs`."""
