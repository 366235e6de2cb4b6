"""Performance against one swept setting, as lines, or against two, as a map."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import NullLocator

from neurofuse.report.exhibits import Figure
from neurofuse.report.figures.canvas import (
    WIDE,
    legend_below,
    line_with_band,
    method_label,
    panels,
    pen,
    short,
)
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.words import METRIC_NAMES, counted, series, spaced

_AXIS_NAMES = {
    "top_k": "Features kept in each modality",
    "prefilter": "p-value threshold of the prefilter",
    "unlabelled_fraction": "Share of the unlabelled people used",
    "labelled_fraction": "Share of the people with labels",
}
_MOST_WRITTEN_CELLS = 150
_MOST_TICKS = 12


def sweeps(results: AnalysisResults) -> Iterator[Figure]:
    for about in results.summary["sweeps"]:
        table = results["sweeps"][results["sweeps"]["sweep"] == about["name"]]
        if table[results.measured_by.names[0]].isna().all():
            continue
        if len(about["settings"]) == 2:
            canvas, caption = _maps(results, table), "Each cell is one pair of values."
        else:
            canvas = _lines(results, table)
            caption = "Bands are 95% intervals. Dotted lines are the main results, without the sweep."
        if "unlabelled_fraction" in about["settings"] and results.summary["protocol"]["scored"] != "held_out":
            caption += " The unlabelled are scored too, so the people tested change with their share."
        others = "were tuned again at each point" if about["retune"] else "stayed as each fold had tuned them"
        caption += (
            f" {counted(about['repeats'], 'repeat')}; the other settings {others}. The best point is "
            "optimistic, since it is picked on the people tested."
        )
        swept = table[["setting", "setting_2"]].iloc[0].dropna()
        title = f"Sweep: {series(_axis_name(results, name) for name in swept)}"
        yield Figure(f"sweep-{about['name']}", title, caption, table, canvas)
        yield from _features_kept(results, about["name"])


def _features_kept(results: AnalysisResults, sweep: str) -> Iterator[Figure]:
    table = results["sweep_features"]
    table = table[(table["sweep"] == sweep) & table["setting_2"].isna()]
    if table.empty:
        return
    canvas, (axes,) = panels(7.2, 3.2)
    x = _lay_out(axes, results, table)
    for method, rows in table.groupby("method", sort=False):
        for number, (pattern, line) in enumerate(rows.groupby("pattern", sort=False)):
            style = {"color": pen(results, method)["color"], "linestyle": "--" if number else "-"}
            label = f"{method_label(results, method)}, people with {short(results.pattern_name(pattern))}"
            line = line.loc[x[line.index].sort_values().index]
            axes.plot(x[line.index], line["features_kept"], marker="os^vD"[number % 5], label=label, **style)
    axes.set(ylabel="Features kept", ylim=(0, None))
    legend_below(canvas, [axes], 2)
    title = f"Features kept in the sweep of {spaced(table['setting'].iloc[0])}"
    caption = "The mean over the training sets, for each pattern of modalities."
    yield Figure(f"features-{sweep}", title, caption, table, canvas)


def _lines(results: AnalysisResults, table: pd.DataFrame) -> Canvas:
    metrics = ["accuracy", "auc"] if results.tuned_on == "accuracy" else results.measured_by.permuted
    canvas, axes = panels(WIDE, 3.3, len(metrics))
    main = results.scored.set_index("method")
    for panel, metric in zip(axes, metrics, strict=True):
        x = _lay_out(panel, results, table).sort_values()
        for method, rows in table.loc[x.index].groupby("method", sort=False):
            style = pen(results, method)
            line_with_band(panel, x[rows.index], rows, metric, label=method_label(results, method), **style)
            if method in main.index:
                panel.axhline(main.loc[method, metric], color=style["color"], linestyle=":", linewidth=1)
        panel.set_ylabel(METRIC_NAMES[metric])
    legend_below(canvas, axes)
    return canvas


def _lay_out(axes: Axes, results: AnalysisResults, table: pd.DataFrame) -> pd.Series:
    """Set up the horizontal axis for the swept values, and return each row's place on it."""
    axes.set_xlabel(_axis_name(results, table["setting"].iloc[0]))
    x = pd.to_numeric(table["value"], errors="coerce").astype(float)
    if x.isna().any() or table["value"].dtype == bool:
        places, values = pd.factorize(table["value"].astype(str))
        axes.set_xticks(range(len(values)), [short(value, 24) for value in values], rotation=20, ha="right")
        return pd.Series(places, table.index)
    values = np.unique(x)
    if values[0] > 0 and values[-1] > 20 * values[0] and np.ptp(np.diff(values)) > values[0]:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        ticks = values[:: -(-len(values) // _MOST_TICKS)]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks], rotation=45)
    return x


def _axis_name(results: AnalysisResults, setting: str) -> str:
    if setting.startswith("weight_") and setting != "weight_step":
        return f"Weight of {short(results.modality_name(setting.removeprefix('weight_')))}"
    return _AXIS_NAMES.get(setting, setting)


def _maps(results: AnalysisResults, table: pd.DataFrame) -> Canvas:
    metric, groups = results.leading_metric, table.groupby("method", sort=False)
    limits = {"vmin": table[metric].min(), "vmax": table[metric].max()}
    canvas, axes = panels(7.2, 0.4 + 3 * len(groups), 1, len(groups))
    for panel, (method, rows) in zip(axes, groups, strict=True):
        (y, down), (x, across) = (pd.factorize(rows[key].map(_tick)) for key in ("value", "value_2"))
        grid = np.full((len(down), len(across)), np.nan)
        grid[y, x] = rows[metric]
        mesh = panel.pcolormesh(range(len(across)), range(len(down)), grid, cmap="viridis", **limits)
        middle = (limits["vmin"] + limits["vmax"]) / 2
        for (row, column), value in np.ndenumerate(grid):
            if grid.size <= _MOST_WRITTEN_CELLS and np.isfinite(value):
                ink = "black" if value > middle else "white"
                panel.text(column, row, f"{value:.3f}", ha="center", va="center", size=7, color=ink)
        panel.set_xticks(range(len(across)), across, rotation=90 if len(across) > _MOST_TICKS else 0)
        panel.set_yticks(range(len(down)), down)
        panel.set_title(method_label(results, method))
        panel.set_xlabel(_axis_name(results, rows["setting_2"].iloc[0]))
        panel.set_ylabel(_axis_name(results, rows["setting"].iloc[0]))
        panel.grid(False)
    canvas.colorbar(mesh, ax=axes, label=METRIC_NAMES[metric])
    return canvas


def _tick(value: Any) -> str:
    return short(str(value).removesuffix(".0"), 24)
