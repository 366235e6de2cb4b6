"""report/index.html, from a real analysis whose names are full of markup."""

import re
import shutil
from datetime import date
from io import StringIO
from urllib.parse import unquote
from xml.etree import ElementTree

import pandas as pd
import pytest
from evaluation import cohorts
from evaluation.cohorts import ANALYSIS, REGIONS, Run, make_visits, write_inputs
from PIL import Image
from report.scanned import SCROLLS_SIDEWAYS

from neurofuse import layout
from neurofuse.cohort.visits.loading import Visits
from neurofuse.evaluation.table_formats import METRICS
from neurofuse.files import read_tsv
from neurofuse.report.study.page import write_report
from neurofuse.settings.load import load_settings

ILL = "<b>$\\ill$</b>"
COLUMN = "<img src=x onerror=alert(1)>"
SITE = "</table><script>alert(2)</script>"
FORMULA = "=1+1"
STUDY = {
    "norms": {},
    "title": "<i>Title</i> & more",
    "positive": [ILL],
    "negative": ["01"],
    "include": {"participant_id": [f"sub-{number:03d}" for number in range(58)], "sex": ["F", "M"]},
    "methods": ["ttest_svm", "mk_svm", {"method": "slpd", "grid": {"lambda1": 1000}}],
    "adjust": ["age"],
    "sweeps": {
        "line": {"methods": ["mk_svm"], "over": {"weights": [{"gm": 1}, {"gm": 0.5}]}, "retune": False},
        "words": {"methods": ["mk_svm"], "over": {"balanced": [True, False]}, "retune": False},
        "map": {"methods": ["ttest_svm"], "over": {"top_k": [1, 2], "p_value": [0.5, 1]}, "retune": False},
    },
    "timing": True,
    "permutations": 2,
    "canonical_correlations": ["gm", "fdg"],
    "selection_counts": {"method": "ttest_svm", "per_class": 10, "draws": 3},
    "source": "Jie et al. 2015",
    "published": [{"item": "Table 2", "method": "mk_svm", "accuracy": 0.9165}],
}


def reported(folder, visits, study):
    run = Run(folder, visits, **study)
    write_report(run.output_dir, load_settings(run.config), has_scans=False)
    run.page = run.output_dir / layout.REPORT_PAGE
    run.figures = run.output_dir / layout.REPORT_FIGURES / "study"
    return run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    visits = make_visits(effect=0.9, without_pet=6)
    info = visits.info.replace(
        {"diagnosis": {"AD": ILL, "CN": "01"}, "site": {"north": SITE, "south": FORMULA}}
    )
    info.iloc[0, info.columns.get_loc("site")] = "the hermit's cave"
    blocks = {name: block.rename(columns={REGIONS[0]: COLUMN}) for name, block in visits.modalities.items()}
    return reported(tmp_path_factory.mktemp("secret"), Visits(info, blocks), STUDY)


@pytest.fixture(scope="module")
def mailed(run, tmp_path_factory):
    """As it arrives by mail: the one file, with nothing beside it."""
    return shutil.copy(run.page, tmp_path_factory.mktemp("mail") / "mailed.html")


@pytest.fixture(scope="module")
def page(mailed, open_shared_page):
    """For the tests that only read it."""
    return open_shared_page(mailed)


def rows(page, title):
    table = page.get_by_label(title, exact=True)
    return [row.locator("td").all_text_contents() for row in table.locator("tbody tr").all()]


