"""Running chains side by side. PyMC's steps hold Python's lock, so threads would not help."""

import gc
import multiprocessing
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from bvs_pymc.support.parallel import Run, Task, run_tasks
from bvs_pymc.support.progress import POLL_SECONDS, Progress


def run_in_processes[T](tasks: Sequence[Task[T]], label: str, run: Run) -> Iterator[T]:
    """`run_tasks` in forked processes where that is safe, and otherwise one after another.

    A process that is not forked imports the user's script again, and so would start the fit anew.
    """
    if (count := min(run.workers, len(tasks))) == 1 or not _may_fork():
        yield from run_tasks(tasks, label, replace(run, cores=1))
        return
    context, pipes = multiprocessing.get_context("fork"), []
    with ExitStack() as stack:
        progress = Progress(label, len(tasks), run.progressbar, stack)
        progress.done = context.RawArray("d", len(tasks))
        for first in range(count):
            receiver, sender = context.Pipe(duplex=False)
            arguments = tasks, range(first, len(tasks), count), progress.done, receiver, sender
            process = context.Process(target=_serve, args=arguments, daemon=True)
            process.start()
            sender.close()
            stack.callback(process.join)
            stack.callback(process.kill)
            pipes.append(stack.enter_context(receiver))
        for index in range(len(tasks)):
            while not pipes[index % count].poll(POLL_SECONDS):
                progress.refresh()
            try:
                result = pipes[index % count].recv()
            except EOFError:
                raise OSError("A chain's process was killed, perhaps for lack of memory.") from None
            if isinstance(result, Exception):
                raise result
            yield result


def _serve(tasks: Sequence[Task[Any]], own: range, done: Any, receiver: Any, sender: Any) -> None:
    def tick(index: int, share: float) -> None:
        done[index] += share

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and ends this one.
    receiver.close()  # If the parent dies, a send then fails, and does not wait for ever.
    gc.freeze()  # A collection would touch, and so copy, every object that came from the parent.
    for index in own:
        try:
            sender.send(tasks[index](partial(tick, index)))
        except Exception as error:
            sender.send(error)


def _may_fork() -> bool:
    return (
        sys.platform == "linux"  # Windows cannot fork, and Apple's BLAS crashes after one.
        and multiprocessing.get_start_method(allow_none=True) != "spawn"  # The user's choice.
        and not multiprocessing.current_process().daemon  # A Pool's worker may have no children.
        and threading.current_thread() is threading.main_thread()  # Others may be holding locks.
    )
