"""The predict target: from saved models and the new people's features to their scores."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from neurofuse import layout
from neurofuse.cohort.matching import find_column
from neurofuse.cohort.visits.loading import Visits, load_visits
from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.columns import categories, optional_column
from neurofuse.evaluation.dataset.covariates import (
    HEAD_SIZE,
    covariate_table,
    head_size_source,
    lacks_head_size,
)
from neurofuse.evaluation.dataset.refusals import naming
from neurofuse.evaluation.dataset.rows import feature_columns, patterns, provenance_of
from neurofuse.evaluation.predict.external_test import external_tests
from neurofuse.evaluation.predict.known_outcomes import controls_among, not_at_risk
from neurofuse.evaluation.predict.model_card import ModelCard, card_in, load_with_card
from neurofuse.evaluation.predict.z_scores import new_z_scores
from neurofuse.evaluation.sites.harmonising import harmonise, new_sites
from neurofuse.evaluation.table_formats import write_results
from neurofuse.files import KEY_COLUMNS, read_json
from neurofuse.models.core.diagnostics import UNCORRECTED
from neurofuse.models.core.fitted import FittedModel
from neurofuse.models.core.notes import FitWarning
from neurofuse.settings.base import listing
from neurofuse.settings.protocol import FEWEST_TO_HARMONISE

COLUMNS = [
    "analysis",
    "method",
    *KEY_COLUMNS,
    "score",
    "predicted",
    "modalities",
    "outlier",
    "note",
    "probability",
    "harmonised",
]
_LACKS = "Not scored: lacks "
_NO_DATA = "Not scored: has none of the model's modalities."
_NO_HEAD_SIZE = "has no head size, which the model adjusts for."


def predict(
    output_dir: Path,
    own: list[str],
    saved: list[str],
    modalities: list[str],
    atlases: list[str],
    harmonising: str = "none",
) -> None:
    visits_by_atlas = cache(
        partial(load_visits, output_dir / layout.NEW_COHORT, [*modalities, layout.GLOBAL_FEATURES])
    )
    models = list(load_models(output_dir, own, saved))
    by_model, simulated = score(models, visits_by_atlas, modalities, atlases, harmonising)
    cards = [card for _, card in models]
    metrics, calibration = external_tests(
        output_dir, cards, by_model, lambda card: visits_by_atlas(card.atlas_among(atlases))
    )
    for path, table in (
        (layout.NEW_PREDICTIONS_BY_MODEL, by_model),
        (layout.NEW_PREDICTIONS, best_predictions(by_model)),
        (layout.NEW_Z_SCORES, new_z_scores(cards, visits_by_atlas, atlases)),
        (layout.NEW_METRICS, metrics),
        (layout.NEW_CALIBRATION, calibration),
    ):
        write_results(output_dir / path, table, simulated)


def refuse_other_modalities(cards: Iterable[ModelCard], modalities: list[str]) -> None:
    used = dict.fromkeys(name for card in cards for name in card.regions)
    if not used.keys() & modalities:
        raise InputError(
            f"predict: the models use {listing(list(used))}, and the new people have none of these. "
            "Name each table as it was named in training."
        )


def refuse_unscorable(card: ModelCard, visits: Visits, covariates: dict[str, list[str]]) -> None:
    """All that `apply_model` would refuse, for a model that has yet to be trained."""
    blocks = {name: _block(visits, name, regions, card) for name, regions in card.regions.items()}
    _without_head_size(
        card, visits, [blocks[name] for name in covariates.get(HEAD_SIZE, []) if name in blocks]
    )
    if (all if card.complete_cases else any)(block.notna().any(axis=None) for block in blocks.values()):
        _covariates([name for name in covariates if blocks.keys() & covariates[name]], card, visits)


def score(
    models: list[tuple[FittedModel, ModelCard]],
    visits_by_atlas: Callable[[str], Visits],
    modalities: list[str],
    atlases: list[str],
    harmonising: str,
) -> tuple[pd.DataFrame, bool]:
    """A row for each model and visit, and whether any of it is simulated."""
    refuse_other_modalities((card for _, card in models), modalities)
    tables, simulated = [], False
    for model, card in models:
        visits = visits_by_atlas(card.atlas_among(atlases))
        with naming(card.analysis):
            tables.append(apply_model(model, card, visits, harmonising))
        simulated = simulated or card.simulated or visits.simulated
    by_model = pd.concat(tables, ignore_index=True)
    if by_model.empty:
        raise InputError("There is no one under `predict` to score.")
    return by_model, simulated


def load_models(
    output_dir: Path, own: list[str], saved: list[str]
) -> Iterator[tuple[FittedModel, ModelCard]]:
    seen = set()
    for path, is_own in _model_files(output_dir, own, saved):
        model, card = load_with_card(path)
        card = _of_this_run(output_dir, card) if is_own else card
        if (card.analysis, card.name) in seen:
            raise InputError(f"Two models are {card.name} of {card.analysis}. Leave out {path}.")
        seen.add((card.analysis, card.name))
        yield model, card


def load_cards(output_dir: Path, own: list[str], saved: list[str]) -> Iterator[ModelCard]:
    """Of models that `load_models` has passed."""
    for path, is_own in _model_files(output_dir, own, saved):
        card = card_in(path, read_json(path)["metadata"])
        yield _of_this_run(output_dir, card) if is_own else card


def _model_files(output_dir: Path, own: list[str], saved: list[str]) -> list[tuple[Path, bool]]:
    """Each, with whether this run trained it."""
    fitted = [output_dir / path for path in own if read_json(output_dir / path)]  # a failed method has none
    if not fitted and not saved:
        raise InputError("There is no model to apply, since every method failed. The report says why.")
    return [(path, path in fitted) for path in (*fitted, *map(Path, saved))]


def _of_this_run(output_dir: Path, card: ModelCard) -> ModelCard:
    return replace(card, saved_at=None, norms=read_json(output_dir / layout.analysis_norms(card.analysis)))


def apply_model(
    model: FittedModel, card: ModelCard, visits: Visits, harmonising: str = "none"
) -> pd.DataFrame:
    """A row for each visit, with a score or the reason why there is none."""
    blocks = {name: _block(visits, name, regions, card) for name, regions in card.regions.items()}
    volumes = _adjusted_for_head_size(model)
    unadjustable = _without_head_size(card, visits, [blocks[name] for name in volumes])
    blocks |= {name: blocks[name].mask(unadjustable, axis=0) for name in volumes}
    present = pd.DataFrame({name: block.notna().any(axis=1) for name, block in blocks.items()})
    table = pd.DataFrame({"modalities": "", "outlier": pd.NA, "harmonised": "none"}, visits.info.index)
    table[["score", "predicted", "probability", *card.outcome.further_columns]] = np.nan
    table["note"] = (_LACKS + patterns(~present) + ".").where(present.any(axis=1), _NO_DATA)
    table.loc[unadjustable, "note"] = f"Not scored: {_NO_HEAD_SIZE}"
    usable = present.all(axis=1) if card.complete_cases else present.any(axis=1)
    if usable.any():
        features = feature_columns(blocks)
        needed = [name for name in model.layout.required_columns if name not in features]
        inputs = pd.concat([features, _covariates(needed, card, visits)], axis=1)[usable]
        inputs = inputs[model.can_score(inputs)]
        if len(inputs):
            inputs, done = _harmonised(model, card, visits, inputs, harmonising)
            scored = _scored(
                model, inputs, list(features), card, _model_notes(card, visits, bool(volumes)), done
            )
            scored["note"] = (scored["note"] + card.route_notes(visits)[inputs.index]).str.strip()
            partly = unadjustable[inputs.index]
            scored.loc[partly, "note"] = (
                f"Scored without {listing(volumes)}: {_NO_HEAD_SIZE} " + scored["note"][partly]
            ).str.strip()
            table.loc[inputs.index, list(scored)] = scored
            table.loc[inputs.index, "modalities"] = patterns(present)
    outside = not_at_risk(card, visits).reindex(table.index[table["score"].notna()]).dropna()
    table.loc[outside.index, "probability"] = np.nan
    table.loc[outside.index, "note"] = (outside + " " + table["note"][outside.index]).str.strip()
    table = card.outcome.shown(table).reset_index().assign(analysis=card.analysis, method=card.name)
    return table[[*COLUMNS, *card.outcome.further_columns]]


def _harmonised(
    model: FittedModel, card: ModelCard, visits: Visits, inputs: pd.DataFrame, choice: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The inputs to score, and for each row how it was `harmonised`, with a `note`."""
    if choice == "none":
        return inputs, pd.DataFrame({"harmonised": choice, "note": ""}, inputs.index)
    control = controls_among(card, visits)[inputs.index] if choice == "controls" else False
    sites = categories(visits.info.get("site", pd.Series("all", visits.info.index)))
    people = pd.DataFrame({"site": new_sites(model, inputs, sites), "control": control})
    people["person"] = inputs.index.get_level_values(0)
    # Each person counts once in a site: at their first visit as a control, or else at their first.
    people["stands_for"] = ~people.sort_values("control", ascending=False, kind="stable").duplicated(
        ["site", "person"]
    )
    reference = card.controls["reference"] if card.controls else None
    inputs, done = harmonise(model, inputs, people, choice, reference, card.regions)
    who = "controls" if choice == "controls" else "people"
    notes = {
        "controls": "Harmonised from its site's controls; z-scores are not.",
        "unlabelled": "Harmonised from its site's people, taken as a mix like training's; z-scores are not.",
        "partly": f"Harmonised only in the measures that {FEWEST_TO_HARMONISE} {who} of its site have.",
        "none": f"Not harmonised: its site has fewer than {FEWEST_TO_HARMONISE} {who}.",
    }
    table = pd.DataFrame({"harmonised": done}, inputs.index)
    return inputs, table.assign(note=table["harmonised"].map(notes).where(people["site"].notna(), ""))


