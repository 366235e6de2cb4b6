"""Whether the people described differ by their outcome, in age, sex and the rest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from neurofuse.evaluation.dataset.rows import Dataset
from neurofuse.evaluation.privacy import SMALLEST_GROUP
from neurofuse.evaluation.table_formats import Row

_LEAST_EXPECTED = 5
_MOST_LEVELS = 100
_SHUFFLES = 9_999


def with_tests(described: list[Row], dataset: Dataset, analysed: np.ndarray) -> list[Row]:
    """The demographics, with a test on each row that describes a whole group of the `analysed` rows."""
    people, outcome = dataset.people.iloc[analysed], dataset.outcome
    whole = [row for row in described if row["pattern"] == "all" and row["group"] in outcome.classes]
    tests = {}
    for name in {str(row["variable"]) for row in whole if "variable" in row} - {outcome.label}:
        is_number = not any("level" in row for row in whole if row.get("variable") == name)
        values = (
            pd.to_numeric(people[f"about:{name}"], errors="coerce") if is_number else people[f"about:{name}"]
        )
        test = _with_target if outcome.kind == "target" else _between_groups
        tests[name] = test(values, people["target"], is_number)
    return [row | tests.get(str(row.get("variable")), {}) if row in whole else row for row in described]


def _between_groups(values: pd.Series, groups: pd.Series, is_number: bool) -> Row:
    """Nothing if a group is too small to describe: its figure would follow from the test and the others'."""
    samples = [own.dropna() for _, own in values.groupby(groups)]
    if len(samples) < 2 or min(map(len, samples)) < SMALLEST_GROUP or values.nunique() < 2:
        return {}
    if is_number:
        return _welch(samples)
    # Where nearly everyone has a value of their own, there are no categories to compare.
    return _counted(pd.crosstab(groups, values).to_numpy()) if values.nunique() <= _MOST_LEVELS else {}


def _with_target(values: pd.Series, target: pd.Series, is_number: bool) -> Row:
    values, target = values.dropna(), target[values.notna()]
    if not is_number:
        large = values.map(values.value_counts()) >= SMALLEST_GROUP
        return _between_groups(target[large], values[large], is_number=True)
    if len(values) < SMALLEST_GROUP or min(values.nunique(), target.nunique()) < 2:
        return {}
    return {"test": "Pearson's correlation", "p_value": stats.pearsonr(values, target).pvalue}


def _welch(samples: Sequence[pd.Series]) -> Row:
    varying = [own.nunique() > 1 for own in samples]
    if len(samples) == 2 and any(varying):
        figures = [figure for own in samples for figure in (own.mean(), own.std(), len(own))]
        return {
            "test": "Welch's t-test",
            "p_value": stats.ttest_ind_from_stats(*figures, equal_var=False).pvalue,
        }
    if not all(varying):  # Welch weighs a group by its precision
        return {"test": "Kruskal-Wallis", "p_value": stats.kruskal(*samples).pvalue}
    from statsmodels.stats.oneway import anova_oneway  # slow to import

    return {"test": "Welch's ANOVA", "p_value": anova_oneway(samples, use_var="unequal").pvalue}


def _counted(counts: np.ndarray) -> Row:
    if counts.shape == (2, 2):
        return {"test": "Fisher's exact test", "p_value": stats.fisher_exact(counts).pvalue}
    plain = stats.chi2_contingency(counts)
    expected = plain.expected_freq
    if expected.min() >= _LEAST_EXPECTED:
        return {"test": "Chi-squared", "p_value": plain.pvalue}
    shuffled = stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=0).rvs(_SHUFFLES)
    as_far = ((shuffled - expected) ** 2 / expected).sum(axis=(1, 2)) >= plain.statistic - 1e-9
    return {"test": "Chi-squared, by shuffling", "p_value": (1 + as_far.sum()) / (1 + _SHUFFLES)}
