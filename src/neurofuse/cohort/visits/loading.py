"""Every visit with its labels, covariates and features: all that an analysis reads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurofuse import layout
from neurofuse.cohort.matching import label_key
from neurofuse.cohort.store import Cohort, Columns, VisitTable, load_visit_table
from neurofuse.files import KEY_COLUMNS, read_json, read_tsv
from neurofuse.modalities import (
    MEASURES,
    PET_ONLY,
    T1,
)
from neurofuse.settings.base import Value


@dataclass(frozen=True)
class Visits:
    info: pd.DataFrame
    """Indexed by participant_id and session_id, with each person's visits in time order."""
    modalities: dict[str, pd.DataFrame]
    """On the same index. A row of NaN is an absent modality."""
    provenance: dict[str, dict[str, Any]] = field(default_factory=dict)
    """How each modality was measured; empty for a table from elsewhere."""
    counts: dict[str, int] = field(default_factory=dict)
    simulated: bool = False
    scanned: dict[str, pd.Series] = field(default_factory=dict)
    """For each kind of scan that the cohort has, the visits that one serves."""
    per_person: Sequence[str] = ()
    """The columns that were given once a person, and so cannot show a change."""
    synonyms: dict[str, dict[str, str]] = field(default_factory=dict)
    lost: dict[str, pd.Series] = field(default_factory=dict)
    """For each kind of scan, `failed` or `excluded` at the visits that lack one for that reason."""

    def matches(self, name: str, values: Iterable[Value]) -> pd.Series:
        """The visits whose column holds one of `values`, however YAML and the table spell it."""
        column, synonyms = self.info[name], self.synonyms.get(name, {})

        def key(value: Value) -> str:
            return label_key(synonyms.get(label_key(value), value))

        wanted = set(map(key, values))
        return column.isin([value for value in column.dropna().unique() if key(value) in wanted])


def visits_of(cohort: Cohort) -> Visits:
    """The visits before any scan is processed: with the tables, but no image modality."""
    statuses = ((scan.participant_id, scan.session_id, scan.modality, scan.status) for scan in cohort.scans)
    visits = _framed(cohort.visits, cohort.counts, cohort.simulated)
    return replace(visits, lost=_lost(cohort.visits, statuses))


def load_visits(output_dir: Path, modalities: Sequence[str], atlas: str | None) -> Visits:
    """The frozen visits with those of `modalities` that the cohort has, measured in `atlas`."""
    table, counts, simulated = load_visit_table(output_dir, modalities)
    visits = _framed(table, counts, simulated)
    if not visits.scanned:
        return visits
    measured = [name for name in modalities if name in MEASURES and name not in table.tables]
    for name in measured:
        regional = MEASURES[name].regional
        path = output_dir / (layout.feature_table(str(atlas), name) if regional else layout.PET_FEATURES)
        if path.exists():
            features = _at_visits(read_tsv(path), table, MEASURES[name].scan)
            features = features.drop(columns="simulated", errors="ignore") if regional else features[[name]]
            sidecar = read_json(Path(layout.sidecar(str(path))))
            visits.modalities[name] = features.astype(float)
            visits.provenance[name] = _naming_no_one(sidecar if regional else sidecar["columns"][name])
    totals = _at_visits(read_tsv(output_dir / layout.GLOBAL_FEATURES), table, T1)
    if layout.GLOBAL_FEATURES in modalities:  # under its path, which no table can have for a name
        visits.modalities[layout.GLOBAL_FEATURES] = totals.filter(["ventricle_volume"]).astype(float)
        visits.provenance[layout.GLOBAL_FEATURES] = read_json(
            output_dir / layout.sidecar(layout.GLOBAL_FEATURES)
        )
    # The user's own serves everyone or no one: two methods differ by more than heads do.
    if "head_size" not in visits.info:
        visits.info["head_size"] = totals["head_size"].astype(float)
        visits.provenance["head_size"] = {"from": "scans"}
    kinds = {T1, *(MEASURES[name].scan for name in measured)}
    quality = read_tsv(output_dir / layout.SCAN_QC)
    visits.info["duplicate_of"] = _duplicates(quality, table, kinds)
    return replace(visits, lost=_lost(table, quality[[*KEY_COLUMNS, "modality", "status"]].to_numpy()))


