"""Finds the files that make up a scan or a volume, from the path that the caller names."""
