"""What a saved model says about itself, so that it is applied only to features like those it learnt from."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, fields
from importlib.metadata import version
from math import ceil, floor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, cast

import numpy as np
import pandas as pd
from pydantic import JsonValue

from neurofuse.cohort.visits.loading import Visits
from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.routes import routes_of
from neurofuse.evaluation.dataset.rows import Dataset, Provenance, provenance_of
from neurofuse.evaluation.dataset.splits import final_split
from neurofuse.evaluation.dataset.tracers import tracer_families, tracers_of
from neurofuse.evaluation.outcomes.outcome import Classes, Outcome
from neurofuse.evaluation.privacy import SMALLEST_GROUP
from neurofuse.evaluation.sites.harmonising import Reference
from neurofuse.evaluation.statistics.scores import index_scores
from neurofuse.modalities import CENTILOID, FAMILIES, tracer_key
from neurofuse.models.core.fitted import FittedModel
from neurofuse.models.store import load_model
from neurofuse.settings.base import listing

if TYPE_CHECKING:
    from neurofuse.evaluation.run.engine import Experiment
    from neurofuse.evaluation.run.job_records import FoldScores

_SIDES = ("negative", "positive")
# What must be the same in the features' sidecars, and what to call it.
_MUST_MATCH = {
    "atlas": "atlas",
    "atlas_checksum": "version of the atlas",
    "reference": "reference region",
    "grey_only": "pet.grey_only",
    "pvc": "pet.pvc",
    "target_fwhm": "pet.target_fwhm",
    "units": "unit",
    "engine": "imaging.engine",
    "parcellation": "FreeSurfer's `parcellation`",
}


class TrainingCohort(TypedDict):
    """The people whom a model learnt from. What too few of them have is None."""

    classes: dict[str, int]
    age_range: list[int] | None  # widened to whole years
    sex: dict[str, int] | None


class Validation(TypedDict):
    """How the method did on people held out from training."""

    protocol: str  # its kind
    splits: int
    harmonise: str  # how its test sites were
    figures: dict[str, float | None]  # as in metrics.tsv


class TrainingControls(TypedDict):
    """What a new site's controls are brought into line with."""

    filter: JsonValue  # `protocol.controls`; if empty, they are the first class
    reference: Reference | None  # None if they were too few


@dataclass(frozen=True)
class ModelCard:
    """The `metadata` of a saved model, which docs/prediction.md describes."""

    analysis: str
    name: str
    neurofuse_version: str
    outcome: Outcome
    label_rule: str
    simulated: bool
    text_columns: list[str]
    n: int
    complete_cases: bool
    regions: dict[str, list[str]]
    provenance: dict[str, Provenance]
    tracers: dict[str, list[str]]  # by family, and saved as "<family>_tracers"
    floors: dict[str, float]
    head_size_from: str | None = None  # unknown for the models of 0.1.0, as are the rest
    cohort: TrainingCohort | None = None
    validation: Validation | None = None
    routes: dict[str, list[str]] | None = None  # by modality of PET
    norms: JsonValue = None  # for `norms.saved.read_norms`
    labelling: dict[str, JsonValue] | None = None  # the analysis's settings that say what the outcome is
    controls: TrainingControls | None = None
    scale_ends: dict[str, float] | None = None  # of a target: "lowest" and "highest", where they are known
    saved_at: Path | None = None  # not stored; None for a model of this very run

    @classmethod
    def of(
        cls,
        analysis: str,
        experiment: Experiment,
        folds: list[FoldScores] | None = None,
        model: FittedModel | None = None,
    ) -> ModelCard:
        dataset, modalities = experiment.dataset, experiment.modalities
        about, people = dataset.about, dataset.people
        trained = people[
            people["is_index"] & people["target"].notna() & ~people["tested"] & experiment.usable
        ]
        used = tracer_families(dataset.modalities)
        return cls(
            analysis=analysis,
            name=experiment.entry.name,
            neurofuse_version=version("neurofuse"),
            outcome=dataset.outcome,
            label_rule=about["label_rule"],
            simulated=about["simulated"],
            text_columns=about["text_columns"],
            n=len(trained),
            complete_cases=experiment.entry.complete_cases,
            regions={name: dataset.modalities[name] for name in modalities},
            provenance={name: about["provenance"][name] for name in modalities},
            tracers={
                name: sorted(trained[tracer_key(name)].dropna().unique()) if name in used else []
                for name, family in FAMILIES.items()
                if family.has_several_tracers
            },
            floors=_floors(dataset.features.loc[trained.index, dataset.columns(*modalities)]),
            head_size_from=about["head_size_from"],
            routes={
                name: sorted(trained[key].dropna().unique())
                for name in modalities
                if (key := f"route:{name}") in trained
            },
            cohort=_cohort(trained, dataset),
            validation=_validation(experiment, folds) if folds else None,
            labelling=about["labelling"],
            controls=_controls(experiment, model),
            scale_ends=_scale_ends(trained["target"]) if dataset.outcome.kind == "target" else None,
        )

    def metadata(self) -> dict[str, object]:
        plain = {
            key: value for key, value in vars(self).items() if key not in ("tracers", "floors", "saved_at")
        }
        tracers = {f"{family}_tracers": names for family, names in self.tracers.items()}
        two_classes = isinstance(self.outcome, Classes) and len(self.outcome.classes) == 2
        sides = dict(zip(_SIDES, self.outcome.classes, strict=True)) if two_classes else {}
        return {**plain, **sides, **tracers, "outcome": self.outcome.record(), "floors": self.floors}

    def atlas_among(self, atlases: list[str]) -> str:
        """Its own, or else the first."""
        own = (made["atlas"] for made in self.provenance.values() if made.get("atlas") in atlases)
        return next(own, atlases[0])

    def route_notes(self, visits: Visits) -> pd.Series:
        """For each visit, a sentence on each PET that was measured as none in training was."""
        notes = pd.Series("", visits.info.index, object)
        for name, routes in routes_of(visits, self.regions).items():
            if known := (self.routes or {}).get(name):
                note = f" Its {name} took the route " + routes.dropna() + ", which the model has never seen."
                notes += note[~routes.dropna().isin(known)].reindex(notes.index, fill_value="")
        return notes

    def refuse_other_features(self, visits: Visits, modality: str) -> None:
        # A PET's sidecar from before pet.pvc is of uncorrected values.
        trained, new = (
            cast(Provenance, ({"pvc": "none"} if "reference" in made else {}) | made)
            for made in (self.provenance[modality], provenance_of(visits, modality))
        )
        for key, what in _MUST_MATCH.items():
            if key in trained and key in new and trained.get(key) != new.get(key):
                raise InputError(
                    f"the model learnt from {modality} made with {what} {trained.get(key)}, but the new "
                    f"features have {new.get(key)}. Make them with the model's settings."
                )
        for tracer, window in trained.get("windows", {}).items():
            if (other_window := new.get("windows", {}).get(tracer, window)) != window:
                raise InputError(
                    f"the model learnt from {tracer} averaged over the minutes {window}, but the new scans "
                    f"are over {other_window}. Set `pet: {{windows: {{{tracer}: {window}}}}}`."
                )
        if changed := _changed_stages(trained, new):
            raise InputError(
                f"the model learnt from {modality} made by another version of the image processing (the "
                f"stages that differ: {listing(changed)}), so its scores would be wrong. Retrain it on "
                "features made by the same version as the new ones."
            )
        for family in tracer_families({modality} - {CENTILOID}):
            known = self.tracers[family]
            if known and (other := set(tracers_of(visits, family, [modality]).dropna()) - set(known)):
                raise InputError(
                    f"the model learnt from the tracer {listing(known)}, but scans have "
                    f"{listing(sorted(other))}. Leave those scans out, as "
                    f"`pet: {{{tracer_key(family)}: {known[0]}}}` does."
                )


