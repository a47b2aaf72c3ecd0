"""The file: netCDF 4, followed by one line with the SHA-256 of all that comes before it.

HDF5, on which netCDF 4 rests, ignores bytes past its own end. It can crash when a disk fills, and
hang on damaged metadata. So it only ever writes to memory, and reads bytes that have been checked.
"""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager

import xarray as xr

FORMAT_VERSION = 2

_VERSION_KEY = "bvs_pymc_format"
_OWN_GROUPS = ("bvs_fit", "bvs_impact")
_CHECKSUM_LABEL = b"\nbvs_pymc sha256 "
_CHECKSUM_LENGTH = len(_CHECKSUM_LABEL) + 64 + 1


def as_bytes(idata: xr.DataTree, document: xr.Dataset) -> bytes:
    """The file that holds ArviZ's groups and a packed document."""
    tree = idata.copy(deep=False)
    tree["bvs_fit"] = xr.DataTree(document)
    tree.attrs = {**tree.attrs, _VERSION_KEY: FORMAT_VERSION}
    body = tree.to_netcdf(engine="h5netcdf")
    return b"".join([body, _checksum(body)])


def from_bytes(content: bytes, name: str) -> tuple[int, xr.DataTree, dict[str, xr.Dataset]]:
    """A file's format version, ArviZ's groups, and our own. `name` is for messages."""
    body, last_line = memoryview(content)[:-_CHECKSUM_LENGTH], content[-_CHECKSUM_LENGTH:]
    has_checksum = last_line.startswith(_CHECKSUM_LABEL)
    if has_checksum and last_line != _checksum(body):
        raise ValueError(f"{name} is damaged, or was edited: it does not match its checksum.")
    with refusing(f"{name} is cut off, damaged, or no netCDF file"):
        tree = xr.load_datatree(io.BytesIO(content), engine="h5netcdf", phony_dims="access")
        version = int(tree.attrs.pop(_VERSION_KEY, 0))
    if version < 1:
        raise ValueError(f"{name} is a netCDF file, but not one that bvs_pymc saved.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{name} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade bvs_pymc."
        )
    if version > 1 and not has_checksum:
        raise ValueError(f"{name} is damaged, or was edited: its checksum is missing.")
    groups = {group: tree[group].to_dataset() for group in _OWN_GROUPS if group in tree.children}
    return version, tree.drop_nodes(list(groups)), groups


@contextmanager
def refusing(verdict: str) -> Iterator[None]:
    """Turn any failure into a ValueError, since bad contents fail in each library's own way."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        reason = f"{error} is missing or unknown." if isinstance(error, KeyError) else error
        raise ValueError(f"{verdict}: {reason}") from error


def _checksum(body: bytes | memoryview) -> bytes:
    return _CHECKSUM_LABEL + hashlib.sha256(body).hexdigest().encode() + b"\n"
