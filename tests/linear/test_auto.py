"""How ``method="auto"`` chooses a route, and checks it."""

from dataclasses import replace

import pytest
from support import fit, simulated

import bvs_pymc as bvs
from bvs_pymc.families.linear import gibbs


def test_a_small_problem_is_sampled_by_compound_and_checked(cystfibr):
    result = fit(bvs.Linear("pemax ~ .", cystfibr), "auto")
    assert result.method == "compound"
    assert result.check.agree
    assert result.summary().loc["weight", "exact_inclusion"] == pytest.approx(0.641, abs=5e-4)
    assert "agree within Monte Carlo error" in repr(result)


def test_larger_problems_go_to_gibbs():
    long, wide = (fit(bvs.Linear("y ~ .", simulated(*s)), "auto") for s in [(20_000, 5), (80, 40)])
    assert (long.method, long.check.agree) == ("gibbs", True)
    assert (wide.method, wide.check) == ("gibbs", None)


def test_a_wrong_sampler_gives_way_to_the_exact_result(cystfibr, monkeypatch):
    def biased(regression, modes, run, sample=gibbs.sample):
        return (replace(c, inclusion=c.inclusion * 0.9) for c in sample(regression, modes, run))

    monkeypatch.setattr(gibbs, "sample", biased)
    model = bvs.Linear("pemax ~ .", cystfibr, bvs.BIC())
    result = fit(model, "auto")
    assert result.method == "exact"
    assert "so this is the exact result" in repr(result).replace("\n", " ")
    assert fit(model, "gibbs").method == "gibbs"


def test_a_score_has_no_compound_route(cystfibr):
    with pytest.raises(ValueError, match="no PyMC model"):
        fit(bvs.Linear("pemax ~ .", cystfibr, bvs.BIC()), "compound")


@pytest.mark.parametrize(
    "options",
    [{"method": "nuts"}, {"draws": 0}, {"tune": -1}, {"chains": 1.5}, {"random_seed": "a"}],
)
def test_bad_arguments_are_named(cystfibr, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must be"):
        bvs.Linear("pemax ~ .", cystfibr).fit(**options)
