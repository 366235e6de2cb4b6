"""An analysis's norms as its models hold them, and the table of z-scores that they give."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from pydantic import JsonValue, TypeAdapter, ValidationError
from scipy import special

from neurofuse.cohort.matching import find_column
from neurofuse.cohort.tables.landmarks import Part
from neurofuse.cohort.visits.loading import Visits
from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.columns import categories, optional_column
from neurofuse.evaluation.norms.reference import CENTILES, Reference

BOTH_SIDES = "both sides"
"""In place of a modality, for the hippocampus and the ventricles. No table can have this name."""

COLUMNS = ["modality", "region", "value", "z_score", "percentile", "note"]
_POOLED = "Set against the controls of all sites, since too few are from this one."

Scores = tuple[pd.DataFrame, pd.DataFrame]
"""By visit and region: the z-scores, and the notes."""


@dataclass(frozen=True)
class Normed:
    """The norms of one modality, or of one sum over both sides."""

    modality: str
    regions: list[str]
    parts: list[Part]  # of a sum; the table "" is the participants'
    provenance: dict[str, dict[str, JsonValue]]  # by table
    head_size: str | None  # its column
    head_size_from: str
    batches: list[str]
    may_pool: bool  # whether a batch with few controls may be set against all batches
    references: tuple[Reference, ...] = ()  # the first that holds for a person is used

    def values(self, visits: Visits) -> pd.DataFrame:
        """NaN for what these visits lack."""
        tables = visits.modalities | {"": visits.info}

        def read(table: str, name: str) -> pd.Series:
            column = find_column(name, tables[table].columns) if table in tables else None
            return (
                pd.to_numeric(tables[table][column], errors="coerce")
                if column
                else pd.Series(np.nan, visits.info.index)
            )

        if self.parts:
            return pd.DataFrame({self.regions[0]: sum(read(*part) for part in self.parts)})
        return pd.DataFrame({region: read(self.modality, region) for region in self.regions})

    def people(self, visits: Visits) -> pd.DataFrame:
        def read(name: str | None) -> pd.Series:
            found = optional_column(visits, name) if name else None
            return pd.Series(np.nan, visits.info.index) if found is None else found

        batches = [categories(read(name)).fillna("unknown") for name in self.batches] or [read(None)]
        return pd.DataFrame(
            {
                "age": pd.to_numeric(read("age"), errors="coerce"),
                "sex": categories(read("sex")),
                "head_size": pd.to_numeric(read(self.head_size), errors="coerce"),
                "batch": reduce(lambda one, other: one + ", " + other, batches),
            }
        )

    def fitted(self, values: pd.DataFrame, controls: pd.DataFrame) -> Normed:
        versions = [controls] + [controls.drop(columns="batch")] * (bool(self.batches) and self.may_pool)
        return replace(self, references=tuple(Reference.fit(values, each) for each in versions))

    def z_scores(self, values: pd.DataFrame, people: pd.DataFrame) -> Scores:
        scores, notes = self.references[0].z_scores(values, people)
        for reference in self.references[1:]:
            pooled, reasons = reference.z_scores(values, people)
            notes = notes.where(scores.notna(), reasons.mask(pooled.notna(), _POOLED))
            scores = scores.fillna(pooled)
        return scores, notes

    def allows_for(self, covariate: str) -> bool:
        coded = (each.covariates for each in self.references)
        return any(each and covariate in (*each.scales, *each.levels) for each in coded)

    def reference_for(self, region: str, person: pd.DataFrame) -> Reference:
        """The one that gave a z-score to this one row of `people`."""
        held = (each for each in self.references if region in each.features)
        return next(each for each in held if each.covariates and not each.covariates.reasons(person).item())

    def centile_curves(
        self, region: str, person: Mapping[str, Any], centiles: Sequence[float] = CENTILES
    ) -> pd.DataFrame:
        """By age, for someone like this row of `people`. It has no rows where no norm holds."""
        given = (person.get("sex"), person.get("head_size"), person.get("batch"), centiles)
        curves = [reference.centile_curves(region, *given) for reference in self.references]
        return next((each for each in curves if len(each)), curves[0])

    def table(self, values: pd.DataFrame, scores: Scores) -> pd.DataFrame:
        """A row for each visit and region."""
        z = scores[0].to_numpy(float).ravel()
        cells = [self.modality, np.tile(self.regions, len(values)), values.to_numpy(float).ravel()]
        cells += [z.round(4), (100 * special.ndtr(z)).round(4), scores[1].to_numpy().ravel()]
        return pd.DataFrame(dict(zip(COLUMNS, cells, strict=True)), values.index.repeat(len(self.regions)))


@dataclass(frozen=True)
class Norms:
    controls: str  # who they were, in words
    measures: list[Normed]

    def of(self, modality: str, region: str) -> Normed | None:
        return next(
            (own for own in self.measures if own.modality == modality and region in own.regions), None
        )

    def record(self) -> JsonValue:
        """These classes' fields are the format in which models hold their norms."""
        return TypeAdapter(Norms).dump_python(self, mode="json")


def read_norms(record: JsonValue) -> Norms:
    try:
        return TypeAdapter(Norms).validate_python(record)
    except ValidationError:
        raise InputError("The norms in a saved model are damaged. Use the file as it was written.") from None
