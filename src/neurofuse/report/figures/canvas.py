"""The look that all figures share, and their way to SVG and PNG."""

from __future__ import annotations

import base64
import io
import re
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox
from PIL import Image

from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.settings.analysis import BASELINE

WIDE = 10.0  # inches: the width of the page
# Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY = "#808080"
DIAGONAL: dict[str, Any] = {"color": "#c8c8c8", "linewidth": 0.8, "zorder": 1}
_DASHES = ("-", "--", "-.")
PRINT_DPI = 300
_PNG = re.compile(r'(?<=data:image/png;base64,)[^"]+')
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # text stays text, to be searched and edited
    "svg.hashsalt": "neurofuse",  # the same figure gives the same bytes
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "figure.constrained_layout.wspace": 0.05,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
}


def house_style() -> AbstractContextManager[None]:
    return matplotlib.style.context(["default", _STYLE])


def panels(
    width: float, height: float, columns: int = 1, rows: int = 1, **shared: Any
) -> tuple[Canvas, list[Axes]]:
    canvas = Canvas((width, height), layout="constrained")
    return canvas, list(canvas.subplots(rows, columns, squeeze=False, **shared).flat)


def plot(width: float, height: float) -> tuple[Canvas, Axes]:
    """One panel of that size. Its labels lie around it, which spares the slow search for a layout."""
    canvas = Canvas((width, height))
    return canvas, canvas.add_axes((0, 0, 1, 1))


def to_svg_and_png(canvas: Canvas, simulated: bool) -> tuple[str, bytes]:
    """Call it within `house_style`."""
    box, picture = _laid_out(canvas, simulated), io.BytesIO()
    canvas.savefig(picture, format="png", bbox_inches=box, dpi=PRINT_DPI, pil_kwargs={"compress_level": 1})
    FigureCanvasAgg(canvas)  # in place of the one that holds all those pixels
    return _svg(canvas, box), picture.getvalue()


def _laid_out(canvas: Canvas, simulated: bool) -> Bbox:
    """What the figure covers. To find that out, matplotlib would draw it once more for each file."""
    FigureCanvasAgg(canvas)
    if engine := canvas.get_layout_engine():
        engine.execute(canvas)
        canvas.set_layout_engine(None)
    if simulated:  # part of the figure, so that it follows the figure into a slide or a paper
        canvas.text(0.005, 1.01, "Simulated data", va="bottom", color="#9a4a00")
    return canvas.get_tightbbox().padded(0.1)


def _svg(canvas: Canvas, box: Bbox) -> str:
    text, blank = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
    canvas.savefig(text, format="svg", bbox_inches=box, metadata=blank)
    return _PNG.sub(_with_palette, _NOT_IN_XML.sub(" ", text.getvalue()))


def _with_palette(embedded: re.Match[str]) -> str:
    """In full colour, the brains would make a report of many analyses too large to mail."""
    full, small = Image.open(io.BytesIO(base64.b64decode(embedded[0]))), io.BytesIO()
    full.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        small, "PNG"
    )
    return base64.b64encode(small.getvalue()).decode()


def short(label: object, width: int = 32) -> str:
    text = str(label)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def wrapped(label: str, width: int) -> str:
    return textwrap.fill(label, width, max_lines=3, placeholder=" …")


def method_label(results: AnalysisResults, name: str) -> str:
    return short(results.name_of(name))


def pen(results: AnalysisResults, method: str) -> dict[str, Any]:
    """A method has one colour and dash in all the figures of an analysis."""
    if method == BASELINE:
        return {"color": GREY, "linestyle": ":"}
    dash, colour = divmod([row["name"] for row in results.methods].index(method), len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[dash % len(_DASHES)]}


def line_with_band(axes: Axes, x: Any, table: pd.DataFrame, column: str, **style: Any) -> None:
    value, low, high = (table[column + end].to_numpy(float) for end in ("", "_low", "_high"))
    axes.fill_between(x, low, high, color=style["color"], alpha=0.12, linewidth=0)
    axes.plot(x, value, marker="o" if len(value) <= 30 else "", **style)


def curves(axes: Axes, results: AnalysisResults, table: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """A line for each method, the first on top, with the key under them."""
    for number, (method, rows) in enumerate(table.groupby("method", sort=False)):
        label, order = method_label(results, method), 3 - number / 100
        axes.plot(rows[x], rows[y], label=label, zorder=order, **pen(results, method), **style)
    key_under(axes)


def key_under(axes: Axes) -> None:
    """A key at the side would make the figure too wide to read on a phone."""
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4.6)


def whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def legend_below(canvas: Canvas, axes: Sequence[Axes], columns: int = 4) -> None:
    entries = {
        label: handle
        for each in axes
        for handle, label in zip(*each.get_legend_handles_labels(), strict=True)
    }
    if entries:
        canvas.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)


def name_rows(axes: Axes, results: AnalysisResults, methods: Sequence[str]) -> None:
    axes.set_yticks(np.arange(len(methods)), [method_label(results, name) for name in methods])
    axes.set_ylim(len(methods) - 0.5, -0.5)
