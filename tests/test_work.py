"""Progress, Ctrl-C, and what an import loads."""

import os
import signal
import subprocess
import sys
import threading

import pytest
from support import fit, simulated

import bvs_pymc as bvs
from bvs_pymc.support import progress


@pytest.mark.parametrize(("method", "options"), [("exact", {}), ("gibbs", {"tune": 10**9})])
def test_ctrl_c_stops_the_work_and_returns_nothing(monkeypatch, request, method, options):
    """Left alone, either fit would run for minutes."""
    model, refresh = bvs.Linear("y ~ .", simulated(60, 36)), progress.Progress.refresh

    def interrupt_once_under_way(bar):
        if len(bar.done) > 1 and any(bar.done):
            os.kill(os.getpid(), signal.SIGINT)
        refresh(bar)

    # A shell's background job starts with Ctrl-C ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    before = set(threading.enumerate())
    monkeypatch.setattr(progress.Progress, "refresh", interrupt_once_under_way)
    with pytest.raises(KeyboardInterrupt):
        fit(model, method, **options)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


@pytest.mark.parametrize("wanted", [True, False])
def test_the_bar_goes_to_standard_error_if_wanted(monkeypatch, capsys, wanted):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_BAR", -1)
    fit(bvs.Linear("y ~ .", simulated(30, 4)), "gibbs", progressbar=wanted)
    out, err = capsys.readouterr()
    assert (out, "Sampling" in err) == ("", wanted)


def test_a_small_exact_fit_loads_nothing_heavy():
    code = """
import sys, bvs_pymc as bvs
repr(bvs.enumerate_models(bvs.Linear("pemax ~ .", bvs.load_data("cystfibr"))))
print({"pymc", "arviz", "numba", "xarray", "matplotlib", "scipy"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_resolves():
    assert all(getattr(bvs, name).__doc__ for name in bvs.__all__)
