"""Sprites to outlines. Each public function has a file:

- outline.py: `outline`
- convex.py: `convex_parts`
- write_outlines.py: `write_outlines`

An image is read by texture.py, and cutter.py makes flat polygons of it, with tracing.py and
fitting.py. The geometry behind vertex budgets and convex pieces is in shaping/.
"""
