"""The one result type, with its tables, diagnostics and predictions."""
