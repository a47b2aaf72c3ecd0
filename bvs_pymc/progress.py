"""A progress bar for a terminal or a notebook, which appears only if the work lasts."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

POLL_SECONDS = 0.1
_SECONDS_BEFORE_BAR = 0.5


class Progress:
    """The share that is `done` of each of some tasks. The bar goes when `stack` closes."""

    def __init__(self, label: str, count: int, wanted: bool, stack: ExitStack) -> None:
        self.done = [0.0] * count
        self._label, self._stack = label, stack
        self._due = time.monotonic() + _SECONDS_BEFORE_BAR if wanted else math.inf
        self._show: Callable[[float], None] | None = None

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
    with rich.progress.Progress(
        console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    ) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)
