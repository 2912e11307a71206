"""Between other libraries' objects and the flat arrays of the pipeline and the crossing test."""
