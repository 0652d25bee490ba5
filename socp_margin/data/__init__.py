"""What users give us: arrays, data frames, labels, Dask collections and files."""
