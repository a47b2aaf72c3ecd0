"""The ordered probit."""