def best_predictions(by_model: pd.DataFrame) -> pd.DataFrame:
    """For each analysis and visit, the first model of those that use the most of its modalities."""
    used = by_model["modalities"].str.count(r"\+").where(by_model["score"].notna(), -1)
    best = used.groupby([by_model[key] for key in ("analysis", *KEY_COLUMNS)], sort=False).idxmax()
    table = by_model.loc[best].copy()
    table.loc[table["score"].isna(), "method"] = ""
    table.loc[table["note"].str.startswith(_LACKS), "note"] += (
        " To score such people, train a method on just the modalities they have, or use ensemble."
    )
    return table


def _block(visits: Visits, modality: str, regions: list[str], card: ModelCard) -> pd.DataFrame:
    if modality not in visits.modalities or visits.modalities[modality].isna().all(axis=None):
        return pd.DataFrame(np.nan, visits.info.index, regions)
    card.refuse_other_features(visits, modality)
    columns = {region: find_column(region, visits.modalities[modality].columns) for region in regions}
    if absent := [region for region, found in columns.items() if found is None]:
        raise InputError(
            f"the new {modality} table lacks the model's columns {listing(absent)}. Is it of another atlas?"
        )
    return visits.modalities[modality][list(columns.values())].set_axis(regions, axis=1)


def _adjusted_for_head_size(model: FittedModel) -> list[str]:
    """As the modalities are named in the tables, whichever of them the method merged."""
    blocks = [
        name for each in model.layout.covariates if each.column == HEAD_SIZE for name in each.modalities
    ]
    columns = [
        column for block in model.layout.modalities if block.name in blocks for column in block.columns
    ]
    return list(dict.fromkeys(column.partition(":")[0] for column in columns))


