"""Structural time series."""
