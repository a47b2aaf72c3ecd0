"""Causal impact: what a series would have done, and the checks on that forecast."""
