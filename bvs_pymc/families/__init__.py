"""The model families, each a folder, and what their builders share."""