def words_in(svg):
    return [text.text for text in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_the_first_screen_says_who_was_analysed_how_each_method_did_and_what_failed(run, page):
    first, own = page.locator("#overview"), run.table("metrics").set_index("method")
    text = first.inner_text()
    assert f"{date.today():%B %Y}. 60 people, with tables of grey-matter volume and FDG PET." in text
    assert "1 analysis, with 3 methods." in text
    assert f"{STUDY['title']}: Single-task discriminant (SLPD) " in first.locator(".failed").inner_text()
    assert f"54 people were analysed: 27 01 and 27 {ILL}." in text
    assert (
        "6 of the cohort's 60: not among the chosen values of participant_id (2); had no FDG PET (4)." in text
    )
    for method, name in {"ttest_svm": "T-test + SVM", "mk_svm": "Multi-kernel SVM"}.items():
        assert "{auc:.3f} ({auc_low:.3f} to {auc_high:.3f}) for ".format(**own.loc[method]) + name in text
    box = first.bounding_box()
    assert box["y"] + box["height"] < page.viewport_size["height"]


def test_the_tables_show_the_analysis_s_own_numbers(run, page):
    own = run.table("metrics", method="mk_svm").iloc[0]
    name, *shown = rows(page, "Performance")[1]
    assert (name, shown.pop(-2)) == ("Multi-kernel SVM", str(int(own["n"])))
    for cell, metric in zip(shown, ["auc", *METRICS[:-1], "auc_within_sites"], strict=True):
        assert cell == f"{own[metric]:.3f} ({own[f'{metric}_low']:.3f} to {own[f'{metric}_high']:.3f})"
    assert rows(page, "Beside the figures of Jie et al. 2015") == [
        ["Table 2", "Multi-kernel SVM", "0.9165", f"{own['accuracy']:.3f}"]
    ]
    best = run.table("regions", method="ttest_svm", modality="fdg").iloc[0]
    selected = {row[0]: row for row in rows(page, "Regions that T-test + SVM selected most often")}
    _, frequency, _, effect, _ = selected[f"{best['region']} (FDG PET)"]
    assert frequency == "{frequency:.0%} (shuffled {frequency_shuffled:.0%})".format(**best)
    assert effect.replace("\N{MINUS SIGN}", "-") == f"{best['effect_size']:.2f}"
    missed = run.table("confusion", method="ttest_svm", label=ILL, predicted="01").iloc[0]
    assert rows(page, "Confusion matrix of T-test + SVM")[1][:2] == [
        ILL,
        "{people:.1f} ({share:.0%})".format(**missed),
    ]
    feature = run.table("groups").sort_values("p_value").iloc[0]
    means = [cell.replace("\N{MINUS SIGN}", "-") for cell in rows(page, "Features that differ most")[0][3:5]]
    assert means == [f"{feature[f'mean_{group}']:.3g}" for group in ("01", ILL)]


def test_a_click_sorts_by_value_and_a_failed_method_stays_last(run, mailed, open_page):
    page = open_page(mailed)
    table = page.get_by_label("Performance", exact=True)
    expected = [f"{value:.3f}" for value in run.table("metrics")["auc"].dropna().sort_values()]
    for order in (expected[::-1], expected):
        table.get_by_role("button", name="AUC").first.click()
        assert [row[1].split()[0] for row in rows(page, "Performance")] == [*order, "\N{EN DASH}"]


def exhibit(page, title):
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    return page.locator(".exhibit", has=page.locator(f"[aria-label='{title}'], [alt='{title}']"))


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def test_a_table_downloads_as_numbers_and_copies_with_text_as_text(run, mailed, open_page):
    page = open_page(mailed)
    button = exhibit(page, "Calibration slope and intercept").locator("button.tsv")
    table, own = pd.read_csv(downloaded(page, button), sep="\t"), run.table("metrics", status="ok")
    for end, suffix in {"": "", ", low": "_low", ", high": "_high"}.items():
        expected = own[f"calibration_intercept{suffix}"].tolist()
        assert table[f"Calibration intercept{end}"].tolist() == pytest.approx(expected, abs=0.005)

    page.evaluate(
        "addEventListener('copy', e => copied = ['plain', "
        "'html'].map(k => e.clipboardData.getData(`text/${k}`)))"
    )
    sites = exhibit(page, "Results by site")
    sites.locator("button.copy").click()
    text, html = page.evaluate("copied")
    page.set_viewport_size({"width": 375, "height": 667})  # where the table is stacked
    page.evaluate("copied = null")
    sites.locator("button.copy").click()
    assert page.evaluate("copied") == [text, html]
    pasted = pd.read_csv(StringIO(text), sep="\t")
    assert set(pasted["Site"]) == {SITE, f"'{FORMULA}"}
    assert pasted["AUC"].str.fullmatch(r"\d\.\d{3} \(\d\.\d{3} to \d\.\d{3}\)").all()
    assert "&lt;script&gt;" in html
    assert f"\t'{FORMULA}\t" in downloaded(page, sites.locator("button.tsv")).read_text("utf-8")


def test_in_print_nothing_is_folded_or_clipped(mailed, open_page):
    page = open_page(mailed)
    page.set_viewport_size({"width": 700, "height": 1000})  # A4, less its margins
    page.emulate_media(media="print")
    assert page.locator("details:not([open])").count() > 10
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("table:visible, img:visible").count() == page.locator(".exhibit").count()
    assert page.evaluate(SCROLLS_SIDEWAYS) == 0
    assert page.locator("thead:visible").count() == page.locator("table").count()


def test_on_a_phone_the_results_are_on_screen(mailed, open_page):
    page = open_page(mailed)
    page.set_viewport_size({"width": 375, "height": 667})
    results = page.locator(".finding dd").nth(2).bounding_box()
    assert results["y"] + results["height"] < 667
    auc = exhibit(page, "Performance").locator("td").nth(1)  # which unfolds everything
    assert auc.evaluate("cell => getComputedStyle(cell, '::before').content") == '"AUC"'
    assert page.evaluate(SCROLLS_SIDEWAYS) == 0


def test_markup_is_shown_as_text_on_the_page_and_in_figures(run, page):
    shown = page.text_content("main")
    assert all(text in shown for text in (ILL, COLUMN, SITE, STUDY["title"]))
    assert page.locator("script").count() == 1
    assert f"Predicted probability of {ILL}" in words_in(run.figures / "calibration.svg")
    headings = page.get_by_label("Demographics", exact=True).locator("th").all_text_contents()
    assert headings == ["Characteristic", "Group 01", f"Group {ILL}", "p"]


def test_every_figure_loads_and_downloads_as_the_files_beside_the_page(run, mailed, open_page):
    page = open_page(mailed)
    expected = (
        "calibration canonical_correlations decision_curve flow performance roc selection_counts timing"
    )
    expected += " groups sweep-line sweep-map sweep-words"
    assert {path.stem for path in run.figures.glob("*.svg")} == set(expected.split())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 12
    for name in ("roc.svg", "roc.tsv"):
        saved = downloaded(page, page.locator(f"[download='study_{name}']"))
        assert saved.read_bytes() == (run.figures / name).read_bytes()
    drawn = Image.open(downloaded(page, page.locator("[value='study_roc.png']")))
    assert drawn.size == pytest.approx(Image.open(run.figures / "roc.png").size, rel=0.01)
    assert drawn.convert("L").getextrema() == (0, 255)
    pd.testing.assert_frame_equal(read_tsv(run.figures / "roc.tsv"), run.table("roc"))


def test_the_page_names_no_person_path_or_tiny_group_and_does_not_say_simulated(run):
    text = unquote(run.page.read_text())
    assert not re.findall(r"sub-0\d\d|secret|participants\.tsv|hermit|Simulated data|>simulated<", text)
    assert "chosen values of participant_id and sex F or M" in text


def test_the_people_shown_are_those_analysed(run, page):
    """Of the 58 included, 4 lack PET, and the one method that could use them failed."""
    assert rows(page, "Demographics")[0] == ["People", "27", "27", ""]
    assert {"Had no FDG PET: 4", "Analysed: 54", "01: 27"} < set(words_in(run.figures / "flow.svg"))
    text = page.inner_text("#methods")
    assert text.count("n\xa0=\xa027") == 2
    assert "4 people had no FDG PET, so 54 were analysed." in text


def test_the_methods_text_has_what_ran_and_not_what_failed(page):
    text = page.inner_text("#methods")
    assert "t-test selection" in text
    assert "2 repeats of 3-fold cross-validation" in text
    assert "adjusted for age (in grey-matter volume and FDG PET)" in text
    assert "(SLPD) could not be run" in text
    assert not re.findall("linear programming|ComBat|deepbet", text)


def test_classes_given_as_lists_of_people_are_renamed(tmp_path):
    visits = make_visits(20)
    people = list(visits.info.index.unique("participant_id"))
    visits.info["code"] = people
    run = reported(tmp_path, visits, {"label": "code", "positive": people[::2], "negative": people[1::2]})
    assert not re.findall(r"sub-0\d\d", unquote(run.page.read_text()))
    assert "positive: 10" in words_in(run.figures / "flow.svg")


def test_a_report_is_made_when_every_method_failed(tmp_path):
    visits = make_visits(20)
    del visits.info["age"], visits.info["site"]
    run = reported(tmp_path, visits, {"methods": STUDY["methods"][-1:]})
    assert "20 people had an outcome, but no method could be run." in run.page.read_text()
    assert [path.name for path in run.figures.glob("*.svg")] == ["flow.svg"]


def test_a_simulated_study_over_time_says_so_on_every_table_and_figure(tmp_path, open_page, monkeypatch):
    monkeypatch.setattr(cohorts, "write_inputs", lambda *given: write_inputs(*given) | {"simulated": True})
    years = [make_visits(40, seed=year) for year in range(3)]

    def stacked(tables):
        by_year = {f"ses-M{12 * year:03d}": table.droplevel(1) for year, table in enumerate(tables)}
        return pd.concat(by_year, names=["session_id"]).swaplevel().sort_index()

    info = stacked([years[0].info.assign(years=year, score=year * years[0].info["age"]) for year in range(3)])
    visits = Visits(
        info, {name: stacked([each.modalities[name] for each in years]) for name in ANALYSIS["modalities"]}
    )
    study = {"label": "score", "positive": None, "negative": None, "slope": {}, "by_year": True}
    run = reported(tmp_path, visits, study)
    page = open_page(run.page)
    assert page.locator(".exhibit").count() == page.locator(".exhibit .tag").count() > 8
    page.locator("footer").scroll_into_view_if_needed()
    assert page.locator(".banner").bounding_box()["y"] == 0
    assert {"by_year", "slope_correlations"} < {path.stem for path in run.figures.iterdir()}
    for svg in run.figures.glob("*.svg"):
        assert "Simulated data" in words_in(svg)
        assert read_tsv(svg.with_suffix(".tsv"))["simulated"].all()
