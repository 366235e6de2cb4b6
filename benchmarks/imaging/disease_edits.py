"""Disease, noise and motion, put into a stripped 1 mm scan with the help of its manual labels."""

from functools import cached_property
from typing import NamedTuple

import nibabel as nib
import numpy as np
import regions
from cases import with_rician_noise
from regions import drawn
from scipy import fft, ndimage
from sources import Labelled, upright

HIPPOCAMPAL_LOSS = 0.2
LESIONS_MM3, VENTRICLES_MM3, CAVITY_MM3 = 30_000, 110_000, 80_000
LEFT_PARIETAL = [177, 195]  # the postcentral and supramarginal gyri
EDGE_SIGMA_MM = 0.7
NOD_MM, LINES_PER_NOD, STILL_CYCLES_PER_MM = 3, 6, 0.04


class Edited(NamedTuple):
    values: np.ndarray
    volumes: dict[str, float]  # the true ones, in mm3


def _blurred(mask: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(mask.astype(np.float32), sigma)


def _first(rank: np.ndarray, within: np.ndarray, voxels: float) -> np.ndarray:
    """That many voxels of `within`, from the lowest rank up."""
    last = int(voxels)
    return within & (rank <= np.partition(rank[within], last)[last])


class Brain:
    """Its axes are RAS, and its voxels are millimetres."""

    def __init__(self, scan: Labelled) -> None:
        image = upright(scan.t1)
        self.t1, self.affine = image.get_fdata(dtype=np.float32), image.affine
        self.labels = np.asarray(upright(scan.labels).dataobj)
        self.structures = {name: drawn(self.labels, name) for name in regions.NUCLEI}
        self.structures["cortex"] = self.labels >= regions.FIRST_CORTICAL
        self.white = np.isin(self.labels, regions.CEREBRAL_WHITE)
        self.ventricles = drawn(self.labels, "lateral_ventricle")
        fluid = self.t1[ndimage.binary_erosion(self.ventricles, iterations=2)]
        self.fluid_level = np.median(fluid)
        self.grey_level = np.median(self.t1[self.structures["cortex"]])
        self.white_level = np.median(self.t1[self.white])
        fine, coarse = np.random.default_rng(0).standard_normal((2, *self.t1.shape), np.float32)
        self.texture = fine * min(fluid.std(), 0.04 * self.white_level)
        coarse = _blurred(coarse, 3)
        self.raggedness = coarse / coarse.std()

    @cached_property
    def mm_from_ventricles(self) -> np.ndarray:
        return ndimage.distance_transform_edt(~self.ventricles)

    def volumes(self, lost: np.ndarray | None = None) -> dict[str, float]:
        return {
            name: float(voxels.sum() - (0 if lost is None else lost[voxels].sum(dtype=float)))
            for name, voxels in self.structures.items()
        }

    def painted(self, values: np.ndarray, cover: np.ndarray, level: float) -> np.ndarray:
        return values + cover * (level + self.texture - values)

    def as_scan(self, values: np.ndarray) -> nib.Nifti1Image:
        """Stripped as the original is."""
        stripped = np.where(self.t1 > 0, np.rint(values).clip(min=1), 0)
        return nib.Nifti1Image(stripped.astype(np.int16), self.affine)


def unedited(brain: Brain) -> Edited:
    return Edited(brain.t1, brain.volumes())


def hippocampal_atrophy(brain: Brain) -> Edited:
    """Fluid takes the place of each hippocampus's upper surface, beside the temporal horn."""
    gone = np.zeros(brain.t1.shape, bool)
    for region in regions.sides("hippocampal_formation"):
        side = np.isin(brain.labels, regions.CODES[region])
        rank = _blurred(side, 1.5) + 4 * np.gradient(_blurred(side, 3), axis=2)
        gone |= _first(
            rank + 0.02 * brain.mm_from_ventricles.clip(max=8), side, HIPPOCAMPAL_LOSS * side.sum()
        )
    lost = _blurred(gone, 0.45)
    return Edited(brain.painted(brain.t1, lost, brain.fluid_level), brain.volumes(lost))


def lesions(brain: Brain) -> Edited:
    """Nearly grey patches around the ventricles, above the putamen's middle and off the midline."""
    centre = ndimage.center_of_mass(brain.structures["putamen"])
    x, _, z = np.ogrid[tuple(map(slice, brain.t1.shape))]
    beside_grey = ndimage.binary_dilation(np.logical_or.reduce(list(brain.structures.values())))
    allowed = brain.white & ~beside_grey & (np.abs(x - centre[0]) > 12) & (z > centre[2])
    patches = _first(brain.mm_from_ventricles - 2.5 * brain.raggedness, allowed, LESIONS_MM3)
    cover = _blurred(patches, EDGE_SIGMA_MM) * brain.white
    level = 0.85 * brain.grey_level + 0.15 * brain.white_level
    load = {"lesions": float(cover.sum(dtype=float))}
    return Edited(brain.painted(brain.t1, cover, level), brain.volumes() | load)


def _flow(divergence: np.ndarray) -> np.ndarray:
    """The displacement without curl that has this divergence, a little smoothed: Poisson's equation."""
    frequencies = np.ix_(*(fft.fftfreq(size).astype(np.float32) for size in divergence.shape))
    k2 = sum((2 * np.pi * axis) ** 2 for axis in frequencies).clip(min=1e-9)
    potential = fft.ifftn(fft.fftn(divergence) * -np.exp(-k2 / 4) / k2).real
    return np.array(np.gradient(potential))


def large_ventricles(brain: Brain) -> Edited:
    """The ventricles gain, step by step, what white matter loses. Grey matter is only pushed aside."""
    (box,) = ndimage.find_objects((brain.t1 > 0).astype(np.uint8))
    cores = [ndimage.binary_erosion(part[box], iterations=2) for part in (brain.ventricles, brain.white)]
    origins = voxels = np.indices(cores[0].shape, np.float32)

    def carried(values: np.ndarray, order: int = 1) -> np.ndarray:
        return ndimage.map_coordinates(values.astype(np.float32), origins, order=order)

    while (shortfall := VENTRICLES_MM3 - carried(brain.ventricles[box]).sum()) > 1000:
        swelling, shrinking = map(carried, cores)
        step_mm3 = min(shortfall, swelling.sum() / 4)
        before = voxels - _flow(step_mm3 * (swelling / swelling.sum() - shrinking / shrinking.sum()))
        origins = np.array([ndimage.map_coordinates(o, before, order=1, mode="nearest") for o in origins])
    values = np.zeros_like(brain.t1)
    values[box] = carried(brain.t1[box], order=3)
    return Edited(values, {name: float(carried(part[box]).sum()) for name, part in brain.structures.items()})


def stroke_cavity(brain: Brain) -> Edited:
    """A ragged ball of fluid in the left parietal lobe, with 3 mm of grey scar in the white around it."""
    centre = ndimage.center_of_mass(np.isin(brain.labels, LEFT_PARIETAL))
    offsets = np.ix_(*(np.arange(size) - middle for size, middle in zip(brain.t1.shape, centre, strict=True)))
    radius = np.sqrt(sum(offset**2 for offset in offsets))
    cavity = _first(radius + 2 * brain.raggedness, brain.structures["cortex"] | brain.white, CAVITY_MM3)
    scar = ndimage.binary_dilation(cavity, iterations=3) & brain.white
    values = brain.painted(brain.t1, _blurred(scar, EDGE_SIGMA_MM) * brain.white, brain.grey_level)
    lost = _blurred(cavity, EDGE_SIGMA_MM)
    return Edited(brain.painted(values, lost, 1.15 * brain.fluid_level), brain.volumes(lost))


def noise(brain: Brain, percent_of_white: int) -> Edited:
    return Edited(with_rician_noise(brain.t1, percent_of_white / 100 * brain.white_level), brain.volumes())


def motion(brain: Brain, nod_mm: float = NOD_MM) -> Edited:
    """The head jumps forwards and upwards every few lines of k-space, except near the centre."""
    lines, columns = (fft.fftfreq(size) for size in brain.t1.shape[1:])
    nods = np.random.default_rng(1).normal(0, nod_mm, (len(lines) // LINES_PER_NOD + 1, 2))
    forward, upward = nods[np.arange(len(lines)) // LINES_PER_NOD].T * (np.abs(lines) > STILL_CYCLES_PER_MM)
    cycles = (lines * forward)[:, None] + np.outer(upward, columns)
    spectrum = fft.fft2(brain.t1) * np.exp(-2j * np.pi * cycles).astype(np.complex64)
    return Edited(np.abs(fft.ifft2(spectrum)), brain.volumes())


EDITS = {
    "none": unedited,
    "hippocampus": hippocampal_atrophy,
    "lesions": lesions,
    "ventricles": large_ventricles,
    "cavity": stroke_cavity,
    "noise5": lambda brain: noise(brain, 5),
    "noise10": lambda brain: noise(brain, 10),
    "motion": motion,
}
