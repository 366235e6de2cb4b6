"""The first screen: what was run, and what failed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from neurofuse.modalities import SCAN_KINDS
from neurofuse.report.exhibits import ABSENT, Cell, Table, counts, estimates, number, texts
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.words import counted, modality_names, series, spaced
from neurofuse.settings.analysis import BASELINE
from neurofuse.settings.model import Settings


def what_ran(
    settings: Settings, people: int, scans: pd.DataFrame | None, analyses: list[AnalysisResults]
) -> str:
    data = []
    if scans is not None:
        data.append(f"{counted(len(scans), 'scan')} ({_by_kind(scans)})")
    if settings.tables:
        tables = "tables" if len(settings.tables) > 1 else "a table"
        data.append(f"{tables} of {modality_names(settings.tables, provenance={})}")
    sentences = [f"{counted(people, 'person', 'people')}{', with ' if data else ''}{series(data)}."]
    used = {row["method"] for results in analyses for row in results.methods}
    ran = f"{counted(len(analyses), 'analysis', 'analyses')}, with {counted(len(used), 'method')}."
    sentences.append(ran if analyses else "No analysis was configured.")
    if settings.predict:
        sentences.append("New patients are not counted here: each has a page of their own.")
    return " ".join(sentences)


def _by_kind(scans: pd.DataFrame) -> str:
    found = scans["modality"].value_counts()
    return ", ".join(f"{found[kind]:,} {name}" for kind, name in SCAN_KINDS.items() if kind in found)


def failures(scans: pd.DataFrame | None, analyses: list[AnalysisResults]) -> Iterator[str]:
    if scans is not None and len(failed := scans[scans["status"] == "failed"]):
        share = f"{len(failed):,} of {counted(len(scans), 'scan')}"
        yield f"{share} failed and gave no features: {_by_kind(failed)}."
    for results in analyses:
        yield from (f"{results.title}: {failure}" for failure in results.failures)


def cautions(scans: pd.DataFrame | None, analyses: list[AnalysisResults]) -> Iterator[str]:
    if scans is not None:
        status = scans["status"].value_counts()
        if "warn" in status:
            yield f"{counted(status['warn'], 'scan was', 'scans were')} used with a warning."
        if "excluded" in status:
            yield f"{counted(status['excluded'], 'scan was', 'scans were')} excluded."
    unadjusted = defaultdict(list)
    for results in analyses:
        for covariate, modalities in results.summary["unadjusted"].items():
            unadjusted[
                f"{results.modality_names(modalities)} was not adjusted for {spaced(covariate)}"
            ].append(results.title)
    for what, names in unadjusted.items():
        where = "every analysis" if len(names) == len(analyses) > 1 else series(names)
        yield f"In {where}, {what}: no one has one."
    if noted := [results for results in analyses if results.notes]:
        yield f"{counted(len(noted), 'analysis has', 'analyses have')} notes to read beside the results."


def analyses_table(analyses: list[AnalysisResults]) -> Table:
    rows = [_side_by_side(results) for results in analyses]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    caption = "Each analysis's first method that ran, not its best, with 95% intervals."
    known = {name: cells for name, cells in columns.items() if any(cell.text != ABSENT for cell in cells)}
    return Table("The analyses side by side", caption, known)


def _side_by_side(results: AnalysisResults) -> dict[str, Cell]:
    table, metrics = results["metrics"], results.measured_by
    baseline = table.set_index("method")[metrics.headline].get(BASELINE)
    table = results.scored if results.ran else table
    return {
        "Analysis": Cell(results.title, link=f"#analysis-{results.name}"),
        "Measure": Cell(metrics.title),
        "Result": estimates(table, metrics.headline)[0],
        "Within sites": estimates(table, metrics.within_sites)[0],
        "Baseline": number(baseline, detail=results.baseline),
        "With no true decline": number(results.summary["auc_without_decline"]),
        "Method": Cell(results.name_of(table["method"].iloc[0])),
        "People": counts(table["n"])[0],
    }


def input_notes(found: dict[str, int]) -> Iterator[Table]:
    if found:
        columns = {"What": texts(found), "Count": counts(found.values())}
        yield Table(
            "Skipped, unmatched or assumed in the inputs", "The command neurofuse check lists them.", columns
        )
