"""Points in polygons. The public names are here:

- points.py: `contains_xy`, `locate`, `crossings` and `PolygonIndex`
- sjoin.py and sjoin_nearest.py: those in place of GeoPandas'
- join.py and summarize.py: those for files of any size, which reading/ takes chunk by chunk
- validation/: `validate` and `cross_validate`
"""
