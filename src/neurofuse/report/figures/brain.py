"""Values by region on nilearn's glass brain and cortical surface. No person's image is used."""

from __future__ import annotations

from functools import cache
from math import dist
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure as Canvas
from scipy.ndimage import affine_transform
from scipy.spatial import KDTree

from neurofuse.data import BUNDLED_ATLASES
from neurofuse.imaging.atlas.lookup import atlas_path, region_table, regions_outside_cortex
from neurofuse.report.exhibits import number
from neurofuse.report.figures.canvas import PRINT_DPI, short
from neurofuse.report.region_names import region_name

if TYPE_CHECKING:  # nilearn is slow to import, and many reports draw no brain
    from nilearn.plotting.displays import OrthoProjector

_WIDTH, _ROW, _KEY = 6.0, 1.5, 3.0  # inches: four views side by side, each row of them, and the names
_VIEWS = (("left", "lateral"), ("left", "medial"), ("right", "medial"), ("right", "lateral"))
_VERTICES = 10242  # in each hemisphere of fsaverage5
_NEAREST_MM = 5  # from a vertex to its region: fsaverage and the template differ by a few mm
_COLOURS = colormaps["RdBu_r"].resampled(41)
_GRID, _SHAPE = nib.affines.from_matvec(2 * np.eye(3), (-90, -126, -72)), (91, 109, 91)
_ACROSS_AND_UP = {"l": [1, 2], "r": [1, 2], "z": [0, 1], "y": [0, 2]}  # the axes of each glass view
_MARK_PIXELS = 0.12 * PRINT_DPI
_MARK = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0.3, "alpha": 0.85}

Marks = dict[int, tuple[float, float]]
"""The pixel at which each number goes."""

SURFACE_VIEWS = [", ".join(view).capitalize() for view in _VIEWS]


class BrainViews(NamedTuple):
    """The glass brain and the surfaces are each a picture of four views."""

    glass: tuple[np.ndarray, Marks]
    surfaces: tuple[np.ndarray, Marks]
    named: dict[str, float]  # in the order of their numbers
    limit: float


def drawable(output_dir: Path, atlas: str | None) -> set[str]:
    """The regions that can be drawn. Feature tables from another run may name an atlas that is not here."""
    if not atlas or (atlas not in BUNDLED_ATLASES and not atlas_path(output_dir, atlas).exists()):
        return set()
    return set(region_table(output_dir, atlas).values())


def brain_views(
    output_dir: Path, atlas: str, values: pd.Series, limit: float | None = None, named: int = 10
) -> BrainViews:
    """`values` is indexed by the atlas's region names; those that are missing or zero stay blank.

    Negative is blue and positive red, fullest at `limit`. The `named` largest are numbered.
    """
    names = region_table(output_dir, atlas)
    labels = {name: label for label, name in names.items()}
    shown = values[values.index.isin(labels)].rename(labels).astype(float)
    shown = shown[shown.fillna(0) != 0].sort_values(key=abs, ascending=False, kind="stable")
    limit = limit or (shown.abs().max() if len(shown) else 1.0)
    by_label = shown.reindex(range(max(names) + 1), fill_value=0).to_numpy() / limit
    path, leading = atlas_path(output_dir, atlas), list(shown.index[:named])
    outside = regions_outside_cortex(atlas)
    cortex = tuple(label for label, name in names.items() if name not in outside)
    return BrainViews(
        glass=_glass(path, by_label, leading),
        surfaces=_surfaces(path, cortex, by_label, leading),
        named={region_name(names[label]): shown[label] for label in leading},
        limit=limit,
    )


def colours_of(shares: np.ndarray) -> np.ndarray:
    """Red, green and blue up to 255, for shares of the limit from -1 to 1."""
    return np.asarray(_COLOURS((1 + shares) / 2, bytes=True))[..., :3]


def brain_figure(
    output_dir: Path,
    atlas: str,
    values: pd.Series,
    scale: str,
    limit: float | None = None,
    named: int = 10,
    spec: str = ".2f",
    signed: bool = True,
) -> Canvas:
    """The `brain_views`, with a list of the regions named and a colour bar."""
    views = brain_views(output_dir, atlas, values, limit, named)
    size, limit = np.array([_WIDTH + _KEY, 2 * _ROW + 0.2] * 2), views.limit
    canvas = Canvas(tuple(size[:2]))
    for row, (picture, marks) in enumerate((views.surfaces, views.glass)):
        axes = canvas.add_axes(tuple(np.array([0, 0.2 + row * _ROW, _WIDTH, _ROW]) / size))
        axes.imshow(picture, interpolation="none")
        axes.set_axis_off()
        for rank, (x, y) in marks.items():
            axes.text(x, y, str(rank), size=6, ha="center", va="center", bbox=_MARK)
    for place, view in enumerate(SURFACE_VIEWS):
        x = (place + 0.5) * _WIDTH / len(_VIEWS) / size[0]
        canvas.text(x, 0.07, view, size=7.5, ha="center")
    key = canvas.add_axes(tuple(np.array([_WIDTH + 0.1, 0.75, _KEY - 0.2, 2 * _ROW - 0.6]) / size))
    _list_regions(key, {name: number(value, spec).text for name, value in views.named.items()})
    bar = canvas.add_axes(tuple(np.array([_WIDTH + 0.3, 0.5, _KEY - 0.6, 0.1]) / size))
    colours = ScalarMappable(Normalize(-limit, limit), _COLOURS)
    canvas.colorbar(colours, bar, orientation="horizontal", label=scale)
    bar.set_xlim(-limit if signed else 0, limit)
    return canvas


