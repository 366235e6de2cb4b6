"""The people who were analysed: how they came to be, and what each class is like."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TypedDict

import numpy as np
import pandas as pd

from neurofuse.evaluation.dataset.rows import Dataset, FlowStep
from neurofuse.evaluation.privacy import SMALLEST_GROUP, disclosed_parts
from neurofuse.evaluation.table_formats import Row
from neurofuse.settings.analysis import Analysis
from neurofuse.settings.methods import traits_of


class Participants(TypedDict):
    flow: list[FlowStep]
    demographics: list[Row]


def describe_people(dataset: Dataset, analysis: Analysis, usable: np.ndarray) -> Participants:
    """`usable` marks the rows that some method has the data for."""
    flow, labelled = list(dataset.about["flow"]), dataset.labelled
    needed = {name for entry in analysis.methods for name in entry.modalities or analysis.modalities}
    for reason, count in lacking(dataset, labelled[~usable[labelled]], needed).items():
        flow.append({"step": reason, "removed": count, "remaining": flow[-1]["remaining"] - count})
    flow.append({"step": "Analysed", "removed": 0, "remaining": flow[-1]["remaining"]})
    rows = np.union1d(labelled, dataset.unlabelled if uses_unlabelled(analysis) else labelled)
    return {"flow": flow, "demographics": list(_demographics(dataset, rows[usable[rows]]))}


def uses_unlabelled(analysis: Analysis) -> bool:
    return bool(analysis.slope) or any(
        traits_of(entry.method, analysis.outcome).uses_unlabelled for entry in analysis.methods
    )


def lacking(dataset: Dataset, rows: np.ndarray, needed: set[str]) -> dict[str, int]:
    """Why the rows lack `needed` modalities, as in {"Had no fdg or csf": 4, "Their T1 failed": 1}."""
    names = np.array([name for name in dataset.modalities if name in needed])
    lost = dataset.people[[f"lost:{name}" for name in names]].to_numpy()
    reasons = Counter(
        next(filter(pd.notna, own[~has]), f"Had no {' or '.join(names[~has]) or 'rule for their modalities'}")
        for has, own in zip(dataset.has(names)[rows], lost[rows], strict=True)
    )
    return dict(reasons.most_common())


def _demographics(dataset: Dataset, rows: np.ndarray) -> Iterator[Row]:
    people = dataset.people.assign(label=dataset.class_of(dataset.target)).iloc[rows]
    if dataset.outcome.kind == "target":
        people = people.assign(**{f"about:{dataset.outcome.label}": people["target"]})
    patterns = list(people["pattern"].value_counts().index)
    for pattern in ["all", *(patterns if len(patterns) > 1 else [])]:
        for group, members in people.groupby("label"):
            inside = members["pattern"] == pattern if pattern != "all" else members["pattern"].notna()
            described: list[Row] = []
            for key, values in members.filter(regex="^about:").items():
                if pattern == "all" or pattern in set(disclosed_parts(members["pattern"][values.notna()])):
                    described += _describe(key.removeprefix("about:"), values[inside])
            for row in (described or [{}]) if inside.any() else []:
                yield {"group": group, "pattern": pattern, "n": int(inside.sum()), **row}


def _describe(name: str, values: pd.Series) -> Iterator[Row]:
    values = values.dropna()
    if len(values) < SMALLEST_GROUP:
        return
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if name != "sex" and numbers.notna().all():
        yield {"variable": name, "count": len(values), "mean": numbers.mean(), "sd": numbers.std()}
        return
    counts = values.astype(str).value_counts().sort_index()
    if name != "sex":  # a rare value could name a person
        counts = counts.groupby(counts.index.where(counts >= SMALLEST_GROUP, "other")).sum()
    for level, count in counts.items():
        yield {"variable": name, "level": level, "count": count, "percent": 100 * count / len(values)}
