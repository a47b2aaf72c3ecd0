"""Cross-validation of the whole procedure, with the selection repeated in each fold."""
