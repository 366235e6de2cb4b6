"""The cohort's amyloid: how many are positive, and how Centiloid is spread."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from neurofuse.evaluation.privacy import SMALLEST_GROUP
from neurofuse.modalities import AMYLOID, AMYLOID_POSITIVE, CENTILOID, suvr_key
from neurofuse.report.exhibits import Exhibit, Figure, Table, number, texts
from neurofuse.report.figures.canvas import COLOURS, plot

_STATUSES = ("Amyloid-negative", "Amyloid-positive")
_EDGES = np.array([-10, 0, 10, 40, 55, 70, 85, 100, 125])


def amyloid(pet: pd.DataFrame, threshold: float) -> Iterator[Exhibit]:
    """`pet` is features/pet.tsv, in time order. Each person counts once, with their first Centiloid."""
    scanned = pet.dropna(subset=suvr_key(AMYLOID))["participant_id"].nunique()
    people = pet.dropna(subset=CENTILOID).drop_duplicates("participant_id")
    if people.empty:
        return
    sides = [people[CENTILOID][people[AMYLOID_POSITIVE] == code] for code in (0, 1)]
    large = [len(side) >= SMALLEST_GROUP for side in sides]
    columns = {
        "Status": texts(_STATUSES),
        "People": [number(len(side), ",.0f", f"{len(side) / len(people):.0%}") for side in sides],
        "Centiloid, mean": [
            number(side.mean() if shown else None, ".1f", f"SD {side.std():.1f}")
            for side, shown in zip(sides, large, strict=True)
        ],
    }
    caption = (
        f"Positive is {threshold:g} Centiloid or more, at each person's first scan that has a Centiloid."
    )
    if scanned > len(people):
        lacking = scanned - len(people)
        caption += f" Of those with amyloid PET, {lacking:,} had no Centiloid, for their tracer or timing."
    yield Table("Amyloid status", caption, columns)
    limits = ((-np.inf, threshold), (threshold, np.inf))
    bins = [
        {"status": status, "from": low, "below": high, "people": side.between(low, high, "left").sum()}
        for status, side, ends, shown in zip(_STATUSES, sides, limits, large, strict=True)
        if shown
        for low, high in pairwise(_edges(side, *ends))
    ]
    if len(bins) > 1:
        yield _distribution(pd.DataFrame(bins))


def _edges(values: pd.Series, low: float, high: float) -> list[float]:
    """Round ones, less those that would leave only a few people in a bin."""
    edges = [low]
    for edge in _EDGES[(low < _EDGES) & (high > _EDGES)]:
        if min(values.between(edges[-1], edge, "left").sum(), (values >= edge).sum()) >= SMALLEST_GROUP:
            edges.append(float(edge))
    return [*edges, high]


def _distribution(bins: pd.DataFrame) -> Figure:
    canvas, axes = plot(max(0.55 * len(bins), 3.3), 2.3)
    for status, rows in bins.groupby("status", sort=False):
        axes.bar_label(
            axes.bar(rows.index, rows["people"], color=COLOURS[_STATUSES.index(status)], label=status)
        )
    names = [
        f"under\n{high:g}"
        if np.isinf(low)
        else f"{low:g}\nor more"
        if np.isinf(high)
        else f"{low:g} to\n{high:g}"
        for low, high in bins[["from", "below"]].to_numpy()
    ]
    axes.set_xticks(bins.index, names)
    axes.set(xlabel="Centiloid", ylabel="People")
    axes.margins(y=0.1)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1.07), ncols=2)
    caption = f"The bins differ in width, so that each holds at least {SMALLEST_GROUP} people."
    return Figure("centiloid", "Distribution of Centiloid", caption, bins, canvas)
