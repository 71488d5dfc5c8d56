"""The linear maps on the arrays of PyTorch, JAX and CuPy: on their streams, with gradients, and in compiled graphs."""
