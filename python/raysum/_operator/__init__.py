"""The operators that users hold: the projector, its transpose, and their forms for SciPy."""
