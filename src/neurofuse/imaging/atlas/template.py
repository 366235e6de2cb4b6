"""The bundled template and what is drawn on it."""

from functools import cache

import numpy as np

from neurofuse import data
from neurofuse.imaging.atlas.lookup import read_lookup
from neurofuse.imaging.core.volume import Box, Volume, load
from neurofuse.imaging.t1.tissue_intensities import Levels, levels_by_priors

TISSUES = ("CSF", "GM", "WM")
MARGIN_MM = 8


@cache
def whole(name: str, dtype: type = np.float32) -> Volume:
    return load(data.path(f"{name}.nii.gz"), dtype)


@cache
def _brain_box() -> Box:
    return whole("template_mask", bool).box(MARGIN_MM)


@cache
def image(name: str, dtype: type = np.float32) -> Volume:
    """A bundled image, cut to the box around the brain."""
    return load(data.path(f"{name}.nii.gz"), dtype, _brain_box())


def mask() -> Volume:
    return image("template_mask", bool)


def intracranial_mask() -> Volume:
    """As skull stripping draws it: with the dura and sinuses that `mask` leaves out."""
    return image("template_desc-deepbet_mask", bool)


@cache
def priors() -> np.ndarray:
    return np.stack([image(f"template_label-{tissue}_probseg").data for tissue in TISSUES])


def hindbrain_codes(*names: str) -> list[int]:
    return [int(row["index"]) for row in read_lookup(data.path("hindbrain_dseg.tsv")) if row["name"] in names]


def levels() -> Levels:
    return levels_by_priors(image("template_T1w").data[::2, ::2, ::2], priors()[:, ::2, ::2, ::2])


def zone(name: str) -> Volume:
    """From 0 to 1. scripts/build_zones.py draws them."""
    return image(f"zone-{name}")


def keep_for_every_scan() -> None:
    """Read what each T1 needs, and drop the rest, in a process that jobs are forked from."""
    priors()
    intracranial_mask()
    image("template_T1w")
    for path in data.FOLDER.glob("zone-*"):
        image(path.name.removesuffix(".nii.gz"))
    whole.cache_clear()
