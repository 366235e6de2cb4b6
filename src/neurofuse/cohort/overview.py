"""The cohort in a few lines, for the terminal."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import pandas as pd

from neurofuse.cohort.matching import find_column, label_key
from neurofuse.cohort.scans.scan import Scan
from neurofuse.cohort.store import Cohort, VisitTable
from neurofuse.modalities import MIXED_FAMILIES, SCAN_KINDS
from neurofuse.settings.base import listing

_USUAL_LABELS = ("diagnosis", "group")
_MAX_GROUPS = 20


def describe(cohort: Cohort, labels: Iterable[str] = ()) -> str:
    """The scans, the people of each group by modality, and all that was skipped or assumed."""
    visits = cohort.visits
    people = len({person for person, _ in visits.keys})
    blocks = [[f"{people} people, {len(visits.keys)} visits{' (simulated)' if cohort.simulated else ''}"]]
    blocks.append(list(_scan_lines(cohort.scans)))
    columns = dict.fromkeys(find_column(label, visits.info) for label in list(labels) or _USUAL_LABELS)
    blocks += [[_groups(visits, column).to_string()] for column in [*filter(None, columns)] or [""]]
    blocks.append([f"Note: {note}" for note in cohort.notes])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _scan_lines(scans: list[Scan]) -> Iterator[str]:
    for modality in SCAN_KINDS:
        own = [scan for scan in scans if scan.modality == modality]
        if not own:
            continue
        tracers = Counter(scan.tracer for scan in own if not scan.status and modality in MIXED_FAMILIES)
        which = f" ({', '.join(f'{tracer} {count}' for tracer, count in tracers.items())})" if tracers else ""
        yield f"{modality}: {sum(not scan.status for scan in own)} of {len(own)} scans selected{which}"
        for status in ("failed", "excluded", None):
            remarked = [scan for scan in own if scan.status == status and scan.reason]
            yield from (f"  {status or 'warn'}: {scan.name}: {scan.reason}" for scan in remarked[:3])
            if remarked[3:]:
                yield f"  {status or 'warn'}: also {listing((scan.name for scan in remarked[3:]), 3)}"


def _groups(visits: VisitTable, column: str) -> pd.DataFrame:
    """People by their label at their first visit with any data, and how many ever have each modality."""
    present = {kind: [each is not None for each in sessions] for kind, sessions in visits.scans.items()}
    present = {kind: served for kind, served in present.items() if any(served)}
    for name, table in visits.tables.items():
        present[name] = [row.count(None) < len(row) for row in zip(*table.values(), strict=True)]
    rows_of = defaultdict(list)
    for row, (person, _) in enumerate(visits.keys):
        rows_of[person].append(row)
    spelling: dict[str, str] = {}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for rows in rows_of.values():
        first = next((row for row in rows if any(served[row] for served in present.values())), rows[0])
        label = visits.info[column][first] if column else "all"
        text = "(none)" if label is None else f"{label:g}" if isinstance(label, float) else label
        has = [name for name, served in present.items() if any(served[row] for row in rows)]
        counts[spelling.setdefault(label_key(text), text)].update(["", *has])
    table = pd.DataFrame.from_dict(counts, orient="index").reindex(columns=["", *present]).fillna(0)
    table = table.sort_index().sort_values("", ascending=False, kind="stable")
    if len(table) > _MAX_GROUPS:
        table = pd.concat([table[:_MAX_GROUPS], table[_MAX_GROUPS:].sum().to_frame("(others)").T])
    return table.astype(int).rename(columns={"": "people"}).rename_axis(columns=column)
