"""Points in polygons. The public names are here:

- points.py: `contains_xy`, `locate`, `crossings` and `PolygonIndex`
- sjoin.py: `sjoin`
- join.py: `join` and `summarize`
- validation/: `validate` and `cross_validate`
"""
