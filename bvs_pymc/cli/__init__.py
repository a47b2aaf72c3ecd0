"""The ``bvs`` command. A subcommand's module, and what it needs, loads only when it runs."""

import gc
import re
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from bvs_pymc.support.printable import printable

_COMMANDS = {
    "linear": "Select the predictors of a continuous response.",
    "glm": "Select the predictors of a yes or no, a count, or a response with outliers.",
    "ordinal": "Select the predictors of a response on an ordered scale.",
    "impact": "Estimate what an intervention did to a time series.",
    "panel": "Estimate what a treatment did to several units, each from its own start.",
    "plan": "Choose which units to treat in an experiment, and for how long.",
}

_BAD_INPUT = 2
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line, and exit. Bad input gets one line on standard error."""
    status = run(arguments)
    gc.freeze()  # Collecting PyMC's objects on the way out would only delay the prompt.
    sys.exit(status)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell("note", message)
            _build_app()(arguments)
    except (ValueError, OSError, MemoryError, CycloptsError) as error:
        _tell("error", str(error) or "There is not enough memory.")
        return _BAD_INPUT
    except KeyboardInterrupt:
        _tell("interrupted", "the run did not finish.")
        return _INTERRUPTED
    return 0


def _build_app() -> App:
    app = App(
        name="bvs",
        help="Bayesian variable selection: which predictors matter, and how sure you can be.",
        version=_version,
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_none",
    )
    for position, (name, summary) in enumerate(_COMMANDS.items()):
        app.command(f"{__name__}.{name}:{name}", name=name, help=summary, sort_key=position)
    return app


def _version() -> str:
    from importlib.metadata import version

    return version("bvs_pymc")


def _tell(kind: str, message: object) -> None:
    """Print one line, in which the library's arguments are spelled as flags."""
    line = re.sub(r"\s*\n\s*", " ", str(message).strip())
    line = re.sub(r"""\b(missing|method|transform|family)=["'](\w+)["']""", r"--\1 \2", line)
    print(f"bvs: {kind}: {printable(line)}", file=sys.stderr)