def _list_regions(axes: Axes, values: dict[str, str]) -> None:
    axes.set(ylim=(max(len(values), 10) - 0.5, -0.5))
    axes.set_axis_off()
    for place, (name, value) in enumerate(values.items()):
        axes.text(0.05, place, str(place + 1), size=7.5, ha="right", va="center")
        axes.text(0.08, place, short(name, 40), size=7.5, va="center")
        axes.text(1, place, value, size=7.5, ha="right", va="center")


@cache
def _coarse(path: Path) -> np.ndarray:
    """An atlas's labels on one grid that holds both hemispheres, which nilearn needs to tell them apart."""
    image = nib.Nifti1Image.from_filename(path)
    to_voxels = np.linalg.inv(image.affine) @ _GRID
    return affine_transform(np.asarray(image.dataobj), to_voxels, output_shape=_SHAPE, order=0).astype(int)


def _pixels(canvas: Canvas) -> np.ndarray:
    renderer = FigureCanvasAgg(canvas)
    renderer.draw()
    return np.asarray(renderer.buffer_rgba())[..., :3]


@cache
def _empty_glass() -> OrthoProjector:
    """Drawn once, since that takes far longer than filling it."""
    from nilearn import plotting

    canvas = Canvas((_WIDTH, _ROW), PRINT_DPI)
    display = plotting.plot_glass_brain(
        None, display_mode="lyrz", plot_abs=False, figure=canvas, annotate=False, alpha=0.4
    )
    display.annotate(size=7)
    for view in display.axes.values():
        view.ax.set_autoscale_on(False)
    return display


def _glass(path: Path, by_label: np.ndarray, leading: list[int]) -> tuple[np.ndarray, Marks]:
    labels, display, marks = _coarse(path), _empty_glass(), Marks()
    volume, (cell_at_pixel, outlines) = by_label.astype("float32")[labels], _glass_at_pixel()
    cells = [view.transform_to_2d(volume, _GRID).ravel() for view in display.axes.values()]
    shares = np.concatenate([*cells, [0]])
    picture = _painted(np.where(shares[:, None] == 0, 255, colours_of(shares)), cell_at_pixel, outlines)
    for rank, label in enumerate(leading, 1):
        if (centre := _centre(path, label)) is None:
            continue
        views = ("l" if centre[0] < 0 else "r", "z", "y")
        places = [display.axes[name].ax.transData.transform(centre[_ACROSS_AND_UP[name]]) for name in views]
        places = [(across, len(picture) - up) for across, up in places]
        free = (at for at in places if all(dist(at, taken) > _MARK_PIXELS for taken in marks.values()))
        marks[rank] = next(free, places[0])
    return picture, marks


@cache
def _glass_at_pixel() -> tuple[np.ndarray, np.ndarray]:
    """Which cell of the four projections each pixel shows, or -1, and how light the outlines leave it."""
    display = _empty_glass()
    light = _pixels(display.frame_axes.figure)[..., 0] / 255
    cells, first = np.full(light.shape, -1), 0
    for name, view in display.axes.items():
        axes, box = _ACROSS_AND_UP[name], view.ax.bbox
        down, across = np.ogrid[
            len(light) - round(box.y1) : len(light) - round(box.y0), round(box.x0) : round(box.x1)
        ]
        pixels = np.stack(np.broadcast_arrays(across + 0.5, len(light) - down - 0.5), axis=-1)
        mm = view.ax.transData.inverted().transform(pixels.reshape(-1, 2)).reshape(pixels.shape)
        voxels, (wide, high) = (
            np.rint((mm - _GRID[axes, 3]) / _GRID[axes, axes]).astype(int),
            np.take(_SHAPE, axes),
        )
        inside = ((voxels >= 0) & (voxels < (wide, high))).all(axis=-1)
        cells[down, across] = np.where(
            inside, first + (high - 1 - voxels[..., 1]) * wide + voxels[..., 0], -1
        )
        first += wide * high
    return cells, light


