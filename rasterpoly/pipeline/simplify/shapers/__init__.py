"""Ways to shape an arc. Each takes arcs, their lines so far and a guard, and returns new lines."""
