"""Who the controls of an analysis are."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from neurofuse.cohort.matching import find_column
from neurofuse.cohort.visits.loading import Visits
from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.columns import is_among, passes
from neurofuse.evaluation.dataset.rows import Dataset
from neurofuse.evaluation.privacy import SMALLEST_GROUP, personal_columns
from neurofuse.files import KEY_COLUMNS
from neurofuse.settings.base import Value, series
from neurofuse.settings.protocol import Filter, Range

_HEALTHY: list[Value] = [
    "CN",
    "CU",
    "NL",
    "NC",
    "HC",
    "control",
    "controls",
    "normal",
    "healthy",
    "nondemented",
]
_USUAL: dict[str, list[Value]] = {"diagnosis": _HEALTHY, "DX": _HEALTHY, "group": _HEALTHY, "CDR": [0]}
_FOR_LACK_OF_HEALTHY = {"target": "everyone analysed", "time_to": "those who did not convert"}
MAY_BE_PATIENTS = ("stable", *_FOR_LACK_OF_HEALTHY.values())
"""The descriptions of controls who were not chosen for being healthy."""


@dataclass(frozen=True)
class Controls:
    visits: pd.Series
    """Whether each of the cohort's visits is a control's."""
    description: str


def refuse_unusable_controls(visits: Visits, wanted: Filter) -> None:
    passes(visits, wanted, "norms.controls")
    if rare := personal_columns(visits, wanted):
        raise InputError(
            f"norms.controls: fewer than {SMALLEST_GROUP} people have one of these values of {rare[0]}, and "
            "a saved model would name it. Mark the controls in a column of their own."
        )


def choose_controls(
    dataset: Dataset, visits: Visits, wanted: Filter, include: Filter, test_on: Filter | None
) -> Controls:
    """As `wanted`, or else the first class. A number or a time has no classes, so a diagnosis is sought."""
    outcome, people = dataset.outcome, dataset.people
    wanted = wanted or ({} if outcome.kind == "classes" else _usual_controls(visits, outcome.label))
    if not wanted:
        first = people.iloc[dataset.labelled[dataset.codes[dataset.labelled] == 0]]
        chosen = visits.info.index.isin(pd.MultiIndex.from_frame(first.loc[~first["tested"], KEY_COLUMNS]))
        description = _FOR_LACK_OF_HEALTHY.get(outcome.kind, outcome.classes[0])
        return Controls(pd.Series(chosen, visits.info.index), description)
    # `include` may be what keeps the controls out of the analysis itself.
    others = {name: own for name, own in include.items() if not find_column(name, wanted)}
    chosen = passes(visits, wanted, "norms.controls") & passes(visits, others, "include")
    if test_on:
        tested = passes(visits, test_on, "protocol.test_on")
        chosen &= ~tested.groupby(level=0).transform("any")
    return Controls(chosen, series([f"{name} {_in_words(own)}" for name, own in wanted.items()], "and"))


def _usual_controls(visits: Visits, label: str) -> Filter:
    for name, words in ({label: _HEALTHY} | _USUAL).items():
        if column := find_column(name, visits.info):
            values = visits.info[column]
            if held := list(values[is_among(visits, values, words)].unique()):
                return {column: held}
    return {}


def _in_words(allowed: Range | list[Value]) -> str:
    if isinstance(allowed, Range):
        return series(
            [
                f"{word} {end:g}"
                for word, end in (("from", allowed.min), ("up to", allowed.max))
                if end is not None
            ],
            "and",
        )
    return series([f"{each:g}" if isinstance(each, float) else str(each) for each in allowed], "or")
