"""From a formula and a table to the columns that every route works on."""
