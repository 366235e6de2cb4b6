"""How each feature of a table goes with an outcome, once the covariates are allowed for."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special, stats

from neurofuse.evaluation.description.feature_models import (
    Linear,
    basis_of,
    cox,
    least_squares,
    share_left_by,
    varies_beside,
)
from neurofuse.evaluation.privacy import SMALLEST_GROUP

Columns = dict[str, object]
"""By name, a value for each feature, or one for them all."""

_Z = stats.norm.ppf(0.975)
# Of the variance of who is in a group. With less, as when groups share no ages, adjusting is guessing.
_LEAST_LEFT_BY_COVARIATES = 0.1
_TOO_FEW = f"Withheld: a group has fewer than {SMALLEST_GROUP} people with this measure."
_NO_SPREAD = "The feature follows exactly from the outcome, so it has no effect size."
_CONFOUNDED = "The outcome's effect cannot be told apart from that of age, site or another adjustment."


@dataclass(frozen=True)
class Sample:
    """Each array has a row for each person, and no missing value."""

    classes: list[str]
    codes: np.ndarray  # each one's place in `classes`; with `years`, 1 is an event
    covariates: np.ndarray
    number: np.ndarray | None = None  # the outcome, where it is one
    years: np.ndarray | None = None
    families: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Sample:
        return replace(
            self, **{name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        )


def associations(features: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    """A row for each feature, from the people who have it."""
    values, alike = features.to_numpy(float), defaultdict(list)
    for column, seen in enumerate(~np.isnan(values.T)):
        alike[seen.tobytes()].append(column)
    rows: dict[int, Columns] = {}
    for key, columns in alike.items():
        seen = np.frombuffer(key, bool)
        rows |= zip(columns, _rows(values[:, columns][seen], sample.take(seen)), strict=True)
    return pd.DataFrame([rows[column] for column in sorted(rows)], features.columns)


def _rows(values: np.ndarray, sample: Sample) -> list[Columns]:
    sizes = np.bincount(sample.codes, minlength=len(sample.classes))
    counts: Columns = {"n": len(values)} | {
        f"n_{name}": size for name, size in zip(sample.classes, sizes, strict=True)
    }
    # A time needs only its events. Elsewhere the first and the last group are those compared.
    if sizes[-1] < SMALLEST_GROUP or (sizes[0] < SMALLEST_GROUP and sample.years is None):
        return [counts | {"note": _TOO_FEW}] * values.shape[1]
    if sample.years is None:
        large = sizes[sample.codes] >= SMALLEST_GROUP
        values, sample = values[large], sample.take(large)
    basis = basis_of(sample.covariates)
    varies = varies_beside(values, basis)
    rows = [counts | {"note": "The feature is the same in everyone, once adjusted."}] * len(varies)
    for column in np.flatnonzero(varies & _follows_exactly(values, sample)):
        rows[column], varies[column] = counts | {"note": _NO_SPREAD}, False
    if varies.any():
        found = _estimates(values[:, varies], sample, basis) or {"note": _CONFOUNDED}
        cells = zip(
            *(np.broadcast_to(np.asarray(own), varies.sum()).tolist() for own in found.values()), strict=True
        )
        for column, own in zip(np.flatnonzero(varies), cells, strict=True):
            rows[column] = counts | dict(zip(found, own, strict=True))
    return rows


def _follows_exactly(values: np.ndarray, sample: Sample) -> np.ndarray | bool:
    """Whether the outcome and the covariates leave nothing of each feature."""
    if sample.years is not None:  # Cox's model tells by itself when it has no estimate
        return False
    outcome = np.eye(len(sample.classes))[sample.codes] if sample.number is None else sample.number
    whole = basis_of(np.column_stack([sample.covariates, outcome]))
    # With a term for each person, any feature would fit exactly.
    return whole.shape[1] + 1 < len(values) and ~varies_beside(values, whole)


def _estimates(values: np.ndarray, sample: Sample, basis: np.ndarray) -> Columns | None:
    if sample.number is not None:
        fit = least_squares(values, sample.number[:, None], basis, sample.families)
        return fit and {f"mean_{sample.classes[0]}": values.mean(axis=0)} | _correlations(fit)
    present, sizes = np.unique(sample.codes, return_counts=True)
    terms = (sample.codes[:, None] == present[1:]).astype(float)
    large = min(sizes) >= SMALLEST_GROUP and sizes[1:].any()
    overlap = large and share_left_by(basis, terms).min() >= _LEAST_LEFT_BY_COVARIATES
    fit = least_squares(values, terms, basis, sample.families) if overlap else None
    means: Columns = {}
    if fit:  # as if each group had the covariates of everyone
        first = values.mean(axis=0) - fit.slopes @ terms.mean(axis=0)
        names = [f"mean_{sample.classes[code]}" for code in present]
        means = dict(zip(names, [first, *(first + fit.slopes.T)], strict=True)) | {"sd": fit.residual_sd}
    if sample.years is not None:
        return means | _hazards(*cox(values, sample.years, sample.codes == 1, basis, sample.families))
    return fit and means | _differences(fit)


def _effect(kind: str, size: np.ndarray, low: np.ndarray, high: np.ndarray, p_values: np.ndarray) -> Columns:
    return {
        "effect": kind,
        "effect_size": size,
        "effect_size_low": low,
        "effect_size_high": high,
        "p_value": p_values,
    }


def _differences(fit: Linear) -> Columns:
    """Cohen's d of the last group less the first, with its exact interval."""
    difference, error = fit.slopes[:, -1], np.sqrt(fit.covariance[:, -1, -1])
    low, high = (
        special.nctdtrinc(fit.freedom, share, difference / error) * error for share in (0.975, 0.025)
    )
    d, low, high = (each / fit.residual_sd for each in (difference, low, high))
    return _effect("cohens_d", d, low, high, fit.p_values) | {"partial_eta_squared": fit.explained}


def _correlations(fit: Linear) -> Columns:
    """Fisher's interval, widened as far as relatives widen that of the slope."""
    slope, explained = fit.slopes[:, 0], np.clip(fit.explained, 1e-300, 1 - 1e-15)
    r = np.sign(slope) * np.sqrt(explained)
    plain_variance = slope**2 * (1 - explained) / explained / fit.residual_freedom
    widening = fit.covariance[:, 0, 0] / plain_variance if fit.freedom != fit.residual_freedom else 1
    margin = _Z * np.sqrt(widening / (fit.residual_freedom - 1))
    low, high = np.tanh(np.arctanh(r) + np.outer([-1, 1], margin))
    return _effect("partial_r", r, low, high, fit.p_values) | {"slope": slope, "sd": fit.residual_sd}


def _hazards(slopes: np.ndarray, errors: np.ndarray) -> Columns:
    p_values = 2 * stats.norm.sf(np.abs(slopes / errors))
    notes = np.where(np.isnan(slopes), "The hazard ratio has no finite estimate.", "")
    effect = _effect("log_hazard_ratio", slopes, slopes - _Z * errors, slopes + _Z * errors, p_values)
    return effect | {"hazard_ratio": np.exp(slopes), "note": notes}
