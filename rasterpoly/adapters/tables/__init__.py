"""Reading vector, Parquet and CSV files, for points, polygons and legends alike."""
