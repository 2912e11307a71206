"""Simplify: give each shared arc its final line, once for both of its sides.

`stage.py` runs it. `arcs.py` finds the arcs, `guard.py` says which new lines are safe, and
`style.py` lists the `shapers/`, each of which is one way to draw a line.
"""
