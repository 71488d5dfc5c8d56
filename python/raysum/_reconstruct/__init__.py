"""Filtered back projection and the solvers, on arrays."""
