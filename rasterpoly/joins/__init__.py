"""Points in polygons.

- points.py has `contains_xy`, `locate`, `crossings` and `PolygonIndex`, over locator.py.
- The files named sjoin stand in for GeoPandas' `sjoin` and `sjoin_nearest`.
- join.py and summarize.py take points of any size: matcher.py pairs each chunk with the polygons,
  and rows.py or totals.py makes the result.
- validation/ has `validate` and `cross_validate`.
"""
