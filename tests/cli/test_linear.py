import json
import subprocess
import sys

import pandas as pd
import pytest

import bvs_pymc as bvs
from bvs_pymc.cli import run

# R's BAS 1.7.5, by full enumeration of cystfibr.
UNIFORM = {"weight": 0.64095105, "fev1": 0.59634068, "bmp": 0.49245858, "age": 0.3758483}


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "cystfibr.csv"
    bvs.load_data("cystfibr").to_csv(path, index=False)
    return path


@pytest.fixture
def result(file, capsys):
    def run_linear(*flags, method="exact"):
        assert run(["linear", str(file), "pemax ~ .", "--method", method, "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    return run_linear


@pytest.mark.parametrize(
    ("flags", "weight"),
    [
        ([], UNIFORM["weight"]),
        (["--slab", "GPrior(g=25)", "--inclusion", "Bernoulli(0.2)"], 0.49935587),
        (["--inclusion", "BetaBinomial(1, 1)"], 0.54344825),
        (["--slab", "hyperg"], 0.64317441),
        (["--always", "age", "--always", "weight"], 1),
        (["--inclusion", "Bernoulli({'weight': 0})"], 0),
    ],
)
def test_priors_reach_the_model(result, flags, weight):
    assert result(*flags)["inclusion"]["weight"] == pytest.approx(weight, abs=1e-6)


def test_the_other_options_reach_the_model(result):
    flags = ["--noise", "InverseGammaNoise(0.5, 1)", "--slab", "ShrunkGPrior", "--no-standardize"]
    printed = result(*flags, "--weights", "height", "--ci-prob", "0.5")
    fit = bvs.Linear(
        "pemax ~ .",
        bvs.load_data("cystfibr"),
        slab=bvs.ShrunkGPrior(),
        noise=bvs.InverseGammaNoise(0.5, 1),
        standardize=False,
        weights="height",
    ).fit("exact")
    summary = pd.DataFrame(printed["tables"]["summary"]).set_index("column")
    pd.testing.assert_frame_equal(summary, fit.summary(0.5))


def test_a_sampler_is_checked_and_seeded(result):
    flags = ["--check", "--seed", "3", "--chains", "3", "--draws", "2000", "--tune", "100"]
    printed = result(*flags, method="gibbs")
    assert printed["method"] == "gibbs"
    assert printed["agrees_with_exact"]
    assert printed["settings"]["run"].startswith("3 chains of 2,000 draws")
    exact = {row["term"]: row["exact"] for row in printed["tables"]["comparison"]}
    assert {term: exact[term] for term in UNIFORM} == pytest.approx(UNIFORM, abs=1e-6)
    assert printed["inclusion"] != exact
    assert result(*flags, "--cores", "1", method="gibbs") == printed


def test_predicting_and_saving(result, file, tmp_path):
    printed = result("--predict", str(file), "--save", str(tmp_path / "fits" / "fit.nc"))
    assert printed["tables"]["predictions"][0]["row"] == 2
    assert printed["tables"]["predictions"][0]["mean"] == pytest.approx(80.89751246)
    assert bvs.load(tmp_path / "fits" / "fit.nc").inclusion.to_dict() == printed["inclusion"]


def test_the_tables_in_a_terminal(file, capsys):
    assert run(["linear", str(file), "pemax ~ .", "--method", "exact"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "slab GPrior(g=25)" in lines
    assert "1 weight + bmp + fev1 0.051 0.051" in lines
    assert any(line.startswith("weight 0.641 1.044") for line in lines)


@pytest.mark.filterwarnings("default::bvs_pymc.DataWarning")
def test_a_gap_is_refused_by_its_line_or_dropped_with_a_note(file, capsys):
    file.write_text(file.read_text().replace("12.9", "NA"))
    command = ["linear", str(file), "pemax ~ .", "--method", "exact"]
    assert run(command) == 2
    message = capsys.readouterr().err
    assert all(part in message for part in ["'weight'", "row 3", "--missing drop"])
    assert run([*command, "--missing", "drop"]) == 0
    printed = capsys.readouterr()
    assert "24 rows" in printed.out
    assert printed.err.startswith("bvs: note:")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["pemax ~ wieght"], "'weight'"),
        (["pemax ~ age +"], "formula"),
        (["pemax ~ nothing(age)"], "nothing"),
        ([], "FORMULA"),
        (["pemax ~ .", "--method", "guess"], "guess"),
        (["pemax ~ .", "--draws", "many"], "--draws"),
        (["pemax ~ .", "--draws", "-1"], "draws"),
        (["pemax ~ .", "--colour"], "--colour"),
        (["pemax ~ .", "--slab", "GPrio"], "'GPrior'"),
        (["pemax ~ .", "--slab", "GPrior(-1)"], "--slab: g"),
        (["pemax ~ .", "--slab", "GPrior(len('ab'))"], "plain values"),
        (["pemax ~ .", "--slab", "SSVS(0.1)"], "SSVS(spike_sd, slab_sd)"),
        (["pemax ~ .", "--ci-prob", "95"], "--ci-prob"),
        (["pemax ~ .", "--always", "shoe"], "'shoe'"),
        (["pemax ~ .", "--encoding", "runes"], "runes"),
        (["pemax ~ .", "--predict", "absent.csv"], "absent.csv does not exist"),
        (["pemax ~ .", "--out", "cystfibr.csv"], "is a file"),
        (["pemax ~ .", "--save", "cystfibr.csv"], ".nc"),
    ],
)
def test_bad_input_gets_one_line(file, capsys, monkeypatch, arguments, cause):
    monkeypatch.chdir(file.parent)
    assert run(["linear", file.name, *arguments]) == 2
    printed = capsys.readouterr()
    [line] = printed.err.splitlines()
    assert cause in line
    assert not printed.out


def test_an_interrupted_run_gives_no_result(file, capsys, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(bvs.Linear, "fit", interrupt)
    assert run(["linear", str(file), "pemax ~ .", "--out", str(file.parent / "out")]) == 130
    assert not capsys.readouterr().out
    assert list(file.parent.iterdir()) == [file]


def test_a_small_exact_fit_loads_nothing_heavy(file):
    command = ["-X", "importtime", "-m", "bvs_pymc.cli", "linear", file, "pemax ~ ."]
    process = subprocess.run(
        [sys.executable, *command, "--method", "exact"], capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "pandas" in loaded
    assert not loaded & {"pymc", "arviz", "xarray", "matplotlib", "numba"}
