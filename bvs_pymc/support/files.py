"""Writing files whole or not at all."""

import os
import signal
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_STOPS = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def replace_files(folder: Path, files: Mapping[str, bytes], remove: Collection[str] = ()) -> None:
    """Write `files` into `folder`, and delete those named in `remove`.

    Nothing is replaced until every file is on the disk, so a failure leaves the folder as it was.
    """
    # A stop in here would mix old files with new, or leave the drafts behind.
    with stops_deferred(), TemporaryDirectory(dir=folder, prefix=".bvs-") as staging:
        for name, content in files.items():
            _write_draft(Path(staging, name), content, folder / name)
        for name in files:
            Path(staging, name).replace(folder / name)
        for name in remove:
            (folder / name).unlink()


def _write_draft(draft: Path, content: bytes, target: Path) -> None:
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    if target.exists():
        draft.chmod(target.stat().st_mode)


@contextmanager
def stops_deferred() -> Iterator[None]:
    """Hold back Ctrl-C and its kin until the block has ended."""
    received: list[int] = []
    try:
        with ExitStack() as handlers:
            # Python lets only the main thread set a handler, and cannot put back one set from C.
            if threading.current_thread() is threading.main_thread():
                for stop in (stop for stop in _STOPS if signal.getsignal(stop) is not None):
                    earlier = signal.signal(stop, lambda number, _: received.append(number))
                    handlers.callback(signal.signal, stop, earlier)
            yield
    finally:
        for number in received:
            signal.raise_signal(number)
