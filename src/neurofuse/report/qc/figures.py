"""Each QC figure in plain words, and a scan's place among the cohort's scans of its kind."""

from math import isfinite
from typing import TypedDict

import numpy as np
import pandas as pd

from neurofuse.imaging.qc.limits import CHECKS, Check

BARS = 24
FEWEST_TO_COMPARE = 5
UNUSUAL = 0.9  # the share of the other scans that lie on one side of it

TITLES = {
    "mask_ml": "Size of the brain mask, ml",
    "brain_missing": "Share of the brain that is missing",
    "stretch": "Stretch to fit the template",
    "template_fit": "Fit to the template",
    "min_jacobian": "Tightest squeeze in the warp",
    "grey_share": "Grey matter's share of the brain",
    "sharpness": "Sharpness",
    "ripple_percent": "Ghosts from motion, %",
    "noise_percent": "Noise, %",
    "slice_mm": "Slice thickness, mm",
    "contrast_to_noise": "Contrast of grey and white matter",
    "skull_fit": "Fit of the skull to the template",
    "head_to_mask": "Head size over brain mask",
    "stripped": "Came with no skull (1 is yes)",
    "pet_fit": "Fit of the PET to the anatomy",
    "pet_match": "Fit to its own T1, against an average brain",
    "pet_sides": "Fit to its own T1, against the mirror image",
    "pet_detail": "Contrast of tissue and ventricles",
    "fdg_cerebellum": "Cerebellar cortex over white matter",
    "fdg_grey": "Brightest cortex over white matter",
    "amyloid_cerebellum": "Cerebellar cortex over white matter",
    "tau_cerebellum": "Cerebellar cortex over white matter",
    "tau_hindbrain": "Cerebellar cortex over the pons and cerebellar white matter",
    "slices_at_peak": "Share of slices that reach the largest value",
    "slice_jitter_percent": "Jumps in gain between slices, %",
    "pet_template_fit": "Fit of the PET to the template",
    "pet_size": "Length of the brain against the template's",
    "pet_stretch": "Stretch of the PET to fit the template",
    "pet_sharpness": "Detail that is too fine for a PET",
    "t1_likeness": "Likeness to an MRI",
    "pet_background": "Level of the background",
    "pet_coverage": "Share of the brain in view",
    "frame_motion_mm": "Movement between frames, mm",
    "frames": "Frames averaged",
}


class Spread(TypedDict):
    """One figure in one kind of scan."""

    low: float
    high: float
    bars: list[int]


def title_of(figure: str) -> str:
    return TITLES.get(figure, figure.replace("_", " ").capitalize())


def in_words(check: Check) -> tuple[str, ...]:
    ranges = _range(*check.usual), _range(*check.possible)
    return title_of(check.figure), check.figure, *ranges, check.fault.words


def _range(low: float, high: float) -> str:
    if isfinite(low):
        return f"{low:g} to {high:g}" if isfinite(high) else f"{low:g} or more"
    return f"up to {high:g}" if isfinite(high) else "any"


def spread_of(values: pd.Series) -> Spread:
    bars, edges = np.histogram(values.dropna(), BARS)
    return {"low": edges[0], "high": edges[-1], "bars": bars.tolist()}


def places_of(values: pd.Series) -> pd.Series:
    """Words for where each value lies among the others. Equal values count as neither higher nor lower."""
    values = values.dropna()
    others = len(values) - 1
    if len(values) < FEWEST_TO_COMPARE:
        return pd.Series("too few scans to compare", values.index)
    if values.nunique() == 1:
        return pd.Series("the same in every scan", values.index)
    above, below = ((values.rank(method="min", ascending=up) - 1) / others for up in (True, False))
    words = pd.Series("typical", values.index)
    for share, word in ((above, "high"), (below, "low")):
        far = share[share > UNUSUAL]
        words[far.index] = [
            f"the {word}est" if each == 1 else f"{word}er than {int(100 * each)}% of the others"
            for each in far
        ]
    return words


def nearness_to_limits(scans: pd.DataFrame) -> pd.DataFrame:
    """For each figure, how far it has gone from the cohort's median towards a limit, which is at 1."""
    checks = [check for check in CHECKS if check.figure in scans and scans[check.figure].notna().any()]
    return pd.DataFrame(
        {check.figure: _nearness(scans[check.figure].astype(float), check) for check in checks}, scans.index
    )


def _nearness(values: pd.Series, check: Check) -> pd.Series:
    start = min(max(values.median(), check.usual[0]), check.usual[1])
    ways = [0 * values]
    for direction, warns, fails in zip((-1, 1), check.usual, check.possible, strict=True):
        # Equal limits are the end of a figure's scale, such as a correlation of 1: no fault lies there.
        if warns != fails:
            ways.append(
                direction * (values - start) / (abs((fails if isfinite(fails) else warns) - start) or 1)
            )
    return pd.concat(ways, axis=1).max(axis=1)