def _lost(table: VisitTable, scans: Iterable[tuple[str, str, str, str | None]]) -> dict[str, pd.Series]:
    """From each scan's person, session, kind and status. A visit with none goes by all the person's."""
    statuses: dict[tuple[str, ...], set[str | None]] = defaultdict(set)
    for person, session, kind, status in scans:
        statuses[kind, person].add(status)
        statuses[kind, person, session].add(status)

    def fate(kind: str, person: str, session: str) -> str | None:
        own = statuses.get((kind, person, session)) or statuses.get((kind, person))
        if not own or own - {"failed", "excluded"}:
            return None
        return "failed" if "failed" in own else "excluded"  # spare runs are `excluded` too

    def by_visit(kind: str) -> list[str | None]:
        served = zip(table.keys, table.scans[kind], strict=True)
        return [fate(kind, person, own if other is None else other) for (person, own), other in served]

    return {
        kind: pd.Series(by_visit(kind), _index(table.keys), object) for kind in {key[0] for key in statuses}
    }


def _naming_no_one(sidecar: dict[str, Any]) -> dict[str, Any]:
    """Without its list of scans, since provenance goes into saved models and reports."""
    return {key: value for key, value in sidecar.items() if key != PET_ONLY}


def _index(keys: Sequence[tuple[str, str | None]]) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(pd.DataFrame(list(keys), columns=KEY_COLUMNS, dtype=object))


def _framed(table: VisitTable, counts: dict[str, int], simulated: bool) -> Visits:
    index = _index(table.keys)
    scanned = {kind: pd.Series(sessions, index, object).notna() for kind, sessions in table.scans.items()}
    described = [*table.tables, *table.provenance.keys() & {"head_size"}]  # as FreeSurfer's eTIV is
    return Visits(
        info=_frame(table.info, index),
        modalities={name: _frame(columns, index) for name, columns in table.tables.items()},
        provenance={name: _naming_no_one(table.provenance.get(name, {})) for name in described},
        counts=counts,
        simulated=simulated,
        scanned={kind: served for kind, served in scanned.items() if served.any()},
        per_person=table.per_person,
        synonyms=table.synonyms,
    )


def _frame(columns: Columns, index: pd.MultiIndex) -> pd.DataFrame:
    arrays = {
        name: np.array(
            [np.nan if value is None else value for value in values],
            object if str in set(map(type, values)) else float,
        )
        for name, values in columns.items()
    }
    return pd.DataFrame(arrays, index)


def _at_visits(by_scan: pd.DataFrame, table: VisitTable, kind: str) -> pd.DataFrame:
    """Each visit's row of a table that has a row per scan."""
    positions = {key: row for row, key in enumerate(by_scan[KEY_COLUMNS].itertuples(index=False, name=None))}
    rows = [
        positions.get((person, session), -1)
        for (person, _), session in zip(table.keys, table.scans[kind], strict=True)
    ]
    return by_scan.drop(columns=KEY_COLUMNS).reset_index(drop=True).reindex(rows).set_axis(_index(table.keys))


def _duplicates(quality: pd.DataFrame, table: VisitTable, kinds: set[str]) -> pd.Series:
    """One token for all visits that are linked by a shared image of these kinds."""
    marked = quality[quality["duplicate_of"].notna()]
    by_kind = [
        _at_visits(marked[marked["modality"] == kind], table, kind)["duplicate_of"] for kind in sorted(kinds)
    ]
    tokens = [
        {(kind, token) for kind, token in enumerate(row) if pd.notna(token)}
        for row in zip(*by_kind, strict=True)
    ]
    linked: dict[tuple[int, str], set[tuple[int, str]]] = {}
    for own in filter(None, tokens):
        group = own.union(*(linked.get(token, ()) for token in own))
        linked |= dict.fromkeys(group, group)
    names = ["{1} ({0})".format(*min(linked[min(own)])) if own else np.nan for own in tokens]
    return pd.Series(names, _index(table.keys), object)
