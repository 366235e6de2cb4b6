"""The participant flow diagram."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import Any

import pandas as pd

from neurofuse.report.exhibits import Figure
from neurofuse.report.figures.canvas import GREY, plot, short
from neurofuse.report.study.analysis_results import AnalysisResults

_WIDTH = 4.3  # inches
_TRUNK, _BRANCH, _CLASS_OFFSET = 0.27, 0.36, 0.15
_LINE: dict[str, Any] = {"color": GREY, "linewidth": 0.9}


def flow(results: AnalysisResults) -> Iterator[Figure]:
    table, summary = results["flow"], results.summary
    losses = table[table["removed"] > 0]
    last = len(losses) + 1
    canvas, axes = plot(_WIDTH, 0.5 * (last + 2.3))
    axes.set(xlim=(0, 1), ylim=(last + 1.8, -0.5))
    axes.set_axis_off()

    def box(x: float, y: float, text: str, colour: str = "#e8f1f8", align: str = "center") -> None:
        frame = {"boxstyle": "round,pad=0.45", "facecolor": colour, "edgecolor": GREY, "linewidth": 0.6}
        axes.text(x, y, text, ha=align, va="center", bbox=frame)

    axes.plot([_TRUNK, _TRUNK], [0, last + 0.6 * bool(results.class_names[1:])], **_LINE)
    for y, row in ((0, table.iloc[0]), (last, table.iloc[-1])):
        box(_TRUNK, y, f"{row['step']}: {row['remaining']:,}")
    for y, row in enumerate(losses.to_dict("records"), start=1):
        axes.plot([_TRUNK, _BRANCH], [y, y], **_LINE)
        box(_BRANCH, y, _counted(row["step"], row["removed"], 38), "#f4f4f4", "left")
    classes = results.class_sizes
    for place, (name, size) in enumerate(classes if classes[1:] else []):
        x = _TRUNK - _CLASS_OFFSET + place * 2 * _CLASS_OFFSET
        axes.plot([_TRUNK, x, x], [last + 0.6, last + 0.6, last + 1.3], clip_on=False, **_LINE)
        box(x, last + 1.3, _counted(name, size, 15))
    caption = summary["label_rule"]
    unlabelled = results["demographics"].query("group == 'unlabelled' and pattern == 'all'")["n"]
    if len(unlabelled):
        learnt = any(results.traits(row["method"]).uses_unlabelled for row in results.methods)
        use = "used as unlabelled people" if learnt else "scored, but trained no model"
        caption += f" Of those with no outcome, {unlabelled.iloc[0]:,} were {use}."
    data = pd.concat([table, pd.DataFrame(classes, columns=["step", "remaining"]).assign(removed=0)])
    yield Figure("flow", "Participant flow", caption, data, canvas, folded=True)


def _counted(words: str, people: int, width: int) -> str:
    """Long words are cut, and the number never is."""
    return textwrap.fill(f"{short(words, 2 * width)}: {people:,}", width)
