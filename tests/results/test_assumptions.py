"""Each fault is named, with the terms that rest on it, and sound data are left in peace."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import fit, simulated

import bvs_pymc as bvs
from bvs_pymc.results.checks import significance

SHORT = {"draws": 100, "tune": 50, "chains": 2, "cores": 1}


def labelled(rows=100, seed=0):
    return simulated(rows, 6, (1.0,), seed).rename(index="site {}".format)


def linear(data, formula="y ~ .", **options):
    return fit(bvs.Linear(formula, data, **options), "exact")


def kinds(result):
    return [fault.kind for fault in result.assumptions.faults]


def chosen(result):
    return set(result.inclusion.index[result.inclusion > 0.5])


def test_deviates_have_the_tails_of_their_statistics():
    for dof in (5, 30, 1000):
        deviate = significance.from_t(stats.t.isf(1e-4, dof) ** 2, dof)
        assert deviate == pytest.approx(stats.norm.isf(1e-4), abs=0.06)
        deviate = significance.from_chi_square(stats.chi2.isf(1e-3, dof), dof)
        assert deviate == pytest.approx(stats.norm.isf(1e-3), abs=0.06)


@pytest.mark.parametrize(
    ("rows", "columns", "term"),
    [(1, ["y", "x1"], "x1"), (3, ["y", "x1"], "x1"), (1, ["x0"], "x0"), (1, ["y"], "x0")],
)
def test_codes_for_missing_values_are_named_with_what_a_refit_changes(rows, columns, term):
    data, labels = labelled(), ["site 5", "site 17", "site 60"][:rows]
    data.loc[labels, columns] = 999
    with pytest.warns(bvs.AssumptionWarning, match=f"site 5.*'{term}'.* would be") as told:
        result = linear(data)
    [fault] = result.assumptions.faults
    assert (fault.kind, list(fault.rows), told[0].filename.endswith("support.py")) == (
        "outliers",
        labels,
        True,
    )
    assert term in fault.changes
    assert set(fault.changes) <= chosen(result) ^ chosen(linear(data.drop(labels)))
    assert "site 5" in repr(result)
    assert not result.assumptions.ok


def test_a_row_that_the_others_predict_can_still_decide_the_terms():
    data = labelled()
    data.loc["site 5"] = 999
    [fault] = linear(data).assumptions.faults
    assert (fault.kind, fault.rows) == ("influence", ("site 5",))
    assert (
        {"x0"} <= set(fault.changes) <= chosen(linear(data)) ^ chosen(linear(data.drop("site 5")))
    )


def test_a_harmless_outlier_is_named_without_a_warning():
    data = labelled(400)
    data.loc["site 9", "y"] += 7
    with warnings.catch_warnings(action="error"):
        [fault] = linear(data).assumptions.faults
    assert (fault.rows, fault.changes) == (("site 9",), ())


def test_a_false_term_from_uneven_noise_rarely_goes_unwarned():
    false = silent = 0
    for seed in range(40):
        data = labelled(seed=seed).assign(x1=lambda d: np.exp(d["x1"]))
        data["y"] = data["x0"] + (data["y"] - data["x0"]) * data["x1"] / 2
        result = linear(data)
        false += (is_false := result.inclusion["x1"] > 0.95)
        silent += is_false and not any("x1" in f.changes for f in result.assumptions.faults)
    assert false >= 8
    assert silent <= 2
    assert result.assumptions.faults[-1].terms == ("x1",)
    assert linear(data, weights=data["x1"] ** -2).assumptions.ok


def test_a_curve_is_named_until_the_formula_has_it():
    data = labelled().assign(y=lambda d: d["y"] + d["x2"] ** 2)
    [fault] = linear(data).assumptions.faults
    assert (fault.kind, fault.terms) == ("curvature", ("x2",))
    assert "bs(x2, df=4)" in fault.message
    assert linear(data, "y ~ x0 + x1 + bs(x2, df=4)").assumptions.ok


def test_frequencies_are_checked_as_repeated_rows():
    data = labelled(60).assign(y=lambda d: d["y"] + 0.3 * d["x2"] ** 2)
    counts = np.arange(60) % 4 + 2
    repeated, counted = (
        linear(data.loc[data.index.repeat(counts)]),
        linear(data, frequencies=counts),
    )
    assert "curvature" in kinds(counted)
    found = [
        [(f.kind, f.terms, f.changes) for f in r.assumptions.faults] for r in (counted, repeated)
    ]
    assert found[0] == found[1]


@pytest.mark.parametrize(("rows", "noise", "why"), [(5, 1, "too few rows"), (40, 0, "is perfect")])
def test_what_cannot_be_checked_says_so(rows, noise, why):
    result = linear(simulated(rows, 3, noise=noise))
    assert result.assumptions.ok
    assert why in repr(result.assumptions)


def test_faults_are_saved_and_reported(tmp_path):
    from bvs_pymc.cli.fit_report import fit_report

    data = labelled()
    data.loc["site 5", "y"] = 999
    (result := linear(data)).save(tmp_path / "fit.nc")
    assert bvs.load(tmp_path / "fit.nc").assumptions == result.assumptions
    report = fit_report(result, "", tmp_path, 0.95)
    assert report.findings[1:] == list(result.assumptions.messages)
    assert report.record["assumptions_ok"] is False


def ordered(seed, rows=400, apart=0.0):
    data = simulated(rows, 4, seed=seed)
    data["arm"] = np.random.default_rng(seed).choice(["a", "b", "c"], rows)
    widening = 1 + apart * (data[["arm"]].to_numpy() == "b")
    data["y"] = (data[["y"]].to_numpy() > widening * [-1.0, 0.0, 1.0]).sum(axis=1)
    return bvs.OrderedProbit("y ~ .", data)


def test_lines_that_are_not_parallel_are_named():
    with pytest.warns(bvs.AssumptionWarning, match="lines of 'arm' are not parallel"):
        result = fit(ordered(0, apart=1.0), "gibbs", **SHORT)
    assert [(f.kind, f.terms) for f in result.assumptions.faults] == [("not parallel", ("arm",))]


def generalised(seed, family, extra=0.0):
    data, rng = simulated(150, 4, (0.6, -0.3), seed, noise=extra), np.random.default_rng(seed + 1)
    eta, trials = data["y"].to_numpy(), rng.integers(1, 30, 150)
    data["y"] = {
        "bernoulli": rng.binomial(1, 1 / (1 + np.exp(-eta))),
        "binomial": rng.binomial(trials, 1 / (1 + np.exp(-eta))),
        "poisson": rng.poisson(3 * np.exp(eta)),
        "negative_binomial": rng.poisson(np.exp(eta) * rng.gamma(2, 2, 150)),
        "student_t": eta + rng.standard_t(3, 150),
    }[family]
    return bvs.GLM(
        "y ~ .", data, family=family, **{"trials": trials} if family == "binomial" else {}
    )


@pytest.mark.slow
@pytest.mark.parametrize(("family", "remedy"), [("poisson", "negative_bin"), ("binomial", "(1 | ")])
def test_overdispersion_is_one_fault_and_not_many_outliers(family, remedy):
    [fault] = fit(generalised(0, family, extra=0.7), "gibbs", **SHORT).assumptions.faults
    assert fault.kind == "overdispersion"
    assert remedy in fault.message


def series(seed, change=lambda data: None):
    data = simulated(120, 3, (1.0,), seed).set_axis(pd.date_range("2021-01-01", periods=120))
    data["y"] += np.random.default_rng(seed + 1).normal(0, 0.2, 120).cumsum()
    change(data)
    return bvs.BSTS("y ~ .", data, state=[bvs.LocalLevel()])


@pytest.mark.slow
def test_a_series_names_a_spike_by_its_date_and_a_season_by_its_length():
    def spike(data):
        data.loc["2021-02-10", ["x1", "y"]] = 999

    def season(data):
        data.loc[::5, "y"] += 3

    with pytest.warns(bvs.AssumptionWarning, match="Row 2021-02-10 lies.*'x1' would be out"):
        assert kinds(fit(series(0, spike), "gibbs", **SHORT)) == ["outliers"]
    assert "Seasonal(5)" in fit(series(0, season), "gibbs", **SHORT).assumptions.messages[-1]


@pytest.mark.slow
def test_an_own_model_names_its_outlier_and_the_term_that_rests_on_a_row():
    import pymc as pm

    data = labelled(60)
    data.loc["site 5", ["x1", "y"]] = 999
    data.loc["site 7", "y"] = 40
    X = data.drop(columns="y")
    with pm.Model(coords={"site": data.index}):
        mean = pm.Normal("level", 0, 5) + X.to_numpy() @ bvs.SpikeSlab(
            "beta", bvs.NormalSlab(200), X=X
        )
        pm.Normal("y", mean, pm.HalfNormal("sd", 5), observed=data["y"], dims="site")
        with pytest.warns(bvs.AssumptionWarning, match="site 5.*'x1'"):
            result = bvs.sample(300, chains=2, cores=1, random_seed=1, progressbar=False)
    found = [(fault.kind, fault.rows) for fault in result.assumptions.faults]
    assert found == [("outliers", ("site 7",)), ("influence", ("site 5",))]
    with warnings.catch_warnings(action="ignore"):
        assert result.loo().pareto_k.idxmax() in ("site 5", "site 7")


@pytest.mark.parametrize("rows", [20, 200])
def test_sound_linear_data_rarely_get_a_message(rows):
    assert sum(not linear(labelled(rows, seed)).assumptions.ok for seed in range(100)) <= 5


@pytest.mark.slow
@pytest.mark.parametrize(
    "family",
    ["ordered", "series", "bernoulli", "binomial", "poisson", "negative_binomial", "student_t"],
)
def test_sound_data_of_other_families_rarely_get_a_message(family):
    build = {"ordered": ordered, "series": series}.get(family, lambda s: generalised(s, family))
    with warnings.catch_warnings(action="ignore", category=bvs.ConvergenceWarning):
        fits = [fit(build(seed), "gibbs", **SHORT) for seed in range(0, 120, 2)]
    assert sum(not result.assumptions.ok for result in fits) <= 3


def test_a_linear_model_of_a_yes_or_no_is_sent_to_the_glm():
    data = labelled()
    result = linear(data.assign(y=data["y"] > 0))
    assert kinds(result) == ["two values"] and "bvs.GLM" in repr(result)
