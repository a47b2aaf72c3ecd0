"""Write a set of files into a folder, so that a failure leaves what was there whole."""

import os
import signal
import tempfile
from collections.abc import Mapping
from pathlib import Path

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
    files = {**files, _LEDGER: "\n".join(files).encode()}
    with tempfile.TemporaryDirectory(dir=folder, prefix=".bvs-") as staging:
        for name, content in files.items():
            Path(staging, name).write_bytes(content)
        # Only renames remain, and Ctrl-C between two of them would mix two runs.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            for name in files:
                Path(staging, name).replace(folder / name)
            for name in earlier - files.keys():
                (folder / name).unlink()
        finally:
            signal.signal(signal.SIGINT, handler)
