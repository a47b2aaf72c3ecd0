"""Which of a panel's treated units a plot shows."""

from typing import Any

import numpy as np
import pandas as pd

from bvs_pymc.panel.result import PanelImpact
from bvs_pymc.support.arguments import check_count, check_known


def check_panel(panel: object) -> None:
    """Refuse anything but a panel's result."""
    if not isinstance(panel, PanelImpact):
        raise ValueError(
            f"This plot needs the result of panel_impact, and not a {type(panel).__name__}."
        )


def choose_units(panel: PanelImpact, units: Any, count: int) -> list[Any]:
    """The named units, or else all by their start. Of too many, those with the clearest effects."""
    check_panel(panel)
    check_count("count", count, least=1)
    if units is not None:
        labels = {str(unit): unit for unit in panel.starts.index}
        names = [str(unit) for unit in (units if pd.api.types.is_list_like(units) else [units])]
        check_known("units", names, list(labels), "treated unit")
        if not names:
            raise ValueError("There is no unit to plot.")
        return [labels[name] for name in dict.fromkeys(names)]
    table = panel.by_unit()
    clarity = np.abs(table["effect"]) / (table["effect_upper"] - table["effect_lower"])
    chosen = table.index[clarity.rank(ascending=False, method="first", na_option="bottom") <= count]
    return panel.starts.loc[chosen].sort_values(kind="stable").index.tolist()
