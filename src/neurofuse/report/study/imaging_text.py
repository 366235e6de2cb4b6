"""The methods text on image processing, from the config and from the scans that it gave features for."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from neurofuse.modalities import (
    AMYLOID,
    COMPOSITES,
    FAMILIES,
    MEASURES,
    PET_ONLY,
    SCAN_KINDS,
    T1,
    measures_of,
)
from neurofuse.report.study.scan_counts import USABLE
from neurofuse.report.words import counted, series, spaced
from neurofuse.settings.model import Settings

_TEMPLATE = "the MNI152NLin2009cSym template (Fonov et al. 2011)"
_ENGINES = {
    "fast": (
        "Intensity bias was corrected with a polynomial field fitted together with a three-class mixture "
        f"(Van Leemput et al. 1999). Each brain was registered to {_TEMPLATE}, first affinely and then by "
        "greedy deformable registration on local correlation. Partial-volume fractions of grey matter, white "
        "matter and CSF were estimated from local tissue intensities."
    ),
    "ants": (
        "Intensity bias was corrected with N4 (Tustison et al. 2010). Each brain was registered to "
        f"{_TEMPLATE}, first affinely and then with SyN (Avants et al. 2008), and segmented into grey "
        "matter, white matter and CSF with Atropos (Avants et al. 2011)."
    ),
}
_ATLASES = {
    "roi93": (
        "roi93, whose 93 regions bear the names of those in Zhang et al. 2011 but are derived from CerebrA "
        "(Manera et al. 2020), Harvard-Oxford (Desikan et al. 2006) and AAL (Tzourio-Mazoyer et al. 2002)"
    ),
    "aal90": "the 90 cerebral regions of AAL (Tzourio-Mazoyer et al. 2002)",
    "dkt": (
        "dkt, whose cortex follows the Desikan-Killiany-Tourville protocol as CerebrA draws it "
        "(Manera et al. 2020), and whose nuclei come from CerebrA and Harvard-Oxford (Desikan et al. 2006)"
    ),
}


def imaging_paragraphs(settings: Settings, scans: pd.DataFrame) -> Iterator[str]:
    usable = scans[scans["status"].isin(USABLE)]
    if len(t1 := usable[usable["modality"] == T1]):
        yield " ".join(_anatomy(settings, t1))
    if len(pet := usable[usable["modality"] != T1]):
        yield " ".join(_pet(settings, pet))
    yield " ".join(_quality(scans))


def _anatomy(settings: Settings, scans: pd.DataFrame) -> Iterator[str]:
    stripped = int(scans["stripped"].sum()) if "stripped" in scans else 0
    if stripped == len(scans):
        yield "The T1-weighted images came without their skulls."
    else:
        others = f", apart from {stripped:,} that came stripped" if stripped else ""
        yield f"T1-weighted images were skull-stripped with deepbet (Fisch et al. 2024){others}."
    if any(override.t1 and override.t1.mask for override in settings.overrides.values()):
        yield "Where a brain mask was supplied, it was used instead."
    yield _ENGINES[settings.imaging.engine]
    yield (
        "White-matter lesions were filled and any cavity was masked for the registration, and noise was "
        "removed with an edge-preserving filter before the segmentation."
    )
    atlases = [_ATLASES.get(name, f"the supplied atlas {name}") for name in settings.atlas_names]
    yield f"Atlas labels were carried from the template to each image: {'; and '.join(atlases)}."
    # A measure's name joins the citation that its words may end in.
    measures = (f"{MEASURES[name].words} ({name})".replace(") (", "; ") for name in measures_of(T1))
    yield f"Each region gave its {series(measures)}."
    if stripped < len(scans):
        yield "Head size was estimated from an affine fit of the skull and scalp."
    if stripped:
        yield "Head size was not measured on images without a skull."


def _pet(settings: Settings, scans: pd.DataFrame) -> Iterator[str]:
    if "frames" in scans and scans["frames"].notna().any():
        yield "The frames of dynamic PET scans were corrected for motion and averaged by their duration."
    yield from _routes(settings, scans)
    if settings.pet.target_fwhm:
        yield f"Images were smoothed to a common resolution of {settings.pet.target_fwhm:g} mm FWHM."
    for modality in [name for name in FAMILIES if name in set(scans["modality"])]:
        tracers = sorted(set(scans.loc[scans["modality"] == modality, "tracer"].dropna()) - {modality})
        name = SCAN_KINDS[modality] + (f" (tracer: {series(tracers, 'or')})" if tracers else "")
        reference = getattr(settings.pet.reference, modality)
        if reference == "none":
            yield f"{name} was left in the units of each image."
        else:
            yield f"{name} was divided by its mean in the {spaced(reference)} to give SUVR."
        if reference == "inferior_cerebellar_grey":
            yield "That region lay below lobule VI (after Baker et al. 2017)."
    if settings.pet.pvc == "gtm":
        yield (
            "Features were corrected for partial volume with a symmetric geometric transfer matrix (Rousset "
            "et al. 1998; Sattarivand et al. 2013), at each scanner's stated resolution. Its compartments "
            "were each region's own tissue, cerebral and cerebellar white matter, CSF and the scalp."
        )
    else:
        part = "the grey matter of each region" if settings.pet.grey_only else "each whole region"
        yield f"Features were the means over {part}, without partial-volume correction."
    for family in (family for family in COMPOSITES if family in set(scans["modality"])):
        title, regions = FAMILIES[family].title, COMPOSITES[family].words
        yield f"The {title} composite was the volume-weighted mean of {regions}, in the dkt atlas."
    if len(amyloid := scans[scans["modality"] == AMYLOID]):
        yield from _centiloid(settings, sorted(set(amyloid["tracer"].dropna())))


def _routes(settings: Settings, scans: pd.DataFrame) -> Iterator[str]:
    alone = int((scans["route"] == PET_ONLY).sum()) if "route" in scans else 0
    if alone < len(scans):
        which = "Each PET image that had a T1" if alone else "Each PET image"
        yield f"{which} was rigidly aligned to a tissue model of the person's T1."
    if alone:
        yield (
            f"The {counted(alone, 'PET image')} with no T1 reached {_TEMPLATE} by an affine and then a "
            "smooth deformation, fitted to a sum of the template's blurred tissues and scalp, each with its "
            "own fitted uptake. Regions were carried from the template."
        )
    if alone and (settings.pet.pvc == "gtm" or settings.pet.grey_only):
        yield "They gave no regional values, which needed the person's own tissues."


def _centiloid(settings: Settings, tracers: list[str]) -> Iterator[str]:
    yield (
        "The standard amyloid SUVR was the mean of the Centiloid Project's cortical volume over that of its "
        "whole cerebellum (Klunk et al. 2015), with no smoothing or partial-volume correction."
    )
    equations = [
        f"{each.slope:g} x SUVR {'-' if each.intercept < 0 else '+'} {abs(each.intercept):g} for {tracer} at "
        f"{each.window[0]:g} to {each.window[1]:g} minutes ({each.source})"
        for tracer in tracers
        if (each := settings.pet.equation(tracer))
    ]
    if equations:
        yield (
            f"Centiloid was {series(equations)}. Scans of other tracers or windows were given none, and "
            "a scan whose timing was unknown was taken to be of the equation's window. Scans of "
            f"{settings.pet.amyloid_threshold:g} Centiloid or more were amyloid-positive. The authors of "
            "neurofuse have not yet run the standard's acceptance test on the GAAIN reference scans."
        )


def _quality(scans: pd.DataFrame) -> Iterator[str]:
    status, used = scans["status"].value_counts(), scans[scans["status"].isin(USABLE)]
    yield (
        f"Of {counted(len(scans), 'scan')}, {counted(status.get('excluded', 0), 'was', 'were')} excluded and "
        f"{status.get('failed', 0):,} failed processing or its automatic quality checks; "
        f"{counted(len(used), 'was', 'were')} used, {status.get('warn', 0):,} of them with a warning."
    )
    if kept := sum("reinstated, although" in str(reason).lower() for reason in used["reason"]):
        yield f"Of those, {counted(kept, 'was', 'were')} kept by hand after failing a check."
