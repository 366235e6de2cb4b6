"""What an analysis refuses, since it would give a wrong number rather than none."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations

import numpy as np
import pandas as pd

from neurofuse.cohort.matching import squeeze
from neurofuse.cohort.visits.loading import Visits
from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.columns import column, columns_named, is_among, require_values
from neurofuse.evaluation.dataset.covariates import Adjustment
from neurofuse.evaluation.dataset.rows import Dataset
from neurofuse.evaluation.dataset.tracers import refuse_pooled_tracers
from neurofuse.settings.analysis import MethodEntry, Question
from neurofuse.settings.base import listing


@contextmanager
def naming(analysis: str) -> Iterator[None]:
    try:
        yield
    except InputError as problem:
        raise InputError(f"Analysis {analysis}: {problem}") from None


def refuse_unusable_label(visits: Visits, question: Question, adjustment: Adjustment) -> None:
    name, role = question.column, "target" if question.target else "label"
    labels = column(visits, name, role)
    if labels.name not in visits.info and (question.target or question.classes or question.time_to):
        _refuse_rival_columns(name, labels, columns_named(visits, name))
    for setting, values in (question.label_sets | {"unlabelled": question.unlabelled}).items():
        # A class may list a scale's steps in full, though no one has reached the last of them.
        is_met = question.classes and is_among(visits, labels, values).any()
        require_values(visits, labels, [v for v in values if isinstance(v, str) or not is_met], setting)
    for (first, values), (second, others) in combinations(reversed(question.label_sets.items()), 2):
        if is_among(visits, labels[is_among(visits, labels, values)], others).any():
            raise InputError(f"{first} and {second} name the same {name} in two spellings.")
    if (question.slope or question.conversion or question.time_to) and labels.name in visits.per_person:
        raise InputError(f"'{name}' is given once a person, so it shows no change. Give it for each visit.")
    if labels.name in adjustment.linear | adjustment.batch:
        raise InputError(f"'{name}' is the {role}: adjusting for it would leak it into the features.")
    if question.slope and question.slope.score_as_feature:
        return
    for modality in question.modalities:
        if {squeeze(name), squeeze(str(labels.name))} & set(map(squeeze, visits.modalities[modality])):
            allow = ", or set `slope: {score_as_feature: true}`" if question.slope else ""
            raise InputError(
                f"'{name}' is the {role}, so it cannot also be a feature of {modality}. "
                f"Leave it out of that table's `columns`{allow}."
            )


def _refuse_rival_columns(name: str, chosen: pd.Series, columns: dict[str, pd.Series]) -> None:
    if any((own.ne(chosen) & own.notna()).any() for own in columns.values()):
        raise InputError(
            f"the tables {listing(list(columns))} give different values of '{name}' for the same people. "
            "List it under `exclude` in each table that is not meant."
        )


def refuse_uneven_merges(dataset: Dataset, methods: list[MethodEntry]) -> None:
    """Merged modalities are adjusted as one block."""
    for parts in (set(parts) for entry in methods for parts in entry.merge.values()):
        for name, adjusted in (dataset.adjust | dataset.batch).items():
            if parts.intersection(adjusted) and (others := parts.difference(adjusted)):
                raise InputError(
                    f"merge would adjust {listing(sorted(others))} for {name} too. "
                    "Merge only modalities that `adjust` treats alike."
                )


def refuse_unsound_rows(dataset: Dataset, rows: np.ndarray) -> None:
    people = dataset.people.iloc[rows]
    refuse_pooled_tracers(dataset, people)
    owners = people.dropna(subset="duplicate_of").groupby("duplicate_of")["participant_id"].unique()
    if shared := [" and ".join(ids) for ids in owners if len(ids) > 1]:
        raise InputError(
            f"the same image is filed under {listing(shared)}, so it would be both trained and tested on. "
            "Correct the file, or exclude one of them under `overrides`."
        )
