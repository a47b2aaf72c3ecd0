"""Running independent tasks on threads or an executor, with a progress bar and a prompt Ctrl-C."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

import numpy as np

from bvs_pymc.arguments import check_count

type Tick = Callable[[float], None]
"""A task reports the share of itself that it has just finished. After Ctrl-C, that raises."""

type Task[T] = Callable[[Tick], T]

PREPARING = "Preparing (the first run compiles)"

_POLL_SECONDS = 0.1
_SECONDS_BEFORE_BAR = 0.5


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
        if self.cores is not None:
            return self.cores
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1

    def generators(self, count: int) -> list[np.random.Generator]:
        """Independent streams, one for each task, so that scheduling cannot change a result."""
        return np.random.default_rng(self.random_seed).spawn(count)


def ignore_progress(share: float) -> None:
    """The `Tick` of a task that nobody watches."""


def run_tasks[T](tasks: Sequence[Task[T]], label: str, run: Run) -> Iterator[T]:
    """Yield each task's result, in order. Tasks for an executor must be picklable."""
    with ExitStack() as stack:
        progress = Progress(label, len(tasks), run.progressbar, stack)
        if run.executor is None:
            yield from _on_threads(tasks, run.workers, progress)
        else:
            yield from _on_executor(tasks, run.executor, progress)


def run_task[T](task: Task[T], label: str, run: Run) -> T:
    """Run one task off the main thread, which compiled code would keep from seeing Ctrl-C."""
    [result] = run_tasks([task], label, Run(progressbar=run.progressbar))
    return result


class Progress:
    """The share done of each task. The bar appears only if the work lasts."""

    def __init__(self, label: str, count: int, wanted: bool, stack: ExitStack) -> None:
        self.done = [0.0] * count
        self._label, self._stack = label, stack
        self._due = time.monotonic() + _SECONDS_BEFORE_BAR if wanted else np.inf
        self._show: Callable[[], None] | None = None

    def refresh(self) -> None:
        """Show what `done` now holds."""
        if self._show is None and time.monotonic() > self._due:
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = Bar(
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            line = self._stack.enter_context(bar).add_task(self._label, total=len(self.done))
            self._show = lambda: bar.update(line, completed=sum(self.done))
        if self._show is not None:
            self._show()

    def wait_for[T](self, index: int, result: Callable[[float], T]) -> T:
        """Wait for a task, whose `result` takes a timeout, and keep the bar moving."""
        self.refresh()
        while True:
            try:
                value = result(_POLL_SECONDS)
            except (TimeoutError, multiprocessing.TimeoutError):
                self.refresh()
            else:
                self.done[index] = 1.0
                return value


def _on_threads[T](tasks: Sequence[Task[T]], workers: int, progress: Progress) -> Iterator[T]:
    stopped = threading.Event()

    def attempt(index: int) -> T:
        def tick(share: float) -> None:
            if stopped.is_set():
                raise CancelledError
            progress.done[index] += share

        tick(0.0)
        return tasks[index](tick)

    # This pool's threads are daemons: one that is busy compiling does not hold up an exit.
    with ThreadPool(max(1, min(workers, len(tasks)))) as pool:
        try:
            results = pool.imap(attempt, range(len(tasks)))
            for index in range(len(tasks)):
                yield progress.wait_for(index, results.next)
        finally:
            stopped.set()


def _on_executor[T](
    tasks: Sequence[Task[T]], executor: Executor, progress: Progress
) -> Iterator[T]:
    futures = [executor.submit(task, ignore_progress) for task in tasks][::-1]
    try:
        for index in range(len(tasks)):
            yield progress.wait_for(index, futures[-1].result)
            futures.pop()
    finally:
        for future in futures:
            future.cancel()
