"""The report of a run with scans and no analyses."""

import re

import pandas as pd
import pytest
from report.scanned import OUTCOMES, scanned

from neurofuse import layout
from neurofuse.faults import Fault
from neurofuse.files import read_json, read_tsv, write_json
from neurofuse.report.exhibits import counts, texts
from neurofuse.report.study.imaging_text import _quality
from neurofuse.report.study.page import _general_methods, _versions, write_report
from neurofuse.report.study.references import REFERENCES, cited_in
from neurofuse.report.study.scan_counts import reason_table


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret")
    (folder / "Bob2 mask.nii").touch()
    overrides = {"sub-Eve5": {"exclude": True}, "sub-Bob2": {"t1": {"mask": folder / "Bob2 mask.nii"}}}
    settings = scanned(folder, OUTCOMES, overrides=overrides)
    write_report(settings.output_dir, settings, has_scans=True)
    return settings.output_dir


@pytest.mark.parametrize("series", [None, "3 MPRAGE"])
def test_dcm2niix_is_cited_only_where_it_converted_a_scan(tmp_path, series):
    settings = scanned(tmp_path, dict(list(OUTCOMES.items())[:1]))
    folder = settings.output_dir
    manifest = read_json(folder / layout.MANIFEST)
    manifest["scans"][0]["series"] = series
    write_json(folder / layout.MANIFEST, manifest)
    text = " ".join(_general_methods(folder, settings, read_tsv(folder / layout.SCAN_QC), False))
    assert ("dcm2niix" in text) == (REFERENCES["Li et al. 2016"] in cited_in(text)) == bool(series)


def test_the_report_counts_failures_and_their_kinds_but_names_no_one(results, open_page):
    page = open_page(results / layout.REPORT_PAGE)
    assert "1 of 8 scans failed and gave no features: 1 T1." in page.inner_text("#overview")
    assert "T1\t7\t3\t2\t1\t1" in page.inner_text("#cohort")
    assert "the same image appears more than once\t1" in page.inner_text("#cohort")
    assert "overrides: {exclude: 1, t1 mask: 1}" in page.text_content("pre")
    assert not re.findall(
        r"Ann1|Bob2|Cat3|Dan4|Eve5|Gus7|secret|\.nii|my scans|<img|imulated data", page.content()
    )


def test_only_a_scan_that_was_used_despite_a_failure_is_said_to_be_kept_by_hand():
    reasons = ["Reinstated, although it moved.", None, "Excluded."]
    scans = pd.DataFrame({"status": ["warn", "ok", "excluded"], "reason": reasons})
    first, kept = _quality(scans)
    assert first.startswith("Of 3 scans, 1 was excluded and 0 failed")
    assert kept == "Of those, 1 was kept by hand after failing a check."
    assert len(list(_quality(scans[1:]))) == 1


def test_of_two_installations_the_version_is_that_of_the_one_in_use(tmp_path, monkeypatch):
    (tmp_path / "numpy-0.1.dist-info").mkdir()
    (tmp_path / "numpy-0.1.dist-info/METADATA").write_text("Name: numpy\nVersion: 0.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert _versions()["numpy"] == "0.1"


def test_reasons_are_counted_by_their_codes_whatever_their_words():
    codes = ["cut_off", "cut_off,blurred"]
    scans = pd.DataFrame({"modality": "t1", "status": "warn", "reason": "the warp folds.nii", "codes": codes})
    (table,) = reason_table(scans)
    assert table.columns["Reason"] == texts(["the scan cuts off part of the brain", Fault.BLURRED.words])
    assert table.columns["Scans"] == counts([2, 1])


@pytest.mark.parametrize(
    ("config", "said", "unsaid"),
    [
        (
            {},
            ["Van Leemput", "CerebrA", "in the pons", "corrected for motion"],
            ["SyN", "myloid", "smoothed"],
        ),
        (
            {
                "imaging": {"engine": "ants"},
                "atlases": ["aal90"],
                "pet": {"reference": "none", "grey_only": True},
            },
            ["SyN", "Atropos", "units of each image", "grey matter of each region"],
            ["Van Leemput", "CerebrA", "SUVR"],
        ),
    ],
)
def test_the_methods_text_follows_what_ran_and_lists_what_it_cites(tmp_path, config, said, unsaid):
    settings = scanned(tmp_path, OUTCOMES, **config)
    write_report(settings.output_dir, settings, has_scans=True)
    page = (settings.output_dir / layout.REPORT_PAGE).read_text()
    text, references = page.partition('id="methods"')[2].partition("</section>")[0].split("References")
    assert [words for words in said + unsaid if words in text] == said
    cited = set(re.findall(r"(?:Van )?[A-Z][\w-]+ et al\. \d{4}", text))
    assert cited == {citation for citation, reference in REFERENCES.items() if reference[:25] in references}
