"""What a user sees while code compiles, and what it leaves on disk."""

import gc
import os
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np

from bvs_pymc.support.references import by_reference

KERNELS = """
from bvs_pymc.support.compiled import kernel

@kernel
def inner(x):
    return x + {step}

@kernel
def outer(x):
    return inner(x)
"""
SCRIPT = """
import kernels
from bvs_pymc.support import parallel, progress

progress._SECONDS_BEFORE_NOTICE = 0.0
print(parallel.run_task(lambda tick: kernels.outer(1), "", parallel.Run(progressbar={shown})))
"""


def run(folder, step, shown=True):
    (folder / "kernels.py").write_text(KERNELS.format(step=step))
    (folder / "script.py").write_text(SCRIPT.format(shown=shown))
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
    os.utime(folder / "kernels.py", (0, 0))  # as an install may leave it, whatever has changed
    command = [sys.executable, "-B", folder / "script.py"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_only_the_first_run_says_that_it_compiles(tmp_path):
    assert run(tmp_path, 1).stderr.count("is compiling") == 1
    assert run(tmp_path, 1).stderr == ""
    assert run(tmp_path, 2, shown=False).stderr == ""


def test_changed_code_replaces_its_old_cache(tmp_path):
    assert run(tmp_path, 1).stdout == "2\n"
    old = set(tmp_path.rglob("*.nb?"))
    assert run(tmp_path, 2).stdout == "3\n"
    new = set(tmp_path.rglob("*.nb?"))
    assert len(new) == len(old) > 0
    assert not new & old


@by_reference
class Inner(NamedTuple):
    values: np.ndarray
    step: float


@by_reference
class Outer(NamedTuple):
    is_on: bool
    inner: Inner


@numba.njit
def add_step(outer):
    inner = outer.inner
    inner.values[0] += inner.step * outer.is_on
    return inner.values


def test_a_tuple_passed_by_reference_is_read_afresh_and_released():
    values = np.zeros(2)
    references = sys.getrefcount(values)
    for is_on, step in ((True, 1.0), (False, 2.0), (True, 4.0)):
        assert add_step(Outer(is_on, Inner(values, step))) is values
    assert values.tolist() == [5, 0]
    gc.collect()  # Compiling leaves cycles that hold the first arguments.
    assert sys.getrefcount(values) == references
