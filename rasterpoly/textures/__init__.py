"""Sprites to outlines and convex pieces."""
