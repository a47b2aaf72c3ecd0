"""Where ``pm.sample`` runs its chains, and how Ctrl-C gets out of it."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def process_options(cores: int) -> dict[str, Any]:
    """Arguments for ``pm.sample``: forked chains where that is safe, or else one after another.

    A process that is not forked imports the user's script again, and so would start the fit anew.
    """
    # Given no start method, PyMC would fix the default one for the rest of the user's program.
    if _may_fork():
        return {"cores": cores, "mp_ctx": "fork", "blas_cores": None}
    return {"cores": 1, "mp_ctx": "spawn", "blas_cores": None}


def _may_fork() -> bool:
    default = multiprocessing.get_all_start_methods()[0]
    return (
        (multiprocessing.get_start_method(allow_none=True) or default) == "fork"
        and sys.platform != "darwin"  # Apple's BLAS crashes in a forked process.
        and not multiprocessing.current_process().daemon  # A Pool's worker may have no children.
        and threading.current_thread() is threading.main_thread()  # Others may be holding locks.
    )


class _Interrupted(BaseException):
    """Ctrl-C, in a form that PyMC does not swallow to return a shorter trace."""


@contextmanager
def interruptible() -> Iterator[None]:
    """Make Ctrl-C in ``pm.sample`` raise KeyboardInterrupt."""
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield
        return
    parent = os.getpid()

    def interrupt(*_: Any) -> None:
        raise _Interrupted if os.getpid() == parent else KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except _Interrupted:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
