"""The rows of one analysis, as every one of its jobs reads them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict, cast

import numpy as np
import pandas as pd
from pydantic import JsonValue

from neurofuse import layout
from neurofuse.cohort.visits.loading import Visits
from neurofuse.evaluation.outcomes.outcome import Outcome
from neurofuse.evaluation.table_formats import Row
from neurofuse.files import atomic, read_json, write_json
from neurofuse.settings.analysis import UNLABELLED, MethodEntry
from neurofuse.settings.method_parameters import Method
from neurofuse.settings.methods import traits_of


class Provenance(TypedDict, total=False):
    """What is read from a feature table's sidecar. A table from elsewhere has none of it."""

    atlas: str
    atlas_checksum: str
    reference: str
    grey_only: bool
    target_fwhm: float | None
    units: str
    engine: str
    parcellation: str
    freesurfer_versions: list[str]
    tracers: list[str]
    windows: dict[str, list[float]]  # minutes, by tracer, where frames were averaged
    stage_versions: dict[str, int]


class FlowStep(TypedDict):
    step: str
    removed: int
    remaining: int


class About(TypedDict):
    """What the summary and the saved models say of a dataset."""

    label_rule: str
    simulated: bool
    provenance: dict[str, Provenance]  # by modality
    flow: list[FlowStep]
    reasons: dict[str, str]  # by person: why they have no outcome
    demographics: NotRequired[list[Row]]  # once it is known whom the methods can use
    site_columns: list[str]  # the site, scanner and batch columns that differ among the people
    leave_out: str | None  # the column, as the table spells it
    labelling: dict[str, JsonValue]  # the settings that say what the outcome is
    unadjusted: dict[str, list[str]]  # the modalities of each covariate that no one has
    head_size_from: str | None  # "scans" or "participants", if it is adjusted for
    auc_without_decline: float | None  # of a circular slope
    warnings: list[str]
    text_columns: list[str]  # the covariates that are categories
    personal_filters: list[str]  # the columns whose filters would name people


@dataclass(frozen=True)
class Dataset:
    """A row is a visit. Each person has one index row; their other rows are only ever scored."""

    # participant_id, session_id, the outcome's `truth`, is_index, pattern, year, tested, age, sex, site,
    # group, duplicate_of, a "<family>_tracer" for each family of several tracers, a "slope:<score>" for
    # each score followed, a "site:<column>" for each of the site columns, and an "about:<column>" for each
    # column to describe; a "baseline:<column>" for each further column of the baseline; a "lost:<modality>"
    # for each modality, which says so if the person's scan failed or was excluded; `left_out` and
    # `control`, if the protocol has `leave_out` and `controls`
    people: pd.DataFrame
    features: pd.DataFrame  # "<modality>:<region>"
    covariates: pd.DataFrame  # what models adjust for, and their clinical scores
    modalities: dict[str, list[str]]  # the regions of each
    adjust: dict[str, list[str]]  # the modalities that each covariate applies to
    batch: dict[str, list[str]]
    clinical_scores: list[str]
    about: About
    outcome: Outcome

    @property
    def target(self) -> np.ndarray:
        return self.people["target"].to_numpy(float)

    @property
    def codes(self) -> np.ndarray:
        """By row, its place among the outcome's classes, or NaN."""
        return self.outcome.codes(self.target)

    @property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.people["is_index"].to_numpy(bool) & ~np.isnan(self.target))

    @property
    def unlabelled(self) -> np.ndarray:
        return np.flatnonzero(self.people["is_index"].to_numpy(bool) & np.isnan(self.target))

    @property
    def controls(self) -> np.ndarray:
        """By row, whether it is of a control that sites may be harmonised from."""
        if "control" in self.people:
            return self.people["control"].to_numpy(bool)
        return (self.codes == 0) & (self.outcome.kind == "classes")

    @property
    def groups(self) -> np.ndarray:
        """By row, a number that those who must share a fold have in common."""
        return self.people["group"].to_numpy(int)

    @property
    def sites(self) -> np.ndarray:
        """By row, a number for each combination of the site columns. An unknown site counts as one."""
        keys = [f"site:{name}" for name in self.about["site_columns"]]
        return (
            self.people.groupby(keys, dropna=False).ngroup().to_numpy()
            if keys
            else np.zeros(len(self.people), int)
        )

    @property
    def known_sites(self) -> np.ndarray | None:
        return self.sites if self.about["site_columns"] else None

    def columns(self, *modalities: str) -> list[str]:
        return [f"{name}:{region}" for name in modalities for region in self.modalities[name]]

    def has(self, modalities: Iterable[str]) -> np.ndarray:
        """(rows, modalities): whether each is present."""
        return np.column_stack([self.features[self.columns(name)].notna().any(axis=1) for name in modalities])

    def traits(self, entry: MethodEntry) -> Method:
        return traits_of(entry.method, self.outcome.kind)

    def usable_by(self, entry: MethodEntry) -> np.ndarray:
        """By row: whether it has the modalities that a method needs."""
        modalities = entry.modalities or list(self.modalities)
        uses_everyone = self.traits(entry).accepts_missing and not entry.complete_cases
        return self.has(modalities).sum(axis=1) >= (1 if uses_everyone else len(modalities))

    def class_sizes(self, rows: np.ndarray) -> list[int]:
        """From the last class to the first."""
        return [int((self.codes[rows] == code).sum()) for code in reversed(range(len(self.outcome.classes)))]

    def class_of(self, target: np.ndarray) -> np.ndarray:
        return self.outcome.class_of(target, UNLABELLED)

    def lacking_class(self, rows: np.ndarray) -> str | None:
        """A group that a training set needs, and of which these rows hold no one."""
        codes = self.codes[rows]
        return next((name for code, name in self.outcome.needed.items() if code not in codes), None)


def provenance_of(visits: Visits, modality: str) -> Provenance:
    return cast(Provenance, visits.provenance.get(modality, {}))


def feature_columns(blocks: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([block.add_prefix(f"{name}:") for name, block in blocks.items()], axis=1)


def patterns(present: pd.DataFrame) -> pd.Series:
    """The modalities that each row has, as in "gm+fdg"."""
    return pd.Series(
        ["+".join(present.columns[row]) for row in present.to_numpy(bool)], present.index, object
    )


def plain(table: pd.DataFrame) -> pd.DataFrame:
    """The table with None for what is missing, as JSON needs."""
    return table.astype(object).where(table.notna(), None)


def save_dataset(output_dir: Path, analysis: str, dataset: Dataset) -> None:
    description, features = (output_dir / path for path in layout.analysis_dataset(analysis))
    with atomic(features) as partial:
        np.save(partial, dataset.features.to_numpy(float))
    tables = {name: plain(getattr(dataset, name)).to_dict("list") for name in ("people", "covariates")}
    others = {"features": list(dataset.features), "outcome": dataset.outcome.record()}
    write_json(description, vars(dataset) | tables | others)


def load_dataset(output_dir: Path, analysis: str) -> Dataset:
    description, features = (output_dir / path for path in layout.analysis_dataset(analysis))
    stored = read_json(description)
    stored["features"] = pd.DataFrame(np.load(features), columns=stored["features"])
    for name in ("people", "covariates"):
        values = {key: [np.nan if v is None else v for v in column] for key, column in stored[name].items()}
        stored[name] = pd.DataFrame(values, stored["features"].index)
    return Dataset(**stored | {"outcome": Outcome.of(stored["outcome"])})