def _without_head_size(card: ModelCard, visits: Visits, volumes: list[pd.DataFrame]) -> pd.Series:
    """The visits whose volumes cannot be adjusted. An average head in their place would bias the score."""
    measured = pd.concat([visits.info[[]], *volumes], axis=1).notna().any(axis=1)
    lacking, advice = measured & lacks_head_size(visits), "as head_size in `predict: {participants: ...}`"
    if measured.any() and lacking.equals(measured):
        give = "Train" if visits.scanned and card.head_size_from == "scans" else f"Give it {advice}, or train"
        raise InputError(
            f"the model adjusts for head_size, and no new person has one: a skull-stripped scan gives none. "
            f"{give} a model with `adjust: []`."
        )
    if measured.any() and (card.head_size_from, head_size_source(visits)) == ("participants", "scans"):
        raise InputError(
            "the model learnt from the participants' own head_size, which may be on another scale than the "
            f"one measured on scans. Give the new people's, measured in the same way, {advice}."
        )
    # Beside tables, the column may be a copy of what was measured on their scans.
    if (
        measured.any()
        and visits.scanned
        and (card.head_size_from, head_size_source(visits)) == ("scans", "participants")
    ):
        raise InputError(
            "the model learnt from the head size measured on scans, and the new people's own head_size may "
            "be on another scale. List that column under their table's `exclude`. For skull-stripped scans, "
            "train a model with `adjust: []`."
        )
    return lacking


