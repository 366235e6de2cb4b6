"""summary.json: what ran, on whom, and what went wrong. It names no one."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, cast

from neurofuse import data, layout
from neurofuse.data import BUNDLED_ATLASES
from neurofuse.files import read_json, read_tsv
from neurofuse.settings.analysis import BASELINE
from neurofuse.settings.base import Value, series
from neurofuse.settings.methods import LEAVE_ONE_OUT, resolve_parameters
from neurofuse.settings.protocol import FEWEST_TO_HARMONISE

if TYPE_CHECKING:  # those who only read a summary need none of the statistics
    from neurofuse.evaluation.dataset.rows import Dataset, Provenance
    from neurofuse.evaluation.outcomes.outcome import OutcomeRecord
    from neurofuse.evaluation.results import Results
    from neurofuse.evaluation.run.job_records import Classification, Parameters, Selection

FORMAT_VERSION = 2
WITHHELD_VALUES: list[Value] = ["withheld"]
_FEW_PEOPLE = 20
_MAX_WARNINGS = 10


Condition = list[Value] | dict[str, float | None]
"""What a filter allows in one column: values, or a min and a max."""


class ProtocolSummary(TypedDict):
    kind: str
    folds: int
    repeats: int
    inner_folds: int | str
    tune_on: str
    train_per_class: int | None
    test_on: dict[str, Condition] | None
    leave_out: str | None
    harmonise: str
    controls: dict[str, Condition]
    group: str | None
    labelled_fraction: float
    unlabelled_fraction: float
    scored: str


class EntrySettings(TypedDict):
    name: str
    merge: dict[str, list[str]]
    grid: Parameters


class CountSettings(TypedDict):
    method: str
    per_class: int
    draws: int


class DepartureSettings(TypedDict):
    text: str
    only_with: str | None


class SharedSettings(TypedDict):
    """The analysis as configured. It has every key of `Analysis`, and these are read again."""

    include: dict[str, Condition]
    complete_cases: bool
    tracer: str | list[str] | None
    methods: list[EntrySettings]
    protocol: ProtocolSummary
    seed: int
    permutations: int
    canonical_correlations: list[str] | None
    selection_counts: CountSettings | None
    clinical_scores: list[str]
    departures: list[DepartureSettings]


class MethodSummary(TypedDict):
    name: str
    method: str
    status: Literal["ok", "failed"]
    reason: str
    modalities: list[str]
    parameters: Parameters
    n: int
    n_left_out: int
    n_imputed: int
    warnings: list[str]
    model: str | None
    classes: list[int]  # the people whom it trained on or scored, from the last class to the first
    lacking: dict[str, int]  # how many others in a class it could not use, by the reason
    inner_folds: list[int]  # each number that its tuning used
    withheld_strata: list[str]
    n_harmonised: int  # of the `n` people scored, those harmonised in full as of a new site


class SweepSummary(TypedDict):
    name: str
    settings: list[str]
    methods: list[str]
    retune: bool
    repeats: int


class Summary(TypedDict):
    format_version: int
    name: str
    title: str
    source: str
    status: Literal["ok", "partial", "failed"]
    simulated: bool
    outcome: OutcomeRecord
    positive: str | None  # the last class
    negative: str | None  # the others
    label_rule: str
    provenance: dict[str, Provenance]
    n_positive: int | None
    n_negative: int | None
    n_unlabelled: int
    n_analysed: list[int]  # the people whom some method used, from the last class to the first
    modalities: dict[str, int]  # how many features each has
    atlas: str | None
    adjusted: dict[str, list[str]]
    batch: dict[str, list[str]]
    applied: dict[str, list[str]]  # what some training set did remove, of `adjusted` and `batch`
    unadjusted: dict[str, list[str]]  # asked for, but known for no one
    head_size_from: str | None
    site_columns: list[str]
    baseline: list[str]  # its inputs
    auc_without_decline: float | None
    protocol: ProtocolSummary  # as it was run
    methods: list[MethodSummary]
    sweeps: list[SweepSummary]
    warnings: list[str]
    failures: list[str]
    settings: SharedSettings


def read_summary(path: Path) -> Summary:
    """With the keys that 0.1.0 did not write filled in from those that it did."""
    stored = read_json(path)
    if stored["format_version"] > 1:
        return stored
    classes = [stored["n_positive"], stored["n_negative"]]
    has_baseline = any(row["name"] == BASELINE for row in stored["methods"])
    added = {"n_analysed": classes, "applied": stored["adjusted"] | stored["batch"], "unadjusted": {}}
    added |= {"head_size_from": None, "site_columns": [], "auc_without_decline": None}
    names = [stored["negative"], stored["positive"]]
    added["outcome"] = {
        "kind": "classes",
        "label": stored["settings"]["label"],
        "classes": names,
        "horizon_years": None,
    }
    inner = (
        sum(classes) - 1
        if stored["protocol"]["inner_folds"] == LEAVE_ONE_OUT
        else stored["protocol"]["inner_folds"]
    )
    for row in stored["methods"]:
        row |= {"classes": classes, "lacking": {}, "inner_folds": [inner], "withheld_strata": []} | row
        row.setdefault("n_harmonised", 0)
    stored["protocol"] = {"group": None, "leave_out": None, "harmonise": "none", "controls": {}} | stored[
        "protocol"
    ]
    stored["settings"].setdefault("departures", [])
    return cast(Summary, added | {"baseline": ["age", "sex"] * has_baseline} | stored)


def summarise(name: str, results: Results, other_failures: list[str]) -> Summary:
    analysis, dataset = results.analysis, results.dataset
    methods = [_method(name, method, results) for method in results.classifications]
    failures = [
        f"{row['name']}: {row['reason']}" for row in methods if row["status"] == "failed"
    ] + other_failures
    last, *others = dataset.class_sizes(dataset.labelled)
    names = dataset.outcome.classes
    folds = max(split.fold for split in results.splits) if results.scores else analysis.protocol.folds
    settings = _shareable(results)
    return {
        "format_version": FORMAT_VERSION,
        "name": name,
        "title": analysis.title,
        "source": analysis.source,
        "status": "failed" if not results.methods else "partial" if failures else "ok",
        "simulated": dataset.about["simulated"],
        "outcome": dataset.outcome.record(),
        "positive": names[-1] if others else None,
        "negative": " or ".join(names[:-1]) or None,
        "label_rule": dataset.about["label_rule"],
        "provenance": dataset.about["provenance"],
        "n_positive": last if others else None,
        "n_negative": sum(others) if others else None,
        "n_unlabelled": len(dataset.unlabelled),
        "n_analysed": dataset.class_sizes(results.analysed),
        "modalities": {modality: len(regions) for modality, regions in dataset.modalities.items()},
        "atlas": _atlas(dataset),
        "adjusted": dataset.adjust,
        "batch": dataset.batch,
        "applied": _applied(results),
        "unadjusted": dataset.about["unadjusted"],
        "head_size_from": dataset.about["head_size_from"],
        "site_columns": dataset.about["site_columns"],
        "baseline": results.baseline_inputs,
        "auc_without_decline": dataset.about["auc_without_decline"],
        "protocol": settings["protocol"] | {"folds": folds},
        "methods": methods,
        "sweeps": [
            {
                "name": key,
                "settings": list(sweep.over),
                "methods": sweep.methods,
                "retune": sweep.retune,
                "repeats": sweep.repeats or analysis.protocol.repeats,
            }
            for key, sweep in analysis.sweeps.items()
        ],
        "warnings": [*dataset.about["warnings"], *_warnings(results, folds, methods)],
        "failures": failures,
        "settings": settings,
    }


def _applied(results: Results) -> dict[str, list[str]]:
    dataset, fits = results.dataset, [fit for record in results.methods.values() for fit in record["folds"]]
    done = {(column, name) for fit in fits for column, names in fit["removed"].items() for name in names}
    asked = dataset.adjust | dataset.batch
    applied = {column: [name for name in names if (column, name) in done] for column, names in asked.items()}
    return {column: names for column, names in applied.items() if names}


def _shareable(results: Results) -> SharedSettings:
    """Without the values of the filters that list people."""
    settings = cast(SharedSettings, results.analysis.model_dump(mode="json"))
    personal = results.dataset.about["personal_filters"]
    for conditions in (settings["include"], settings["protocol"]["test_on"] or {}):
        conditions.update({name: WITHHELD_VALUES for name in personal if name in conditions})
    return settings


def _method(analysis: str, name: str, results: Results) -> MethodSummary:
    record, ran = results.classifications[name], name in results.scores
    row: MethodSummary = {
        "name": name,
        "method": BASELINE,
        "status": record["status"],
        "reason": record["reason"],
        "modalities": [],
        "parameters": {},
        "n": results.scores[name]["row"].nunique() if ran else 0,
        "n_left_out": len(results.left_out[name]) if ran else 0,
        "n_imputed": record.get("imputed", 0),
        "warnings": [],
        "model": None,
        "classes": results.dataset.class_sizes(results.used_by(name) if ran else results.analysed[:0]),
        "lacking": {},
        "inner_folds": [],
        "withheld_strata": results.withheld_strata(name) if ran else [],
        "n_harmonised": 0,
    }
    if name != BASELINE:
        entry = results.analysis.entry(name)
        parameters = resolve_parameters(entry.method, entry.grid | entry.options, results.analysis.outcome)
        row |= {"method": entry.method, "modalities": entry.modalities or [], "parameters": parameters}
    if name in results.methods:
        row["lacking"] = results.lacking(name)
        if "harmonised" in (scores := results.scores[name]):
            row["n_harmonised"] = scores["row"][
                scores["harmonised"] == results.analysis.protocol.harmonise
            ].nunique()
        row["inner_folds"] = sorted({fold["inner_folds"] for fold in results.selections[name]["folds"]} - {0})
        row["warnings"] = _fit_warnings(results.selections[name], record)
        row["model"] = layout.saved_model(analysis, name)
    return row


def _fit_warnings(selection: Selection, classification: Classification) -> list[str]:
    tunings = [*selection["folds"], selection["final"]]
    fits = list(zip(tunings, [*classification["folds"], classification["final"]], strict=True))
    counts = Counter(
        text for tuned, refitted in fits for text in dict.fromkeys(tuned["warnings"] + refitted["warnings"])
    )
    texts = [f"{text} ({count} of {len(fits)} fits)" for text, count in counts.most_common(_MAX_WARNINGS)]
    return texts + [f"And {len(counts) - len(texts)} rarer warnings."] * (len(counts) > len(texts))


def _warnings(results: Results, folds: int, methods: list[MethodSummary]) -> Iterator[str]:
    dataset, protocol = results.dataset, results.analysis.protocol
    sizes = dataset.class_sizes(results.analysed)[::-1]
    fewest, who = min((sizes[code], name) for code, name in dataset.outcome.needed.items())
    if protocol.kind == "kfold" and folds < protocol.folds:
        yield f"{folds} folds were used, not {protocol.folds}, so that each holds someone of {who}."
    if 0 < fewest < _FEW_PEOPLE:
        yield f"There are only {fewest} people in {who}, so the results are uncertain: go by their intervals."
    if protocol.scored == "transductive":
        yield "Scoring is transductive: most people scored were also in training, without their labels."
    if protocol.leave_out and folds == 2:
        yield f"With two values of {protocol.leave_out}, the intervals hold for those two alone."
    yield from who_was_left_out(methods)
    first = next((row for row in methods if row["name"] in results.methods), None)
    if protocol.harmonise != "none" and first and (others := first["n"] - first["n_harmonised"]):
        yield (
            f"{others} of the {first['n']} people tested were not harmonised as a new site, or only in part. "
            f"That needs a site that training lacks, with at least {FEWEST_TO_HARMONISE} "
            f"{'controls' if protocol.harmonise == 'controls' else 'people'} who have the measure."
        )
    if len(sites := results.dataset.about["site_columns"]) and results.methods:
        yield from _site_warnings(results, " and ".join(sites))


def who_was_left_out(methods: list[MethodSummary]) -> Iterator[str]:
    ran = [row for row in methods if row["status"] == "ok" and row["name"] != BASELINE]
    alike = defaultdict(list)
    for row in ran:
        alike[tuple(row["lacking"].items()), sum(row["classes"])].append(row["name"])
    for (lacking, used), names in alike.items():
        if lacking:
            counts = series((_said_of(count, reason) for reason, count in lacking), "and")
            whom = f" with {series(names, 'and')}" * (len(alike) > 1)
            yield f"{counts}, so {used} were analysed{whom}."


def _said_of(count: int, reason: str) -> str:
    """`reason` is a step of the flow: "Had no fdg", or "Their T1 failed"."""
    first, _, rest = reason.partition(" ")
    people = f"{count} {'person' if count == 1 else 'people'}"
    return f"{people}'s {rest}" if first == "Their" else f"{people} had {rest}"


def _site_warnings(results: Results, sites: str) -> Iterator[str]:
    first = next(row for row in results.metrics if row["method"] in results.methods)
    metrics = results.dataset.outcome.metrics
    within, low = (cast(float | None, first.get(metrics.within_sites + end)) for end in ("", "_low"))
    if within is None or low is None:
        yield (
            f"No test set had people of one {sites} whose outcomes differ, so the result cannot be told from "
            "a difference between those."
        )
    elif low <= metrics.chance < cast(float, first[f"{metrics.headline}_low"]):
        yield (
            f"Among people of the same {sites}, the {metrics.title} of {first['method']} is {within:.2f}, "
            f"which chance could give. Its overall {first[metrics.headline]:.2f} may come from telling those "
            "apart."
        )


def _atlas(dataset: Dataset) -> str | None:
    """The atlas of the features or, for tables, a bundled one whose regions name their columns."""
    for provenance in dataset.about["provenance"].values():
        if provenance.get("atlas"):
            return provenance["atlas"]
    for atlas in BUNDLED_ATLASES:
        names = set(read_tsv(data.path(f"atlas-{atlas}_dseg.tsv"))["name"])
        if any(names.issuperset(regions) for regions in dataset.modalities.values()):
            return atlas
    return None
