"""What the report's rules read. Light, since the Snakefile imports it."""

import hashlib
from pathlib import Path
from typing import TypedDict

from neurofuse import layout
from neurofuse.cohort.scans.processed import Mark, marks_without_a_scan, processed_kinds
from neurofuse.cohort.store import visit_files
from neurofuse.planning.jobs.analyses import result_files
from neurofuse.planning.plan import NEW, Plan
from neurofuse.settings.model import Settings


class PageRequest(TypedDict):
    has_scans: bool
    sources: str


class ReviewRequest(TypedDict):
    cohort: str
    review: str  # the name of the file that its marks are saved as
    earlier_marks: list[Mark]  # of scans that are not on the page, which that file must keep


def review_request(plan: Plan, cohort: str) -> ReviewRequest:
    scans = [scan for each in plan.cohorts.values() for scan in each.manifest.scans]
    marks = [
        mark
        for mark in marks_without_a_scan(plan.settings.overrides, scans)
        if (mark.kind in processed_kinds(plan.settings.output_dir / NEW, mark.key)) == (cohort == NEW)
    ]
    review = layout.NEW_REVIEW if cohort == NEW else layout.REVIEW
    return {"cohort": cohort, "review": review, "earlier_marks": marks}


def page_inputs(settings: Settings, has_scans: bool) -> list[str]:
    results = [path for name in settings.analyses for path in result_files(name)]
    return [*map(str, visit_files(Path(), [])), *results, *([layout.SCAN_QC] if has_scans else [])]


def page_request(settings: Settings, has_scans: bool) -> PageRequest:
    """The page shows the whole config, which is too long for a command: its checksum stands in."""
    return {
        "has_scans": has_scans,
        "sources": hashlib.sha256(settings.model_dump_json().encode()).hexdigest(),
    }
