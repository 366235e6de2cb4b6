"""Accuracy, sensitivity, specificity and AUC of two or more classes."""

from __future__ import annotations

from statistics import harmonic_mean

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix, roc_curve

from neurofuse.evaluation.outcomes.outcome import Classes
from neurofuse.evaluation.sites.pooling import pool_pairs
from neurofuse.evaluation.statistics import probabilities
from neurofuse.evaluation.statistics.metrics import (
    Figures,
    Interval,
    Performance,
    Statistics,
    auc_trials,
    exact_interval,
    influence_on_mean,
    one_vote_each,
    with_interval,
)
from neurofuse.evaluation.statistics.scores import folds_of
from neurofuse.models.core.statistics import placements

_RATES = np.linspace(0, 1, 101)


class ClassStatistics(Statistics):
    """Sensitivity, specificity and probabilities are those of the last class, against all the others."""

    coarse = ("accuracy",)

    @property
    def codes(self) -> range:
        return range(len(self.outcome.classes))

    @property
    def _ranked(self) -> dict[int, str]:
        """The classes whose AUCs against the rest are averaged, and the column that ranks each."""
        return dict(enumerate(self.outcome.further_columns)) or {1: "score"}

    def _placements(self, scores: pd.DataFrame, code: int, keys: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """For each score, the share of its rivals that it is rightly ranked against, and their number."""
        sets = scores.groupby(keys).ngroup().to_numpy()
        return placements(scores[self._ranked[code]].to_numpy(), (scores["target"] == code).to_numpy(), sets)

    def performance(self, scores: pd.DataFrame) -> Performance:
        """Counts are pooled within a repeat. AUC is averaged over the folds that hold every class."""
        target, predicted, last = scores["target"], scores["predicted"], self.codes[-1]
        correct = (predicted == target).astype(float)
        shares: dict[int | str, pd.Series] = {code: correct.where(target == code) for code in self.codes}
        shares |= {
            "accuracy": correct,
            "specificity": (predicted != last).astype(float).where(target != last),
        }
        ranks = [self._placements(scores, code, self.design.units)[0] for code in self._ranked]
        cells = pd.DataFrame(shares | {"auc": np.mean(ranks, axis=0)})

        def rates(means: pd.DataFrame) -> pd.DataFrame:
            recalls = means[list(self.codes)]
            return means.drop(columns=list(self.codes)).assign(
                sensitivity=recalls[last], balanced_accuracy=recalls.mean(axis=1, skipna=False)
            )

        splits = cells.groupby([scores[key] for key in self.design.units])
        by_split = rates(splits.mean())
        repeats = cells.groupby(scores["repeat"]).mean()
        by_repeat = rates(repeats)
        by_repeat["auc"] = by_split["auc"].groupby("repeat").mean()
        # As in the rate itself, a split counts by its share of its repeat's people, and repeats count alike.
        sizes = splits.count()
        pulls = rates((splits.sum() - sizes * repeats.mean()) / sizes.groupby("repeat").transform("mean"))
        overall = by_repeat.mean().to_dict() | {"auc": by_split["auc"].mean()}
        if self.design.by_site:
            by_repeat["auc"] = [self._auc_over_sites(own)[0] for _, own in scores.groupby("repeat")]
            overall["auc"] = by_repeat["auc"].mean()
        return Performance(self, scores, overall, by_repeat, by_split, pulls.drop(columns="auc"))

    def _auc_over_sites(self, scores: pd.DataFrame) -> tuple[float, pd.Series]:
        """From the sites that hold every class, with each person's influence on it."""
        whole = scores.groupby(self.design.units)["target"].transform("nunique") == len(self.codes)
        pooled = []
        for code in self._ranked:
            shares, rivals = self._placements(scores, code, self.design.units)
            pairs = pd.DataFrame({"all": whole * rivals, "right": whole * rivals * np.nan_to_num(shares)})
            pooled.append(pool_pairs(pairs.groupby(scores["row"]).sum(), folds_of(scores)))
        values, parts = zip(*pooled, strict=True)
        return float(np.mean(values)), sum(parts) / len(parts)

    def influence(self, scores: pd.DataFrame) -> pd.DataFrame:
        """For the AUC of two classes, this gives DeLong's variance."""
        ranks = {code: self._placements(scores, code, self.design.units)[0] for code in self._ranked}
        parts = pd.DataFrame(ranks | {"correct": scores["predicted"] == scores["target"]})
        people = parts.assign(target=scores["target"]).groupby(scores["row"]).mean()
        correct, target = people["correct"], people["target"]
        table = pd.DataFrame(
            {
                "accuracy": influence_on_mean(correct),
                "balanced_accuracy": influence_on_mean(correct, target) / len(self.codes),
                "auc": sum(influence_on_mean(people[code], target == code) for code in ranks) / len(ranks),
            }
        )
        if not self.design.by_site:
            return table
        ill = target == self.codes[-1]
        found = (scores["predicted"] == self.codes[-1]).groupby(scores["row"]).mean()
        rates = influence_on_mean(found, ill)
        auc = self._auc_over_sites(scores)[1]
        return table.assign(sensitivity=rates.where(ill, 0), specificity=-rates.where(~ill, 0), auc=auc)

    def freedom(self, influence: pd.Series) -> float:
        return len(influence) - 1

    def _sizes(self, scores: pd.DataFrame) -> list[int]:
        target = scores.drop_duplicates("row")["target"].to_numpy(int)
        return np.bincount(target, minlength=len(self.codes)).tolist()

    def counts(self, scores: pd.DataFrame) -> dict[str, int]:
        *others, last = self._sizes(scores)
        return {"n": sum(others) + last, "n_positive": last, "n_negative": sum(others)}

    def interval(self, result: Performance, metric: str) -> Interval:
        counted = {"sensitivity": "n_positive", "specificity": "n_negative"}.get(metric, "n")
        trials: float = result.counts[counted]
        sizes = self._sizes(result.scores)
        if metric == "balanced_accuracy":
            trials = len(sizes) * harmonic_mean(sizes)
        if metric == "auc":  # the classes' AUCs share their people, so their mean is taken as no surer
            value = result.overall[metric]
            trials = harmonic_mean(
                [auc_trials(value, sizes[code], trials - sizes[code]) for code in self._ranked]
            )
            if self.design.by_site and result.scores["fold"].nunique() > 1:
                people = result.scores.drop_duplicates("row")
                equal = [_equal_size(people["target"] == code, people["fold"]) for code in self._ranked]
                trials = harmonic_mean([auc_trials(value, size, size) for size in equal])
        return result.share_interval(metric, trials)

    def within_sites(self, scores: pd.DataFrame) -> tuple[float, float, float] | None:
        """Over the pairs of people who share a test set and a site."""
        if self.design.by_site:
            return self.over_finer_sites(scores)
        people, result = scores.drop_duplicates("row"), self.performance(scores)
        values, trials = [], []
        for code in self._ranked:
            shares, rivals = self._placements(scores, code, [*self.design.units, "site"])
            if not rivals.any():
                return None
            values.append(float(np.nansum(shares * rivals) / rivals.sum()))
            size = _equal_size(people["target"] == code, people["site"])
            pairs = rivals.sum() / 2 / result.design_effect
            trials.append(min(auc_trials(values[-1], size, size) / result.inflation, pairs))
        value = float(np.mean(values))
        return value, *exact_interval(value, harmonic_mean(trials))

    def further_figures(self, scores: pd.DataFrame, prevalence: float | None) -> Figures:
        found = probabilities.figures(self._forecasts(scores), self.performance(scores))
        return found | predictive_values(self.estimates(scores), prevalence)

    def _forecasts(self, scores: pd.DataFrame) -> pd.DataFrame:
        return probabilities.forecasts(scores, scores["target"] == self.codes[-1], one_vote_each(scores))

    def tables(self, scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return probabilities.tables(self._forecasts(scores)) | {
            "roc": self._roc(scores),
            "confusion": self._confusion(scores),
            "by_class": pd.DataFrame([self._against_rest(scores, code) for code in self.codes]),
        }

    def _against_rest(self, scores: pd.DataFrame, code: int) -> dict[str, object]:
        name, last = self.outcome.classes[code], scores["probability"]
        if code in self._ranked:
            score, probability = scores[self._ranked[code]], scores.get(f"probability_{name}", last)
        else:  # the first of two
            score, probability = -scores["score"], 1 - last
        sides = (scores[["target", "predicted"]] == code).astype(int)
        own = scores.assign(**sides, score=score, probability=probability)
        pair = ClassStatistics(Classes(self.outcome.label, ["others", name]), self.design)
        return {**pair.figures(own, None, None), "class": name, "n": own["row"][own["target"] == 1].nunique()}

    def _confusion(self, scores: pd.DataFrame) -> pd.DataFrame:
        """In people. Someone who was classed differently in two repeats counts half in each cell."""
        names, truth = self.outcome.classes, scores["target"].astype(int)
        people = confusion_matrix(
            truth, scores["predicted"], labels=self.codes, sample_weight=one_vote_each(scores)
        )
        cells = pd.MultiIndex.from_product([names, names], names=["label", "predicted"])
        table = pd.DataFrame({"people": people.ravel().round(9)}, cells)
        totals = table["people"].groupby("label").transform("sum")
        return table.assign(share=table["people"] / totals).reset_index()

    def _roc(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The mean of the folds' curves, and of the classes', so that its area is the AUC reported."""
        sets = scores.groupby(self.design.units)
        folds = [fold for _, fold in sets if fold["target"].nunique() == len(self.codes)]
        if not folds:
            return pd.DataFrame()
        means = []
        for code, column in self._ranked.items():
            sides = [(fold[column].to_numpy(), (fold["target"] == code).to_numpy()) for fold in folds]
            weights = [ill.sum() * (1 - ill.mean()) for _, ill in sides] if self.design.by_site else None
            means.append(np.average([_true_positive_rates(*each) for each in sides], 0, weights))
        mean = np.mean(means, axis=0)
        return pd.DataFrame(
            {"false_positive_rate": np.r_[0, _RATES.round(2)], "true_positive_rate": np.r_[0, mean]}
        )


def _equal_size(members: pd.Series, sites: pd.Series) -> float:
    """Of two equal classes that would hold as much as the sites' unequal ones."""
    return float(2 * (members.groupby(sites).sum() * (1 - members.groupby(sites).mean())).sum())


def _true_positive_rates(score: np.ndarray, positive: np.ndarray) -> np.ndarray:
    false, true, _ = roc_curve(positive, score, drop_intermediate=False)
    return np.interp(_RATES + 1e-12, false, true)  # just past each rate, to take the top of a step


def predictive_values(estimates: Figures, prevalence: float | None) -> Figures:
    """By Bayes' rule. An interval's end takes the same end of both sensitivity and specificity."""
    ill = prevalence or estimates["n_positive"] / estimates["n"]
    found, cleared = (
        np.array([estimates[rate + end] for end in ("", "_low", "_high")])
        for rate in ("sensitivity", "specificity")
    )
    with np.errstate(invalid="ignore"):  # where no one is called ill, or no one well
        ppv = ill * found / (ill * found + (1 - ill) * (1 - cleared))
        npv = (1 - ill) * cleared / ((1 - ill) * cleared + ill * (1 - found))
    return {"prevalence": ill} | with_interval("ppv", *ppv) | with_interval("npv", *npv)
