"""Do the features follow disease, and nothing else?

An error is the measured change in `gm` less the true change, in percent of the unedited scan's value, for
the worst of five nuclei and the cortex. Each figure is that of the worst scan.
"""

from functools import cache, partial

import cases
import nibabel as nib
import numpy as np
import pandas as pd
from disease_edits import EDITS, Brain, motion
from figures import Figure, Target, largest, percent_change
from product import Results
from regions import CODES, of_tissue, structure_volumes
from sources import Labelled, Sources, t1_scans, upright

from neurofuse.faults import Fault
from neurofuse.files import read_json, write_json

LIMITS = {"lesions": 7, "ventricles": 7, "cavity": 4, "noise5": 2, "noise10": 4}
MOTION_TARGET = Target(high=5, words="at most 5, or failed for motion")
SHRINKAGE = 0.15


def _edited_scans(sources: Sources, scan: Labelled) -> tuple[dict, pd.DataFrame]:
    """The scans, and each one's true volumes."""
    brain, scans, truths = cache(partial(Brain, scan)), {}, {}

    def make(edit: str, truth_path) -> nib.Nifti1Image:
        values, volumes = EDITS[edit](brain())
        write_json(truth_path, volumes)
        return brain().as_scan(values)

    for edit in EDITS:
        name = scan.person + edit
        truth_path = sources.made_folder / f"{name}.json"
        scans[name] = {"t1": sources.made(name, make, edit, truth_path)}
        truths[edit] = read_json(truth_path)
    return scans, pd.DataFrame(truths).T


def _scores(results: Results, person: str, truth: pd.DataFrame) -> pd.Series:
    gm, totals = (
        results.tables[table].loc[person + truth.index].set_axis(truth.index)
        for table in ("roi93/gm", "global")
    )
    volumes, cortex = structure_volumes(gm), gm[of_tissue("cortex")]
    seen = percent_change(volumes.loc["none"], volumes)
    true = percent_change(truth.loc["none"], truth)[volumes.columns]
    # A structure that an edit leaves missing is no error, but a scan with none at all is.
    scores = (seen - true).abs().max(axis=1)
    scores["loss_seen"] = (seen / true).loc["hippocampus", "hippocampal_formation"]
    scores["gain"] = percent_change(cortex.loc["none"], cortex.loc["cavity"]).max()
    if "lesion_volume" in totals:
        found, painted = totals["lesion_volume"], truth.loc["lesions", "lesions"]
        scores["load"] = percent_change(painted, found["lesions"] - found["none"])
        scores["own_load"] = found["none"] / 1000
    return scores


def _motion(quality: pd.DataFrame | None, errors: pd.Series) -> list[Figure]:
    if quality is None:
        return [Figure("motion_error", largest(errors), MOTION_TARGET)]
    quality = quality.loc[errors.index + "motion"]
    named = quality["codes"].astype("string").str.contains(Fault.MOTION, na=False)
    caught = ((quality["status"] == "failed") & named).to_numpy(bool)
    return [
        Figure("motion_error", "all failed" if caught.all() else largest(errors[~caught]), MOTION_TARGET),
        Figure("scans failed for motion", int(caught.sum())),
    ]


def _statuses(results: Results, person: str, edits: list[str]) -> str:
    verdicts = results.verdicts()[[person + edit for edit in edits]].set_axis(edits)
    others = [f"{edit or 'none'} {verdict}" for edit, verdict in verdicts.items() if verdict != "ok"]
    return "; ".join([f"{len(edits) - len(others)} ok", *others])


