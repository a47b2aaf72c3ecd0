"""The ordered probit: each model integrated numerically."""
