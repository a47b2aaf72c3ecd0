"""Spike-and-slab selection inside a PyMC model of the user's own."""
