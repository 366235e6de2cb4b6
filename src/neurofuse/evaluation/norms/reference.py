"""Norms for a table of features: whom they hold for, each person's z-scores, and the centile curves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from neurofuse.cohort.matching import label_key
from neurofuse.evaluation.norms.distributions import Distributions, fit_distributions
from neurofuse.evaluation.privacy import SMALLEST_GROUP

FEWEST_CONTROLS = 20
CENTILES = (5, 25, 50, 75, 95)
_CONTROLS_FOR_A_CURVE = (40, 200)  # from these on, age enters squared, and cubed
_FEWEST_TO_SPARE = 10  # controls, beyond the terms that are fitted
_COMMONEST_VALUE = 0.25
_FARTHEST_HEAD = 5  # SDs
_NUMBERS, _CATEGORIES = ("age", "head_size"), ("sex", "batch")
_TOO_FEW = f"Fewer than {FEWEST_CONTROLS} controls have this measure."


@dataclass(frozen=True)
class Covariates:
    """How people are coded. It holds means, SDs and whole years, but no one's own value."""

    scales: dict[str, tuple[float, float]]  # the mean and SD of age, and of the log of head size
    levels: dict[str, list[str]]
    ages: tuple[float, float] | None
    degree: int

    @classmethod
    def of(cls, controls: pd.DataFrame) -> Self:
        """A covariate that most controls lack is done without."""
        known = controls.loc[:, controls.notna().mean() >= 0.5].dropna()
        numbers = {name: _numbers(known, name) for name in _NUMBERS if name in known}
        counts = {name: known[name].value_counts() for name in _CATEGORIES if name in known}
        return cls(
            scales={
                name: (own.mean(), own.std()) for name, own in numbers.items() if len(np.unique(own)) > 1
            },
            levels={name: sorted(own.index[own >= SMALLEST_GROUP]) for name, own in counts.items()},
            ages=(np.floor(known["age"].min()), np.ceil(known["age"].max())) if "age" in known else None,
            degree=1 + sum(len(known) >= size for size in _CONTROLS_FOR_A_CURVE),
        )

    def reasons(self, people: pd.DataFrame) -> pd.Series:
        """Why the norms do not hold for each person, or ""."""
        faults = {
            f"Has no {name.replace('_', ' ')}.": people[name].isna() for name in (*self.scales, *self.levels)
        }
        if self.ages:
            low, high = self.ages
            faults[f"Outside the controls' ages, {low:.0f} to {high:.0f}."] = ~people["age"].between(
                low, high
            )
        for name, levels in self.levels.items():
            faults[f"Fewer than {SMALLEST_GROUP} controls are of this {name}."] = ~people[name].isin(levels)
        if "head_size" in self.scales:
            far = np.abs(self._standard(people, "head_size")) > _FARTHEST_HEAD
            faults["The head size is far from the controls': check its unit."] = far
        return pd.Series(
            np.select(list(faults.values()), list(faults), "") if faults else "", people.index, object
        )

    def coded(self, people: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The design, and age in SDs from the mean."""
        age = self._standard(people, "age") if "age" in self.scales else np.zeros(len(people))
        columns = [age**power for power in range(1 + self.degree * ("age" in self.scales))]
        columns += [self._standard(people, "head_size")] if "head_size" in self.scales else []
        columns += [people[name] == level for name, levels in self.levels.items() for level in levels[1:]]
        return np.column_stack(columns).astype(float), age

    def _standard(self, people: pd.DataFrame, name: str) -> np.ndarray:
        mean, sd = self.scales[name]
        return (_numbers(people, name) - mean) / sd


def _numbers(people: pd.DataFrame, name: str) -> np.ndarray:
    values = people[name].to_numpy(float)
    return np.log(np.maximum(values, np.finfo(float).tiny)) if name == "head_size" else values


@dataclass(frozen=True)
class Reference:
    """People are given as a table with any of age, head_size, sex and batch. The last two are label keys."""

    features: list[str]
    without: dict[str, str]  # why each of the other features has no norm
    covariates: Covariates | None = None
    distributions: Distributions | None = None

    @classmethod
    def fit(cls, values: pd.DataFrame, controls: pd.DataFrame) -> Self:
        controls = controls[values.notna().any(axis=1)]
        if len(controls) < FEWEST_CONTROLS:
            return cls([], dict.fromkeys(values, _TOO_FEW))
        covariates = Covariates.of(controls)
        controls = controls[covariates.reasons(controls) == ""]
        values, (design, age) = values.loc[controls.index], covariates.coded(controls)
        fewest = max(FEWEST_CONTROLS, design.shape[1] + _FEWEST_TO_SPARE)
        orders = [np.argsort(_numbers(controls, name)) for name in covariates.scales]
        reasons = (_why_no_norm(column, fewest, orders) for column in values.to_numpy(float).T)
        without = {name: why for name, why in zip(values, reasons, strict=True) if why}
        values = values.drop(columns=list(without))
        if values.empty:
            return cls([], without)
        return cls(list(values), without, covariates, fit_distributions(values.to_numpy(float), design, age))

    def z_scores(self, values: pd.DataFrame, people: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Both in the shape of `values`: the z-scores, and why any is missing."""
        scores = pd.DataFrame(np.nan, values.index, values.columns)
        reasons = np.tile(np.array([self.without.get(name, "") for name in values], object), (len(values), 1))
        if self.covariates and self.distributions:
            own = self.covariates.reasons(people)
            rows, reasons = own == "", np.where(reasons == "", own.to_numpy()[:, None], reasons)
            given = values.loc[rows, self.features].to_numpy(float)
            found = self.distributions.z_scores(given, *self.covariates.coded(people[rows]))
            scores = pd.DataFrame(found, values.index[rows], self.features).reindex_like(values)
        reasons[values.isna().to_numpy()] = "Was not measured."
        return scores, pd.DataFrame(reasons, values.index, values.columns)

    def intervals(self, z_scores: pd.Series, people: pd.DataFrame) -> np.ndarray:
        """(2, people): the 95% interval of each one's percentile in the feature that names `z_scores`."""
        assert self.covariates
        z = z_scores.to_numpy(float)[:, None]
        return self._only(str(z_scores.name)).intervals(z, *self.covariates.coded(people))[..., 0]

    def _only(self, feature: str) -> Distributions:
        assert self.distributions
        return self.distributions.only(self.features.index(feature))

    def centile_curves(
        self,
        feature: str,
        sex: str | None = None,
        head_size: float | None = None,
        batch: str | None = None,
        centiles: Sequence[float] = CENTILES,
    ) -> pd.DataFrame:
        """The feature's value at each centile, by age. It has no rows where the norms do not hold."""
        if not (self.covariates and self.covariates.ages and self.distributions) or feature in self.without:
            return pd.DataFrame(columns=list(centiles))
        people = pd.DataFrame({"age": np.linspace(*self.covariates.ages, 101)})
        people = people.assign(
            sex=label_key(sex) if isinstance(sex, str) else None, head_size=head_size, batch=batch
        )
        people = people[self.covariates.reasons(people) == ""]
        coded, own = self.covariates.coded(people), self._only(feature)
        curves = {each: own.quantiles(each / 100, *coded)[:, 0] for each in centiles}
        return pd.DataFrame(curves, pd.Index(people["age"]))


def _why_no_norm(values: np.ndarray, fewest: int, orders: list[np.ndarray]) -> str:
    """`orders` sort the controls by age and by head size, either of which may be a feature too."""
    known = values[~np.isnan(values)]
    if len(known) < fewest:
        return f"Fewer than {fewest} controls have this measure."
    if np.unique(known, return_counts=True)[1].max() > _COMMONEST_VALUE * len(known):
        return "Over a quarter of the controls have one value, so it has no centiles."
    for ordered in (values[order] for order in orders):
        if abs(np.sign(steps := np.diff(ordered[~np.isnan(ordered)])).sum()) == np.count_nonzero(steps):
            return "It only restates the age or the head size."
    return ""
