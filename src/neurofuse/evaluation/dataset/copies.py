"""Finds the inputs that are the outcome under another name, unit or code."""

from __future__ import annotations

from math import exp, lgamma

import numpy as np
import pandas as pd

from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.baseline_columns import PREFIX
from neurofuse.evaluation.dataset.rows import Dataset
from neurofuse.evaluation.outcomes.decline import SAME_SCORE
from neurofuse.files import KEY_COLUMNS
from neurofuse.settings.base import listing

_FEW_PAIRS = 10  # so few values may agree by chance
_RULES_OUT_CHANCE = 1e-5  # strict, since such as APOE do go with the class
_WAY_OUT = "it under its table's `exclude`, or take it out of `adjust` or `baseline`."


def refuse_copies(dataset: Dataset, giveaways: dict[str, pd.Series]) -> list[str]:
    """Each of `giveaways` holds, by visit, something that a model must not see under any name or unit.

    Returns a warning for the columns that match one, but in so few people that it may be chance.
    """
    rows = dataset.labelled
    others = dataset.covariates.filter(dataset.adjust).join(dataset.people.filter(regex=f"^{PREFIX}"))
    inputs = dataset.features.join(others, rsuffix=" ").iloc[rows]
    numbers = inputs.select_dtypes("number")
    coarse = inputs.loc[:, inputs.nunique().between(2, inputs.count() / 2)]
    limit = _RULES_OUT_CHANCE / max(coarse.shape[1], 1)  # each has its own chance to match
    keys = pd.MultiIndex.from_frame(dataset.people[KEY_COLUMNS].iloc[rows])
    doubtful: dict[str, str] = {}
    for what, by_visit in giveaways.items():
        values = by_visit.reindex(keys).set_axis(inputs.index)
        if values.nunique() < 2:
            continue
        is_number = pd.api.types.is_numeric_dtype(values)
        matches = _copies(values, numbers) if is_number else []
        matches += [name for name in _codes(values, coarse) if name not in matches]
        if copies := [name for name in matches if _chance_of_match(values, inputs[name]) < limit]:
            raise InputError(
                f"{listing(copies)} is a copy of {what}, which would give the outcome away. List {_WAY_OUT}"
            )
        doubtful = dict.fromkeys(matches, what) | doubtful
        for modality in dataset.modalities if is_number else ():
            items = [name for name in dataset.columns(modality) if name not in matches]
            if _adds_up_to(values, inputs[items]):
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
