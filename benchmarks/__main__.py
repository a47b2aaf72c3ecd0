"""Run all the benchmarks, or those named: ``python -m benchmarks [name ...]``."""

import argparse
import os
import platform
import subprocess
import sys

NAMES = (
    "first_result",
    "enumeration",
    "gibbs",
    "compound",
    "ordinal",
    "glm",
    "credible_sets",
    "false_selection",
    "bsts",
    "long_series",
    "placebo",
    "staggered",
    "plans",
    "spikeslab",
    "scale",
)

ARGUMENTS = {"glm": ["quick"]}
"""Those with which the manual's figures were made."""


def main() -> None:
    """Run each in a process of its own, so that none finds code that another has loaded."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(NAMES)}")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no benchmark is named {min(unknown)!r}; there are {', '.join(NAMES)}")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    sys.stdout.flush()
    failed = [
        name
        for name in names
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *ARGUMENTS.get(name, [])])
    ]
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
