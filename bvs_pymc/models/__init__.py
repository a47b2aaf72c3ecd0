"""The builders. Each declares its PyMC model, and hands arrays to a route."""
