"""The page on which scans are reviewed."""

import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from report.scanned import MARKUP, OUTCOMES, SCROLLS_SIDEWAYS, scanned

from neurofuse import layout
from neurofuse.cohort.build import build_cohort
from neurofuse.cohort.store import load_manifest
from neurofuse.errors import InputError
from neurofuse.files import write_json
from neurofuse.imaging.qc.limits import CHECKS
from neurofuse.planning.jobs.pages import review_request
from neurofuse.planning.launch import config_files
from neurofuse.planning.plan import NEW, STUDY, Plan
from neurofuse.planning.validation import validated_cohorts
from neurofuse.report.qc.figures import TITLES, in_words, places_of
from neurofuse.report.qc.page import write_qc_page
from neurofuse.settings.config_files import read_config
from neurofuse.settings.load import load_settings

MOVED = {("Hal8", "t1"): ("failed", "Motion (ripple_percent 9.31)", {"ripple_percent": 9.31}, "motion")}
OVERRIDES = {"sub-Eve5": {"t1": {"exclude": True}}, "sub-Fay6": {"t1": {"reinstate": True}}}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    output_dir = scanned(tmp_path_factory.mktemp("qc"), OUTCOMES | MOVED, overrides=OVERRIDES).output_dir
    write_qc_page(output_dir)
    return output_dir


@pytest.fixture
def page(results, open_page):
    return open_page(results / layout.QC_PAGE)


def listed(page):
    return [name.removeprefix("sub-") for name in page.locator("#scans tr:visible a").all_text_contents()]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_scans_are_listed_by_status_and_then_by_nearness_to_a_limit(page):
    assert listed(page)[:5] == ["Hal8", "Dan4", "Cat3", "Gus7", "Bob2"]
    assert listed(page)[8:] == ["Eve5"]


def test_scans_can_be_filtered_by_status_kind_and_words_but_not_by_a_figures_digits(page):
    page.select_option("[name=kind]:is(select)", "fdg")
    assert listed(page) == ["Ann1"]
    page.select_option("[name=kind]:is(select)", "")
    page.uncheck("[value=ok]")
    assert page.text_content("[name=shown]") == "5 of 9 scans"
    for words, found in {"DUPLICATE": ["Gus7"], "3": ["Cat3"], "0.7": []}.items():
        page.fill("[type=search]", words)
        assert listed(page) == found


def test_the_table_sorts_by_any_figure_with_empty_cells_last(page):
    page.select_option("select[name=figure]", "template_fit")
    page.click("th [name=figure]")
    assert listed(page)[:2] == ["Cat3", "Bob2"]
    page.click("th [name=figure]")
    assert listed(page)[0] == "Fay6"
    page.click("th [name=name]")
    assert listed(page) == sorted(listed(page))


def test_markup_is_text_and_a_figure_is_set_against_the_cohort(page):
    assert MARKUP in page.text_content("#scans")
    assert page.locator("mark").all_text_contents() == ["9.31", "0.7"]
    page.click("text=sub-Dan4")
    assert "Dan4 <b>t1.nii" in page.inner_text("aside")
    assert page.is_hidden("#picture img")
    press(page, "ArrowRight")
    assert page.inner_text("#figures").split("\n")[-2:] == ["Fit to the template: 0.7", "the lowest"]


def test_marks_survive_a_reload_and_the_next_run_takes_them(page, results, tmp_path, monkeypatch):
    page.click("#start")
    press(page, "a")  # a failed scan is not let in by the key that accepts the others
    assert page.inner_text("#name") == "sub-Hal8 · T1"
    press(page, "r", "r", "ArrowRight", "x", "a", "x", "ArrowLeft", "u")
    page.reload()
    assert page.text_content("#tally") == "3 accepted, 2 excluded, 4 to review"
    with page.expect_download() as saved:
        page.click("#export")
    saved.value.save_as(tmp_path / saved.value.suggested_filename)

    monkeypatch.chdir(tmp_path)
    earlier = {
        "scans": str(results.parent / "my scans.tsv"),
        "overrides": {"sub-Cat3": {"t1": {"reinstate": True}}, "sub-Gus7": {"t1": {"exclude": True}}},
    }
    Path("config.yaml").write_text(yaml.safe_dump(earlier))
    scans = build_cohort(load_settings(read_config(config_files([])))).scans
    assert '# Accepted: "sub-Gus7" t1' in Path("review.yaml").read_text()  # which undoes no exclusion
    assert {scan.name for scan in scans if scan.status == "excluded"} == {"sub-Cat3", "sub-Eve5", "sub-Gus7"}
    assert {scan.name for scan in scans if scan.reinstated} == {"sub-Fay6", "sub-Hal8"}


def test_another_studys_page_has_its_own_marks_and_a_copy_shows_its_overlays(page, results):
    page.click("text=sub-Bob2")
    press(page, "x")
    shutil.copytree(results / layout.REPORT, copy := results / layout.REPORT / "a copy")
    page.goto((copy / "qc.html").as_uri())
    assert page.text_content("#tally") == "1 accepted, 1 excluded, 7 to review"
    page.click("text=sub-Bob2")
    assert (
        page.locator("#picture img").evaluate("image => image.decode().then(() => image.naturalWidth)")
        == 1100
    )


