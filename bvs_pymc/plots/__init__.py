"""Plots, one a file. Each takes a result and keyword options, and returns a matplotlib Figure."""
