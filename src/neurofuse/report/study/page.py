"""report/index.html: one file, with group results only."""

from __future__ import annotations

import platform
from collections.abc import Iterator
from datetime import date
from importlib.metadata import distributions, version
from itertools import chain
from pathlib import Path

import pandas as pd
import yaml

from neurofuse import layout
from neurofuse.cohort.store import VisitTable, load_manifest, load_visit_table
from neurofuse.evaluation.table_formats import write_results
from neurofuse.files import KEY_COLUMNS, atomic, read_tsv, write_text
from neurofuse.modalities import AMYLOID
from neurofuse.report.exhibits import Exhibit, Figure
from neurofuse.report.figures.amyloid import amyloid
from neurofuse.report.figures.canvas import house_style, to_svg_and_png
from neurofuse.report.rendering import write_page
from neurofuse.report.study import overview
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.analysis_text import analysis_paragraphs
from neurofuse.report.study.findings import findings
from neurofuse.report.study.imaging_text import imaging_paragraphs
from neurofuse.report.study.privacy import Censor
from neurofuse.report.study.references import cited_in
from neurofuse.report.study.scan_counts import reason_table, status_table
from neurofuse.report.study.sections import sections
from neurofuse.report.study.tripod import checklist
from neurofuse.settings.model import Settings

_PACKAGES = (
    "neurofuse snakemake numpy scipy pandas scikit-learn numba highspy nibabel dcm2niix onnxruntime "
    "antspyx matplotlib nilearn statsmodels lifelines"
)


def write_report(output_dir: Path, settings: Settings, has_scans: bool) -> None:
    visits, counts, simulated = load_visit_table(output_dir, [])
    censor = Censor(settings, visits)
    scans = read_tsv(output_dir / layout.SCAN_QC) if has_scans else None
    analyses = [AnalysisResults(output_dir, name, censor) for name in settings.analyses]
    described: set[tuple[str, int]] = set()
    for results in analyses:
        results.withhold_beside(described)
    with house_style():
        cohort = list(_cohort(output_dir, settings, scans, visits))
        cohort += overview.input_notes({censor.text(what): count for what, count in counts.items()})
        parts = {results.name: sections(output_dir, results) for results in analyses}
        exhibits = {"": cohort} | {name: [*chain(*own.values())] for name, own in parts.items()}
        files = {
            (name, each.name): _save(output_dir / layout.REPORT_FIGURES / name, each, simulated)
            for name, own in exhibits.items()
            for each in own
            if isinstance(each, Figure)
        }
    general, methods = (
        list(_general_methods(output_dir, settings, scans, simulated)),
        analysis_paragraphs(analyses, censor),
    )
    tripod = checklist({each.title for each in chain(*exhibits.values())}) if analyses else None
    citing = [*general, *methods.values(), *(results.summary["source"] for results in analyses)]
    write_page(
        output_dir / layout.REPORT_PAGE,
        "index",
        simulated=simulated,
        date=date.today(),
        what_ran=overview.what_ran(settings, len({person for person, _ in visits.keys}), scans, analyses),
        failures=list(overview.failures(scans, analyses)),
        cautions=list(overview.cautions(scans, analyses)),
        findings={results.name: findings(results) for results in analyses},
        summary=overview.analyses_table(analyses) if len(analyses) > 1 else None,
        cohort=cohort,
        analyses=analyses,
        sections=parts,
        files=files,
        general_methods=general,
        methods=methods,
        tripod=tripod,
        references=cited_in(" ".join([*citing, tripod.caption if tripod else ""])),
        versions=_versions(),
        config=yaml.safe_dump(censor.config(), sort_keys=False, allow_unicode=True, default_flow_style=None),
    )


def _cohort(
    output_dir: Path, settings: Settings, scans: pd.DataFrame | None, visits: VisitTable
) -> Iterator[Exhibit]:
    if scans is None:
        return
    yield status_table(scans)
    yield from reason_table(scans)
    if AMYLOID in set(scans["modality"]) and (pet := output_dir / layout.PET_FEATURES).exists():
        yield from amyloid(_in_time_order(read_tsv(pet), visits), settings.pet.amyloid_threshold)


def _in_time_order(pet: pd.DataFrame, visits: VisitTable) -> pd.DataFrame:
    """Of the amyloid scans. By their names, ses-m12 comes before ses-sc, and ses-10 before ses-2."""
    served = zip(visits.keys, visits.scans[AMYLOID], strict=True)
    places = {(person, session): place for place, ((person, _), session) in enumerate(served)}
    order = [places.get(key, len(visits.keys)) for key in pet[KEY_COLUMNS].itertuples(index=False, name=None)]
    return pet.assign(order=order).sort_values("order", kind="stable")


def _save(folder: Path, figure: Figure, simulated: bool) -> tuple[str, str]:
    """Write a figure as SVG, PNG and TSV. Returns the SVG and the TSV, for the page to carry too."""
    svg, png = to_svg_and_png(figure.canvas, simulated)
    write_text(folder / f"{figure.name}.svg", svg)
    with atomic(folder / f"{figure.name}.png") as partial:
        partial.write_bytes(png)
    write_results(table := folder / f"{figure.name}.tsv", figure.data, simulated)
    return svg, table.read_text(encoding="utf-8")


def _general_methods(
    output_dir: Path, settings: Settings, scans: pd.DataFrame | None, simulated: bool
) -> Iterator[str]:
    data = "The data were simulated, and" if simulated else "The data were"
    yield f"{data} processed with neurofuse {version('neurofuse')} on Snakemake (Mölder et al. 2021)."
    if scans is not None:
        if any(scan.series and not scan.status for scan in load_manifest(output_dir).scans):
            yield "DICOM series were converted to NIfTI with dcm2niix (Li et al. 2016)."
        yield from imaging_paragraphs(settings, scans)


def _versions() -> dict[str, str]:
    """Of the packages that are installed: antspyx need not be, unless it is the engine."""
    installed = {name: version(name) for name in _PACKAGES.split() if any(distributions(name=name))}
    return installed | {"Python": platform.python_version()}
