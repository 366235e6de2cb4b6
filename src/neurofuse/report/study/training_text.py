"""The methods text on what was learnt in each training set: adjustment, tuning and class weights."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from neurofuse.evaluation.summary import MethodSummary
from neurofuse.models.core.columns import SMALLEST_BATCH
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.words import metric_in_text, series, spaced
from neurofuse.settings.methods import LEAVE_ONE_OUT

_LISTED_VALUES = 4
_HEAD_SIZES = {"scans": "as measured on the scans", "participants": "as given for the participants"}


def training(results: AnalysisResults, ran: list[MethodSummary]) -> Iterator[str]:
    summary = results.summary
    yield from _adjustment(results, ran)
    if trees := [row for row in ran if row["method"] in ("ensemble", "forest")]:
        yield (
            f"For {results.names_of(trees)}, skew was also taken out of the features by a Yeo-Johnson power."
        )
    if results.outcome == "time_to" and trees:
        yield (
            f"{results.names_of(trees)} predicted martingale residuals, which a Cox model turned into risks."
        )
    learners = [row for row in ran if results.traits(row["method"]).uses_unlabelled]
    protocol = summary["protocol"]
    if (
        learners
        and protocol["unlabelled_fraction"]
        and (summary["n_unlabelled"] or protocol["labelled_fraction"] < 1)
    ):
        share = protocol["unlabelled_fraction"]
        yield f"{results.names_of(learners)} also learned from {share:.0%} of the unlabelled people."
    joint = [row for row in ran if row["method"] == "jrc"]
    if joint and (scores := summary["settings"]["clinical_scores"]):
        yield f"{results.names_of(joint)} also learned to predict {series(scores)}."
    yield from _tuning(results, ran)
    for words, rows in _alike(ran, partial(_balancing, results)).items():
        yield f"{results.names_of(rows)} {words}."
    if ridged := [row for row in ran if any(_values(row, "coding_ridge"))]:
        yield (
            f"{results.names_of(ridged)} coded new people with a ridge penalty, "
            "which the published method lacks."
        )
    if signed := [row for row in ran if row["parameters"].get("nonnegative")]:
        yield f"{results.names_of(signed)} allowed no negative coefficients."


def _adjustment(results: AnalysisResults, ran: list[MethodSummary]) -> Iterator[str]:
    summary, applied = results.summary, results.summary["applied"]
    steps = ["imputed where a value was missing"] if any(row["n_imputed"] for row in ran) else []
    steps += [
        f"harmonised over {spaced(name)} with ComBat (in {where}; Johnson et al. 2007)"
        if name in summary["batch"]
        else f"adjusted for {spaced(name)} (in {where})"
        for name, where in zip(applied, map(results.modality_names, applied.values()), strict=True)
    ]
    but = ", except as said of a tested site" * any(row["n_harmonised"] for row in ran)
    yield f"Features were {series([*steps, 'scaled'])}, with parameters from each training set alone{but}."
    if "head_size" in applied and (source := summary["head_size_from"]):
        yield f"Head size was {_HEAD_SIZES[source]}."
    if applied.keys() & summary["batch"].keys():
        yield f"Any batch with fewer than {SMALLEST_BATCH} training people was left as it was."
    for name, part in summary["unadjusted"].items():
        yield f"No one had a {spaced(name)}, so {results.modality_names(part)} was not adjusted for it."
    if idle := [spaced(name) for name in summary["adjusted"] | summary["batch"] if name not in applied]:
        yield f"Nothing was corrected for {series(idle, 'or')}, in which too few people differed."


def _tuning(results: AnalysisResults, ran: list[MethodSummary]) -> Iterator[str]:
    if not (tuned := [row for row in ran if row["inner_folds"] and _had_a_choice(results, row)]):
        yield "No setting was tuned."
    else:
        sizes = sorted({size for row in tuned for size in row["inner_folds"]})
        inner = " to ".join(map(str, dict.fromkeys([sizes[0], sizes[-1]]))) + "-fold"
        if results.summary["protocol"]["inner_folds"] == LEAVE_ONE_OUT:
            inner = "leave-one-out"
        yield (
            f"Settings were tuned for {metric_in_text(results.tuned_on)} by an inner {inner} "
            "cross-validation of each training set."
        )
    for words, rows in _alike(ran, partial(_grid, results)).items():
        yield f"{results.names_of(rows)} used {words}."
    if tuned and any(row["parameters"]["settings"] == "paper" for row in tuned):
        yield "Where a paper states no candidate values, these are neurofuse's own."
    smoothed = [row for row in tuned if row["parameters"]["smooth_tuning"]]
    if smoothed and results.tuned_on.endswith("accuracy"):
        who = "" if len(smoothed) == len(tuned) else f" of {results.names_of(smoothed)}"
        yield f"The inner accuracy{who} was estimated from a normal curve fitted to each class's scores."


def _had_a_choice(results: AnalysisResults, row: MethodSummary) -> bool:
    """Inner folds also serve to calibrate, and to weigh an ensemble."""
    grid = results.traits(row["method"]).grid
    searches_weights = "weights" in grid and not _values(row, "weights") and len(row["modalities"]) > 1
    return searches_weights or any(len(_values(row, name)) > 1 for name in grid)


def _alike(
    ran: list[MethodSummary], describe: Callable[[MethodSummary], str]
) -> dict[str, list[MethodSummary]]:
    alike = defaultdict(list)
    for row in ran:
        alike[describe(row)].append(row)
    return {words: own for words, own in alike.items() if words}


def _values(row: MethodSummary, parameter: str) -> list[object]:
    values = row["parameters"].get(parameter)
    return values if isinstance(values, list) else []


def _grid(results: AnalysisResults, row: MethodSummary) -> str:
    parts = []
    for name in results.traits(row["method"]).grid:
        values = _values(row, name)
        numbers = sorted(value for value in values if isinstance(value, int | float))
        if name == "heat_scale" and row["parameters"]["graph"] == "class":
            continue  # that graph has no width
        if len(numbers) == len(values) > _LISTED_VALUES:
            parts.append(f"{name} ({len(numbers)} values from {numbers[0]:.3g} to {numbers[-1]:.3g})")
        elif values:
            shown = (f"{value:.3g}" if isinstance(value, float) else str(value) for value in values)
            parts.append(f"{name} ({series(shown, 'or')})")
        elif name == "weights" and len(row["modalities"]) > 1:
            parts.append("a grid of weights for the modalities")
    return series(parts)


def _balancing(results: AnalysisResults, row: MethodSummary) -> str:
    if "balanced" not in row["parameters"]:
        return ""
    words = (
        results.traits(row["method"]).balancing if row["parameters"]["balanced"] else "used no class weights"
    )
    return words if results.two_classes else f"{words}, within each pair of classes"
