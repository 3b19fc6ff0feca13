"""Networks and the loop that trains them. Importing its modules imports TensorFlow."""
