"""Which of the supplied files are used: at most one a session and modality."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from neurofuse.cohort.findings import Findings
from neurofuse.cohort.ids import People, label_fault
from neurofuse.cohort.scans.candidates import Candidate, grouped, is_present
from neurofuse.cohort.scans.inspection import HeaderCheck, inspect_scans
from neurofuse.cohort.scans.kinds import choose_rec, count_mixture, is_uniform, kind_of, rec_of
from neurofuse.cohort.scans.processed import processed_kinds
from neurofuse.cohort.scans.windows import check_one_window, fail_early_phases
from neurofuse.cohort.visits.occasions import occasion_of
from neurofuse.faults import Fault
from neurofuse.modalities import SCAN_KINDS, T1, tracer_key
from neurofuse.settings.base import listing, suggestion
from neurofuse.settings.imaging import Overrides, Pet
from neurofuse.settings.model import Settings

EXCLUDED_BY_USER = "excluded by hand, in the review of scans or in the config"


def check_sessions(scans: list[Candidate], findings: Findings) -> None:
    """Refuse session names that would be taken for each other."""
    seen: dict[tuple[str, str, str], Candidate] = {}
    for scan in scans:
        if scan.occasion.label and (fault := label_fault(scan.occasion.label)):
            findings.error(f"{scan.path}: its session {fault}.")
        for kind, name in (("key", scan.occasion.key), ("label", scan.occasion.label.casefold())):
            other = seen.setdefault((scan.participant_id, kind, name), scan)
            if (other.occasion.key, other.occasion.label) != (scan.occasion.key, scan.occasion.label):
                findings.error(
                    f"The sessions of {other.path} and {scan.path} collide as {other.name}. "
                    "Spell them alike if they are one session, or else rename one.",
                    "sessions",
                )


def apply_overrides(scans: list[Candidate], people: People, settings: Settings, findings: Findings) -> None:
    by_person = grouped(scans, lambda scan: scan.participant_id)
    unmatched = []
    # What is set for one session comes last, and so outranks what is set for the person.
    for key, overrides in sorted(settings.overrides.items(), key=lambda item: "_ses-" in item[0]):
        person, _, session = key.partition("_ses-")
        own = by_person.get(people.find(person), [])
        own = [scan for scan in own if not session or scan.occasion.key == occasion_of(session).key]
        lacking = [
            kind
            for kind in SCAN_KINDS
            if getattr(overrides, kind) and all(scan.modality != kind for scan in own)
        ]
        gone = processed_kinds(settings.output_dir, key) if lacking or not own else set()
        if own:
            overrides = overrides.model_copy(update=dict.fromkeys(gone.intersection(lacking)))
            _apply(overrides, own, f"overrides.{key}", findings)
        elif not gone:
            unmatched.append(key)
    if settings.predict and settings.predict.has_inputs:  # they may be meant for the other cohort
        findings.note("Overrides that name no scan of this cohort", unmatched)
    else:
        for key in unmatched:
            findings.error(
                f"overrides.{key}: no such scan. {suggestion(key, {scan.name: None for scan in scans}, 3)}"
            )


def _apply(overrides: Overrides, scans: list[Candidate], where: str, findings: Findings) -> None:
    for modality in SCAN_KINDS:
        override = getattr(overrides, modality)
        given = override.model_dump(mode="json", exclude_defaults=True) if override else {}
        own = [scan for scan in scans if scan.modality == modality]
        if given and not own:
            findings.error(f"{where}.{modality}: there is no {modality} scan there.")
        if "mask" in given and len(names := {scan.name: None for scan in own}) > 1:
            findings.error(f"{where}.t1.mask: a mask fits one scan. Put it under one of: {listing(names)}.")
        if "mask" in given and not is_present(given["mask"]):
            findings.error(f"{where}.t1.mask: no such file: {given['mask']}.")
        if "use" in given and own and not any(_is_named(scan, given["use"]) for scan in own):
            files = listing(scan.file for scan in own)
            findings.error(f"{where}.{modality}.use: '{given['use']}' is in none of: {files}.")
        for scan in own:
            scan.override = replace(scan.override, **given)
            if overrides.exclude:  # nothing undoes it: the person may have withdrawn their consent
                scan.override = replace(scan.override, exclude=True)


def _is_named(scan: Candidate, part: str) -> bool:
    """Whether the file's name has this part as a whole: run-2 is in run-02, but not in run-21."""
    if run := re.fullmatch(r"(?:run-)?(\d{1,3})", part):
        return _run(scan) == int(run[1])
    return re.search(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", scan.file, re.IGNORECASE) is not None


def choose_files(
    scans: list[Candidate], settings: Settings, check_header: HeaderCheck | None, findings: Findings
) -> None:
    """Settle every file but the one to use. Those that cannot be used go first, so that another can be."""
    _exclude_unwanted(scans, settings.pet)
    inspect_scans(scans, settings, check_header, findings)
    for modality in SCAN_KINDS:
        own = [scan for scan in scans if scan.modality == modality]
        if modality == T1:
            choose_rec(own, settings.imaging.rec, "imaging.rec", findings)
        else:
            for runs in _rivals(own):
                fail_early_phases(runs, settings.pet)
            choose_rec(own, settings.pet.rec, "pet.rec", findings)
        _choose_runs(own)
        count_mixture([scan for scan in own if not scan.status], findings)
    check_one_window(scans, settings.pet, findings)


def _exclude_unwanted(scans: list[Candidate], settings: Pet) -> None:
    for scan in scans:
        if scan.override.exclude:
            _overrule(scan, EXCLUDED_BY_USER)
        elif scan.modality != T1 and _lacks_attenuation_correction(scan):
            scan.exclude("it has no attenuation correction, so it cannot be quantified")
        elif (only := settings.only_tracer(scan.modality)) not in (None, scan.tracer):
            scan.exclude(f"its tracer is {scan.tracer}, and pet.{tracer_key(scan.modality)} is {only}")
    for rivals in _rivals(scans):
        named = [scan for scan in rivals if scan.override.use and _is_named(scan, scan.override.use)]
        for scan in rivals:
            if named and scan not in named:
                _overrule(scan, f"the configuration chooses {named[0].file}")


def _overrule(scan: Candidate, reason: str) -> None:
    """Exclude it, even if it has failed."""
    scan.status = None
    scan.exclude(reason)


def _rivals(scans: list[Candidate]) -> Iterable[list[Candidate]]:
    """The files that are not excluded, wherever a session has several of one modality."""
    sessions = grouped(
        (scan for scan in scans if scan.status != "excluded"), lambda scan: (scan.name, scan.modality)
    )
    return [rivals for rivals in sessions.values() if len(rivals) > 1]


def _lacks_attenuation_correction(scan: Candidate) -> bool:
    said = str(scan.sidecar.get("attenuationcorrection", "")).strip().lower()
    return rec_of(scan).startswith("nac") or said in ("none", "no", "false")


def _choose_runs(scans: list[Candidate]) -> None:
    """Among one modality's scans."""
    usable = [scan for scan in scans if not scan.status]
    tracers = Counter(tracer for _, tracer in {(scan.name, scan.tracer) for scan in usable})
    kinds = Counter(kind for _, kind in {(scan.name, kind_of(scan)) for scan in usable})

    def rank(scan: Candidate) -> tuple[object, ...]:
        return (
            not is_present(scan.path),
            "ce" in scan.entities,
            is_uniform(scan),
            -tracers[scan.tracer],
            scan.tracer or "",
            not scan.is_timed,
            Fault.OUTSIDE_WINDOW in scan.faults,
            -kinds[kind_of(scan)],
            kind_of(scan),
            _run(scan),
            len(scan.entities),
            scan.file,
        )

    for rivals in _rivals(scans):
        if (used := min((scan for scan in rivals if not scan.status), key=rank, default=None)) is None:
            continue
        reason = f"{used.file} is used for this session"
        for scan in rivals:
            if scan.status and Fault.OUTSIDE_WINDOW in scan.faults:  # a study's other phase is no failure
                _overrule(scan, f"{reason}, as {scan.reasons[0].partition(': ')[0]}")
            elif scan is not used:
                scan.exclude(reason)


def _run(scan: Candidate) -> int:
    run = scan.entities.get("run", "")
    return int(run) if run.isdecimal() else 1
