"""predict/pages/: a page for each visit, and the table that lists them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import date
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from neurofuse import layout
from neurofuse.cohort.scans.scan import scan_name
from neurofuse.cohort.visits.loading import Visits
from neurofuse.evaluation.dataset.columns import optional_column
from neurofuse.evaluation.predict.external_test import learnt_from
from neurofuse.evaluation.predict.model_card import ModelCard
from neurofuse.evaluation.table_formats import write_results
from neurofuse.files import KEY_COLUMNS, read_tsv
from neurofuse.modalities import AMYLOID, SCAN_KINDS
from neurofuse.report.patient.percentiles import TAIL, Key, Percentiles
from neurofuse.report.patient.scans import Scans, ShownScan
from neurofuse.report.patient.verdicts import Verdict, Visit, shown_predictions, verdict
from neurofuse.report.rendering import write_page
from neurofuse.report.study.scan_counts import STATUSES

_NAMES = (
    "analysis",
    "method",
    "modality",
    "modalities",
    "region",
    "predicted",
)  # which may look like numbers


def write_patient_pages(
    output_dir: Path, models: Iterable[ModelCard], visits: Visits, titles: Mapping[str, str]
) -> None:
    """`titles` are those of the analyses that have one."""
    pages = _Pages(output_dir, models, visits, titles)
    by_model = read_tsv(output_dir / layout.NEW_PREDICTIONS_BY_MODEL, _NAMES)
    listed = []
    for key, rows in shown_predictions(by_model, pages.cards).groupby(KEY_COLUMNS, sort=False):
        page = Path(layout.patient_page(scan_name(*key)))
        for each in pages.write(output_dir / page, key, rows):
            listed.append(
                (*key, str(page.relative_to(layout.NEW_COHORT)), each.analysis, " ".join(each.withheld))
            )
    table = pd.DataFrame(listed, columns=[*KEY_COLUMNS, "page", "analysis", "withheld"])
    write_results(output_dir / layout.PATIENT_PAGE_LIST, table, pages.simulated)


class _Pages:
    """What all the pages draw on, read once."""

    def __init__(
        self, output_dir: Path, models: Iterable[ModelCard], visits: Visits, titles: Mapping[str, str]
    ) -> None:
        folder, self._titles = output_dir / layout.NEW_COHORT, titles
        self.cards = {(card.analysis, card.name): card for card in models}
        self.simulated = visits.simulated or any(card.simulated for card in self.cards.values())
        self._scans = Scans(folder)
        z_scores = read_tsv(output_dir / layout.NEW_Z_SCORES, _NAMES)
        self._percentiles = Percentiles(folder, self.cards.values(), visits, z_scores)
        known = {name: optional_column(visits, name) for name in ("age", "sex")}
        self._people = pd.DataFrame(known, visits.info.index)
        self._people["age"] = pd.to_numeric(self._people["age"], errors="coerce")
        self._present = {name: table.notna().any(axis=1) for name, table in visits.modalities.items()}
        one_each = {card.analysis: card for card in self.cards.values()}
        self._trained = {name: learnt_from(output_dir, card, visits) for name, card in one_each.items()}

    def write(self, path: Path, key: Key, predictions: pd.DataFrame) -> list[Verdict]:
        scans = self._scans.of(*key)
        visit = self._visit(key, scans)
        verdicts = [
            verdict(
                row, self.cards[row["analysis"], row["method"]], self._titles.get(row["analysis"], ""), visit
            )
            for _, row in predictions.iterrows()
        ]
        write_page(
            path,
            "patient",
            simulated=self.simulated,
            name=" ".join(filter(None, key)),
            person=visit,
            made=f"{date.today():%Y-%m-%d} by neurofuse {version('neurofuse')}",
            verdicts=verdicts,
            standing=self._percentiles.of(key),
            has_norms=any(card.norms for card in self.cards.values()),
            tail=TAIL,
            amyloid=self._scans.amyloid(key[0], scans.get(AMYLOID)),
            scans=list(scans.values()),
            kinds=SCAN_KINDS,
            statuses=STATUSES,
        )
        return verdicts

    def _visit(self, key: Key, scans: Mapping[str, ShownScan]) -> Visit:
        known = self._people.loc[key].dropna()
        modalities = [name for name, present in self._present.items() if present[key]]
        statuses = {kind: scan.status for kind, scan in scans.items()}
        trained = [analysis for analysis, keys in self._trained.items() if key in keys]
        return Visit(known.get("age"), known.get("sex"), modalities, statuses, trained)
