"""Read a data file as people save it: the same table as from a clean one, or a clear refusal."""

from .dates import read_dated
from .formats import read_table
from .long import Long, read_long
from .options import LAYOUT, FileOptions, LongOptions

__all__ = ["LAYOUT", "FileOptions", "Long", "LongOptions", "read_dated", "read_long", "read_table"]
