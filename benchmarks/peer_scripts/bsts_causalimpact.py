"""Time bsts-causalimpact, and write its draws of the level's sd.

Arguments: DATA.csv RESULT.csv FITTED_ROWS CHAINS DRAWS SEED...
"""

import sys
import time

import numpy as np
import pandas as pd
from causal_impact import CausalImpact

WARM_UP = 500


def main() -> None:
    data = pd.read_csv(sys.argv[1])
    fitted, chains, draws, *seeds = map(int, sys.argv[3:])
    runs = []
    for seed in seeds:
        settings = {"niter": draws, "nwarmup": WARM_UP, "nchains": chains, "seed": seed}
        start = time.perf_counter()
        impact = CausalImpact(data, [0, fitted - 1], [fitted, len(data) - 1], model_args=settings)
        seconds = time.perf_counter() - start
        level_sd = np.array(impact._samples.sigma_level)  # it has no public name
        runs.append(pd.DataFrame({"seed": seed, "seconds": seconds, "level_sd": level_sd}))
    pd.concat(runs).to_csv(sys.argv[2], index=False)


if __name__ == "__main__":
    main()
