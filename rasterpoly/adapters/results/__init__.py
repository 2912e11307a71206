"""The pipeline's rows as frames, Arrow arrays or GeoJSON-like mappings."""
