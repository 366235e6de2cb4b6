"""What an analysis refuses, since it would give a wrong number rather than none."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from math import exp, lgamma

import numpy as np
import pandas as pd

from neurofuse.cohort.matching import squeeze
from neurofuse.cohort.visits.loading import Visits
from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.baseline_columns import PREFIX
from neurofuse.evaluation.dataset.columns import column, columns_named, is_among, require_values
from neurofuse.evaluation.dataset.covariates import Adjustment
from neurofuse.evaluation.dataset.rows import Dataset
from neurofuse.evaluation.dataset.tracers import refuse_pooled_tracers
from neurofuse.evaluation.outcomes.decline import SAME_SCORE
from neurofuse.files import KEY_COLUMNS
from neurofuse.settings.analysis import MethodEntry, Question
from neurofuse.settings.base import listing

_FEW_PAIRS = 10  # so few values may agree by chance
_RULES_OUT_CHANCE = 1e-5  # strict, since such as APOE do go with the class
_WAY_OUT = "it under its table's `exclude`, or take it out of `adjust` or `baseline`."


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


def refuse_copies(dataset: Dataset, giveaways: dict[str, pd.Series]) -> list[str]:
    """Each of `giveaways` holds, by visit, something that a model must not see under any name or unit.

    Returns a warning for the columns that match one, but in so few people that it may be chance.
    """
    rows = dataset.labelled
    others = dataset.covariates.filter(dataset.adjust).join(dataset.people.filter(regex=f"^{PREFIX}"))
    inputs = dataset.features.join(others, rsuffix=" ").iloc[rows]
    coarse = inputs.loc[:, inputs.nunique().between(2, inputs.count() / 2)]
    keys = pd.MultiIndex.from_frame(dataset.people[KEY_COLUMNS].iloc[rows])
    doubtful: dict[str, str] = {}
    for what, by_visit in giveaways.items():
        values = by_visit.reindex(keys).set_axis(inputs.index)
        if values.nunique() < 2:
            continue
        is_number = pd.api.types.is_numeric_dtype(values)
        matches = _copies(values, inputs.select_dtypes("number")) if is_number else []
        matches += [name for name in _codes(values, coarse) if name not in matches]
        limit = _RULES_OUT_CHANCE / max(coarse.shape[1], 1)  # each has its own chance to match
        if copies := [name for name in matches if _chance_of_match(values, inputs[name]) < limit]:
            raise InputError(
                f"{listing(copies)} is a copy of {what}, which would give the outcome away. List {_WAY_OUT}"
            )
        doubtful = dict.fromkeys(matches, what) | doubtful
        for modality in dataset.modalities if is_number else ():
            if _adds_up_to(
                values, inputs[[name for name in dataset.columns(modality) if name not in matches]]
            ):
                raise InputError(
                    f"{what} can be worked out exactly from the columns of {modality}, as a total can from "
                    "its items. List those under the table's `exclude`."
                )
    return [
        f"{listing([name for name in doubtful if doubtful[name] == what])} matches {what}. In so few people "
        f"that may be chance. If it is a copy, the results are wrong: list {_WAY_OUT}"
        for what in dict.fromkeys(doubtful.values())
    ]


def _codes(values: pd.Series, coarse: pd.DataFrame) -> list[str]:
    """The columns that have one value for each of these, be it a number in any order or a word."""
    found = []
    for name in coarse.columns[coarse.nunique() <= values.nunique()]:
        pairs = pd.concat([values, coarse[name]], axis=1).dropna()
        kinds = pairs.drop_duplicates()
        enough = len(pairs) > _FEW_PAIRS or len(pairs) == len(values)
        if enough and len(kinds) > 1 and (kinds.nunique() == len(kinds)).all():
            found.append(name)
    return found


def _chance_of_match(values: pd.Series, other: pd.Series) -> float:
    """That a shuffle of `other` would match too. The smaller groups decide it, however large the largest."""
    sizes = values[other.notna()].value_counts()
    return 2 * exp(sum(lgamma(size + 1) for size in sizes) - lgamma(sizes.sum() + 1))  # 2: rising or falling


def _copies(values: pd.Series, inputs: pd.DataFrame) -> list[str]:
    """Ranks find a copy on another scale, such as a logarithm."""
    x = inputs.where(values.notna(), axis=0)
    y = pd.DataFrame(np.where(x.notna(), values.to_numpy(float)[:, None], np.nan), x.index, x.columns)
    with np.errstate(invalid="ignore", divide="ignore"):
        alike = x.rank().corrwith(y.rank()).abs()
        if values.nunique() > 2:  # a measurement is no copy of two classes, however far apart it puts them
            alike = np.fmax(alike, x.corrwith(y).abs())
    return list(x.columns[(alike[x.columns] > SAME_SCORE) & (x.count() > _FEW_PAIRS)])


def _adds_up_to(values: pd.Series, block: pd.DataFrame) -> bool:
    known = block.notna().all(axis=1) & values.notna()
    x, y = ((table[known] - table[known].mean()).to_numpy() for table in (block, values))
    if len(y) <= x.shape[1] + _FEW_PAIRS or values[known].nunique() < 2:
        return False
    return bool(np.linalg.norm(y - x @ np.linalg.lstsq(x, y)[0]) < 1e-4 * np.linalg.norm(y))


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