def load_with_card(path: Path) -> tuple[FittedModel, ModelCard]:
    model, metadata = load_model(path)
    return model, card_in(path, metadata)


def card_in(path: Path, metadata: dict[str, Any]) -> ModelCard:
    given: dict[str, Any] = metadata | {
        "tracers": {family: metadata.get(f"{family}_tracers", []) for family in FAMILIES},
        "saved_at": path,
    }
    if "outcome" in metadata:
        given["outcome"] = Outcome.of(metadata["outcome"])
    elif all(side in metadata for side in _SIDES):  # format 1
        given["outcome"] = Classes("", [metadata[side] for side in _SIDES])
    if not all(field.name in given for field in fields(ModelCard) if field.default is MISSING):
        raise InputError(f"{path} was not saved by an analysis, so what its features are is unknown.")
    return ModelCard(**{field.name: given[field.name] for field in fields(ModelCard) if field.name in given})


def _cohort(trained: pd.DataFrame, dataset: Dataset) -> TrainingCohort:
    ages, sexes = pd.to_numeric(trained["age"], errors="coerce").dropna(), trained["sex"].dropna().astype(str)
    sizes = dataset.class_sizes(trained.index.to_numpy())[::-1]
    return {
        "classes": dict(zip(dataset.outcome.classes, sizes, strict=True)),
        "age_range": [floor(ages.min()), ceil(ages.max())] if len(ages) >= SMALLEST_GROUP else None,
        "sex": sexes.value_counts().sort_index().to_dict() if len(sexes) >= SMALLEST_GROUP else None,
    }


def _controls(experiment: Experiment, model: FittedModel | None) -> TrainingControls | None:
    wanted = experiment.protocol.model_dump(mode="json")["controls"]
    if not wanted and experiment.dataset.outcome.kind != "classes":
        return None
    everyone = final_split(experiment.dataset)
    return {"filter": wanted, "reference": experiment.controls_in(everyone, model) if model else None}


def _scale_ends(values: pd.Series) -> dict[str, float]:
    """People gather at the end of a scale, as at an MMSE of 30. A rare extreme would tell on its owner."""
    ends = {"lowest": values.min(), "highest": values.max()}
    return {side: float(end) for side, end in ends.items() if (values == end).sum() >= SMALLEST_GROUP}


def _validation(experiment: Experiment, folds: list[FoldScores]) -> Validation:
    figures = experiment.statistics.figures(
        index_scores(experiment.dataset, folds), experiment.dataset.known_sites, None
    )
    return {
        "protocol": experiment.protocol.kind,
        "splits": len(folds),
        "harmonise": experiment.protocol.harmonise,
        "figures": {name: value if np.isfinite(value) else None for name, value in figures.items()},
    }


def _changed_stages(trained: Provenance, new: Provenance) -> list[str]:
    """A table from elsewhere states no versions, so nothing is known to differ."""
    before, now = trained.get("stage_versions"), new.get("stage_versions")
    return [stage for stage in before | now if before.get(stage) != now.get(stage)] if before and now else []


def _floors(features: pd.DataFrame) -> dict[str, float]:
    """For each feature that is always positive, a power of 2 well below its least value, which it hides.

    Values in a larger unit all lie near 0, which is within a few SDs of the mean if the spread is wide.
    """
    least = features.min()
    return (2 ** np.floor(np.log2(least[least > 0] / 4))).to_dict()