def test_an_old_mark_gives_way_to_a_later_exclusion(tmp_path, open_page):
    outcomes = {key: OUTCOMES[key] for key in [("Bob2", "t1")]}
    write_qc_page(output_dir := scanned(tmp_path, outcomes).output_dir)
    page = open_page(output_dir / layout.QC_PAGE)
    page.click("#start")
    press(page, "a")
    write_qc_page(scanned(tmp_path, outcomes, overrides={"sub-Bob2": {"exclude": True}}).output_dir)
    page.reload()
    assert page.text_content("#tally") == "0 accepted, 1 excluded, 0 to review"
    page.click("#start")
    press(page, "a")
    assert page.text_content("#tally") == "1 accepted, 0 excluded, 0 to review"


@pytest.mark.parametrize(
    ("cohort", "name", "kept"),
    [
        (STUDY, "review.yaml", {"sub-Away": "t1", "sub-Moved": "t1", "sub-Bob2": "fdg"}),
        (NEW, "review-new.yaml", {"sub-New": "t1", "sub-Bob2": "fdg"}),
    ],
)
def test_each_cohort_saves_its_own_marks_with_those_of_its_scans_that_are_away(
    results, tmp_path, open_page, cohort, name, kept
):
    """Bob2's PET is in neither cohort's records, and Moved went from the study to the new people."""
    folder = shutil.copytree(results, tmp_path / "predict")  # a study's folder may have that name too
    for prefix, person in ((STUDY, "sub-Away"), (STUDY, "sub-Moved"), (NEW, "sub-New")):
        write_json(folder / prefix / layout.scan_record(person, "t1", "overlay"), {})
    mark = {"exclude": True, "reinstate": False}
    away = {f"sub-{each}": {"t1": mark} for each in ("Away", "Moved", "New", "Waiting")}
    overrides = OVERRIDES | away | {"sub-Bob2": {"fdg": mark}}
    settings = {"scans": results.parent / "my scans.tsv", "output_dir": folder, "overrides": overrides}
    study = load_manifest(folder)
    new = [
        replace(study.scans[0], participant_id=each, modality="t1") for each in ("sub-Moved", "sub-Waiting")
    ]
    cohorts = {
        STUDY: SimpleNamespace(manifest=study),
        NEW: SimpleNamespace(manifest=replace(study, scans=new)),
    }
    plan = Plan(load_settings(settings), cohorts)
    request = review_request(plan, cohort)
    write_qc_page(folder, request["review"], request["earlier_marks"])
    page = open_page(folder / layout.QC_PAGE)
    with page.expect_download() as saved:
        page.click("#export")
    assert saved.value.suggested_filename == name
    marks = yaml.safe_load(saved.value.path().read_text())["overrides"]
    assert {key: marks[key] for key in marks.keys() - OVERRIDES.keys()} == {
        key: {kind: mark} for key, kind in kept.items()
    }


def test_a_mark_is_refused_where_it_would_reach_a_namesake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("study", "new"):
        Path(f"{name}.nii").touch()
        Path(f"{name}.csv").write_text(f"participant_id,t1\n1,{name}.nii\n")
    config = {"scans": "study.csv", "overrides": {"sub-1": {"t1": {"exclude": True}}}}
    assert len(validated_cohorts(load_settings(config | {"predict": {"scans": "study.csv"}}))) == 2
    with pytest.raises(InputError, match="each have their own scan"):
        validated_cohorts(load_settings(config | {"predict": {"scans": "new.csv"}}))


def test_on_a_phone_nothing_is_off_the_screen(page):
    page.set_viewport_size({"width": 375, "height": 667})
    page.click("text=The automatic checks")
    assert page.evaluate(SCROLLS_SIDEWAYS) == 0
    page.click("text=sub-Bob2")
    box = page.locator("aside [name=exclude]").bounding_box()
    assert box["x"] + box["width"] <= 375
    assert box["y"] + box["height"] <= 667


def test_a_value_is_placed_among_the_others():
    assert places_of(pd.Series(range(41))).iloc[[0, 1, 4, 20, 38, 40]].tolist() == [
        "the lowest",
        "lower than 97% of the others",
        "typical",
        "typical",
        "higher than 95% of the others",
        "the highest",
    ]
    assert set(places_of(pd.Series([1.0] * 30))) == {"the same in every scan"}


def test_every_check_has_plain_words():
    assert {check.figure for check in CHECKS} <= set(TITLES)
    assert not [words for check in CHECKS for words in in_words(check)[2:4] if "inf" in words]


def test_overlays_are_copied_where_they_cannot_be_linked(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    output_dir = scanned(tmp_path, dict(list(OUTCOMES.items())[:1])).output_dir
    write_qc_page(output_dir)
    (copy,) = (output_dir / layout.QC_OVERLAYS).iterdir()
    assert copy.read_bytes() == (output_dir / "work/sub-Ann1/t1_overlay.jpg").read_bytes()
