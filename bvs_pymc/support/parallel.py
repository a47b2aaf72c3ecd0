"""Running independent tasks on threads or an executor, with a progress bar and a prompt Ctrl-C."""

import atexit
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, wait
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from bvs_pymc.support.arguments import check_count
from bvs_pymc.support.progress import POLL_SECONDS, Progress

type Tick = Callable[[float], None]
"""A task reports the share of itself that it has just finished. After Ctrl-C, that raises."""

type Task[T] = Callable[[Tick], T]

_THREAD_NAME = "bvs_pymc task"
_SECONDS_TO_STOP = 0.3


@dataclass(frozen=True)
class Run:
    """How long a fit runs, and where. A length of None leaves the choice to the route."""

    draws: int | None = None
    tune: int | None = None
    chains: int = 4
    random_seed: int | np.random.Generator | None = None
    progressbar: bool = True
    cores: int | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        check_count("chains", self.chains, least=1)
        for name, least in (("draws", 4), ("tune", 0), ("cores", 1)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=least)
        if not isinstance(self.random_seed, np.random.Generator | None):
            check_count("random_seed", self.random_seed, least=0)

    @property
    def workers(self) -> int:
        """The number of threads or processes to use on this machine."""
        return self.cores or os.process_cpu_count() or 1

    def generators(self, count: int) -> list[np.random.Generator]:
        """Independent streams, one for each task, so that scheduling cannot change a result."""
        return np.random.default_rng(self.random_seed).spawn(count)


def ignore_progress(share: float) -> None:
    """The `Tick` of a task that nobody watches."""


def one_blas_thread() -> AbstractContextManager[object]:
    """For tasks that call BLAS: its own threads would fight with ours for the cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def run_tasks[T](tasks: Sequence[Task[T]], label: str, run: Run) -> Iterator[T]:
    """Yield each task's result, in order. Tasks for an executor must be picklable."""
    with ExitStack() as stack:
        progress = Progress(label, len(tasks), run.progressbar, stack)
        if run.executor is None:
            futures = _on_threads(tasks, run.workers, progress, stack)
        else:
            futures = deque(run.executor.submit(task, ignore_progress) for task in tasks)
        stack.callback(lambda: [future.cancel() for future in futures])
        for index in range(len(tasks)):
            progress.refresh()
            while not wait([futures[0]], POLL_SECONDS).done:
                progress.refresh()
            progress.done[index] = 1.0
            yield futures.popleft().result()


def run_task[T](task: Task[T], label: str, run: Run) -> T:
    """Run one task off the main thread, which compiled code would keep from seeing Ctrl-C."""
    [result] = run_tasks([task], label, Run(progressbar=run.progressbar))
    return result


def _on_threads[T](
    tasks: Sequence[Task[T]], workers: int, progress: Progress, stack: ExitStack
) -> deque[Future[T]]:
    """Unlike a ThreadPoolExecutor's, these threads do not hold up an exit while they compile."""
    futures: deque[Future[T]] = deque(Future() for _ in tasks)
    waiting, stopped = SimpleQueue[tuple[int, Future[T]]](), threading.Event()
    stack.callback(stopped.set)

    def tick(index: int, share: float) -> None:
        if stopped.is_set():
            raise CancelledError
        progress.done[index] += share

    def serve() -> None:
        with suppress(Empty):
            while not stopped.is_set():
                index, future = waiting.get_nowait()
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(_with_room(tasks[index], partial(tick, index)))
                    except BaseException as error:
                        future.set_exception(error)

    for entry in enumerate(futures):
        waiting.put(entry)
    for _ in range(min(workers, len(tasks))):
        threading.Thread(target=serve, name=_THREAD_NAME, daemon=True).start()
    return futures


def _with_room[T](task: Task[T], tick: Tick) -> T:
    """Run a task above one huge frame, for which Python sets aside a large block of its stack.

    It otherwise maps and unmaps a small block whenever a call crosses a block's end. In the deep
    recursion of compiling, that takes a sixth of the time.
    """
    return task(tick)


_with_room.__code__ = _with_room.__code__.replace(co_stacksize=2**17)


@atexit.register
def _halt_threads() -> None:
    """Keep the threads that Ctrl-C left behind out of native libraries, which an exit tears down.

    A task that computes stops at its next tick. One that compiles may not tick for a minute, so it
    is left waiting for the lock that guards every call to LLVM.
    """
    threads = [thread for thread in threading.enumerate() if thread.name == _THREAD_NAME]
    deadline = time.monotonic() + _SECONDS_TO_STOP
    for thread in threads:
        thread.join(deadline - time.monotonic())
    llvm = sys.modules.get("llvmlite.binding")  # numba loads it
    if llvm and any(thread.is_alive() for thread in threads):
        llvm.ffi.lib._lock.__enter__()
