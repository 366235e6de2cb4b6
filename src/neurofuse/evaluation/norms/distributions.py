"""Each feature's distribution among controls, given their covariates. All features are fitted at once.

It is Cole and Green's LMS model: after a Box-Cox power, the mean is linear in the design, and the log of the
spread is linear in age. Values are set against the predictive t distribution, not the fitted normal one,
which would call too many people abnormal where the controls are few.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import PlainSerializer, PlainValidator
from scipy import special

_POWERS = np.array([-1, -0.5, 0, 0.5, 1, 1.5, 2, 3])
# Weak priors, so that a few controls cannot give a wild shape.
_USUAL_POWER, _POWER_SD = 0.5, 1.0
_WIDENING_SD = 0.25  # of the log spread, for each SD of age
_TAILS = (np.inf, 30.0, 15.0, 10.0, 7.0, 5.0, 4.0, 3.0)  # degrees of freedom
_PRICE_OF_TAILS = 2.0  # in log likelihood
_STEPS = 3
_SMALLEST = 1e-6  # of a scaled value, where a power needs it to be positive
_LEAST_SHARE = 1e-15
_FIRST_PERCENTILE = -2.33  # the error of the skew is held beyond it, so that intervals keep their order
_FARTHEST_Z = 6  # of an interval, whose ends are then far beyond any percentile that is told apart
_MOST_SKEW = 1.96  # standard errors, in the controls' own z-scores

Array = Annotated[
    np.ndarray,
    PlainValidator(lambda saved: np.array(saved, float)),
    PlainSerializer(lambda own: own.tolist()),
]


@dataclass(frozen=True)
class Distributions:
    """Each field has a value for each feature, but `gram_inverse`, which they share."""

    shift: Array
    unit: Array  # values are taken as (value + shift) / unit
    power: Array
    slopes: Array  # (features, columns of the design)
    spread: Array  # at the controls' mean age
    widening: Array  # of its log, for each SD of age
    widening_variance: Array
    freedom: Array
    count: Array
    skewness: Array  # of the controls' own z-scores, which is what the power could not take out
    gram_inverse: Array  # of the design, for one control

    def z_scores(self, values: np.ndarray, design: np.ndarray, age: np.ndarray) -> np.ndarray:
        """(people, features). `age` is in SDs from the controls' mean."""
        centre, spread, freedom = self._predictive(design, age)
        t = (_transformed((values + self.shift) / self.unit, self.power) - centre) / spread
        return -np.sign(t) * special.ndtri(np.maximum(special.stdtr(freedom, -np.abs(t)), _LEAST_SHARE))

    def quantiles(self, share: float, design: np.ndarray, age: np.ndarray) -> np.ndarray:
        centre, spread, freedom = self._predictive(design, age)
        at = centre + spread * special.stdtrit(freedom, share)
        scaled = np.where(self.power == 1, at + 1, special.inv_boxcox(at, self.power))
        return scaled * self.unit - self.shift

    def intervals(self, z_scores: np.ndarray, design: np.ndarray, age: np.ndarray) -> np.ndarray:
        """(2, people, features): the 95% interval of the percentile that endless controls would give.

        It is Crawford and Garthwaite's, from the noncentral t, with the error of the skew added to that of
        the mean. It starts from the z-score, and so takes the weight of the tails as known.
        It is NaN for a feature whose controls do not fit the model, since more of them would not mend that.
        """
        leverage, z = self._leverage(design), np.clip(z_scores, -_FARTHEST_Z, _FARTHEST_Z)
        freedom = self._less_sure(self.count - np.linalg.matrix_rank(self.gram_inverse) - 1, age)
        residual = special.stdtrit(freedom, special.ndtr(z)) * np.sqrt(1 + leverage)
        # A skewness has a variance of 6 / n, and moves a z-score by (z^2 - 1) / 6 times itself.
        error = np.sqrt(leverage + (np.minimum(z**2, _FIRST_PERCENTILE**2) - 1) ** 2 / 6 / self.count)
        ends = [special.nctdtrinc(freedom, share, residual / error) for share in (0.975, 0.025)]
        fits = np.abs(self.skewness) <= _MOST_SKEW * np.sqrt(6 / self.count)
        return np.where(fits, 100 * special.ndtr(np.array(ends) * error), np.nan)

    def only(self, feature: int) -> Distributions:
        own = {name: each[[feature]] for name, each in vars(self).items() if name != "gram_inverse"}
        return Distributions(**own, gram_inverse=self.gram_inverse)

    def _predictive(self, design: np.ndarray, age: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        spread = self.spread * np.exp(np.outer(age, self.widening)) * np.sqrt(1 + self._leverage(design))
        return design @ self.slopes.T, spread, self._less_sure(self.freedom, age)

    def _leverage(self, design: np.ndarray) -> np.ndarray:
        return np.einsum("ij,jk,ik->i", design, self.gram_inverse, design)[:, None] / self.count

    def _less_sure(self, freedom: np.ndarray, age: np.ndarray) -> np.ndarray:
        """A log spread with a variance of v is as uncertain as one with 1 / 2v degrees of freedom."""
        return 1 / (1 / freedom + 2 * np.outer(age**2, self.widening_variance))


class _Fit(NamedTuple):
    slopes: np.ndarray
    widening: np.ndarray
    residuals: np.ndarray  # with the widening taken out, and 0 where a value is missing


def fit_distributions(values: np.ndarray, design: np.ndarray, age: np.ndarray) -> Distributions:
    """`values` is (controls, features), with NaN where one is missing. `age` is standardised."""
    seen = ~np.isnan(values)
    count, least, size = seen.sum(axis=0), np.nanmin(values, axis=0), np.nanmean(np.abs(values), axis=0)
    shift = np.where(least == 0, size / 10, 0)
    scaled = np.where(seen, (values + shift) / size, 1)
    logs, ages = np.log(np.maximum(scaled, _SMALLEST)).sum(axis=0), age @ seen
    freedom = count - np.linalg.matrix_rank(design)

    fits, scores, widening = [], [], np.zeros(len(count))
    for power in _POWERS:
        fit = _regress(_transformed(scaled, power), seen, design, age, widening, freedom)
        widening = fit.widening
        score = -count / 2 * np.log((fit.residuals**2).sum(axis=0)) - widening * ages + (power - 1) * logs
        score -= ((power - _USUAL_POWER) / _POWER_SD) ** 2 / 2 + (widening / _WIDENING_SD) ** 2 / 2
        scores.append(np.where((least >= 0) | (power == 1), score, -np.inf))
        fits.append(fit.widening)
    best = np.argmax(scores, axis=0)
    start = np.choose(best, fits)
    fit = _regress(_transformed(scaled, _POWERS[best]), seen, design, age, start, freedom)
    tails, spread = _tails(fit.residuals, count)
    fitted = Distributions(
        shift=shift,
        unit=size,
        power=_POWERS[best],
        slopes=fit.slopes,
        spread=spread * np.sqrt(count / (freedom - 1)),
        widening=fit.widening,
        widening_variance=1 / _information(seen, age, freedom),
        freedom=1 / (1 / (freedom - 1) + 1 / tails),
        count=count,
        skewness=np.zeros(len(count)),
        gram_inverse=np.linalg.pinv(design.T @ design / len(design), hermitian=True),
    )
    return replace(fitted, skewness=_skewness(fitted.z_scores(values, design, age)))


def _skewness(values: np.ndarray) -> np.ndarray:
    centred = values - np.nanmean(values, axis=0)
    return np.nanmean(centred**3, axis=0) / np.nanstd(values, axis=0) ** 3


def _transformed(scaled: np.ndarray, power: np.ndarray | float) -> np.ndarray:
    return np.where(power == 1, scaled - 1, special.boxcox(np.maximum(scaled, _SMALLEST), power))


def _information(seen: np.ndarray, age: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """About the widening."""
    return 2 * (age**2 @ seen) * freedom / seen.sum(axis=0) + _WIDENING_SD**-2


def _regress(
    values: np.ndarray,
    seen: np.ndarray,
    design: np.ndarray,
    age: np.ndarray,
    widening: np.ndarray,
    freedom: np.ndarray,
) -> _Fit:
    """Weighted least squares, in turn with Fisher scoring of the widening."""
    width = design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    for step in range(_STEPS):
        scale = seen * np.exp(-np.outer(age, widening))
        grams = ((scale**2).T @ products).reshape(-1, width, width) + 1e-8 * np.eye(width)
        slopes = np.linalg.solve(grams, ((scale**2 * values).T @ design)[..., None])[..., 0]
        residuals = (values - design @ slopes.T) * scale
        if step < _STEPS - 1:
            squares = residuals**2
            gradient = age @ squares / squares.sum(axis=0) * freedom - age @ seen * freedom / seen.sum(axis=0)
            change = (gradient - widening / _WIDENING_SD**2) / _information(seen, age, freedom)
            widening = widening + np.clip(change, -_WIDENING_SD, _WIDENING_SD)
    return _Fit(slopes, widening, residuals)


def _tails(residuals: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The t distribution that fits best, and its scale. A few failed segmentations then widen no centile."""
    squares = residuals**2
    variance = squares.sum(axis=0) / count
    variances, scores = [variance], [_PRICE_OF_TAILS - count / 2 * (np.log(2 * np.pi * variance) + 1)]
    for tails in _TAILS[1:]:
        for _ in range(2 * _STEPS):
            variance = ((tails + 1) * squares / (tails + squares / variance)).sum(axis=0) / count
        constant = -special.betaln(tails / 2, 0.5) - np.log(tails * variance) / 2
        scores.append(count * constant - (tails + 1) / 2 * np.log1p(squares / variance / tails).sum(axis=0))
        variances.append(variance)
    best = np.argmax(scores, axis=0)
    return np.array(_TAILS)[best], np.sqrt(np.choose(best, variances))
