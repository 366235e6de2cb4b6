"""Whether a difference is real: between methods, with and without modalities, and against shuffles."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from neurofuse.report.exhibits import Cell, Table, counts, estimates, numbers, p_values, texts
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.findings import what_was_added
from neurofuse.report.study.tables.cells import method_cells
from neurofuse.report.words import METRIC_NAMES, counted, method_name, metric_in_text
from neurofuse.settings.analysis import ADDING_METHOD, BASELINE

_UNSEEN_GAP = 0.0005  # at three decimals


def added_value(results: AnalysisResults) -> Iterator[Table]:
    if (table := results["added_value"]).empty:
        return
    columns = {
        "Metric": texts(table["metric"].map(METRIC_NAMES)),
        "Difference": estimates(table, "difference"),
        "p, corrected": p_values(table["p_corrected"]),
        "A: with the modalities": numbers(table["with_modalities"]),
        "B: without them": numbers(table["baseline_alone"]),
        "People": counts(table["n"]),
    }
    caption = (
        f"{what_was_added(results)} Both figures are of {method_name(ADDING_METHOD)}, on the same people and "
        f"{counted(table['repeats'].max(), 'repeat')} of the splits, so they can differ from those under "
        f"Performance.{_on_repeats(results)} {_on_subtraction(table, 'with_modalities', 'baseline_alone')}"
    )
    yield Table(f"What the modalities add to {results.baseline}", caption, columns)


def _on_repeats(results: AnalysisResults) -> str:
    metrics = results.measured_by
    spread = results.scored.set_index("method")[f"{metrics.headline}_sd"].get(BASELINE)
    if pd.isna(spread) or results["added_value"]["repeats"].max() > 1:
        return ""
    return f" From one repeat to another, the baseline's {metrics.title} had an SD of {spread:.3f}."


def _on_subtraction(table: pd.DataFrame, a: str, b: str) -> str:
    gap = (table[a] - table[b] - table["difference"]).abs().max()
    if gap > _UNSEEN_GAP:
        return (
            f"The difference departs from A minus B by up to {gap:.3f}: it is the mean of the test sets' "
            "differences, in which large and small sets count alike, while A and B count each person alike."
        )
    return "The difference is A minus B, before each is rounded."


def comparisons(results: AnalysisResults) -> Iterator[Table]:
    table = results["comparisons"]
    if table.empty:
        return
    first = table["method_a"].iloc[0]
    for metric in [results.measured_by.headline] + ["accuracy"] * (results.tuned_on == "accuracy"):
        rows = table[(table["method_a"] == first) & (table["metric"] == metric)]
        title = f"{results.name_of(first)} (A) against the others, in {metric_in_text(metric)}"
        yield Table(title, _on_comparing(rows), _differences(results, rows))
    columns = {
        "Metric": texts(table["metric"].map(METRIC_NAMES)),
        "Method A": method_cells(results, table["method_a"]),
        **_differences(results, table),
        "p, corrected": p_values(table["p_corrected"]),
        "p, uncorrected": p_values(table["p_uncorrected"]),
    }
    caption = (
        f"{_on_comparing(table)} The corrected p is before that allowance for pairs. "
        "The uncorrected p is the "
        "papers' paired t-test over the repeats, which overstates the evidence."
    )
    yield Table("Every pair of methods, in each metric", caption, columns, folded=True)


def _on_comparing(table: pd.DataFrame) -> str:
    return (
        f"On the people whom both methods scored. {_on_subtraction(table, 'value_a', 'value_b')} Its 95% "
        "interval allows for reusing people. Holm's p also allows for testing every pair."
    )


def _differences(results: AnalysisResults, table: pd.DataFrame) -> dict[str, list[Cell]]:
    return {
        "Method B": method_cells(results, table["method_b"]),
        "Difference": estimates(table, "difference"),
        "p, Holm": p_values(table["p_holm"]),
        "A": numbers(table["value_a"]),
        "B": numbers(table["value_b"]),
        "People": counts(table["n"]),
    }


def contributions(results: AnalysisResults) -> Iterator[Table]:
    if len(table := results["contributions"]):
        metric, title = results.measured_by.headline, results.measured_by.title
        columns = {
            "Method": method_cells(results, table["method"]),
            "Modality": texts(table["modality"].map(results.modality_name)),
            "Difference": estimates(table, "difference"),
            "p, corrected": p_values(table["p_corrected"]),
            "A: with it": numbers(table[metric]),
            "B: without it": numbers(table[f"{metric}_without"]),
            "People": counts(table["n"]),
        }
        caption = (
            "Each method was tuned and fitted again without one modality, on the same people and the first "
            "repeat's splits. With 95% intervals. A modality adds little if another says the same. "
        ) + _on_subtraction(table, metric, f"{metric}_without")
        yield Table(f"What each modality adds to held-out {title}", caption, columns, folded=True)


def permutations(results: AnalysisResults) -> Iterator[Table]:
    if len(table := results["permutations"]):
        columns = {
            "Method": method_cells(results, table["method"]),
            "Metric": texts(table["metric"].map(METRIC_NAMES)),
            "True labels": numbers(table["observed"]),
            "Shuffled, mean": numbers(table["null_mean"]),
            "Shuffled, best 5% from": numbers(table["null_95"]),
            "Shuffles": counts(table["permutations"]),
            "p": p_values(table["p_value"]),
        }
        caption = "One repeat of the whole protocol, on the true labels and on each shuffle of them."
        caption += f" Labels moved only within each {results.sites}, so a shuffle can beat chance." * bool(
            results.sites
        )
        yield Table("Permutation test", caption, columns)
