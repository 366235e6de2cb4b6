"""How well a saved model does on the new people whose outcomes are known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurofuse import layout
from neurofuse.cohort.tables.missing import far_codes
from neurofuse.cohort.visits.loading import Visits
from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.columns import categories, optional_column
from neurofuse.evaluation.dataset.rows import load_dataset
from neurofuse.evaluation.outcomes.labelling import PERSON
from neurofuse.evaluation.predict.known_outcomes import known_outcomes, question_of
from neurofuse.evaluation.predict.model_card import ModelCard
from neurofuse.evaluation.privacy import SMALLEST_GROUP
from neurofuse.evaluation.statistics.by_outcome import statistics_for
from neurofuse.evaluation.statistics.scores import Design
from neurofuse.evaluation.summary import read_summary
from neurofuse.evaluation.table_formats import COLUMNS, METRICS_OF, Row
from neurofuse.files import KEY_COLUMNS, read_tsv
from neurofuse.settings.analysis import UNLABELLED

_ONE_TEST = Design("transfer", 1, 0)
_TELLING_VALUES = 5  # so many different values do not all agree by chance
_ABOUT = ["analysis", "method", "harmonised", "n_in_training", "note"]


class Trained(NamedTuple):
    """The people whom a model learnt from."""

    ids: set[str]
    features: pd.DataFrame | None = None


def external_tests(
    output_dir: Path,
    cards: Iterable[ModelCard],
    by_model: pd.DataFrame,
    visits_of: Callable[[ModelCard], Visits],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The metrics and the calibration of each model whose outcome the new people have a column for."""
    rows: list[Row] = []
    curves, columns = [], []
    for card in cards:
        own = by_model[(by_model["analysis"] == card.analysis) & (by_model["method"] == card.name)]
        visits, about = visits_of(card), {"analysis": card.analysis, "method": card.name}
        try:
            scores = _labelled_scores(card, visits, own.dropna(subset="score").set_index(KEY_COLUMNS))
        except InputError as problem:
            if card.outcome.label and optional_column(visits, card.outcome.label) is not None:
                rows.append({**about, "note": str(problem)})
            continue
        if not scores.empty:
            row, curve = _test(card, visits, scores, _trained(output_dir, card))
            rows.append({**about, **row})
            curves.append(curve.assign(**about))
            metrics = METRICS_OF[card.outcome.kind]
            within = [metrics.within_sites + end for end in ("", "_low", "_high")]
            columns += [*metrics.estimates, *["brier"] * bool(metrics.further), *metrics.further, *within]
    table = pd.DataFrame(rows).reindex(columns=[*_ABOUT[:2], *dict.fromkeys(["n", *columns]), *_ABOUT[2:]])
    table = table.astype(dict.fromkeys(table.filter(regex="^n(_|$)"), "Int64"))
    calibration = pd.concat([pd.DataFrame(), *curves]).reindex(columns=["analysis", *COLUMNS["calibration"]])
    return table, calibration.astype({"bin": "Int64", "n": "Int64"})


def learnt_from(output_dir: Path, card: ModelCard, visits: Visits) -> pd.Index:
    """The visits of people who can be recognised as the model's training people."""
    index, trained = visits.info.index, _trained(output_dir, card)
    return index[_was_trained_on(trained, visits, index)] if trained else index[:0]


def _labelled_scores(card: ModelCard, visits: Visits, scored: pd.DataFrame) -> pd.DataFrame:
    """A row for each person who has both an outcome and a score."""
    present = scored["modalities"].str.get_dummies("+").reindex(visits.info.index).dropna()
    if present.empty:
        return present
    scores = known_outcomes(question_of(card), visits, present).join(scored)
    if card.outcome.kind == "classes":
        scores["predicted"] = scores["predicted"].map(card.outcome.classes.index)
    return scores


def _test(
    card: ModelCard, visits: Visits, scores: pd.DataFrame, trained: Trained | None
) -> tuple[Row, pd.DataFrame]:
    seen = _was_trained_on(trained, visits, scores.index) if trained else np.zeros(len(scores), bool)
    coded = scores["target"].isin(
        far_codes(Counter(scores["target"])) if card.outcome.kind == "target" else ()
    )
    scores = scores[~seen & ~coded]
    notes = {
        "Whether these people were in the training set could not be checked.": not trained,
        f"Left out: {seen.sum()} with the id or the values of someone in the training set.": seen.any(),
        f"Left out: {coded.sum()} whose {card.outcome.label} looks like a code for none.": coded.any(),
        f"Metrics need {SMALLEST_GROUP} new people with an outcome.": len(scores) < SMALLEST_GROUP,
    }
    row: Row = {
        "n": len(scores),
        "harmonised": "+".join(sorted(set(scores["harmonised"]))),
        "n_in_training": seen.sum() if trained else None,
        "note": " ".join(text for text, holds in notes.items() if holds),
    }
    if len(scores) < SMALLEST_GROUP:
        return row, pd.DataFrame()
    sites = pd.factorize(categories(visits.info["site"])[scores.index])[0] if "site" in visits.info else None
    people = np.arange(len(scores))
    scores = scores.reset_index(drop=True).assign(repeat=1, fold=1, row=people, group=people)
    statistics = statistics_for(card.outcome, _ONE_TEST)
    figures = statistics.figures(scores, sites if sites is not None and np.ptp(sites) else None, None)
    return row | figures, statistics.tables(scores).get("calibration", pd.DataFrame())


def _trained(output_dir: Path, card: ModelCard) -> Trained | None:
    """A model names no one, so this is known only where its analysis's files are still beside it."""
    if card.saved_at is None:
        dataset = load_dataset(output_dir, card.analysis)
        rows = dataset.labelled[~dataset.people["tested"].to_numpy(bool)[dataset.labelled]]
        return Trained(set(dataset.people[PERSON].iloc[rows]), dataset.features.iloc[rows])
    folder = card.saved_at.parent.parent
    subjects, predictions = (
        folder / Path(layout.analysis_table(card.analysis, name)).name for name in ("subjects", "predictions")
    )
    if not all(path.exists() for path in (subjects, predictions, folder / layout.SUMMARY)):
        return None
    summary, people = read_summary(folder / layout.SUMMARY), read_tsv(subjects)
    if summary["name"] != card.analysis:
        return None
    tested = read_tsv(predictions)[PERSON] if summary["protocol"]["test_on"] else ()
    return Trained(set(people[PERSON][people["label"].fillna(UNLABELLED) != UNLABELLED]) - set(tested))


def _was_trained_on(trained: Trained, visits: Visits, index: pd.Index) -> np.ndarray:
    """By their id, or by a modality that is the same under another id."""
    seen = index.get_level_values(PERSON).isin(trained.ids)
    if trained.features is None:
        return seen
    for name, block in visits.modalities.items():
        new = block.loc[index].add_prefix(f"{name}:")
        shared = new.columns.intersection(trained.features.columns)
        if len(shared) >= _TELLING_VALUES:
            old = pd.util.hash_pandas_object(trained.features[shared], index=False)
            copied = pd.util.hash_pandas_object(new[shared].astype(float), index=False).isin(old)
            seen |= (copied & (new[shared].nunique(axis=1) >= _TELLING_VALUES)).to_numpy()
    return seen
