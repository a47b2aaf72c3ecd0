"""The saved file, as docs/saving.md states it: a document as JSON and arrays, in netCDF."""
