"""`python -m neurofuse.models.precompile` fills Numba's cache with the default methods' solvers."""

import warnings

import numpy as np
import pandas as pd

from neurofuse.models import make_estimator


def main() -> None:
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)))
    with warnings.catch_warnings(action="ignore"):
        for method in ("ensemble", "m2tfs"):
            make_estimator(method, inner_folds=2).fit(table, np.arange(20) % 2)


if __name__ == "__main__":
    main()
