"""The linear model: a compiled tree of subsets, or a short list of models."""
