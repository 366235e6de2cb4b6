"""What every outcome's statistics share: metrics by split, and intervals that allow for reusing people."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import special

from neurofuse.evaluation.outcomes.outcome import Outcome
from neurofuse.evaluation.sites.pooling import excess_between_sites
from neurofuse.evaluation.statistics.scores import Design, folds_of

TAIL = 0.025
_SPLITS_FOR_A_VARIANCE = 10  # that of fewer is mostly noise

Figures = dict[str, float]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Performance:
    statistics: Statistics
    scores: pd.DataFrame
    overall: Figures
    by_repeat: pd.DataFrame
    by_split: pd.DataFrame  # by repeat, for leave-one-out
    pulls: pd.DataFrame | None = None  # each split's on the metrics that are pooled over people

    @cached_property
    def influence(self) -> pd.DataFrame:
        return self.statistics.influence(self.scores)

    @cached_property
    def counts(self) -> dict[str, int]:
        return self.statistics.counts(self.scores)

    @cached_property
    def design_effect(self) -> float:
        """How many people tell as much as one who has no relatives, since relatives tend to err together."""
        groups = self.scores.groupby("row")["group"].first()
        shares = groups.value_counts(normalize=True)
        if groups.is_unique or len(shares) == 1:
            return 1.0
        # As in a jackknife, since a large group draws the figure towards itself and so hides its own error.
        shifts = self.influence.groupby(groups).sum().mul((1 - shares.mean()) / (1 - shares), axis=0)
        ratios = (shifts**2).sum() / (self.influence**2).sum()
        return float(np.nanmax([1, *ratios]))

    @property
    def inflation(self) -> float:
        """Of a variance over independent people.

        People who are tested in one split train in others, which ties the splits' errors together. Where
        there is no signal that doubles the variance, and repeats of the same people do not take it back.
        """
        design = self.statistics.design
        splits = self.scores["fold"].nunique() if design.by_site else design.splits
        return self.design_effect * (2 if splits > 1 else 1)

    def inflation_of(self, parts: pd.Series) -> float:
        """Where sites are left out, with how much they differ in these parts of its people in a figure."""
        if not self.statistics.design.by_site:
            return self.inflation
        return self.inflation + excess_between_sites(parts, folds_of(self.scores), self.design_effect, TAIL)

    def variance_over_splits(self, metric: str) -> float:
        """0 where the splits are too few to tell."""
        table = self.pulls if self.pulls is not None and metric in self.pulls else self.by_split
        design, values = self.statistics.design, table[metric].dropna().to_numpy()
        if design.pooled or design.by_site or len(values) < _SPLITS_FOR_A_VARIANCE or not np.ptp(values):
            return 0.0
        return design.corrected_variance(values)

    def share_interval(self, metric: str, trials: float) -> Interval:
        """Korn and Graubard's interval: an exact binomial one, at the sample size of the same variance."""
        by_site = self.statistics.design.by_site
        trials /= self.inflation_of(self.influence[metric]) if by_site else self.inflation
        value = self.overall[metric]
        if 0 < value < 1 and (variance := self.variance_over_splits(metric)):
            trials = min(trials, value * (1 - value) / variance)
        return exact_interval(value, trials)


@dataclass(frozen=True)
class Statistics(ABC):
    """An outcome's figures, from a table of held-out `scores` as `visit_scores` makes it."""

    coarse: ClassVar[tuple[str, ...]] = ()  # the metrics that may be shown though one class is tiny

    outcome: Outcome
    design: Design

    @abstractmethod
    def performance(self, scores: pd.DataFrame) -> Performance: ...

    @abstractmethod
    def influence(self, scores: pd.DataFrame) -> pd.DataFrame:
        """By person, their part in each compared metric's error. Its squares add up to the variance."""

    @abstractmethod
    def interval(self, result: Performance, metric: str) -> Interval: ...

    @abstractmethod
    def within_sites(self, scores: pd.DataFrame) -> tuple[float, float, float] | None:
        """The headline metric and its interval, where telling apart the column `site` earns nothing."""

    def over_finer_sites(self, scores: pd.DataFrame) -> tuple[float, float, float] | None:
        """`within_sites`, for a headline that is itself pooled over sites."""
        result, metric = self.performance(scores.assign(fold=scores["site"])), self.outcome.metrics.headline
        return None if np.isnan(value := result.overall[metric]) else (value, *self.interval(result, metric))

    def freedom(self, influence: pd.Series) -> float:
        """Satterthwaite's, since a variance that a few people make is itself unsure."""
        squares = influence**2
        return min(len(squares) - 1, 2 * squares.sum() ** 2 / ((squares**2).sum() or np.nan))

    def counts(self, scores: pd.DataFrame) -> dict[str, int]:
        return {"n": scores["row"].nunique()}

    def further_figures(self, scores: pd.DataFrame, prevalence: float | None) -> Figures:
        """For metrics.tsv alone."""
        return {}

    def tables(self, scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """One method's rows of the outcome's own tables."""
        return {}

    def estimates(self, scores: pd.DataFrame) -> Figures:
        """A row of a results table: the counts, and each metric with its interval and spread over repeats."""
        result = self.performance(scores)
        row: Figures = {**result.counts}
        for metric in self.outcome.metrics.names:
            value, repeats = result.overall[metric], result.by_repeat[metric]
            ends = (np.nan, np.nan) if np.isnan(value) else self.interval(result, metric)
            row |= with_interval(metric, value, *ends)
            row |= {f"{metric}_sd": repeats.std(), f"{metric}_se": repeats.sem()}
        return row

    def figures(self, scores: pd.DataFrame, sites: np.ndarray | None, prevalence: float | None) -> Figures:
        """A method's row of metrics.tsv. `sites` has a number for each row of the dataset."""
        row = self.estimates(scores) | self.further_figures(scores, prevalence)
        if sites is not None and (found := self.within_sites(scores.assign(site=sites[scores["row"]]))):
            row |= with_interval(self.outcome.metrics.within_sites, *found)
        return row


def with_interval(name: str, value: float, low: float, high: float) -> Figures:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def one_vote_each(scores: pd.DataFrame) -> pd.Series:
    """Weights under which a person counts once, however often they were tested."""
    return 1 / scores.groupby("row")["row"].transform("size")


def influence_on_mean(values: pd.Series, strata: pd.Series | None = None) -> pd.Series:
    """Each person's influence on the mean of their stratum."""
    parts = values.groupby(np.zeros(len(values)) if strata is None else strata)
    sizes = parts.transform("count")
    return (values - parts.transform("mean")) / np.sqrt(sizes * (sizes - 1))


def auc_trials(value: float, positives: float, negatives: float) -> float:
    """The yes-or-no trials as precise as an AUC: Hanley and McNeil's, in Newcombe's symmetric form."""
    spread = (1 - value) / (2 - value) + value / (1 + value)
    return positives * negatives / (1 + ((positives + negatives) / 2 - 1) * spread)


def exact_interval(value: float, trials: float) -> Interval:
    hits, misses = value * trials, (1 - value) * trials
    low = special.betaincinv(hits, misses + 1, TAIL) if value > 0 else 0.0
    high = special.betaincinv(hits + 1, misses, 1 - TAIL) if value < 1 else 1.0
    return float(low), float(high)
