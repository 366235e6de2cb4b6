"""The tables and figures of a page, and the formats of a table's cells."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

ABSENT = "\N{EN DASH}"
_SMALLEST_P = 0.001


class Cell(NamedTuple):
    text: str
    value: float | None = None  # what a numeric column sorts by
    detail: str = ""
    numeric: bool = False
    link: str = ""

    @property
    def in_full(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    columns: dict[str, list[Cell]]
    folded: bool = False
    kind: ClassVar = "table"

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*self.columns.values(), strict=True))


@dataclass(frozen=True)
class Figure:
    name: str  # of its files
    title: str
    caption: str
    data: pd.DataFrame
    canvas: Canvas
    folded: bool = False
    in_thirds: bool = False  # whether a phone shows its left, middle and right one under another
    kind: ClassVar = "figure"


Exhibit = Table | Figure


def texts(values: Iterable[Any]) -> list[Cell]:
    return [Cell("" if pd.isna(value) else str(value)) for value in values]


def number(value: Any, spec: str = ".3f", detail: str = "") -> Cell:
    if pd.isna(value):
        return Cell(ABSENT, numeric=True)
    text = format(float(value), f"z{spec}").replace("-", "\N{MINUS SIGN}")
    return Cell(text, float(value), detail, numeric=True)


def numbers(values: Iterable[Any], spec: str = ".3f") -> list[Cell]:
    return [number(value, spec) for value in values]


def counts(values: Iterable[Any]) -> list[Cell]:
    return numbers(values, ",.0f")


def p_values(values: Iterable[Any]) -> list[Cell]:
    return [
        number(value)._replace(text=f"<{_SMALLEST_P}") if value < _SMALLEST_P else number(value)
        for value in values
    ]


def p_in_text(value: float) -> str:
    return f"p\xa0<\xa0{_SMALLEST_P}" if value < _SMALLEST_P else f"p\xa0=\xa0{value:.3f}"


def amount(value: Any, detail: str = "") -> Cell:
    """In a feature's own units, whatever their size."""
    return number(value, ".3g" if abs(value) < 10 else ".1f" if abs(value) < 1000 else ",.0f", detail)


def estimates(table: pd.DataFrame, column: str, spec: str = ".3f") -> list[Cell]:
    """A column's values, each with its interval."""
    return [
        number(value, spec, "" if pd.isna(low) else f"{number(low, spec).text} to {number(high, spec).text}")
        for value, low, high in table[[column, f"{column}_low", f"{column}_high"]].to_numpy(float)
    ]
