"""A progress bar, and a notice of compiling. Each appears only if the work lasts."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

POLL_SECONDS = 0.1
_SECONDS_BEFORE_BAR = 0.5
_SECONDS_BEFORE_NOTICE = 1.0
_NOTICE = (
    "bvs_pymc is compiling its code for this kind of model, which takes some seconds. The result "
    "is kept on disk, so later fits start at once."
)

_watched: list[Progress] = []
"""The work that is under way, and whose progress the user asked to see."""


class CompileNotice:
    """Says once why there is a wait. numba reports to it, for our code and for PyTensor's."""

    def __init__(self) -> None:
        self._seconds, self._began, self._given = 0.0, list[float](), False

    @property
    def compiling(self) -> bool:
        """Whether any function is being compiled."""
        return bool(self._began)

    def on_start(self, event: object) -> None:
        """A function begins to compile, perhaps for another that is compiling."""
        self._began.append(time.monotonic())
        self._give_if_due(self._seconds + self._began[-1] - self._began[0])

    def on_end(self, event: object) -> None:
        """The latest function is compiled."""
        began = self._began.pop() if self._began else time.monotonic()
        if not self._began:
            self._seconds += time.monotonic() - began

    def _give_if_due(self, seconds: float) -> None:
        if _watched and not self._given and seconds > _SECONDS_BEFORE_NOTICE:
            self._given = True
            print(_NOTICE, file=sys.stderr, flush=True)


class Progress:
    """The share that is `done` of each of some tasks. The bar goes when `stack` closes."""

    def __init__(self, label: str, count: int, wanted: bool, stack: ExitStack) -> None:
        self.done = [0.0] * count
        self._label, self._stack = label, stack
        self._due = time.monotonic() + _SECONDS_BEFORE_BAR if wanted else math.inf
        self._show: Callable[[float], None] | None = None
        if wanted:
            _watched.append(self)
            stack.callback(_watched.remove, self)

    def refresh(self) -> None:
        """Show what `done` now holds."""
        if time.monotonic() < self._due:
            return
        if self._show is None:
            self._show = self._stack.enter_context(_bar(self._label))
        self._show(sum(self.done) / len(self.done))
        self._due = time.monotonic() + POLL_SECONDS / 2


@contextmanager
def _bar(label: str) -> Iterator[Callable[[float], None]]:
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    if console.is_jupyter:  # there, rich's own bar needs ipywidgets
        from IPython.display import HTML, display

        line = display(HTML(label), display_id=True)
        try:
            yield lambda share: line.update(HTML(f'{label} <progress value="{share}"></progress>'))
        finally:
            line.update(HTML(""))
        return
    if not console.is_terminal:
        yield lambda share: None
        return
    with rich.progress.Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)
