"""How each person gets an outcome, and the one visit that gives their features."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import pandas as pd

from neurofuse.cohort.visits.loading import Visits
from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.columns import categories, column, is_among, numeric_column
from neurofuse.evaluation.outcomes.outcome import Classes, Outcome, Target
from neurofuse.settings.analysis import Question
from neurofuse.settings.base import Value, series

PERSON = "participant_id"
OTHER_LABEL = "Another label"


class Labelling(ABC):
    """`present` has the modalities of the visits that are included and usable."""

    def __init__(self, visits: Visits, question: Question, present: pd.DataFrame) -> None:
        self.visits, self.question, self.present = visits, question, present
        self.labels = column(visits, question.column, "label")
        self.sets = [list(map(self._as_in_table, values)) for values in question.label_sets.values()]

    def _as_in_table(self, value: Value) -> Value:
        """YAML reads yes and no as True and False. The classes get the table's own words back."""
        return (
            next(iter(self.labels[self.among([value])].mode()), value) if isinstance(value, bool) else value
        )

    def among(self, values: list[Value]) -> pd.Series:
        return is_among(self.visits, self.labels, values)

    @cached_property
    def chosen(self) -> pd.MultiIndex:
        """Each person's index visit: the first or last with the most modalities, of those with most merit.

        Someone with no eligible visit gets another, which gives them no outcome.
        """
        present = self.present
        merit = present.sum(axis=1) + (present.shape[1] + 1) * self.merit(self.labels[present.index])
        return one_each(merit.index[merit == merit.groupby(PERSON).transform("max")], self.question.visit)

    @abstractmethod
    def merit(self, labels: pd.Series) -> pd.Series:
        """How well each usable visit would serve as the index visit, as a whole number."""

    @abstractmethod
    def assign(self) -> pd.DataFrame:
        """For each chosen visit, the outcome's `truth` and, where its `target` is NaN, the `reason`."""

    @abstractmethod
    def outcome(self, training: pd.DataFrame) -> Outcome:
        """`training` is what was assigned to those who may be trained on."""

    @abstractmethod
    def rule(self) -> str:
        """For the methods text."""

    def giveaways(self, assigned: pd.DataFrame) -> dict[str, pd.Series]:
        """The values of which no input may be a copy, as a message names them."""
        return {"the class": assigned["target"]}

    def without_giveaways(self, visits: Visits) -> Visits:
        return visits

    def facts(self) -> dict[str, pd.Series]:
        """Further columns for the dataset's people."""
        return {}

    def warnings(self, target: pd.Series) -> list[str]:
        return []

    def auc_without_decline(self) -> float | None:
        return None

    def with_reasons(self, target: pd.Series, reason: pd.Series) -> pd.DataFrame:
        reason = reason.mask(
            self.among(self.question.unlabelled)[self.chosen], "A label listed as unlabelled"
        )
        reason = reason.mask(self.labels[self.chosen].isna(), "No label at that visit")
        return pd.DataFrame({"target": target, "reason": reason.where(target.isna(), "")})


class ByLabel(Labelling):
    """The class of the index visit's label."""

    @cached_property
    def codes(self) -> pd.Series:
        inside = list(map(self.among, self.sets))
        return pd.Series(np.select(inside, range(len(inside)), np.nan), self.labels.index)

    def merit(self, labels: pd.Series) -> pd.Series:
        """Whoever starts in a class is not lost to a fuller visit at which they have some other label."""
        inside = self.codes[labels.index].notna()
        deciding = one_each(labels.dropna().index, self.question.visit)
        starts_inside = labels.index.isin(deciding[inside[deciding]].get_level_values(PERSON), level=PERSON)
        return labels.notna().astype(int) + (inside & starts_inside)

    def assign(self) -> pd.DataFrame:
        return self.with_reasons(self.codes[self.chosen], pd.Series(OTHER_LABEL, self.chosen))

    def outcome(self, training: pd.DataFrame) -> Outcome:
        names = self.question.classes or ["+".join(map(str, values)) for values in self.sets]
        return Classes(self.question.column, list(names))

    def rule(self) -> str:
        sets = list(map(either, self.sets))
        classes = " against ".join(reversed(sets))
        if names := self.question.classes:
            named = (
                own if own == name else f"{own} as {name}" for name, own in zip(names, sets, strict=True)
            )
            classes = series(named, "and")
        return (
            f"People were classed by {self.question.column} ({classes}) at their {self.question.visit} "
            "labelled visit with the most modalities."
        )

    def giveaways(self, assigned: pd.DataFrame) -> dict[str, pd.Series]:
        numbers = pd.to_numeric(self.labels, errors="coerce").astype(float)
        each = {
            f"who is in the class {name}": assigned["target"].eq(code).astype(float)
            for code, name in enumerate(self.question.classes or ())
        }
        label, classes = f"the label {self.question.column}", super().giveaways(assigned) | each
        if numbers[assigned.index].notna().any():
            return {label: numbers} | classes
        return classes | {label: categories(self.labels)}  # a class may pool several labels


class ByValue(Labelling):
    """The index visit's number."""

    def merit(self, labels: pd.Series) -> pd.Series:
        return labels.notna().astype(int)

    def assign(self) -> pd.DataFrame:
        name = self.question.column
        target = numeric_column(self.visits, name, "target")[self.chosen]
        if target.nunique() == 1:
            raise InputError(f"target: everyone has the same {name}, so there is nothing to predict.")
        return pd.DataFrame({"target": target, "reason": np.where(target.isna(), f"Had no {name}", "")})

    def outcome(self, training: pd.DataFrame) -> Outcome:
        return Target(self.question.column, ["all"])

    def rule(self) -> str:
        return (
            f"The target was {self.question.column}, at each person's {self.question.visit} visit that had "
            "it, among those with the most modalities."
        )

    def giveaways(self, assigned: pd.DataFrame) -> dict[str, pd.Series]:
        return {f"the target {self.question.column}": assigned["target"]}


def either(values: list[Value]) -> str:
    return " or ".join(map(str, values))


def one_each(index: pd.Index, which: str) -> pd.MultiIndex:
    return index[~index.get_level_values(PERSON).duplicated(keep=which)]


def visit_years(visits: Visits) -> pd.Series:
    years = visits.info["years"]
    if not (years > 0).any():
        raise InputError(
            "this analysis follows people over time, but no one has two visits with known times. Give the "
            "participants' table a row for each visit, with its date or its days since baseline."
        )
    return years
