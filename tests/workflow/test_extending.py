"""The examples of docs/extending.md, applied to a copy of the code and run as a user would."""

import os
import re
import shutil
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import yaml
from blank_scans import write_blank
from running import printed_by

from neurofuse.files import read_json, read_tsv
from neurofuse.planning.project import ROOT
from neurofuse.simulation import scanner
from neurofuse.simulation.anatomy import Anatomy, make_head

pytestmark = pytest.mark.xdist_group("extended copy")

EXAMPLE = re.compile(r"```(python|diff)\n# (\S+)\n(.*?)```", re.DOTALL)
CLASSES = {"label": "diagnosis", "positive": ["AD"], "negative": ["CN"], "adjust": []}
PROTOCOL = {"folds": 3, "repeats": 1, "inner_folds": 2}


def apply_diff(path, diff):
    lines = diff.splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if not line.startswith("+"))
    text = path.read_text(encoding="utf-8")
    assert text.count(before) == 1, f"docs/extending.md no longer fits {path.name}"
    path.write_text(text.replace(before, "".join(line[1:] for line in lines)), encoding="utf-8")


@pytest.fixture(scope="module")
def neurofuse(tmp_path_factory):
    """Runs a command of the extended copy in a folder, with a config."""
    copy = tmp_path_factory.mktemp("extended")
    for name in ("src", "workflow", "config", "profiles", "envs"):
        shutil.copytree(ROOT / name, copy / name)
    shutil.copy(ROOT / "Snakefile", copy)
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    examples = EXAMPLE.findall(page)
    assert 2 * len(examples) == page.count("```")
    for language, name, text in examples:
        if language == "diff":
            apply_diff(copy / name, text)
        else:
            (copy / name).write_text(text, encoding="utf-8")

    def call(folder, config, *arguments, fails=False):
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        main = [sys.executable, "-c", "import neurofuse.cli; raise SystemExit(neurofuse.cli.main())"]
        return printed_by(
            [*main, *arguments], folder, fails, env=os.environ | {"PYTHONPATH": str(copy / "src")}
        )

    return call


def write_people(folder, **columns):
    people = pd.DataFrame({"participant_id": [f"p{n}" for n in range(24)], "diagnosis": ["AD", "CN"] * 12})
    people.assign(**columns).to_csv(folder / "people.csv", index=False)


def test_the_method_is_evaluated_and_saved(neurofuse, tmp_path):
    values = np.random.default_rng(0).normal(size=(24, 4)) + np.outer([1, 0] * 12, [0, 0, 10, 0])
    write_people(tmp_path, **dict(zip("abcd", values.T, strict=True)))
    analysis = CLASSES | {"modalities": ["csf"], "methods": ["shortlist_svm"], "protocol": PROTOCOL}
    config = {
        "participants": {"path": "people.csv", "columns": ["diagnosis"]},
        "tables": {"csf": {"path": "people.csv", "columns": list("abcd")}},
        "analyses": {"ad": analysis},
    }
    neurofuse(tmp_path, config, "run", "--cores", "1")
    metrics = read_tsv(tmp_path / "results/analyses/ad/metrics.tsv").iloc[0]
    assert (metrics["method"], metrics["auc"]) == ("shortlist_svm", 1)
    assert "the regions with the largest t" in (tmp_path / "results/report/index.html").read_text("utf-8")
    assert list((tmp_path / "results/analyses/ad").rglob("shortlist_svm*.json"))


def test_the_tracers_are_recognised_and_never_pooled(neurofuse, tmp_path):
    write_blank(tmp_path / "scan.nii")
    scans = dict.fromkeys(("t1", "amyloid", "synaptic"), "scan.nii")
    write_people(tmp_path, **scans, tracer="[18F]FC-119S")
    analysis = CLASSES | {"modalities": ["synaptic"], "methods": ["svm"], "protocol": PROTOCOL}
    config = {"scans": "people.csv", "analyses": {"ad": analysis}}
    printed = neurofuse(tmp_path, config, "check")
    assert "amyloid: 24 of 24 scans selected (florapronol 24)" in printed
    assert "synaptic: 24 of 24 scans selected (unknown 24)" in printed

    write_people(tmp_path, **scans, synaptic_tracer=["UCB-J"] * 16 + ["SynVesT-1"] * 8)
    assert "mix tracers (synvest1 in 8, ucbj in 16)" in neurofuse(tmp_path, config, "check", fails=True)
    config |= {"pet": {"synaptic_tracer": "UCB-J"}, "overrides": {"sub-p0": {"synaptic": {"exclude": True}}}}
    assert "synaptic: 15 of 24 scans selected (ucbj 15)" in neurofuse(tmp_path, config, "check")


def test_the_measure_and_the_family_get_their_tables(neurofuse, tmp_path):
    head = make_head(Anatomy(seed=5), 3.0, np.eye(4))
    (tmp_path / "bids/sub-1").mkdir(parents=True)
    scanner.t1_image(head).to_filename(tmp_path / "bids/sub-1/sub-1_T1w.nii")
    pet = scanner.pet_image(head, scanner.activity(head, scanner.FDG))
    pet.to_filename(tmp_path / "bids/sub-1/sub-1_trc-UCBJ_pet.nii")
    neurofuse(tmp_path, {"bids": "bids", "atlases": ["roi93"]}, "run", "features", "--cores", "1")
    results = tmp_path / "results"

    def regional(name):
        return read_tsv(results / f"features/roi93/{name}.tsv").iloc[0, 2:].to_numpy(float)

    def derivative(ending):
        (path,) = results.rglob(f"sub-1_{ending}.nii.gz")
        return nib.load(path)

    white, labels = derivative("label-WM_probseg"), derivative("atlas-roi93_dseg").get_fdata()
    by_label = pd.Series(white.get_fdata()[labels > 0]).groupby(labels[labels > 0]).sum()
    np.testing.assert_allclose(regional("wm"), by_label * np.prod(white.header.get_zooms()), rtol=1e-3)
    assert 0.5 < np.median(regional("synaptic")) < 2
    assert read_json(results / "features/roi93/synaptic.json")["tracers"] == ["ucbj"]
