"""How often the 95% intervals hold the truth, and how often equal methods are called different.

    python benchmarks/interval_coverage.py [--cohorts 400]

People are Gaussian and the classifier is the nearest class mean, so its true performance is known exactly.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import ndtr

from neurofuse.evaluation.dataset.rows import Dataset
from neurofuse.evaluation.dataset.splits import make_splits
from neurofuse.evaluation.outcomes.outcome import Classes
from neurofuse.evaluation.statistics.by_outcome import statistics_of
from neurofuse.evaluation.statistics.comparisons import compare_methods
from neurofuse.evaluation.statistics.scores import index_scores
from neurofuse.settings.protocol import Protocol

FEATURES = 10
LIKENESS = 0.3  # the correlation between relatives, in each feature
FAMILIES = {
    "families of 1 to 6": [1, 2, 3, 4, 5, 6] * 2 + [4, 4],
    "a family of 30": [30, 4, 4] + [2] * 5 + [1] * 2,
}


def protocols(per_class):
    return {
        "10 x 10-fold": Protocol(),
        "1 x 5-fold": Protocol(folds=5, repeats=1),
        "5 x hold-out": Protocol(train_per_class=per_class * 2 // 3, repeats=5),
        "leave-one-out": Protocol(kind="leave_one_out"),
    }


def cohort(per_class, families=None):
    """`families` has the size of each family, and is the same in both classes."""
    people = pd.DataFrame({"target": np.repeat([1.0, 0.0], per_class), "is_index": True, "tested": False})
    group = np.repeat(range(2 * len(families)), 2 * families) if families else people.index
    return Dataset(
        people.assign(pattern="x", group=group),
        pd.DataFrame(),
        pd.DataFrame(),
        {},
        {},
        {},
        [],
        {},
        Classes("", ["well", "ill"]),
    )


def cross_validate(dataset, splits, separation, rng):
    """The scores of a new draw of features, and the mean true performance of the models behind them."""
    ill = dataset.target == 1
    values = rng.normal(size=(len(ill), FEATURES))
    if not (group := dataset.people["group"]).is_unique:
        values = np.sqrt(1 - LIKENESS) * values + np.sqrt(LIKENESS) * rng.normal(size=values.shape)[group]
    values[:, 0] += np.where(ill, separation / 2, -separation / 2)
    folds, truths = [], []
    for split in splits:
        high, low = (values[split.train[side[split.train]]].mean(axis=0) for side in (ill, ~ill))
        direction = (high - low) / np.linalg.norm(high - low)
        middle, gap = direction @ (high + low) / 2, direction[0] * separation
        scores, held_out = values[split.test] @ direction - middle, [True] * len(split.test)
        folds.append(
            vars(split)
            | {
                "rows": split.test,
                "scores": scores,
                "held_out": held_out,
                "predictions": {"predicted": scores >= 0},
            }
        )
        sensitivity, specificity = ndtr(gap / 2 - middle), ndtr(gap / 2 + middle)
        truths.append([(sensitivity + specificity) / 2, sensitivity, ndtr(gap / np.sqrt(2))])
    truth = dict(zip(("accuracy", "sensitivity", "auc"), np.mean(truths, axis=0), strict=True))
    return index_scores(dataset, folds), truth


def simulate(protocol, per_class, separation, cohorts, families=None):
    """Coverage of the performance expected at this cohort size, and false positives at p < 0.05."""
    dataset, rng = cohort(per_class, families), np.random.default_rng(0)
    splits = make_splits(dataset, protocol, seed=0)
    design = statistics_of(dataset.outcome, protocol, splits)
    runs = [cross_validate(dataset, splits, separation, rng) for _ in range(cohorts)]
    found = pd.DataFrame([design.estimates(scores) for scores, _ in runs])
    result = {
        f"{metric} covered": ((found[f"{metric}_low"] <= true) & (true <= found[f"{metric}_high"])).mean()
        for metric, true in pd.DataFrame([truth for _, truth in runs]).mean().items()
    }
    result["auc width"] = (found["auc_high"] - found["auc_low"]).mean() / (2 * 1.96 * found["auc"].std())
    pairs = zip(runs[::2], runs[1::2], strict=False)
    tests = pd.concat([compare_methods({"a": a, "b": b}, design) for (a, _), (b, _) in pairs])
    for test in ("corrected", "uncorrected"):
        result[f"{test} false"] = (tests[f"p_{test}"].dropna() < 0.05).mean()
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=400)
    cohorts = parser.parse_args().cohorts
    rows = [
        {"protocol": name, "people": 2 * per_class, "separation": separation}
        | simulate(protocol, per_class, separation, cohorts)
        for per_class, separation in ((12, 2.5), (50, 0.0), (50, 1.5))
        for name, protocol in protocols(per_class).items()
    ]
    rows += [
        {"protocol": f"3 x 10-fold, {name}", "people": 100, "separation": separation}
        | simulate(Protocol(repeats=3), 50, separation, cohorts, families)
        for separation in (0.0, 1.5)
        for name, families in FAMILIES.items()
    ]
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
