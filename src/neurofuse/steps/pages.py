"""The steps that write the pages."""

import gc
import shutil
from pathlib import Path

from neurofuse import layout, ledger
from neurofuse.cohort.scans.processed import Mark
from neurofuse.files import read_json
from neurofuse.report.qc.page import write_qc_page
from neurofuse.settings.load import load_settings


def report_page(output_dir: Path, has_scans: bool) -> None:
    """Write report/index.html and its figures."""
    gc.set_threshold(100_000)  # figures are many small objects, and searching them takes a tenth of the time
    from neurofuse.report.study.page import write_report  # the QC page needs no Matplotlib

    settings = load_settings(read_json(output_dir / layout.PLAN)["settings"])
    write_report(output_dir, settings, has_scans)
    # `snakemake --report` shows only a declared folder, and Snakemake empties those before each job.
    for name in settings.analyses:
        (output_dir / layout.FIGURES_FOR_SNAKEMAKE / name).mkdir(parents=True, exist_ok=True)
        for figure in (output_dir / layout.REPORT_FIGURES / name).glob("*.svg"):
            if not ledger.is_foreign(figure):
                shutil.copyfile(figure, output_dir / layout.FIGURES_FOR_SNAKEMAKE / name / figure.name)


def qc_page(output_dir: Path, review: str, earlier_marks: list[Mark]) -> None:
    """Write report/qc.html, with the overlays beside it."""
    write_qc_page(output_dir, review, earlier_marks)
