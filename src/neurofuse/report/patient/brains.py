"""z-scores on a template brain, in parts that the page lays out to suit its width."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from neurofuse.report.exhibits import number
from neurofuse.report.figures.brain import SURFACE_VIEWS, Marks, brain_views, colours_of
from neurofuse.report.figures.canvas import house_style

_PAINTED_FROM, _FULLEST = 1.645, 4  # z-scores; the first is that of the 95th percentile
_HALF = 200  # the width of a tile, in the template's viewBox


@dataclass(frozen=True)
class Tile:
    """Two views."""

    picture: str  # a JPEG in base 64
    marks: Marks
    labels: list[str]


@dataclass(frozen=True)
class Brain:
    title: str
    caution: str
    tiles: list[Tile]
    named: dict[str, str]
    limit: float
    colours: list[str]  # from minus the limit to the limit


def brain(folder: Path, atlas: str, z_scores: pd.Series, title: str, caution: str) -> Brain:
    with house_style():
        views = brain_views(folder, atlas, z_scores[z_scores.abs() > _PAINTED_FROM], _FULLEST)
    return Brain(
        title=title,
        caution=caution,
        tiles=[*_halves(*views.glass, []), *_halves(*views.surfaces, SURFACE_VIEWS)],
        named={name: number(z, ".1f").text for name, z in views.named.items()},
        limit=views.limit,
        colours=[f"#{bytes(each).hex()}" for each in colours_of(np.linspace(-1, 1, 11))],
    )


def _halves(picture: np.ndarray, marks: Marks, labels: list[str]) -> Iterator[Tile]:
    for side, half in enumerate(np.hsplit(picture, 2)):
        saved, width = io.BytesIO(), half.shape[1]
        Image.fromarray(half).save(saved, "JPEG", quality=70)
        own = {
            rank: (round(x % width * _HALF / width, 1), round(y * _HALF / width, 1))
            for rank, (x, y) in marks.items()
            if x // width == side
        }
        yield Tile(base64.b64encode(saved.getvalue()).decode(), own, labels[2 * side : 2 * side + 2])
