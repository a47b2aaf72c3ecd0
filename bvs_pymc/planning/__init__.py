"""Choosing the units of a panel to treat, and for how long, from its history."""