def _covariates(needed: list[str], card: ModelCard, visits: Visits) -> pd.DataFrame:
    if optional_column(visits, HEAD_SIZE) is None:  # then no one has volumes, or they were refused
        visits = replace(visits, info=visits.info.assign(**{HEAD_SIZE: np.nan}))
    if absent := [name for name in needed if optional_column(visits, name) is None]:
        raise InputError(
            f"the model adjusts for {listing(absent)}: give that in `predict: {{participants: ...}}`."
        )
    texts = [name for name in needed if name in card.text_columns]
    return covariate_table(visits, [name for name in needed if name not in texts], texts)


def _model_notes(card: ModelCard, visits: Visits, uses_head_size: bool) -> list[str]:
    unchecked = [
        name
        for name, trained in card.provenance.items()
        if name in visits.modalities and bool(trained) != bool(visits.provenance.get(name))
    ]
    if uses_head_size and (card.head_size_from, head_size_source(visits)) == ("scans", "participants"):
        unchecked.append(HEAD_SIZE)
    other_versions = {
        version
        for name, trained in card.provenance.items()
        if (known := set(trained.get("freesurfer_versions", ())) - {"unknown"})
        for version in set(provenance_of(visits, name).get("freesurfer_versions", ())) - known - {"unknown"}
    }
    return [
        f"Could not check that {listing(unchecked)} was made as in training." * bool(unchecked),
        f"The model did not learn from FreeSurfer {listing(sorted(other_versions))}." * bool(other_versions),
    ]


def _outlying(model: FittedModel, inputs: pd.DataFrame, floors: dict[str, float]) -> list[str]:
    """Per row, why it lies far outside the training data, or ""."""
    low = inputs[list(floors)].to_numpy(float) < np.array(list(floors.values()))
    reasons = [
        far or (f"{list(floors)[row.argmax()]} is far below every training value" if row.any() else "")
        for far, row in zip(model.outlying(inputs), low, strict=True)
    ]
    return [f"{reason}: check its unit and its source." if reason else "" for reason in reasons]


def _unadjusted(model: FittedModel, inputs: pd.DataFrame) -> list[str]:
    """What the model says of these rows' covariates and batches, as of a site that it has never seen."""
    with warnings.catch_warnings(record=True, action="always", category=FitWarning) as raised:
        model.features(inputs)
    return list(dict.fromkeys(str(warning.message) for warning in raised if warning.category is FitWarning))


def _scored(
    model: FittedModel,
    inputs: pd.DataFrame,
    features: list[str],
    card: ModelCard,
    general: list[str],
    done: pd.DataFrame,
) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        predictions, imputed = card.outcome.predict(model, inputs), model.count_imputed(inputs)
        outlying = _outlying(model, inputs, card.floors)
    unknown = patterns(inputs.drop(columns=[*features, HEAD_SIZE], errors="ignore").isna())
    any_unadjusted = bool(_unadjusted(model, inputs))
    notes = [
        [
            far,
            f"{count} missing values were imputed." * bool(count),
            f"Has no {lacks}." * bool(lacks),
            *(
                text
                for text in (_unadjusted(model, inputs.iloc[[row]]) if any_unadjusted else [])
                if not (harmonising and text.endswith(UNCORRECTED))
            ),
            harmonising,
            *general,
        ]
        for row, (far, count, lacks, harmonising) in enumerate(
            zip(outlying, imputed, unknown, done["note"], strict=True)
        )
    ]
    columns = {
        **predictions,
        "harmonised": done["harmonised"],
        "outlier": list(map(bool, outlying)),
        "note": [" ".join(filter(None, n)) for n in notes],
    }
    return pd.DataFrame(columns, inputs.index)
