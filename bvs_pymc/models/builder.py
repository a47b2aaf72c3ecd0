"""What every builder shares: choosing a route, running it, and wrapping up its result."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Executor
from copy import copy
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from bvs_pymc.arguments import check_choice, check_known
from bvs_pymc.arrays import Flags, Floats
from bvs_pymc.design.formula import Formula
from bvs_pymc.design.matrix import Design, from_arrays
from bvs_pymc.outputs import Chains, Enumeration, ModelList, Variables
from bvs_pymc.priors.inclusion import Bernoulli
from bvs_pymc.results.compare import compare
from bvs_pymc.results.diagnostics import ConvergenceWarning, alarms
from bvs_pymc.results.display import Printed, Section
from bvs_pymc.results.fit import Fit, Record
from bvs_pymc.results.posterior import Layout, Lazy, Posterior, Scorer, sampled_posterior
from bvs_pymc.results.tables import moments_if_included
from bvs_pymc.work import Run, Tick, run_task

if TYPE_CHECKING:
    from bvs_pymc.compound.sampling import Declaration
    from bvs_pymc.modes.search import Modes, ModeSearch

CHECK_SECONDS = 1.0
"""``method="auto"`` also enumerates, if that is estimated to take less than this."""

LONGEST_ENUMERATION = 1200.0
MOST_COMPOUND_COLUMNS = 500
MOST_STORED_VALUES = 500_000_000

_EXACT_DRAWS = 4000
_LARGEST_GAP = 0.03
_LONG_SAMPLING = 10.0
_PACKAGE = (str(Path(__file__).parents[1]),)


class DataWarning(UserWarning):
    """Part of the data was left out of a model."""


class Builder(Printed, ABC):
    """A model of a response with candidate terms.

    Attributes
    ----------
    design : Design
    priors : dict
        The priors by argument, with their defaults filled in.
    """

    fit_type: ClassVar[type[Fit]] = Fit

    def __init__(self, design: Design, arguments: dict[str, Any], priors: dict[str, Any]) -> None:
        """`arguments` are the keywords that make this model again from `_rows`."""
        self.design, self._arguments = design, arguments
        self.priors = {**priors, "inclusion": design.inclusion}
        for note in design.notes:
            warnings.warn(note, DataWarning, skip_file_prefixes=_PACKAGE)

    @classmethod
    def from_arrays(
        cls, X: Any, y: Any, names: Collection[Any] | None = None, **options: Any
    ) -> Self:
        """The model in which each column of X is a term.

        Parameters
        ----------
        X : (row, column) array or DataFrame
        y : (row,) array
        names : sequence of str, optional
            By default, a DataFrame's own, or x0, x1 and so on.
        **options
            As the class takes them.
        """
        return cls._build(*from_arrays(X, y, names), **options)

    @property
    def pymc_model(self) -> Any:
        """The ``pm.Model``."""
        return self._declaration.model

    def steps(self) -> list[Any]:
        """``[BinaryGibbsMetropolis, NUTS]``, ready for ``pm.sample(step=...)``.

        A swap step follows them where single flips cannot cross the posterior.
        """
        return self._declaration.steps()

    def fit(
        self,
        method: str = "auto",
        *,
        draws: int | None = None,
        tune: int | None = None,
        chains: int = 4,
        random_seed: int | np.random.Generator | None = None,
        progressbar: bool = True,
        cores: int | None = None,
        executor: Executor | None = None,
    ) -> Any:
        """Find the posterior.

        Parameters
        ----------
        method : {"auto", "compound", "gibbs", "exact"}
            "auto" is "compound" for a small problem, and "gibbs" for a larger one. It checks the
            result by enumeration where that takes under a second, and returns the exact result if
            the two disagree. A named method is never swapped for another.
        draws, tune : int, optional
            The draws kept from each chain, and those discarded first. Each route has defaults.
        chains : int
        random_seed : int or Generator, optional
            A seed gives the same result on any number of cores.
        progressbar : bool
        cores : int, optional
            By default, all of them.
        executor : concurrent.futures.Executor, optional
            Where to run the chains, or the parts of the enumeration.

        Returns
        -------
        Fit
        """
        check_choice("method", method, ("auto", "compound", "gibbs", "exact"))
        run = Run(draws, tune, chains, random_seed, progressbar, cores, executor)
        if chains * (draws or 0) * len(self.design.columns) > MOST_STORED_VALUES:
            raise ValueError(
                f"{chains} chains of {draws:,} draws of {len(self.design.columns):,} columns pass "
                f"the limit of {MOST_STORED_VALUES:,} stored values. Ask for fewer draws."
            )
        fit = self._fit_checked(run) if method == "auto" else self._fit_by(method, run)
        for problem in alarms(fit.posterior, fit.layout, fit.method):
            warnings.warn(problem, ConvergenceWarning, skip_file_prefixes=_PACKAGE)
        return fit

    def replace(self, **changes: Any) -> Self:
        """The same model of the same rows, with other priors or options."""
        return self._rebuilt(self.design.formula, {**self._arguments, **changes})

    def restricted(self, terms: Collection[str]) -> Self:
        """The model with only these terms, all forced in."""
        formula, kept = self.design.formula, set(terms)
        check_known("terms", terms, formula.names, "term")
        chosen = tuple(
            t for t, name in zip(formula.terms, formula.names, strict=True) if name in kept
        )
        formula = replace(formula, terms=chosen)
        slab = _for_terms(self.priors["slab"], kept)
        changes = {"slab": slab, "inclusion": None, "always": formula.names}
        return self._rebuilt(formula, {**self._arguments, **changes})

    # What a family supplies.

    @property
    @abstractmethod
    def _layout(self) -> Layout:
        """The labels, from `_make_layout`."""

    @abstractmethod
    def _declare(self) -> "Declaration":
        """The PyMC model, with ``gamma`` by term and ``beta`` by column in the data's units."""

    @abstractmethod
    def _start(self, model: Flags, rng: np.random.Generator) -> dict[str, Any]:
        """Initial values for a compound chain that starts at a model over the live terms."""

    @abstractmethod
    def _suits_compound(self) -> bool:
        """Whether the compound route takes at most about half a minute."""

    @abstractmethod
    def _search(self) -> "ModeSearch": ...

    @abstractmethod
    def _gibbs(self, modes: "Modes", run: Run) -> Chains: ...

    @abstractmethod
    def _iteration_seconds(self) -> float:
        """What one gibbs draw costs besides the moves among models, as an estimate."""

    @abstractmethod
    def _enumerate(self, run: Run) -> Enumeration: ...

    @abstractmethod
    def _enumeration_seconds(self) -> float:
        """An estimate from the problem alone, so that no choice depends on the machine."""

    @abstractmethod
    def _predict(self, fit: Any, new: Any, ci_prob: float, **options: Any) -> pd.DataFrame: ...

    @abstractmethod
    def _observed(self) -> Mapping[str, tuple[str, Any]]:
        """The observed variable of the PyMC model: its name, dimension and values."""

    _response_scale: float = 1.0
    """What one unit of the working response is in the data's units."""

    def _other_variables(self, working: Variables, rng: np.random.Generator) -> Variables:
        """From gibbs or exact draws, every variable but γ and β, in the data's units."""
        return {name: v for name, v in working.items() if name not in ("gamma", "beta")}

    def _free_variables(self, draws: Variables) -> Variables:
        """The PyMC model's own variables at gibbs or exact draws, which PyMC would redraw."""
        return {}

    def _exact_moments(self, result: Enumeration) -> dict[str, Floats]:
        to_data = self._response_scale * self.design.basis.to_data(np.eye(len(result.mean)))
        variance = (result.covariance @ to_data * to_data).sum(axis=0)
        beta = np.array([result.mean @ to_data, np.sqrt(np.maximum(variance, 0))])
        inclusion = self._layout.spread(result.inclusion)[self.design.term_of_column]
        return {"beta": beta, "beta_if_included": moments_if_included(beta, inclusion)}

    def _attainable(self, ranked: Sequence[int]) -> list[int]:
        """Of some terms, likeliest first, those that one model can hold."""
        return list(ranked)

    @property
    def _scorer(self) -> Scorer | None:
        """What ranks a sampler's visited models, if they have a score."""
        return None

    @property
    def _rows(self) -> pd.DataFrame:
        """The table from which the model is made again."""
        return self.design.rows

    def _settings(self) -> dict[str, str]:
        """What a printed model or fit shows."""
        settings = {name: repr(prior) for name, prior in self.priors.items()}
        if self.design.always:
            settings["always"] = ", ".join(self.design.always)
        if not self._arguments["standardize"]:
            settings["standardize"] = "False"
        return settings

    def _is_possible(self, model: Flags) -> bool:
        """Whether the slab exists for a model."""
        return True

    # Shared machinery.

    def _make_layout(self, parameters: Sequence[str], **labels: Any) -> Layout:
        d = self.design
        return Layout(
            d.terms, d.columns, d.term_of_column, d.live, d.space, (*parameters,), **labels
        )

    def _find_modes(self, run: Run, seen: Sequence[Flags] = ()) -> "Modes":
        from bvs_pymc.modes.search import Modes

        def search(tick: Tick) -> Modes:
            return self._search().run(tick, seen)

        if len(self.design.space.free) < 2:
            return Modes.unsearched(self.design.space)
        return run_task(search, "Looking for modes", run)

    def _modes(self, run: Run) -> "Modes":
        if "_found_modes" not in vars(self):
            self._found_modes = self._find_modes(run)
        return self._found_modes

    def _declaration_of(self, model: Any) -> "Declaration":
        from bvs_pymc.compound.sampling import Declaration

        free = np.flatnonzero(self.design.live)[self.design.space.free]
        return Declaration(model, {"gamma": free}, self._swaps(self._modes(Run())))

    def _swaps(self, modes: "Modes") -> dict[str, Any]:
        """Ask for a swap step if there are near-duplicates, distant modes or impossible models."""
        live = np.flatnonzero(self.design.live)
        sets = [live[terms] for terms in (*modes.twins, *modes.jumps.sets)]
        return {"gamma": sets} if sets or not self._is_possible(live >= 0) else {}

    @cached_property
    def _declaration(self) -> "Declaration":
        if (columns := self.design.X.shape[1]) > MOST_COMPOUND_COLUMNS or columns == 0:
            raise ValueError(
                f"The compound route takes 1 to {MOST_COMPOUND_COLUMNS} columns, and this model "
                f"has {columns:,}. Use method='gibbs'."
            )
        return self._declare()

    def _fit_checked(self, run: Run) -> Fit:
        sampling = self._gibbs_seconds()
        quicker = self._enumeration_seconds() < min(sampling / 2, LONGEST_ENUMERATION)
        if quicker and sampling > _LONG_SAMPLING:
            return self._fit_by("exact", run)
        small = self.design.X.shape[1] > 0 and self._suits_compound()
        fit = self._fit_by("compound" if small else "gibbs", run)
        if self._enumeration_seconds() > CHECK_SECONDS:
            return fit
        exact = self._fit_by("exact", replace(run, draws=None))
        check = compare({"exact": exact, fit.method: fit})
        troubled = alarms(fit.posterior, fit.layout, fit.method)
        if check.agree and check.largest_difference <= _LARGEST_GAP and not troubled:
            return fit._checked(check)
        fault = "diverged or stuck" if troubled else f"was off by {check.largest_difference:.3f}"
        return exact._checked(
            check, f"The {fit.method} sampler {fault} in its check, so this is the exact result."
        )

    def _gibbs_seconds(self) -> float:
        """Roughly how long a default run takes on two cores, if every term is in."""
        widths = np.diff(self.design.starts).astype(float)
        cubes = 2 * (widths[self.design.space.free] ** 3).sum() + widths.sum() ** 3
        return 2200 * (1.2e-10 * cubes + self._iteration_seconds())

    def _sample(self, method: str, run: Run) -> Chains:
        """Chains that disagree may have found what the search missed, so it goes on from them."""
        sample = self._compound if method == "compound" else self._gibbs_in_data_units
        chains = sample(self._modes(run), run)
        if not chains.disagree:
            return chains
        seen = chains.variables["gamma"][:, -1, self.design.live] > 0
        return sample(self._find_modes(run, list(seen)), run)

    def _fit_by(self, method: str, run: Run) -> Fit:
        settings = self._settings()
        if method == "exact":
            posterior = self._exact_posterior(run)
        else:
            chains = self._sample(method, run)
            posterior = sampled_posterior(chains, self._layout, self._scorer)
            count, draws = chains.variables["gamma"].shape[:2]
            settings["run"] = f"{count} chains of {draws:,} draws, after {chains.tune:,} to tune"
        record = Record(self._title, method, settings, tuple(self.design.notes))
        return self.fit_type(posterior, self._layout, record, self)

    def _compound(self, modes: "Modes", run: Run) -> Chains:
        from bvs_pymc.compound.sampling import as_chains, sample_compound

        def starts(count: int, rng: np.random.Generator) -> list[dict[str, Any]]:
            return [
                {"gamma": self._layout.spread(model).astype(np.int64), **self._start(model, rng)}
                for model in modes.starts(count, rng, self._is_possible)
            ]

        # pm.set_data may have put other rows in the model that the user holds.
        declaration = self._declare() if self._declaration.has_other_data else self._declaration
        declaration = copy(declaration)
        object.__setattr__(declaration, "swaps", self._swaps(modes))
        return as_chains(*sample_compound(declaration, starts, run), run)

    def _gibbs_in_data_units(self, modes: "Modes", run: Run) -> Chains:
        chains, rng = self._gibbs(modes, run), run.generators(run.chains + 2)[-1]
        variables = self._in_data_units(chains.variables, rng)
        return replace(chains, variables=variables, inclusion=self._layout.spread(chains.inclusion))

    def _in_data_units(self, working: Variables, rng: np.random.Generator) -> Variables:
        beta = self.design.basis.to_data(working["beta"])
        beta *= self._response_scale
        gamma = self._layout.spread(working["gamma"])
        return {"gamma": gamma, "beta": beta, **self._other_variables(working, rng)}

    def _check_enumerable(self) -> None:
        if self._enumeration_seconds() > LONGEST_ENUMERATION:
            raise ValueError(
                f"Enumerating the models of {len(self.design.space.free):,} free terms would pass "
                f"the limit of about {LONGEST_ENUMERATION / 60:.0f} minutes. Use "
                "fit(method='gibbs'), or force some terms in or out."
            )

    def _exact_posterior(self, run: Run) -> Posterior:
        self._check_enumerable()
        result, layout = self._enumerate(run), self._layout
        # Exact results are the same at every call, unless a seed asks for other draws.
        rng = np.random.default_rng(0) if run.random_seed is None else run.generators(1)[0]
        return Posterior(
            layout.spread(result.inclusion),
            layout.spread(np.where(self.design.space.forced, 0.0, result.error)),
            layout.spread_sizes(result.size),
            Lazy(self._exact_draws, result, run.draws or _EXACT_DRAWS, rng),
            Lazy.of(ModelList(layout.spread(result.models.members), result.models.probability)),
            self._exact_moments(result),
        )

    def _exact_draws(self, result: Enumeration, count: int, rng: np.random.Generator) -> Variables:
        return self._in_data_units(result.draw(count, rng), rng)

    def _quickest_method(self) -> str:
        return "exact" if self._enumeration_seconds() <= CHECK_SECONDS else "gibbs"

    def _fit_one_model(self, terms: Collection[str]) -> Fit:
        """Unlike `restricted`, this keeps every term's coding as it is in the full formula."""
        inclusion = Bernoulli({term: float(term in terms) for term in self.design.terms})
        model = self.replace(**{**self.priors, "inclusion": inclusion, "always": ()})
        return model.fit(model._quickest_method(), random_seed=0)

    def _recipe(self) -> tuple[dict[str, Any], pd.DataFrame]:
        """What a saved file needs to make this model again."""
        arguments = {**self._arguments, **self.priors}
        recipe = {"family": type(self).__name__, "formula": self.design.formula, **arguments}
        return recipe, self._rows

    def _rebuilt(self, formula: Formula, arguments: dict[str, Any]) -> Self:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            model = self._build(formula, self._rows, context=self.design.context, **arguments)
        model.design.notes[:] = dict.fromkeys(self.design.notes + model.design.notes)
        return model

    @classmethod
    def _build(cls, formula: Formula, rows: pd.DataFrame, **arguments: Any) -> Self:
        constructor: Any = cls
        return constructor(formula, rows, **arguments)

    @property
    def _title(self) -> str:
        design = self.design
        return (
            f"{type(self).__name__} of {design.formula.response.name} on "
            f"{len(design.terms):,} terms, with {len(design.rows):,} rows"
        )

    def _sections(self) -> list[Section]:
        head = {"model": self._title, "formula": self.design.formula, **self._settings()}
        return [head, *self.design.notes]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_declaration"}


def enumerate_models(
    model: Builder,
    *,
    progressbar: bool = True,
    cores: int | None = None,
    executor: Executor | None = None,
) -> Any:
    """Score every one of a builder's models, without a Markov chain.

    This is ``model.fit(method="exact")``. A problem that would take too long is refused.

    Returns
    -------
    Fit
    """
    if not isinstance(model, Builder):
        raise ValueError(f"model must be a builder such as Linear, not {type(model).__name__}.")
    return model.fit("exact", progressbar=progressbar, cores=cores, executor=executor)


def _for_terms(slab: Any, terms: Collection[str]) -> Any:
    """A slab whose settings by term name only the given terms."""
    assert is_dataclass(slab) and not isinstance(slab, type)
    settings = {field.name: getattr(slab, field.name) for field in fields(slab)}
    by_term = {name: value for name, value in settings.items() if isinstance(value, dict)}
    kept = {n: {t: v for t, v in value.items() if t in terms} for n, value in by_term.items()}
    return replace(slab, **kept)
