"""The scans that an output folder holds, which `overrides` may name even once their files are gone."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from neurofuse import layout
from neurofuse.cohort.ids import person_key
from neurofuse.cohort.scans.scan import Scan
from neurofuse.cohort.visits.occasions import occasion_of
from neurofuse.modalities import SCAN_KINDS
from neurofuse.settings.imaging import Overrides


class Mark(NamedTuple):
    key: str  # of `overrides`
    kind: str  # of scan
    setting: str


def names_scan(key: str, scan: str) -> bool:
    """Whether a key of `overrides` is that of this scan, or of its person."""
    (person, session), (own_person, own_session) = _keys(key), _keys(scan)
    return person == own_person and session in (None, own_session)


def marks_without_a_scan(overrides: Mapping[str, Overrides], scans: Iterable[Scan]) -> Iterator[Mark]:
    """The exclusions and reinstatements of one kind of scan that reach none of `scans`."""
    present = {(*_keys(name), scan.modality) for scan in scans for name in (scan.name, scan.participant_id)}
    for key, own in overrides.items():
        for kind in SCAN_KINDS:
            given = getattr(own, kind)
            if given and (given.exclude or given.reinstate) and (*_keys(key), kind) not in present:
                yield Mark(key, kind, "exclude" if given.exclude else "reinstate")


@cache
def _keys(name: str) -> tuple[str, str | None]:
    person, _, session = name.partition("_ses-")
    return person_key(person), occasion_of(session).key if session else None


def processed_kinds(output_dir: Path, key: str) -> set[str]:
    """The kinds of scan that were processed under a key of `overrides`, in either cohort."""
    return processed_in(output_dir, key) | processed_in(output_dir / layout.NEW_COHORT, key)


def processed_in(cohort: Path, key: str) -> set[str]:
    return {
        record.stem.partition("_")[0]
        for scan in (cohort / layout.RECORDS).glob("sub-*")
        if names_scan(key, scan.name)
        for record in scan.glob("*.json")
    }