@cache
def _centre(path: Path, label: int) -> np.ndarray | None:
    voxels = np.argwhere(_coarse(path) == label)
    return nib.affines.apply_affine(_GRID, voxels.mean(axis=0)) if len(voxels) else None


def _painted(colours: np.ndarray, at_pixel: np.ndarray, light: np.ndarray) -> np.ndarray:
    return (colours.astype("float32").take(at_pixel, axis=0) * light.astype("float32")[..., None]).astype(
        "uint8"
    )


def _surfaces(
    path: Path, cortex: tuple[int, ...], by_label: np.ndarray, leading: list[int]
) -> tuple[np.ndarray, Marks]:
    labels, light = surface_labels(path, cortex)
    colours = np.vstack([np.where(by_label[:, None] == 0, 230, colours_of(by_label)), [255] * 3])
    outside = _vertex_at_pixel() < 0
    picture = _painted(colours, np.where(outside, -1, labels), np.where(outside, 1, light))
    places = {rank: _on_surface(path, cortex, label) for rank, label in enumerate(leading, 1)}
    return picture, {rank: place for rank, place in places.items() if place}


@cache
def _on_surface(path: Path, cortex: tuple[int, ...], label: int) -> tuple[float, float] | None:
    """The middle of the region, in the view that shows most of it."""
    labels, _ = surface_labels(path, cortex)
    points = np.argwhere(labels == label)[:, ::-1]
    if not len(points):
        return None
    views = points[:, 0] * len(_VIEWS) // labels.shape[1]
    points = points[views == np.bincount(views).argmax()]
    return tuple(points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()])


@cache
def surface_labels(path: Path, cortex: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The region at each pixel of the four views, and its brightness: sulci and borders are darker."""
    from nilearn import datasets, surface

    volume = _coarse(path)
    inside, files = np.isin(volume, cortex), datasets.fetch_surf_fsaverage()  # which comes with nilearn
    places, found = nib.affines.apply_affine(_GRID, np.argwhere(inside)), []
    for side, own in (("left", places[:, 0] < 0), ("right", places[:, 0] > 0)):
        meshes = (surface.load_surf_mesh(files[f"{name}_{side}"]) for name in ("pial", "white"))
        middle = np.mean([mesh.coordinates for mesh in meshes], axis=0)
        _, nearest = KDTree(places[own]).query(middle, distance_upper_bound=_NEAREST_MM)
        found.append(np.append(volume[inside][own], 0)[nearest])
    depth, thickness = (
        np.concatenate([surface.load_surf_data(files[f"{name}_{side}"]) for side in ("left", "right")])
        for name in ("sulc", "thick")
    )
    vertices = _vertex_at_pixel()
    labels = np.where(thickness > 0, np.concatenate(found), 0)[vertices] * (vertices >= 0)
    border = (labels != np.roll(labels, 1, 0)) | (labels != np.roll(labels, 1, 1))
    return labels, np.where(border, 0.6, np.where(depth[vertices] > 0, 0.88, 1))


@cache
def _vertex_at_pixel() -> np.ndarray:
    """nilearn draws the surfaces once, with each vertex's number as its colour. A figure is then a look-up.

    The right hemisphere's numbers follow the left's, and the background is -1.
    """
    from nilearn import datasets, plotting, surface

    numbers = np.arange(2 * _VERTICES)
    code = ListedColormap(np.column_stack([*np.divmod(numbers, 256), 0 * numbers]) / 255)
    canvas, files = Canvas((_WIDTH, _ROW), PRINT_DPI), datasets.fetch_surf_fsaverage()
    for place, (side, view) in enumerate(_VIEWS):
        axes = canvas.add_axes((place / len(_VIEWS), 0, 1 / len(_VIEWS), 1), projection="3d")
        own = numbers.reshape(2, -1)[int(side == "right")] + 0.5
        style = {"cmap": code, "vmin": 0, "vmax": len(numbers), "avg_method": "median", "colorbar": False}
        mesh = surface.load_surf_mesh(files[f"infl_{side}"])
        seen = _facing(mesh.coordinates, mesh.faces, 1 if (side == "right") == (view == "lateral") else -1)
        plotting.plot_surf((mesh.coordinates, seen), own, hemi=side, view=view, axes=axes, alpha=1, **style)
    high, low, blue = np.moveaxis(_pixels(canvas).astype(int), -1, 0)
    return np.where(blue == 0, 256 * high + low, -1)


def _facing(points: np.ndarray, faces: np.ndarray, towards: int) -> np.ndarray:
    """Without the faces that are turned away from a viewer on the x axis, which take as long to draw."""
    first, second, third = points[faces.T]
    normals = np.cross(second - first, third - first)
    return faces[towards * normals[:, 0] > -0.1 * np.linalg.norm(normals, axis=1)]
