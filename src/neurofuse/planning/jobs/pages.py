"""What the report's rules read. Light, since the Snakefile imports it."""

import hashlib
from pathlib import Path
from typing import TypedDict

from neurofuse import layout
from neurofuse.cohort.scans.processed import Mark, marks_without_a_scan, processed_in
from neurofuse.cohort.store import visit_files
from neurofuse.planning.jobs.analyses import result_files
from neurofuse.planning.plan import NEW, STUDY, Plan
from neurofuse.settings.model import Settings


class PageRequest(TypedDict):
    has_scans: bool
    sources: str


class ReviewRequest(TypedDict):
    cohort: str
    review: str  # the name of the file that its marks are saved as
    earlier_marks: list[Mark]  # of scans that are not on the page, which that file must keep


def review_request(plan: Plan, cohort: str) -> ReviewRequest:
    """A mark that could be of either cohort is kept by both, since a lost exclusion would go unseen."""

    def away_from(prefix: str) -> set[Mark]:
        scans = plan.cohorts[prefix].manifest.scans if prefix in plan.cohorts else []
        return set(marks_without_a_scan(plan.settings.overrides, scans))

    def was_in(prefix: str, mark: Mark) -> bool:
        return mark.kind in processed_in(plan.settings.output_dir / prefix, mark.key)

    other = STUDY if cohort == NEW else NEW
    not_others = {mark for mark in away_from(other) & away_from(cohort) if not was_in(other, mark)}
    marks = sorted(mark for mark in away_from(cohort) if mark in not_others or was_in(cohort, mark))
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
