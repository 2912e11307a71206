"""Points in polygons: queries, joins and cross-validation."""
