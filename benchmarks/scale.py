"""Large problems and start-up. Each runs in a process of its own, whose peak memory is reported."""

import json
import resource
import subprocess
import sys
from pathlib import Path
from statistics import median

import numpy as np

import bvs_pymc as bvs

from .measure import check_close, print_table, timed
from .simulated import correlated

CYSTFIBR = Path(__file__).parents[1] / "data" / "cystfibr.csv"
CASES = {
    "enumeration, p = 26": (200, 26, "exact", bvs.GPrior()),
    "enumeration, p = 26, hyper-g": (200, 26, "exact", bvs.HyperG()),
    "enumeration, p = 26, Zellner-Siow": (200, 26, "exact", bvs.ZellnerSiow()),
    "enumeration, p = 30": (200, 30, "exact", bvs.GPrior()),
    "default fit, n = 1,000, p = 20,000": (1000, 20_000, "auto", bvs.GPrior()),
    "default fit, n = 1,000,000, p = 100": (1_000_000, 100, "auto", bvs.GPrior()),
}


def run_case(name: str) -> dict[str, float]:
    """Go from a table to its summary, and check that the fit converged."""
    rows, columns, method, slab = CASES[name]
    data = correlated(rows, columns, 10, seed=301).data
    warm = bvs.Linear("y ~ .", correlated(50, 14, 2, seed=0).data, slab)
    warm.fit("exact" if method == "exact" else "gibbs", progressbar=False)

    def work() -> bvs.Fit:
        fit = bvs.Linear("y ~ .", data, slab).fit(method, random_seed=301, progressbar=False)
        fit.summary()
        return fit

    runs = [timed(lambda: work().inclusion) for _ in range(4 * (columns < 30))] + [timed(work)]
    fit = runs[-1].value
    if not fit.diagnostics.ok:
        raise SystemExit(f"Not converged: {fit.diagnostics.problems}")
    size = fit.model_size @ np.arange(columns + 1)
    check_close("the mean of the model size", size, fit.expected_size, 0.15)
    return {
        "seconds": median(run.seconds for run in runs),
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "largest error": fit.inclusion_error.max(),
    }


def start_up() -> list[dict[str, str | float]]:
    """The median time of whole commands."""
    python = [sys.executable, "-c"]
    linear = [Path(sys.executable).with_name("bvs"), "linear", CYSTFIBR, "pemax ~ ."]
    commands = {
        "import pymc": [*python, "import pymc"],
        "import bvs_pymc": [*python, "import bvs_pymc"],
        "exact fit of cystfibr, from the command line": [*linear, "--method", "exact"],
    }
    options = {"check": True, "capture_output": True}
    return [
        {
            "command": name,
            "seconds": median(timed(subprocess.run, words, **options).seconds for _ in range(9)),
        }
        for name, words in commands.items()
    ]


def main() -> None:
    """Run every case apart, and then time start-up."""
    command = [sys.executable, "-m", "benchmarks.scale"]
    rows = [{"work": n, **json.loads(subprocess.check_output([*command, n]))} for n in CASES]
    print_table("Large problems, from the table to the summary", rows)
    print_table("Start-up", start_up())


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(run_case(sys.argv[1])))
    else:
        main()
