import matplotlib.pyplot as plt
import numpy as np
import pytest

import bvs_pymc as bvs

BY_TERM = ["inclusion", "top_models", "model_image", "coefficients", "trace"]


@pytest.fixture(autouse=True)
def headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    return bvs.Linear("pemax ~ .", bvs.load_data("cystfibr"))


@pytest.fixture(scope="module")
def exact(model):
    return bvs.enumerate_models(model)


@pytest.fixture(scope="module")
def sampled(model):
    return model.fit("gibbs", draws=1000, random_seed=1, progressbar=False)


def row_names(panel):
    return [label.get_text() for label in panel.get_yticklabels()]


def titles(figure):
    return [panel.get_title() for panel in figure.axes if panel.get_title()]


def test_inclusion_is_sorted_and_says_what_it_leaves_out(exact):
    [panel] = bvs.plot_inclusion(exact, count=3).axes
    assert row_names(panel) == ["weight", "fev1", "bmp"]
    assert [bar.get_width() for bar in panel.patches] == pytest.approx(
        [0.641, 0.596, 0.492], abs=1e-3
    )
    assert "3 of 9" in panel.get_title()


def test_comparison_draws_each_fit_with_two_errors(exact, sampled):
    terms = ["age", "weight"]
    [panel] = bvs.plot_comparison(bvs.compare(exact=exact, gibbs=sampled), terms=terms).axes
    assert row_names(panel) == terms
    for fit, (points, _, [bars]) in zip([exact, sampled], panel.containers, strict=True):
        assert list(points.get_xdata()) == fit.inclusion[terms].tolist()
        lengths = [np.ptp(segment[:, 0]) for segment in bars.get_segments()]
        assert lengths == pytest.approx(4 * fit.inclusion_error[terms].to_numpy())
    with pytest.raises(ValueError, match="compare"):
        bvs.plot_comparison(sampled)


def test_sensitivity_draws_each_prior(model):
    table = bvs.sensitivity(model, slab=[bvs.GPrior(25), bvs.GPrior(1000)], progressbar=False)
    figure = bvs.plot_sensitivity(table)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == table.columns.tolist()
    drawn = [list(points.get_xdata()) for points, _, _ in figure.axes[0].containers]
    assert drawn == table.loc[row_names(figure.axes[0])].T.to_numpy().tolist()


def test_top_models_marks_the_terms_of_each(exact):
    above, below = bvs.plot_top_models(exact, count=2).axes
    assert [bar.get_height() for bar in above.patches] == pytest.approx([0.0515, 0.0352], abs=1e-4)
    marked = {
        (rank, row_names(below)[int(row)]) for rank, row in below.collections[1].get_offsets()
    }
    assert marked == {(1, "weight"), (1, "bmp"), (1, "fev1"), (2, "weight")}


def test_the_filled_area_of_the_model_image_is_inclusion(exact):
    [panel] = bvs.plot_model_image(exact, count=512).axes
    mesh = panel.collections[0]
    area = mesh.get_array() @ np.diff(mesh.get_coordinates()[0, :, 0])
    assert np.asarray(area) == pytest.approx(exact.inclusion[row_names(panel)].to_numpy())


def test_model_size_has_the_binomial_prior_beside_it(exact):
    [panel] = bvs.plot_model_size(exact).axes
    assert 512 * panel.lines[0].get_ydata()[:4] == pytest.approx([1, 9, 36, 84])
    mean = sum(bar.get_center()[0] * bar.get_height() for bar in panel.patches)
    assert mean == pytest.approx(3.37827084)


def test_a_coefficient_has_its_spike_and_its_density_in_the_units_of_the_data(exact):
    [panel] = bvs.plot_coefficients(exact, terms="fev1").axes
    assert panel.lines[-1].get_xydata()[1] == pytest.approx([0, 1 - 0.596], abs=1e-3)
    place, height = panel.collections[0].get_paths()[0].vertices.T
    assert height.max() == pytest.approx(0.596, abs=1e-3)
    mean = exact.coefficients.loc["fev1", "mean_if_included"]
    assert np.average(place, weights=height) == pytest.approx(mean, abs=0.06)


def test_traces_are_under_their_own_names(sampled):
    figure = bvs.plot_trace(sampled, count=9)
    assert titles(figure)[:4] == ["number of terms", "intercept", "sigma", "weight"]
    for panel in figure.axes[3:]:
        chains = sampled.idata.posterior["beta"].sel(column=panel.get_title())
        np.testing.assert_array_equal([line.get_ydata() for line in panel.lines], chains)


@pytest.mark.filterwarnings("ignore::bvs_pymc.DataWarning")
@pytest.mark.parametrize("name", [*BY_TERM, "model_size"])
def test_factors_forced_and_constant_terms_and_awkward_names(name):
    data = bvs.load_data("cystfibr")[["pemax", "age", "weight"]]
    data = data.assign(
        **{r"$\nomath$/x": [*"abcde"] * 5, "flat": 1.0, "long" * 50: data["age"] ** 2}
    )
    fit = bvs.enumerate_models(bvs.Linear("pemax ~ .", data, always=["age"]))
    figure = getattr(bvs, f"plot_{name}")(fit)
    figure.canvas.draw()  # this is where bad mathematics raises, and a collapsed layout warns
    assert all(panel.get_position().width > 0.2 for panel in figure.axes if panel.has_data())


@pytest.mark.parametrize("name", BY_TERM)
def test_bad_choices_are_refused(exact, name):
    plot = getattr(bvs, f"plot_{name}")
    with pytest.raises(ValueError, match="Did you mean 'weight'"):
        plot(exact, terms=["wieght"])
    with pytest.raises(ValueError, match="count"):
        plot(exact, count=0)


def test_thousands_of_terms_give_small_plots_that_lead_with_the_signal():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 3000))
    model = bvs.Linear.from_arrays(X, 3 * X[:, 1234] + rng.standard_normal(100))
    fit = model.fit("gibbs", draws=200, random_seed=1, progressbar=False)
    for name in BY_TERM:
        figure = getattr(bvs, f"plot_{name}")(fit)
        assert figure.get_figheight() < 15
        assert "x1234" in [*titles(figure), *row_names(figure.axes[-1])[:1]]
    assert bvs.plot_model_size(fit).axes[0].get_xlim()[1] < 40
