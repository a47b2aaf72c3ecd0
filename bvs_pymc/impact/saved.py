"""A causal impact, from what `CausalImpact.save` wrote."""

from typing import Any

from bvs_pymc.impact.result import CausalImpact
from bvs_pymc.impact.study import Study


def restore(fit: Any, contents: dict[str, Any]) -> CausalImpact:
    """The impact, given its loaded fit and its own group of the file."""
    return CausalImpact(fit, **{**contents, "study": Study(**contents["study"])})
