"""GeoDataFrames to files and pictures."""