def edited_brains(pipeline, sources: Sources, count: int = 4) -> list[Figure]:
    rows, statuses, quality = {}, [], []
    for scan in sources.first_visits("oasis_labelled")[:count]:
        scans, truth = _edited_scans(sources, scan)
        # A study of their own is too small for an edit to be judged a cohort outlier.
        results = pipeline.process(f"edited_{scan.person}", scans)
        rows[scan.person] = _scores(results, scan.person, truth)
        if "status" in pipeline.gives:
            title = f"status, {scan.person}, aged {scan.age}"
            statuses.append(Figure(title, _statuses(results, scan.person, list(EDITS))))
            quality.append(results.quality)
    scores = pd.DataFrame(rows).T
    figures = [
        Figure("scans", len(scores)),
        *(Figure(f"{edit}_error", largest(scores[edit]), Target(high=top)) for edit, top in LIMITS.items()),
        Figure("cavity_largest_gain", scores["gain"].max(skipna=False), Target(high=10)),
        *_motion(pd.concat(quality) if quality else None, scores["motion"]),
        Figure("hippocampus_loss_seen", scores["loss_seen"].min(skipna=False), Target(0.8)),
    ]
    if "lesion_volume" in pipeline.gives:
        figures += [
            Figure(
                "rise in lesion_volume against the painted load, %", largest(scores["load"]), Target(high=25)
            ),
            Figure("largest lesion_volume before painting, ml", largest(scores["own_load"])),
        ]
    return figures + statuses


def _nodding(nod_mm: float, scan: Labelled) -> nib.Nifti1Image:
    brain = Brain(scan)
    values, _ = motion(brain, nod_mm)
    return brain.as_scan(values)


def slight_motion(pipeline, sources: Sources, count: int = 4) -> list[Figure]:
    """What the checks let through. A failed scan has no features, and so no error."""
    nods, errors, statuses = {"still": 0, "nod05": 0.5, "nod1": 1, "nod2": 2}, {}, []
    for scan in sources.first_visits("oasis_labelled")[:count]:
        scans = {}
        for edit, nod_mm in nods.items():
            scans |= sources.changed([scan], edit, partial(_nodding, nod_mm))
        results = pipeline.process(f"nodding_{scan.person}", scans)
        volumes = structure_volumes(results.tables["roi93/gm"]).loc[list(scans)].set_axis(list(nods))
        errors[scan.person] = percent_change(volumes.loc["still"], volumes).abs().max(axis=1)
        if "status" in pipeline.gives:
            statuses.append(Figure(f"status, {scan.person}", _statuses(results, scan.person, list(nods))))
    worst = pd.DataFrame(errors).max(axis=1).drop("still").astype(object).fillna("no usable pair")
    return [Figure(f"error with nods of {nods[edit]} mm", error) for edit, error in worst.items()] + statuses


def noisy_heads(pipeline, sources: Sources, count: int = 2) -> list[Figure]:
    heads, levels = sources.fine_heads(count), {"noise5": 0.05, "noise10": 0.10}
    scans = {name: {"t1": path} for name, path in heads.items()}
    for name, path in heads.items():
        for edit, share in levels.items():
            scans[name + edit] = {"t1": sources.made(name + edit, cases.noisy_head, upright(path), share)}
    results = pipeline.process("heads", scans)
    volumes, figures = structure_volumes(results.tables["roi93/gm"]), [Figure("whole heads", len(heads))]
    for edit in levels:
        errors = [percent_change(volumes.loc[name], volumes.loc[name + edit]) for name in heads]
        figures.append(Figure(f"{edit}_error", largest(errors), Target(high=LIMITS[edit])))
    if "status" in pipeline.gives:
        figures += [Figure(f"status, {name}", _statuses(results, name, ["", *levels])) for name in heads]
    return figures


def _with_hippocampus_shrunk(scan: Labelled) -> nib.Nifti1Image:
    region = np.isin(upright(scan.labels).dataobj, CODES["hippocampal_formation_L"])
    return cases.with_region_shrunk(upright(scan.t1), region, SHRINKAGE)


def shrunk_hippocampus(pipeline, sources: Sources, count: int = 2) -> list[Figure]:
    """The left one contracts smoothly, and its neighbours close in."""
    scans = sources.first_visits("oasis_labelled")[:count]
    shrunk = sources.changed(scans, "shrunk", _with_hippocampus_shrunk)
    gm = pipeline.process("oasis_labelled", t1_scans(scans) | shrunk).tables["roi93/gm"]
    volume, target = gm["hippocampal_formation_L"], Target(words=f"near {100 * SHRINKAGE:g}")
    return [
        Figure(f"measured loss, aged {scan.age}, %", -percent_change(volume[scan.name], volume[name]), target)
        for scan, name in zip(scans, shrunk, strict=True)
    ]
