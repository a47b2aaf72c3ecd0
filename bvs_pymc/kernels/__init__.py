"""Compiled likelihoods that both samplers use."""
