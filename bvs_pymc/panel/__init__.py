"""The effect of a treatment on several units of a panel, each from its own start."""
