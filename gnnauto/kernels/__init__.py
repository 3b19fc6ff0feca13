"""Numba kernels on NumPy arrays. Each is loaded, or compiled, when it is first launched."""
