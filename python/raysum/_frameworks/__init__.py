"""Calls on the arrays of PyTorch, JAX and CuPy."""
