"""Read a data file as people save it: the same table as from a clean one, or a clear refusal."""

from .dates import read_dated
from .formats import read_table
from .options import FileOptions

__all__ = ["FileOptions", "read_dated", "read_table"]
