"""Labelled examples, and what is cheap to know about them."""
