"""Where a visit's measures lie among the controls', and how far that can be trusted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from neurofuse.cohort.visits.loading import Visits
from neurofuse.evaluation.norms.controls import MAY_BE_PATIENTS
from neurofuse.evaluation.norms.saved import BOTH_SIDES, Normed, read_norms
from neurofuse.evaluation.predict.model_card import ModelCard
from neurofuse.files import KEY_COLUMNS
from neurofuse.report.figures.brain import drawable
from neurofuse.report.patient.brains import Brain, brain
from neurofuse.report.patient.charts import CentileChart, centile_chart
from neurofuse.report.patient.wording import interval_text, percentile_text, value_text
from neurofuse.report.region_names import region_name
from neurofuse.report.words import modality_name, series, spaced

TAIL = 5  # percent of the controls, at each end
_MOST_CHARTS, _MOST_BRAINS = 6, 2
_FEWEST_TO_SHIFT = 30  # regions
_LANDMARKS = {"hippocampus": "Hippocampus", "ventricles": "Lateral ventricles"}

Key = tuple[str, str]
"""A visit's participant_id and session_id."""


@dataclass(frozen=True)
class Measured:
    name: str
    about: str  # what was measured, and its value
    is_unusual: bool
    note: str
    percentile: str = ""
    interval: str = ""
    chart: CentileChart | None = None


@dataclass(frozen=True)
class Tally:
    modality: str
    low: int
    high: int
    measured: int
    by_chance: str
    note: str  # why none was measured, or that they are shifted together


@dataclass(frozen=True)
class Standing:
    controls: list[str]
    controls_may_be_ill: bool
    allowances: str
    landmarks: list[Measured]
    unusual: list[Measured]
    tallies: list[Tally]
    extremes_by_chance: int  # below the 1st percentile or above the 99th
    brains: list[Brain]


@dataclass(frozen=True)
class _Norm:
    analysis: str
    controls: str
    normed: Normed
    people: pd.DataFrame

    @property
    def is_sum(self) -> bool:
        return self.normed.modality == BOTH_SIDES

    @property
    def title(self) -> str:
        if self.is_sum:
            return _LANDMARKS[self.normed.regions[0]].lower()
        return modality_name(self.normed.modality, self.normed.provenance)

    @cached_property
    def made(self) -> dict[str, str]:
        own = self.normed.provenance.get(self.normed.modality, {})
        return {key: str(own.get(key) or "") for key in ("atlas", "units", "reference")}


_Found = list[tuple[_Norm, pd.DataFrame]]
"""Each with the visit's rows of z_scores.tsv."""


class Percentiles:
    def __init__(
        self, folder: Path, cards: Iterable[ModelCard], visits: Visits, z_scores: pd.DataFrame
    ) -> None:
        self._folder, self._z_scores = folder, z_scores.dropna(subset="value").fillna({"note": ""})
        self._rows = self._z_scores.groupby([*KEY_COLUMNS, "analysis", "modality"]).indices
        saved = {card.analysis: read_norms(card.norms) for card in cards if card.norms}
        self._norms = [
            _Norm(analysis, norms.controls, normed, normed.people(visits))
            for analysis, norms in sorted(saved.items(), key=lambda pair: pair[1].controls in MAY_BE_PATIENTS)
            for normed in norms.measures
        ]

    def of(self, key: Key) -> Standing:
        found = self._one_of_each(key)
        placed = [(norm, rows) for norm, rows in found if rows["z_score"].count()]
        regional = [(norm, rows) for norm, rows in found if not norm.is_sum]
        landmarks = [_measured(norm, rows.iloc[0], key) for norm, rows in found if norm.is_sum]
        unusual = [(norm, row) for norm, rows in regional for _, row in rows[_is_unusual(rows)].iterrows()]
        unusual.sort(key=lambda pair: -abs(pair[1]["z_score"]))
        tallies = [_tally(norm, rows) for norm, rows in regional]
        return Standing(
            controls=list(_controls(placed)),
            controls_may_be_ill=any(norm.controls in MAY_BE_PATIENTS for norm, _ in placed),
            allowances=_allowances(placed),
            landmarks=landmarks,
            unusual=[_measured(norm, row, key) for norm, row in unusual[: _MOST_CHARTS - len(landmarks)]],
            tallies=tallies,
            extremes_by_chance=round(sum(each.measured for each in tallies) / 50),
            brains=self._brains(placed),
        )

    def _one_of_each(self, key: Key) -> _Found:
        """Each measure that the visit has, by the first norms that give it a percentile."""
        found: dict[str, tuple[_Norm, pd.DataFrame]] = {}
        for norm in self._norms:
            rows = self._z_scores.iloc[self._rows.get((*key, norm.analysis, norm.normed.modality), [])]
            rows = rows[rows["region"].isin(norm.normed.regions)]
            name = f"{BOTH_SIDES} {norm.title}" if norm.is_sum else norm.normed.modality
            if len(rows) and (
                name not in found or (rows["z_score"].count() and not found[name][1]["z_score"].count())
            ):
                found[name] = norm, rows
        return list(found.values())

    def _brains(self, placed: _Found) -> list[Brain]:
        brains: list[Brain] = []
        for norm, rows in placed:
            atlas, z = norm.made["atlas"], rows.set_index("region")["z_score"]
            if len(brains) < _MOST_BRAINS and z.index.isin(drawable(self._folder, atlas)).any():
                brains.append(brain(self._folder, atlas, z, norm.title, _shift(norm, rows)))
        return brains


