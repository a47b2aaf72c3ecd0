"""From a table's dates to a regular time axis."""
