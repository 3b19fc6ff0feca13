"""Numba kernels for the ops. Only `bridge` knows TensorFlow; the rest works on NumPy arrays."""
