"""The features and regions that matter in an analysis."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import pandas as pd

from neurofuse.evaluation.privacy import SMALLEST_GROUP
from neurofuse.report.exhibits import Figure
from neurofuse.report.figures.brain import brain_figure, drawable
from neurofuse.report.figures.canvas import COLOURS, GREY, key_under, plot, short, wrapped
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.tables.cells import feature_cells
from neurofuse.report.study.tables.groups import FALSE_DISCOVERY_RATE, effect_name, leading_features

_VIEWS = "Above is a see-through brain, with the left on the left. Below is a standard cortex (fsaverage5)."


def by_group(results: AnalysisResults) -> Iterator[Figure]:
    table, (*others, first) = leading_features(results), results.class_names
    if results.outcome != "classes" or table.empty or f"mean_{first}" not in table:
        return
    canvas, axes = plot(2.4, 0.2 + 0.32 * len(table))
    cells = feature_cells(results, table)
    axes.axvline(0, color=GREY, label=short(first))
    axes.hlines(range(len(table)), table["effect_size_low"], table["effect_size_high"], COLOURS[0], lw=1)
    for group, colour, marker in zip(others, cycle(COLOURS), cycle("os^vD")):
        gap = (table[f"mean_{group}"] - table[f"mean_{first}"]) / table["sd"]
        if gap.notna().any():
            axes.plot(gap, range(len(table)), marker, color=colour, markersize=5, label=short(group))
    axes.set_yticks(range(len(table)), [wrapped(cell.in_full, 30) for cell in cells], size=8, linespacing=1)
    axes.set(ylim=(len(table) - 0.5, -0.5), xlabel=f"Adjusted mean, in SD from that of {short(first)}")
    key_under(axes)
    caption = (
        "The features of the table above, each on the scale of its spread within the groups. "
        f"A horizontal line is the 95% interval of {others[0]} minus {first}."
    )
    if table[[f"mean_{group}" for group in others]].isna().any(axis=None):
        caption += f" A group has no point where fewer than {SMALLEST_GROUP} of its people have the feature."
    if len(table) < results["groups"]["p_value"].count():
        caption += (
            " These features were picked for differing most, so their differences tend to be overstated."
        )
    yield Figure("groups", "Top features by group", caption, table, canvas)


def effects(output_dir: Path, results: AnalysisResults) -> Iterator[Figure]:
    """Of the modality that has the strongest region."""
    table = results["groups"]
    if (
        table.empty
        or (table := _on_atlas(output_dir, results, table[table["q_value"] < FALSE_DISCOVERY_RATE])).empty
    ):
        return
    modality = table["modality"][table["p_value"].idxmin()]
    table = table[table["modality"] == modality]
    values, scale = table.set_index("region")["effect_size"], wrapped(effect_name(results), 40)
    canvas = brain_figure(output_dir, str(results.summary["atlas"]), values, scale)
    caption = (
        f"The regions whose false discovery rate is under {FALSE_DISCOVERY_RATE}, in the modality that has "
        f"the strongest. {_VIEWS}"
    )
    title = f"Where {results.modality_name(modality)} follows the outcome"
    yield Figure("effects", title, caption, table, canvas, in_thirds=True)


def stability(output_dir: Path, results: AnalysisResults) -> Iterator[Figure]:
    """Of the first method that has stable regions."""
    table = _on_atlas(output_dir, results, results["regions"])
    if (stable := table[table["stable"].astype(bool)]).empty:
        return
    method = stable["method"].iloc[0]
    # Regions that are selected equally often are named in the order of their rank.
    values = stable[stable["method"] == method].groupby("region", sort=False)["frequency"].max()
    atlas, scale = str(results.summary["atlas"]), "Share of the training sets"
    canvas = brain_figure(output_dir, atlas, values, scale, limit=1, spec=".0%", signed=False)
    caption = (
        "A stable region is often selected, and its effect is stronger than chance would give. "
        f"The colour is how often it was selected, in any modality. {_VIEWS}"
    )
    title = f"Stable regions of {results.name_of(method)}"
    yield Figure(
        f"regions-{method}", title, caption, table[table["method"] == method], canvas, in_thirds=True
    )


def _on_atlas(output_dir: Path, results: AnalysisResults, table: pd.DataFrame) -> pd.DataFrame:
    return table[table["region"].isin(drawable(output_dir, results.summary["atlas"]))]
