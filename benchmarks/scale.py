"""How planning, a cluster job's start-up, aggregation and the report grow with the cohort.

    python benchmarks/scale.py SCRATCH_FOLDER [--subjects 200 2000]

One simulated head is processed for real. Each subject of the large cohorts (a T1 and up to two PETs) gets
a copy of its records, with noise on the values, so that everything after the imaging runs at full size.
Times are CPU seconds, and memory is the peak of the largest process.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import yaml

from neurofuse import layout
from neurofuse.cohort.store import load_manifest
from neurofuse.files import read_json, write_json
from neurofuse.imaging.catalog import STAGES_OF_SCAN
from neurofuse.planning.data_source import resolve
from neurofuse.planning.freezing import freeze_plan
from neurofuse.planning.project import ROOT
from neurofuse.settings.config_files import read_config
from neurofuse.simulation.heads import write_cohort, write_layout

ANALYSIS = {
    "label": "diagnosis",
    "positive": ["AD"],
    "negative": ["CN"],
    "modalities": ["gm", "fdg"],
    "methods": [{"method": "ttest_svm", "grid": {"C": 1}}],
    "protocol": {"folds": 3, "repeats": 1, "inner_folds": 2},
}


# --touch would pause for a tenth of a second after each job.
WITHOUT_PAUSES = (
    "from unittest.mock import Mock; from snakemake import cli; from snakemake.executors import touch; "
    "touch.time = Mock(); cli.main()"
)


def snakemake(folder: Path, *arguments: str, cores: int = 1) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    program = ["-c", WITHOUT_PAUSES] if "--touch" in arguments else ["-m", "snakemake"]
    command = [sys.executable, *program, *arguments, "--snakefile", ROOT / "Snakefile"]
    command += ["--cores", str(cores), "--configfile", "config.yaml"]
    with (folder / "snakemake.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: see {log.name}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def configure(folder: Path, **config: object) -> Path:
    (folder / "config.yaml").write_text(yaml.safe_dump({"bids": "bids", **config}))
    return folder / "results"


def noisy(values: dict, rng: np.random.Generator) -> dict:
    def vary(value: object) -> object:
        if isinstance(value, dict):
            return noisy(value, rng)
        return f"{rng.random()}" if isinstance(value, str) else value and value * rng.normal(1, 0.05)

    return {key: vary(value) for key, value in values.items()}


def copy_records(real: Path, results: Path) -> None:
    """The copies list the real head's images, so that these are looked for as often as in a real cohort."""
    rng = np.random.default_rng(0)
    for images in ("derivatives/sub-001", "work/sub-001"):
        shutil.copytree(real / images, results / images)
    for scan in load_manifest(results).scans:
        for stage in (*STAGES_OF_SCAN[scan.modality], "overlay"):
            record = read_json(real / layout.scan_record("sub-001", scan.modality, stage))
            record["values"] = noisy(record["values"], rng)
            write_json(results / layout.scan_record(scan.name, scan.modality, stage), record)


def link_images(real: Path, folder: Path) -> None:
    """Planning reads every header, so each empty image becomes a link to the real one of its kind."""
    for image in list(folder.glob("bids/sub-*/*/*.nii.gz")):
        image.unlink()
        image.hardlink_to(next(real.glob(f"bids/sub-*/*/*_{image.name.partition('_')[2]}")))


def measure(folder: Path, subjects: int, real: Path) -> dict[str, tuple[float, float]]:
    write_layout(folder, subjects)
    link_images(real.parent, folder)
    results = configure(folder, analyses={"groups": ANALYSIS})
    figures = {"plan a new run": snakemake(folder, "--dry-run")}
    with chdir(folder):  # a dry run leaves no plan for the jobs below
        freeze_plan(resolve(read_config([Path("config.yaml")])))

    # What an executor adds to the command of a subject's job; the dry run stops where the work would begin.
    person = load_manifest(results).scans[-1].name
    targets = [f"{stage}:cohort=,scan={person}" for stage in STAGES_OF_SCAN["t1"]]
    job = ["--mode", "remote", "--force", "--nolock", "--target-jobs", *targets]
    figures["start a cluster job"] = snakemake(
        folder, "--dry-run", *job, "--allowed-rules", *STAGES_OF_SCAN["t1"]
    )

    copy_records(real, results)
    only = ["--nolock", "--force", "--allowed-rules"]
    figures["feature and QC tables"] = snakemake(folder, layout.SCAN_QC, *only, "tabulate")
    rules = re.findall(r"^rule (\w+):", (ROOT / "workflow/rules/analysis.smk").read_text(), re.MULTILINE)
    snakemake(folder, "analyses", *only, "analyses", *rules)
    figures["report and QC page"] = snakemake(
        folder, layout.REPORT_PAGE, layout.QC_PAGE, *only, "report_page", "qc_page"
    )
    # This gives Snakemake the history of a finished run.
    snakemake(folder, "--touch", "--forceall", "--max-jobs-per-timespan", "10000/1s", cores=100)
    figures["find nothing to do"] = snakemake(folder)
    assert "Nothing to be done" in (folder / "snakemake.log").read_text()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path, help="a new folder")
    parser.add_argument("--subjects", type=int, nargs=2, default=[200, 2000])
    arguments = parser.parse_args()
    write_cohort(arguments.scratch / "one", n_subjects=1)
    real = configure(arguments.scratch / "one")
    snakemake(real.parent, "qc")
    small, large = (measure(arguments.scratch / str(n), n, real) for n in arguments.subjects)
    print(
        "| | {} subjects | {} subjects | ratio | peak memory |\n|---|---|---|---|---|".format(
            *arguments.subjects
        )
    )
    for name, (seconds, megabytes) in large.items():
        before = small[name][0]
        print(f"| {name} | {before:.1f} s | {seconds:.1f} s | {seconds / before:.1f} | {megabytes:.0f} MB |")


if __name__ == "__main__":
    main()
