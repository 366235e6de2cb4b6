"""What the models chose: regions, the weights of the modalities, and settings."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from neurofuse.evaluation.table_formats import STABLE_FREQUENCY, STABLE_P
from neurofuse.report.exhibits import Cell, Table, counts, number, numbers, p_in_text, p_values, texts
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.tables.cells import feature_cells, method_cells

TOP_REGIONS = 12
_EFFECTS = {
    "classes": "Cohen's d, {last} minus {first}",
    "target": "the correlation with {label}",
    "time_to": "the correlation with converting sooner than expected (the martingale residual)",
}


def regions(results: AnalysisResults, method: str) -> Iterator[Table]:
    table = results["regions"][results["regions"]["method"] == method]
    table = table.sort_values("stable", ascending=False, kind="stable")
    rows = table[table["frequency"] > 0].groupby("modality").head(TOP_REGIONS)
    columns = {
        "Region": feature_cells(results, rows),
        "Selected in": [
            number(share, ".0%", f"shuffled {chance:.0%}")
            for share, chance in rows[["frequency", "frequency_shuffled"]].to_numpy(float)
        ],
        "Stable": [
            Cell("yes" if stable is True else "no", detail="" if pd.isna(p) else p_in_text(p))
            for stable, p in zip(rows["stable"].tolist(), rows["p_shuffled"], strict=True)
        ],
        "Effect size": numbers(rows["effect_size"], ".2f"),
        "p": p_values(rows["p_value"]),
    }
    names = {"last": results.class_names[0], "first": results.class_names[-1]}
    effect = _EFFECTS[results.outcome].format(label=results.summary["outcome"]["label"], **names)
    caption = (
        f"The first {TOP_REGIONS} of each modality, by the share of training sets that selected them. "
        "In brackets is the share that a region of that rank reaches by chance, with the labels shuffled. "
        f"Stable regions come first. A region is stable if at least {STABLE_FREQUENCY:.0%} selected it, and "
        f"shuffled labels rarely give any region so strong an effect (p of {STABLE_P} or less). "
        f"The effect size is {effect}. It and the last column's p flatter a region, "
        "since the regions were picked on these same people."
    )
    name = results.name_of(method)
    title = f"Regions that {name} selected most often"
    if not table["stable"].any():
        title = f"No region that {name} selected beats shuffled labels"
    yield Table(title, caption, columns, folded=True)


def weights(results: AnalysisResults) -> Iterator[Table]:
    table = results["weights"]
    table = table[table["method"].duplicated(keep=False)]  # a lone modality always weighs 1
    if len(table):
        columns = {
            "Method": method_cells(results, table["method"]),
            "Modality": texts(table["modality"].map(results.modality_name)),
            "Mean over the folds": numbers(table["mean"]),
            "SD": numbers(table["sd"]),
            "Fitted to everyone": numbers(table["final"]),
        }
        caption = (
            "How each method combined its modalities. A weight is no measure of worth: many columns of noise "
            "can outweigh a few that matter."
        )
        yield Table("Weights of the modalities", caption, columns, folded=True)


def tuning(results: AnalysisResults) -> Iterator[Table]:
    if len(table := results["tuning"]):
        groups = table.groupby(["method", "setting"], sort=False)
        usual = groups.head(1)
        columns = {
            "Method": method_cells(results, usual["method"]),
            "Setting": texts(usual["setting"]),
            "Chosen most often": texts(usual["value"]),
            "Share of folds": numbers(usual["frequency"], ".0%"),
            "Number of values chosen": counts(groups.size()),
        }
        yield Table("Tuned settings", "What the inner cross-validation chose.", columns, folded=True)