def _is_unusual(rows: pd.DataFrame | pd.Series) -> pd.Series:
    return abs(rows["percentile"] - 50) > 50 - TAIL


def _controls(placed: _Found) -> Iterator[str]:
    """How many they were, which differs between measures, and who."""
    groups = defaultdict(list)
    for norm, _ in placed:
        groups[norm.controls].append(norm)
    for who, norms in groups.items():
        fitted = (each.distributions for norm in norms for each in norm.normed.references)
        sizes = [int(each.count.max()) for each in fitted if each]
        which = f" for {series(norm.title for norm in norms)}" * (len(groups) > 1)
        yield f"{' to '.join(map(str, sorted({min(sizes), max(sizes)})))} controls ({who}){which}"


def _allowances(placed: _Found) -> str:
    """A covariate that the study lacked is done without, and the reader must not take it for granted."""
    users = {
        spaced(name): [norm.title for norm, _ in placed if norm.normed.allows_for(name)]
        for name in ("age", "sex", "head_size")
    }
    always = series(name for name, own in users.items() if len(own) == len(placed))
    never = series((name for name, own in users.items() if not own), "or")
    sometimes = (
        f"Only {series(own)} {'allow' if own[1:] else 'allows'} for {name}."
        for name, own in users.items()
        if 0 < len(own) < len(placed)
    )
    sentences = [always and f"It allows for {always}.", *sometimes, never and f"It ignores {never}."]
    return " ".join(filter(None, sentences))


def _tally(norm: _Norm, rows: pd.DataFrame) -> Tally:
    measured = int(rows["z_score"].count())
    expected = measured * 2 * TAIL / 100
    return Tally(
        modality=norm.title,
        low=int((rows["percentile"] < TAIL).sum()),
        high=int((rows["percentile"] > 100 - TAIL).sum()),
        measured=measured,
        by_chance=f"{expected:.0f}" if expected >= 2 else f"{expected:.1f}",
        note=_shift(norm, rows) if measured else rows["note"].iloc[0],
    )


def _shift(norm: _Norm, rows: pd.DataFrame) -> str:
    """A sentence, if the middle region is outside the controls' middle half: one cause may move them all."""
    middle = rows["percentile"].median()
    if rows["percentile"].count() < _FEWEST_TO_SHIFT or 25 <= middle <= 75:
        return ""
    side, other = ("high", "low") if middle > 50 else ("low", "high")
    cause = "a difference in how they were measured"
    if norm.made["reference"] not in ("", "none"):
        cause = f"{other} uptake in the reference region ({spaced(norm.made['reference'])})"
    return (
        f"Most of the brain is on the {side} side, so the {side} regions may be one finding: a widespread "
        f"change, or just {cause}. That can also hide {other} ones."
    )


def _measured(norm: _Norm, row: pd.Series, key: Key) -> Measured:
    units = "mm3" if norm.is_sum else norm.made["units"]
    scale, units = (1000, "mL") if units == "mm3" else (1, units)
    region, value = row["region"], row["value"] / scale
    measured = Measured(
        name=_LANDMARKS[region] if norm.is_sum else region_name(region),
        about=f"{BOTH_SIDES if norm.is_sum else norm.title}, {value_text(value)} {units}",
        is_unusual=bool(_is_unusual(row)),
        note=row["note"],
    )
    if pd.isna(row["percentile"]):
        return measured
    people = norm.people.loc[[key]]
    person, reference = people.iloc[0], norm.normed.reference_for(region, people)
    curves = reference.centile_curves(region, person["sex"], person["head_size"], person["batch"]) / scale
    has_curves = len(curves) and np.isfinite(curves.to_numpy(float)).all()
    return replace(
        measured,
        percentile=percentile_text(row["percentile"]),
        interval=interval_text(*reference.intervals(pd.Series([row["z_score"]], name=region), people)[:, 0]),
        chart=centile_chart(curves, person["age"], value) if has_curves else None,
    )
