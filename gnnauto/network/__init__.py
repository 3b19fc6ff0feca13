"""A network as plain data, and its predictions on NumPy arrays. Nothing here needs TensorFlow."""
