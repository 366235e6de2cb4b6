"""How alike two modalities are, and how much each pattern of modalities selects from one."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from neurofuse.report.exhibits import Figure
from neurofuse.report.figures.canvas import (
    COLOURS,
    GREY,
    WIDE,
    legend_below,
    panels,
    short,
    whole_ticks,
)
from neurofuse.report.study.analysis_results import AnalysisResults

_MOST_BINS = 20


def canonical_correlations(results: AnalysisResults) -> Iterator[Figure]:
    if (table := results["canonical_correlations"]).empty:
        return
    canvas, (histogram, ranked) = panels(WIDE, 3.3, 2)
    edges = np.linspace(0, 1, 11).tolist()
    histogram.hist(table["correlation"], edges, color=COLOURS[0], edgecolor="white", label="Observed")
    histogram.hist(table["null_mean"], edges, histtype="step", color="black", label="People paired at random")
    histogram.set(xlabel="Canonical correlation", ylabel="Components")
    ranked.fill_between(
        table["component"], table["null_low"], table["null_high"], color=GREY, alpha=0.3, lw=0
    )
    ranked.plot(table["component"], table["null_mean"], color="black", linewidth=0.8)
    ranked.plot(table["component"], table["correlation"], "o", color=COLOURS[0], markersize=2.5)
    ranked.set(xlabel="Component", ylabel="Canonical correlation", ylim=(0, 1.02))
    whole_ticks(ranked)
    legend_below(canvas, [histogram])
    caption = (
        "With many features and few people, correlations are high by chance: only what lies above the grey "
        "band, which holds 95% of the random pairings, is shared signal."
    )
    pair = results.summary["settings"]["canonical_correlations"] or []
    title = f"Canonical correlations of {results.modality_names(pair)}"
    yield Figure("canonical_correlations", title, caption, table, canvas)


def selection_counts(results: AnalysisResults) -> Iterator[Figure]:
    table, drawn = results["selection_counts"], results.summary["settings"]["selection_counts"]
    if table.empty or not drawn:
        return
    modalities = table.groupby("modality", sort=False)
    canvas, axes = panels(min(WIDE, 1 + 4.5 * len(modalities)), 3.3, len(modalities), sharey=True)
    colours = dict(zip(table["pattern"].unique(), cycle(COLOURS)))
    most = table["features_selected"].max()
    step = most // _MOST_BINS + 1
    edges = np.arange(0, most + step + 1, step) - 0.5
    for panel, (modality, rows) in zip(axes, modalities, strict=True):
        for pattern, counts in rows.groupby("pattern", sort=False):
            sizes, label = counts["features_selected"], f"People with {short(results.pattern_name(pattern))}"
            panel.hist(sizes, edges, weights=counts["draws"], color=colours[pattern], alpha=0.55, label=label)
        panel.set_xlabel(f"Features selected of {short(results.modality_name(modality))}")
        whole_ticks(panel)
    axes[0].set_ylabel("Draws")
    legend_below(canvas, axes)
    caption = (
        f"{results.name_of(drawn['method'])} was fitted to {drawn['draws']} random draws of "
        f"{drawn['per_class']} people a class, from the people with each pattern of modalities."
    )
    yield Figure("selection_counts", "Number of features selected", caption, table, canvas)
