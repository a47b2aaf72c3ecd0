"""A folder for PyTensor's compiled code, for a user whose home cannot be written to."""

import atexit
import os
import shlex
import shutil
import sys
import tempfile
from configparser import RawConfigParser
from pathlib import Path


def provide_compile_folder() -> None:
    """Give PyTensor, which cannot be imported without a folder, one that lasts for this run."""
    if "pytensor" in sys.modules or os.name == "nt" or _user_chose_folder():
        return
    usual = Path.home() / ".pytensor"
    nearest = next(path for path in (usual, *usual.parents) if os.access(path, os.F_OK))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return
    folder = tempfile.mkdtemp(prefix="pytensor-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={shlex.quote(folder)},{flags}"


def _user_chose_folder() -> bool:
    files, settings = os.environ.get("PYTENSORRC", "~/.pytensorrc"), RawConfigParser()
    settings.read(Path(name).expanduser() for name in files.split(os.pathsep))
    in_file = settings.has_option("global", "base_compiledir")
    return in_file or "base_compiledir" in os.environ.get("PYTENSOR_FLAGS", "")
