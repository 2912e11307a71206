"""The one way to reproject, the antimeridian and the poles, and metres on the ground."""
