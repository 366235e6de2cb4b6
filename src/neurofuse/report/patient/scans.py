"""The scans behind a visit: their checks, their pictures, and the Centiloid."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from neurofuse import layout
from neurofuse.cohort.scans.scan import scan_name
from neurofuse.cohort.store import load_manifest, load_visit_table
from neurofuse.faults import Fault
from neurofuse.files import KEY_COLUMNS, read_json, read_tsv
from neurofuse.imaging.records import read_record
from neurofuse.modalities import AMYLOID_POSITIVE, CENTILOID, MIXED_FAMILIES, PET_ONLY, SCAN_KINDS
from neurofuse.report.exhibits import number
from neurofuse.report.patient.charts import CentiloidScale, centiloid_scale
from neurofuse.report.patient.wording import LOST

_PREFERRED = ("ok", "warn", "failed", "excluded")  # among a session's files of one kind


@dataclass(frozen=True)
class ShownScan:
    kind: str
    session: str
    status: str
    reasons: list[str]
    about: list[str]
    picture: str  # a JPEG in base 64, or ""


@dataclass(frozen=True)
class Amyloid:
    note: str  # what was assumed, or why there is no Centiloid
    centiloid: str = ""
    threshold: float = 0
    is_positive: bool = False
    is_doubted: bool = False
    about: Sequence[str] = ()  # the scan's tracer, its session if that is another, and any lack of a T1
    scale: CentiloidScale | None = None


class Scans:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        table, scans = load_visit_table(folder, [])[0], load_manifest(folder).scans
        self._serving = {kind: dict(zip(table.keys, own, strict=True)) for kind, own in table.scans.items()}
        self._processed = {(scan.name, scan.modality) for scan in scans if not scan.status}
        self._checks: dict[tuple[str, str, str], pd.Series] = {}
        for _, row in read_tsv(folder / layout.SCAN_QC).iterrows() if scans else ():
            key = row["participant_id"], row["session_id"], row["modality"]
            rivals = (self._checks.get(key, row), row)
            self._checks[key] = min(rivals, key=lambda each: _PREFERRED.index(each["status"])).dropna()

    def of(self, person: str, session: str) -> dict[str, ShownScan]:
        """By kind, the scan that serves the visit, or else that of its own session."""
        found = {}
        for kind in SCAN_KINDS:
            serving = self._serving.get(kind, {}).get((person, session))
            key = person, session if serving is None else serving, kind
            if key in self._checks:
                found[kind] = self._shown(self._checks[key], session)
        return found

    def _shown(self, row: pd.Series, visit: str) -> ShownScan:
        """A scan's own reason may name someone else, as a duplicate's does, so its codes are worded."""
        session, kind = row["session_id"], row["modality"]
        about = {
            row.get("tracer"): kind in MIXED_FAMILIES,
            f"from {session}": session != visit,
            "measured with no T1, which is less sure": row.get("route") == PET_ONLY,
        }
        return ShownScan(
            kind=kind,
            session=session,
            status=row["status"],
            reasons=[Fault(code).words for code in row.get("codes", "").split(",") if code],
            about=[words for words, holds in about.items() if words and holds],
            picture=self._picture(scan_name(row["participant_id"], session), kind),
        )

    def _picture(self, name: str, kind: str) -> str:
        record = self._folder / layout.scan_record(name, kind, "overlay")
        files = read_record(record)["files"] if (name, kind) in self._processed else []
        return base64.b64encode((self._folder / files[0]).read_bytes()).decode() if files else ""

    def amyloid(self, person: str, scan: ShownScan | None) -> Amyloid:
        if not scan:
            return Amyloid("this visit has no amyloid PET")
        if scan.status in LOST:
            return Amyloid(f"the amyloid PET {LOST[scan.status]}")
        table, threshold = self._pet
        row = table.loc[person, scan.session].dropna()
        note = row.get("centiloid_note", "")
        if CENTILOID not in row:
            return Amyloid(note)
        return Amyloid(
            note=note,
            centiloid=number(row[CENTILOID], ".1f").text,
            threshold=threshold,
            is_positive=bool(row[AMYLOID_POSITIVE]),
            is_doubted=scan.status == "warn",
            about=scan.about,
            scale=centiloid_scale(row[CENTILOID], threshold),
        )

    @cached_property
    def _pet(self) -> tuple[pd.DataFrame, float]:
        """features/pet.tsv, and the threshold of its amyloid status."""
        columns = read_json(self._folder / layout.sidecar(layout.PET_FEATURES))["columns"]
        table = read_tsv(self._folder / layout.PET_FEATURES).set_index(KEY_COLUMNS)
        return table, columns[AMYLOID_POSITIVE]["threshold"]
