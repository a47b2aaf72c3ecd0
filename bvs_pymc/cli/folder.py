"""Write a set of files into a folder, so that a failure leaves what was there whole."""

import os
from collections.abc import Mapping
from pathlib import Path

from bvs_pymc.support.files import replace_files

#: Lists the files of the last run: the only ones that the next may replace or remove.
_LEDGER = ".bvs-files"


def check_folder(flag: str, folder: Path) -> None:
    """Refuse a place that cannot be written, before any long work is done."""
    existing = next(place for place in [folder, *folder.absolute().parents] if place.exists())
    if not existing.is_dir():
        raise ValueError(f"{flag} needs a folder, but {existing} is a file.")
    if not os.access(existing, os.W_OK):
        raise ValueError(f"{flag} cannot write in {existing}.")


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace the files of an earlier run with `files`, and touch nothing else in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    ledger = folder / _LEDGER
    listed = ledger.read_text(encoding="utf-8").splitlines() if ledger.exists() else []
    earlier = {path.name for path in folder.iterdir() if path.name in listed and path.is_file()}
    for name in files:
        if name not in earlier and os.path.lexists(folder / name):
            raise ValueError(
                f"{folder / name} exists and is not from an earlier run, so nothing was written. "
                "Move it, or choose another --out."
            )
    replace_files(folder, {**files, _LEDGER: "\n".join(files).encode()}, earlier - files.keys())
