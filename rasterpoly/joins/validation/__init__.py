"""Checking the crossing test and the pipeline: `validate`, and `cross_validate` within it."""
