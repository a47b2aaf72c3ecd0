"""Leave-one-out cross-validation, from the log likelihood of each fitted row."""

from typing import Any

import numpy as np

from bvs_pymc.results.response import Response

MOST_LOO_VALUES = 200_000_000


def leave_one_out(response: Response, **options: Any) -> Any:
    """ArviZ's estimate. A row with a frequency stands there once for each of its observations."""
    import xarray as xr

    fit, design = response.fit, response.design
    if "survey_weights" in design.per_row:
        raise ValueError("loo cannot weigh rows by survey_weights. Use bvs.cross_validate.")
    counts = design.per_row.get("frequencies", np.ones(len(design.rows))).astype(np.int64)
    chains, draws = fit.posterior.draws.value["gamma"].shape[:2]
    if counts.sum() * chains * draws > MOST_LOO_VALUES:
        raise ValueError(
            f"{chains * draws:,} draws of {counts.sum():,} rows pass the limit of "
            f"{MOST_LOO_VALUES:,} values. Fit with fewer draws, or use bvs.cross_validate."
        )
    values = response.fitted_log_densities().repeat(counts, axis=0).T.reshape(chains, draws, -1)
    labels = design.rows.index.repeat(counts)
    is_plain = labels.is_unique and labels.nlevels == 1
    coords = {"row": labels.to_numpy() if is_plain else np.arange(len(labels))}
    likelihood = xr.Dataset({"y": (("chain", "draw", "row"), values)}, coords)
    return arviz_loo(likelihood, **options)


def arviz_loo(likelihood: Any, **options: Any) -> Any:
    """Call ArviZ on a dataset of log likelihoods.

    The chains' efficiency is taken from the likelihoods, since many of the variables never move.
    """
    import xarray as xr
    from arviz_stats import loo

    total = sum(v.sum(set(v.dims) - {"chain", "draw"}) for v in likelihood.values())
    groups = {"posterior": xr.Dataset({"total": total}), "log_likelihood": likelihood}
    return loo(xr.DataTree.from_dict(groups), **{"pointwise": True, **options})
