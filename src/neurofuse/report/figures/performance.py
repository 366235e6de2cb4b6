"""How well, how reliably and how fast each method predicts."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from neurofuse.report.exhibits import Figure
from neurofuse.report.figures.canvas import (
    DIAGONAL,
    GREY,
    WIDE,
    curves,
    key_under,
    legend_below,
    method_label,
    name_rows,
    panels,
    pen,
    plot,
    short,
)
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.words import METRIC_NAMES


def intervals(results: AnalysisResults) -> Iterator[Figure]:
    plotted = results.measured_by.compared
    table = results.scored[["method", "n", *(m + end for m in plotted for end in ("", "_low", "_high"))]]
    if table.empty:
        return
    published = results["published"].query("subjects == 'all'").drop_duplicates(["method", "metric"])
    canvas, axes = panels(
        WIDE, 1.1 + 0.24 * len(table), len(plotted), sharex=results.outcome != "target", sharey=True
    )
    rows, colours = np.arange(len(table)), [pen(results, name)["color"] for name in table["method"]]
    chance = {
        "balanced_accuracy": 1 / len(results.class_names),
        results.measured_by.headline: results.measured_by.chance,
    }
    for panel, metric in zip(axes, plotted, strict=True):
        if metric in chance:
            panel.axvline(chance[metric], **DIAGONAL)
        panel.hlines(rows, table[f"{metric}_low"], table[f"{metric}_high"], colours)
        panel.scatter(table[metric], rows, 22, colours, zorder=3, clip_on=False)
        theirs = table["method"].map(
            published[published["metric"] == metric].set_index("method")["published"]
        )
        if theirs.notna().any():
            table = table.assign(**{f"{metric}_published": theirs})
            label = f"Published by {short(results.summary['source'], 60) or 'the paper'}, on other people"
            panel.scatter(theirs, rows, 24, "none", marker="D", edgecolors="black", label=label, zorder=4)
        panel.set_xlabel(METRIC_NAMES[metric])
    if results.outcome != "target":
        axes[0].set_xlim(max(min(axes[0].get_xlim()[0], 0.45), 0), 1.01)
    name_rows(axes[0], results, list(table["method"]))
    legend_below(canvas, axes)
    caption = "Each method's estimate and its 95% interval. A grey line marks chance."
    yield Figure("performance", "Performance", caption, table, canvas, folded=len(published) == 0)


def roc(results: AnalysisResults) -> Iterator[Figure]:
    if (table := results["roc"]).empty:
        return
    canvas, axes = plot(3.3, 3.3)
    areas = results.scored.set_index("method")["auc"]
    for number, (method, curve) in enumerate(table.groupby("method", sort=False)):
        x, y = curve["false_positive_rate"], curve["true_positive_rate"]
        label = f"{method_label(results, method)} (AUC {areas[method]:.3f})"
        axes.plot(x, y, label=label, clip_on=False, zorder=3 - number / 100, **pen(results, method))
    axes.plot([0, 1], [0, 1], **DIAGONAL)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity")
    key_under(axes)
    pooled = results.summary["protocol"]["kind"] == "leave_one_out"
    caption = "From the scores of everyone left out." if pooled else "The mean of the test sets' curves."
    caption += " Each class was set against the others, and the classes averaged." * (not results.two_classes)
    yield Figure("roc", "ROC curves", caption, table, canvas)


def calibration(results: AnalysisResults) -> Iterator[Figure]:
    if (table := results["calibration"]).empty:
        return
    canvas, axes = plot(3.3, 3.3)
    axes.plot([0, 1], [0, 1], **DIAGONAL)
    curves(axes, results, table, "predicted", "observed", marker="o", clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), ylabel="Observed share")
    axes.set_xlabel(f"Predicted probability of {short(results.event)}")
    caption = (
        "Each model's probabilities for people whom it had not seen, in bins. "
        "Points on the diagonal are well calibrated."
    )
    data = table.assign(brier=table["method"].map(results.scored.set_index("method")["brier"]))
    yield Figure("calibration", "Calibration", caption, data, canvas)


def timing(results: AnalysisResults) -> Iterator[Figure]:
    if (table := results["timing"]).empty:
        return
    canvas, axes = plot(3.3, 0.3 + 0.26 * len(table))
    bars = axes.barh(
        np.arange(len(table)),
        1000 * table["seconds_per_sample"],
        0.6,
        xerr=1000 * table["sd"].fillna(0),
        color=[pen(results, name)["color"] for name in table["method"]],
        ecolor=GREY,
    )
    labels = [
        f"{1000 * seconds:.2g}" + ("" if np.isnan(p) else f"  (p = {p:.2g})")
        for seconds, p in table[["seconds_per_sample", "p_against_first"]].to_numpy(float)
    ]
    axes.bar_label(bars, labels, padding=4, size=8)
    axes.set(xlabel="Milliseconds to score one person", xlim=(0, 1.45 * axes.get_xlim()[1]))
    name_rows(axes, results, list(table["method"]))
    caption = (
        f"Mean and SD over the test sets, on the machine that ran them. Each p is of a paired t-test against "
        f"{results.name_of(table['method'].iloc[0])}."
    )
    yield Figure("timing", "Prediction time", caption, table, canvas, folded=True)
