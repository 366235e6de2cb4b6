"""What is known of the new people's outcomes, by the rule that a model was trained with."""

from __future__ import annotations

import re
from collections.abc import Mapping

import pandas as pd
from pydantic import TypeAdapter

from neurofuse.cohort.visits.loading import Visits
from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.assemble import labelling_of
from neurofuse.evaluation.dataset.columns import is_among, optional_column, passes
from neurofuse.evaluation.outcomes.labelling import PERSON, either
from neurofuse.evaluation.predict.model_card import ModelCard
from neurofuse.settings.analysis import Question
from neurofuse.settings.base import Value
from neurofuse.settings.protocol import Filter

NOT_AT_RISK = "No probability: the model is only for people"
_RULE_OF_FORMAT_1 = re.compile(r"People were classed by (.+?) \((.+) against (.+)\) at their (first|last) ")


def question_of(card: ModelCard) -> Question:
    """A model of format 1 states its rule only as a sentence."""
    given: Mapping[str, object] | None = card.labelling
    if given is None and (stated := _RULE_OF_FORMAT_1.match(card.label_rule)):
        label, positive, negative, visit = stated.groups()
        sides = {"positive": positive.split(" or "), "negative": negative.split(" or ")}
        given = {"label": label, "visit": visit, **sides}
    if given is None:
        raise InputError("The model does not state how its people were classed. Train it again.")
    if "slope" in given:
        raise InputError("The model's classes are the two ends of its own cohort's slopes.")
    return Question.model_validate({**given, "modalities": list(card.regions)})


def known_outcomes(question: Question, visits: Visits, present: pd.DataFrame) -> pd.DataFrame:
    """The outcome's `truth` at the index visit of each person who has one, among the visits `present`."""
    return labelling_of(visits, question, present).assign().dropna(subset="target").drop(columns="reason")


def ends_of_conversion(card: ModelCard) -> list[list[Value]]:
    """The labels that people convert from, and to. A model of anything else has none."""
    converts = {"time_to", "conversion"} & set(card.labelling or ())
    return list(question_of(card).label_sets.values()) if converts else []


def at_risk_in_words(card: ModelCard) -> str:
    start, end = map(either, ends_of_conversion(card))
    return f"whose {card.outcome.label} is {start}, and has never been {end}"


def not_at_risk(card: ModelCard, visits: Visits) -> pd.Series:
    """For the visits whose label shows that a model of conversion does not apply: a sentence on that."""
    if (
        not (ends := ends_of_conversion(card))
        or (labels := optional_column(visits, card.outcome.label)) is None
    ):
        return pd.Series("", visits.info.index[:0], object)
    start, end = ends
    other = labels.notna() & ~is_among(visits, labels, start)
    outside = other | is_among(visits, labels, end).groupby(PERSON).cummax()
    return pd.Series(f"{NOT_AT_RISK} {at_risk_in_words(card)}.", labels.index[outside], object)


def controls_among(card: ModelCard, visits: Visits) -> pd.Series:
    """By visit: whether it is a control's, as the training set's controls were chosen."""
    if card.controls is None:
        raise InputError(
            "`harmonise: controls` needs a model that holds its training controls' means, and this one does "
            "not. Train it again, with `protocol.controls` if it has no classes, or use `unlabelled`."
        )
    if wanted := card.controls["filter"]:
        return passes(visits, TypeAdapter(Filter).validate_python(wanted), "predict.harmonise")
    question = question_of(card)
    if optional_column(visits, question.column) is None:
        raise InputError(
            f"`harmonise: controls` needs to know who they are: give {question.column} in "
            "`predict: {participants: ...}`. It may be empty for everyone else."
        )
    held = {name: block.notna().any(axis=1) for name, block in visits.modalities.items()}
    present = pd.DataFrame(held).filter(list(card.regions))
    known = known_outcomes(question, visits, present[present.any(axis=1)])
    return (known["target"] == 0).reindex(visits.info.index, fill_value=False)
