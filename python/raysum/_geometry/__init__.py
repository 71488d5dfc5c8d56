"""Grids and scans as values, and their pictures."""
