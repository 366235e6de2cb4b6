"""report/qc.html: every scan to review, the worst first. It names people, and is not for sharing."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict
from urllib.parse import quote

import pandas as pd

from neurofuse import layout
from neurofuse.cohort.scans.processed import Mark
from neurofuse.cohort.scans.scan import Scan, scan_name
from neurofuse.cohort.scans.selection import EXCLUDED_BY_USER
from neurofuse.cohort.store import load_manifest
from neurofuse.files import atomic, read_tsv
from neurofuse.imaging.qc.limits import CHECKS, judge
from neurofuse.imaging.records import read_record
from neurofuse.modalities import SCAN_KINDS
from neurofuse.report.qc.figures import in_words, nearness_to_limits, places_of, spread_of, title_of
from neurofuse.report.rendering import write_page
from neurofuse.report.study.scan_counts import STATUSES

_QUOTED_FIGURE = re.compile(r"\(\w+ [-+.\de]+\)|[-+]?\d+\.\d+")
_DETAILS = {"tracer": "tracer", "t1": "on the T1 of"}


class Figure(NamedTuple):
    value: float
    place: str
    is_past_limit: bool


class Row(TypedDict):
    name: str
    kind: str
    status: str
    reason: str
    about: str
    words: str  # what a search looks in
    figures: dict[str, Figure]  # the nearest to a limit comes first
    overlay: str | None
    markable: bool
    mark: str  # that the config amounts to: "exclude", "reinstate" or ""


def write_qc_page(output_dir: Path, review: str = layout.REVIEW, earlier_marks: Sequence[Mark] = ()) -> None:
    """The marks are saved under the name `review`, with the `earlier_marks` of scans that are not here."""
    manifest, table = load_manifest(output_dir), read_tsv(output_dir / layout.SCAN_QC)
    numbers = table.select_dtypes("number").dropna(axis="columns", how="all")
    nearness = nearness_to_limits(numbers).reindex(columns=numbers.columns).fillna(-1)
    order = pd.DataFrame({"status": table["status"].map(list(STATUSES).index), "risk": -nearness.max(axis=1)})
    by_kind = {
        kind: own.dropna(axis="columns", how="all") for kind, own in numbers.groupby(table["modality"])
    }
    places = pd.concat([own.apply(places_of) for own in by_kind.values()])
    # A mark reaches all of a session's files of one kind, so only one takes it: the one that is used, if any.
    marked: dict[tuple[str, str], Scan] = {}
    for scan in sorted(manifest.scans, key=lambda scan: bool(scan.status)):
        marked.setdefault((scan.name, scan.modality), scan)

    rows = []
    for index in order.sort_values(["status", "risk"], kind="stable").index:
        line, values = table.loc[index].dropna(), numbers.loc[index].dropna()
        scan = marked[scan_name(line["participant_id"], line.get("session_id", "")), line["modality"]]
        figures = {
            name: Figure(values[name], places.at[index, name], any(judge({name: values[name]})))
            for name in nearness.loc[index, values.index].sort_values(ascending=False, kind="stable").index
        }
        rows.append(_row(output_dir, line, scan, figures))
    write_page(
        output_dir / layout.QC_PAGE,
        "qc",
        simulated=manifest.simulated,
        review=review,
        earlier_marks=earlier_marks,
        scans=rows,
        statuses=table["status"].value_counts().reindex(STATUSES, fill_value=0).to_dict(),
        kinds={kind: name for kind, name in SCAN_KINDS.items() if kind in by_kind},
        titles={name: title_of(name) for name in numbers},
        spreads={kind: {name: spread_of(own[name]) for name in own} for kind, own in by_kind.items()},
        checks=[in_words(check) for check in CHECKS if check.figure in numbers],
    )


def _row(output_dir: Path, line: pd.Series, marked: Scan, figures: dict[str, Figure]) -> Row:
    markable = marked.file == line["file"] and marked.status in (None, line["status"])
    processed = markable and not marked.status and line["status"] != "excluded"
    reason = line.get("reason", "")
    about = [line["file"], *(f"{words} {line[key]}" for key, words in _DETAILS.items() if key in line)]
    excluded = EXCLUDED_BY_USER in marked.reason.lower()
    return {
        "name": marked.name,
        "kind": marked.modality,
        "status": line["status"],
        "reason": reason,
        "about": " · ".join(about),
        "words": f"{marked.name} {line['file']} {_QUOTED_FIGURE.sub('', reason)}".lower(),
        "figures": figures,
        "overlay": _adopt_overlay(output_dir, marked) if processed else None,
        "markable": markable,
        "mark": "exclude" if excluded else "reinstate" if marked.reinstated else "",
    }


def _adopt_overlay(output_dir: Path, scan: Scan) -> str | None:
    """Put the overlay below report/, so that a copy of that folder still shows it. Returns its address."""
    files = read_record(output_dir / layout.scan_record(scan.name, scan.modality, "overlay"))["files"]
    if not files or not (source := output_dir / files[0]).exists():
        return None
    target = output_dir / layout.shown_overlay(scan.name, scan.modality)
    target.parent.mkdir(parents=True, exist_ok=True)
    with atomic(target) as partial:
        try:
            partial.hardlink_to(source)  # takes no space
        except OSError:  # not every file system has links
            shutil.copyfile(source, partial)
    return quote(target.relative_to(output_dir / layout.REPORT).as_posix())
