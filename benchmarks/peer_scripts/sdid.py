"""Synthetic difference-in-differences, from panelkit, on each of many panels.

Arguments: DATA.csv RESULT.csv. The data are long, in the order of case, time and unit. The first
`treated` units, or else unit 0, are treated from the time `before` on.
"""

import sys

import pandas as pd
from panelkit import SyntheticDiD


def main() -> None:
    effects = []
    for _, case in pd.read_csv(sys.argv[1]).groupby("case"):
        panel = case["value"].to_numpy().reshape(-1, case["unit"].max() + 1).T.copy()
        first = case.iloc[0]
        treated = list(range(int(first.get("treated", 1))))
        effects.append(SyntheticDiD().fit(panel, treated, int(first["before"])).att)
    pd.DataFrame({"effect": effects}).to_csv(sys.argv[2], index=False)


if __name__ == "__main__":
    main()
