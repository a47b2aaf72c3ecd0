"""Fits in plain scripts: however processes start, in workers, at an exit, and with no home."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="The scripts fork."),
]


def run_script(folder, code, **environment):
    (folder / "script.py").write_text(code)
    command, variables = [sys.executable, folder / "script.py"], os.environ | environment
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600)


EVERYWHERE = """
import json, multiprocessing, warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
import pymc as pm
import bvs_pymc as bvs

assert __name__ == "__main__", "The script was imported again."
warnings.simplefilter("ignore", bvs.ConvergenceWarning)
data = bvs.load_data("cystfibr")
builder = bvs.Linear("pemax ~ .", data)
with pm.Model() as own:
    X = data[["weight", "fev1"]].to_numpy()
    pm.Normal("y", X @ bvs.SpikeSlab("beta", X=X, scale=20.0), 25, observed=data["pemax"])

def draws(kind):
    options = {"draws": 30, "tune": 30, "chains": 2, "cores": 2, "random_seed": 1}
    fit = bvs.sample(model=own, **options) if kind == "own" else builder.fit(kind, **options)
    return fit.draws("beta").tolist()

kinds, fork = ["compound", "own"], multiprocessing.get_context("fork")
found = {"default": [*map(draws, kinds)]}
with ThreadPoolExecutor(2) as pool:
    first, *found["threads"] = pool.map(draws, ["compound", *kinds])
assert first == found["threads"][0], "Two threads disturbed each other."
assert multiprocessing.get_start_method(allow_none=True) is None, "The start method was fixed."
with fork.Pool(1) as pool:
    found["pool"] = pool.map(draws, kinds)
with ProcessPoolExecutor(1, fork) as pool:
    found["executor"] = [*pool.map(draws, kinds)]
for method in ("spawn", "forkserver"):
    multiprocessing.set_start_method(method, force=True)
    found[method] = [*map(draws, kinds)]
print(json.dumps(found))
"""


def test_a_script_with_no_guard_gets_the_same_draws_wherever_it_fits(tmp_path):
    done = run_script(tmp_path, EVERYWHERE)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert [place for place, draws in found.items() if draws != found["default"]] == []


CHAINS_PROCESSES = """
import os
from bvs_pymc.engines.compound.processes import run_in_processes
from bvs_pymc.support.parallel import Run

tasks = [lambda tick: os.getpid()] * 2
print(len({os.getpid(), *run_in_processes(tasks, "", Run(cores=2, progressbar=False))}))
"""


def test_chains_get_processes_of_their_own_whatever_pythons_default_start_method(tmp_path):
    done = run_script(tmp_path, CHAINS_PROCESSES)
    assert done.stdout.strip() == "3", done.stderr


LEFT_COMPILING = """
import atexit, os, signal, time

@atexit.register  # This runs last, as it is registered first.
def report():
    before = len(calls)
    time.sleep(0.5)
    print("calls to LLVM during the exit:", len(calls) - before)

import numba
from llvmlite.binding import ffi
from bvs_pymc.support.parallel import Run, run_task

calls = []
ffi.register_lock_callback(lambda: calls.append(1), lambda: None)
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.

def compile_for_ever(tick):
    numba.njit(lambda x: x + 1)(1)
    os.kill(os.getpid(), signal.SIGINT)
    while True:
        numba.njit(lambda x: x + 1)(1)

try:
    run_task(compile_for_ever, "Compiling", Run())
except KeyboardInterrupt:
    raise SystemExit(130)
"""


def test_a_thread_that_ctrl_c_left_compiling_stays_out_of_llvm_at_the_exit(tmp_path):
    done = run_script(tmp_path, LEFT_COMPILING)
    assert (done.returncode, done.stdout) == (130, "calls to LLVM during the exit: 0\n")


COMPILE_FOLDER = """
import bvs_pymc.engines.compound, pytensor
print(pytensor.config.base_compiledir)
"""


@pytest.mark.parametrize("chosen", [False, True])
def test_with_no_home_pytensor_gets_a_folder_for_the_run_or_the_users_own(tmp_path, chosen):
    """Not even root can make a folder inside a file."""
    settings = tmp_path / "settings"
    settings.write_text(f"[global]\nbase_compiledir = {tmp_path}" * chosen)
    variables = {"HOME": str(settings), "PYTENSORRC": str(settings), "PYTENSOR_FLAGS": ""}
    done = run_script(tmp_path, COMPILE_FOLDER, **variables)
    assert done.returncode == 0, done.stderr
    folder = Path(done.stdout.strip())
    assert folder == tmp_path if chosen else not folder.exists()
