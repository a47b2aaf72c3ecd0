"""The average effect and its 95% interval, from bsts-causalimpact, on each of many panels.

Arguments: DATA.csv RESULT.csv SEASONS LEVEL_SD. The data are as for `sdid.py`.
SEASONS is 0 for none.
"""

import sys

import pandas as pd
from causal_impact import CausalImpact


def main() -> None:
    settings, rows = (
        {"nseasons": int(sys.argv[3]) or None, "prior_level_sd": float(sys.argv[4])},
        [],
    )
    for seed, case in pd.read_csv(sys.argv[1]).groupby("case"):
        table = pd.DataFrame(case["value"].to_numpy().reshape(-1, case["unit"].max() + 1))
        before = int(case["before"].iloc[0])
        periods = [0, before - 1], [before, len(table) - 1]
        impact = CausalImpact(table.add_prefix("unit "), *periods, settings | {"seed": int(seed)})
        rows.append(
            [impact.summary_stats[n] for n in ("point_effect_mean", "ci_lower", "ci_upper")]
        )
    pd.DataFrame(rows, columns=["effect", "lower", "upper"]).to_csv(sys.argv[2], index=False)


if __name__ == "__main__":
    main()
