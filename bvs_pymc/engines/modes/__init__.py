"""The search for the posterior's modes, which tells both samplers where to start and to jump."""
