import base64
import html
import io
import re
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from evaluation.cohorts import Run, make_visits, write_inputs
from evaluation.test_prediction import RELEASED_MODEL
from PIL import Image
from report.scanned import MARKUP, scanned

from neurofuse import layout
from neurofuse.cohort.build import build_cohort
from neurofuse.cohort.store import freeze
from neurofuse.cohort.visits.loading import load_visits
from neurofuse.evaluation.outcomes.outcome import Classes, Target, TimeToEvent
from neurofuse.evaluation.predict.apply_models import predict
from neurofuse.evaluation.predict.external_test import learnt_from
from neurofuse.evaluation.predict.known_outcomes import NOT_AT_RISK
from neurofuse.evaluation.predict.model_card import load_with_card
from neurofuse.files import read_tsv, write_json, write_tsv
from neurofuse.imaging.atlas.lookup import region_table
from neurofuse.report.patient.charts import centile_chart, centiloid_scale
from neurofuse.report.patient.percentiles import Percentiles
from neurofuse.report.patient.scans import Scans
from neurofuse.report.patient.verdicts import Visit, shown_predictions, verdict
from neurofuse.report.patient.wording import interval_text, percentile_text
from neurofuse.settings.load import load_settings
from neurofuse.steps import patient_pages

USUAL, FAR_OFF, YOUNG, WITHOUT_PET = (f"sub-00{number}" for number in range(4))


def with_regions(folder, visits):
    """Both tables are of the dkt atlas, and FDG has 40 regions."""
    gm, fdg = visits.modalities.values()
    gm["Left-Hippocampus"], gm["Right-Hippocampus"] = (3500 + 400 * gm.pop(f"region{n}") for n in (0, 1))
    fdg.rename(columns={"region0": MARKUP}, inplace=True)
    cortex = [name for name in region_table(folder, "dkt").values() if name.startswith("ctx-")][-32:]
    noise = np.random.default_rng(len(fdg)).normal(size=(len(fdg), 32))
    fdg[cortex] = noise + 0 * fdg[[MARKUP]].to_numpy()  # and none for someone with no PET
    write_json(folder / "gm.json", {"format_version": 1, "atlas": "dkt"})
    write_json(folder / "fdg.json", {"format_version": 1, "atlas": "dkt", "reference": "pons"})
    return visits


def pages_for(folder, visits, models):
    settings = load_settings(write_inputs(folder, visits))
    freeze(build_cohort(settings), folder / layout.NEW_COHORT)
    request = [], list(map(str, models)), list(visits.modalities), ["roi93"]
    predict(folder, *request)
    patient_pages.main(folder, *request, titles={"study": MARKUP})
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, protocol = tmp_path_factory.mktemp("study"), {"folds": 3, "repeats": 1}
    visits = with_regions(folder, make_visits(80, without_pet=8))
    run = Run(folder, visits, methods=["ensemble"], protocol=protocol, norms={}, contributions=False)
    # Away from its analysis, since the new people have the same ids.
    return Path(shutil.copy(run.output_dir / layout.saved_model("study", "ensemble"), folder))


@pytest.fixture(scope="module")
def card(model):
    return load_with_card(model)[1]


def write_centiloid(folder, person, session=None):
    row = {"participant_id": person, "session_id": session, "centiloid": 27.04, "amyloid_positive": 0}
    write_tsv(folder / layout.PET_FEATURES, pd.DataFrame([row]))
    write_json(
        folder / layout.sidecar(layout.PET_FEATURES), {"columns": {"amyloid_positive": {"threshold": 30}}}
    )


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    outcomes = {
        ("000", "t1"): ("warn", "The same image as sub-Bob t1", {"template_fit": 0.9}, "duplicate"),
        ("000", "fdg"): ("ok", "", {"pet_fit": 0.9}),
        ("000", "amyloid"): ("ok", "", {"pet_fit": 0.9}),
        ("Bob", "t1"): ("ok", "", {}),
        ("Bob", "amyloid"): ("failed", "/secret/place is unreadable", {}, "unreadable"),
    }
    folder = scanned(tmp_path_factory.mktemp("scans"), outcomes).output_dir
    write_centiloid(folder, USUAL)
    return Scans(folder)


@pytest.fixture(scope="module")
def results(model, scans, tmp_path_factory):
    folder = tmp_path_factory.mktemp("new")
    new = with_regions(folder, make_visits(4, without_pet=1, seed=1))
    new.info["age"] = [72, 72, 40, 72]
    gm, fdg = new.modalities.values()
    fdg.loc[USUAL] = 1.0  # as from a low reference
    fdg.loc[USUAL, [MARKUP, "ctx-rh-middletemporal"]] = -2.7, 3.5
    gm.loc[USUAL, ["Left-Hippocampus", "Right-Hippocampus"]] = 2500, 3900
    gm.loc[FAR_OFF] = gm.loc[[FAR_OFF]].to_numpy() * 1000
    with patch("neurofuse.report.patient.page.Scans", return_value=scans):
        return pages_for(folder, new, [model])


def words(results, person):
    body = (results / layout.patient_page(person)).read_text().partition("<main>")[2]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())


def test_the_page_gives_the_tables_numbers_and_what_they_rest_on(results, card):
    text = words(results, USUAL)
    probability = read_tsv(results / layout.NEW_PREDICTIONS)["probability"][0]
    assert re.search(r"Probability of AD (?:over )?(\d+)%", text)[1] == f"{min(100 * probability, 99):.0f}"
    assert f"AUC {card.validation['figures']['auc']:.2f} (95% CI" in text
    assert all(part in text for part in ("80 people (40 CN, 40 AD)", "50% are AD", "For research only"))
    z = read_tsv(results / layout.NEW_Z_SCORES).query("participant_id == @USUAL").set_index("modality")
    value, percentile = z.loc["both sides", ["value", "percentile"]]
    assert f"Hippocampus both sides, {value / 1000:.3g} mL {percentile_text(percentile)} percentile" in text
    least, most = map(int, re.search(r"percentile could be the (\d+).. to the (\d+)", text).groups())
    assert least < percentile < most
    assert "It allows for age and sex. It ignores head size. It rests on 36 to 40 controls (CN)." in text
    low, high = ((sign * z.loc["fdg", "z_score"] > 1.645).sum() for sign in (-1, 1))
    assert f"{low + high} of 40 ({low} low, {high} high), where chance gives about 4." in text
    assert "Most of the brain is on the high side" in text
    assert text.count("or just low uptake in the reference region (pons)") == 2  # and on the brain
    assert "A healthy person has about 1 below the 1st" in text
    assert "Centiloid 27.0 Negative: below 30" in text
    assert "the same image appears more than once" in text
    assert set(re.findall(r"sub-\d+", (results / layout.patient_page(USUAL)).read_text())) == {USUAL}


@pytest.mark.parametrize(
    ("person", "reason"),
    [(FAR_OFF, "far outside"), (YOUNG, "This person is 40"), (WITHOUT_PET, "which this visit lacks")],
)
def test_someone_unlike_the_training_data_gets_the_reason_in_place_of_a_probability(results, person, reason):
    assert read_tsv(results / layout.NEW_PREDICTIONS)["probability"].notna().all()
    assert reason in words(results, person)
    assert "Probability" not in words(results, person)
    assert reason in read_tsv(results / layout.PATIENT_PAGE_LIST).set_index("participant_id").withheld[person]


def test_a_released_model_gives_a_class_and_claims_no_more(tmp_path):
    new = make_visits(2, seed=1)
    new.modalities["amyloid"] = new.modalities.pop("fdg")
    new.info["amyloid_tracer"] = "florbetapir"
    pages_for(tmp_path, new, [RELEASED_MODEL])
    for person, group in (("sub-000", "AD"), ("sub-001", "CN")):
        text = words(tmp_path, person)
        assert f"More like the group {group}" in text
        assert all(part in text for part in ("gives no probability", "no record of how well", "no norms"))
        assert "%" not in text


ROW = {"modalities": "gm+fdg", "outlier": False, "note": "", "score": 24.26, "probability": 0.3}
ROW |= {"predicted": "AD", "probability_CN": 0.001, "probability_MCI": 0.699, "probability_AD": 0.3}
VISIT = Visit(72, "F", ["gm", "fdg"], {})
CONVERSION = {"label": "DX", "negative": ["MCI"], "positive": ["AD"], "conversion": {"months": 18}}


@pytest.mark.parametrize(
    ("outcome", "labelling", "answers", "said"),
    [
        (Target("MMSE", ["all"]), {"target": "MMSE"}, {"Predicted MMSE": "24.3"}, "no test result"),
        (
            TimeToEvent("CDR", ["censored", "converted"], 3),
            {"time_to": {"label": "CDR", "from": [0], "to": [1, 2]}},
            {"Risk of CDR 1 or 2 within 3 years": "30%"},
            "only for someone whose CDR is 0, and has never been 1 or 2",
        ),
        (
            TimeToEvent("DX", ["censored", "converted"], 1),
            None,
            {"Risk of converting within 1 year": "30%"},
            "50%",
        ),
        (Classes("DX", ["stable", "AD"]), CONVERSION, {"Risk of AD within 18 months": "30%"}, "DX is MCI"),
        (
            Classes("DX", ["CN", "MCI", "AD"]),
            None,
            {"Probability of CN": "under 1%", "Probability of MCI": "70%", "Probability of AD": "30%"},
            "classes this person as AD, though that is not the likeliest",
        ),
    ],
)
def test_each_kind_of_outcome_has_its_answer(card, outcome, labelling, answers, said):
    cohort = card.cohort | {"classes": dict.fromkeys(outcome.classes, 9)}
    found = verdict(
        pd.Series(ROW), replace(card, outcome=outcome, labelling=labelling, cohort=cohort), "", VISIT
    )
    assert {each.label: each.text for each in found.answers} == answers
    assert said in found.meaning + found.performance


@pytest.mark.parametrize(
    ("estimate", "ends", "shown", "caution"),
    [
        (31.81, {"highest": 30}, "30 or more", "gave 31.8, but no one it learnt from had more than 30."),
        (-0.4, {"lowest": 0, "highest": 18}, "0 or less", "gave \N{MINUS SIGN}0.4, but"),
        (20, {"lowest": 24, "highest": 30}, "24 or less", "no one it learnt from had less than 24."),
        (30.01, {"highest": 30}, "30", ""),
        (3, {"highest": 30}, "3", ""),
        (31.81, {}, "31.8", ""),
        (31.81, None, "31.8", ""),  # a model saved without its ends
    ],
)
def test_a_predicted_score_beyond_all_in_training_is_given_as_a_bound(card, estimate, ends, shown, caution):
    of_score = replace(card, outcome=Target("MMSE", ["all"]), scale_ends=ends, validation=None)
    found = verdict(pd.Series(ROW | {"score": estimate}), of_score, "", VISIT)
    assert [each.text for each in found.answers] == [shown]
    assert [caution in each for each in found.cautions] == [True] * bool(caution)


@pytest.mark.parametrize(
    ("row", "visit", "reason"),
    [
        ({"probability": np.nan, "note": NOT_AT_RISK}, {}, NOT_AT_RISK),
        ({}, {"sex": "M"}, "This person's sex is M, and the model learnt only from people of sex F."),
        ({}, {"modalities": ["gm"], "scans": {"fdg": "failed"}}, "The FDG PET scan failed its checks"),
        ({}, {"modalities": ["gm"], "scans": {"fdg": "excluded"}}, "The FDG PET scan was excluded"),
    ],
)
def test_the_one_reason_takes_the_place_of_an_answer(card, row, visit, reason):
    of_women = replace(card, cohort=card.cohort | {"sex": {"F": 80}})
    found = verdict(pd.Series(ROW | row), of_women, "", replace(VISIT, **visit))
    assert ([each[: len(reason)] for each in found.withheld], found.answers) == ([reason], [])


def test_someone_whom_the_model_learnt_from_is_told_apart(model, card):
    visits, own = make_visits(82), replace(card, saved_at=None)
    assert list(learnt_from(model.parent / "results", own, visits)) == list(visits.info.index[:80])
    assert "too sure" in verdict(pd.Series(ROW), card, "", replace(VISIT, trained=["study"])).cautions[-1]


def test_a_table_named_tau_is_not_called_pet(card):
    found = verdict(pd.Series(ROW), replace(card, regions={"tau": []}, provenance={"tau": {}}), "", VISIT)
    assert found.withheld == ["The model uses tau, which this visit lacks."]
    assert found.model.endswith("It uses tau.")


def test_controls_who_may_be_patients_are_a_last_resort(results, card):
    folder, z = (
        results / layout.NEW_COHORT,
        read_tsv(results / layout.NEW_Z_SCORES).query("modality == 'both sides'"),
    )
    stable = replace(card, analysis="onset", norms=card.norms | {"controls": "stable"})
    given = load_visits(folder, [], None), pd.concat([z.assign(analysis="onset"), z])
    found = [Percentiles(folder, cards, *given).of((USUAL, "")) for cards in ([stable], [stable, card])]
    assert [(each.controls, each.controls_may_be_ill) for each in found] == [
        (["40 controls (stable)"], True),
        (["40 controls (CN)"], False),
    ]


def test_a_model_that_can_do_without_a_missing_scan_is_shown(card):
    row = ROW | {"modalities": "gm", "analysis": "study", "participant_id": USUAL, "session_id": ""}
    cards = {("study", "both"): card, ("study", "mri"): replace(card, regions={"gm": []})}
    rows = pd.DataFrame([row | {"method": method} for _, method in cards])
    assert shown_predictions(rows, cards)["method"].tolist() == ["mri"]


def test_a_failed_pet_has_no_centiloid_and_no_one_elses_picture(scans):
    failed = scans.of("sub-Bob", "")["amyloid"]
    assert (scans.amyloid("sub-Bob", failed).note, failed.picture) == (
        "the amyloid PET failed its checks",
        "",
    )


def test_each_visit_has_the_scans_and_the_centiloid_that_serve_it(tmp_path):
    names = [(f"A_ses-{n}", "t1") for n in (1, 2, 3)] + [(f"A_ses-{n}", "amyloid") for n in (1, "pet")]
    overrides = {
        "sub-A_ses-1": {"amyloid": {"exclude": True}},
        "sub-A_ses-pet": {"amyloid": {"t1_session": "2"}},
    }
    folder = scanned(tmp_path, dict.fromkeys(names, ("ok", "", {})), overrides=overrides).output_dir
    write_centiloid(folder, "sub-A", "ses-pet")
    scans = Scans(folder)
    shown = [scans.of("sub-A", f"ses-{n}") for n in (1, 2, 3)]
    assert [each["t1"].session for each in shown] == ["ses-1", "ses-2", "ses-3"]
    first, second, third = (scans.amyloid("sub-A", each.get("amyloid")) for each in shown)
    assert (first.note, third.note) == ("the amyloid PET was excluded", "this visit has no amyloid PET")
    assert (second.centiloid, second.about[-1]) == ("27.0", "from ses-pet")


def test_an_interval_in_words():
    intervals = (12.2, 43), (0.2, 3), (91, 99.5), (0, 0.9), (0.5, 99.5), (np.nan, np.nan)
    assert [interval_text(*ends) for ends in intervals] == [
        "could be the 12th to the 43rd",
        "could be up to the 3rd",
        "could be down to the 91st",
        "so is all its 95% interval",
        "could be any percentile",
        "rough, with no interval: the curves fit the controls poorly",
    ]


def test_the_dot_lies_where_the_axes_say():
    ages = np.linspace(60, 80, 101)
    curves = pd.DataFrame({each: 7 + each / 100 - ages / 100 for each in (5, 25, 50, 75, 95)}, ages)
    chart = centile_chart(curves, 70, 5)
    assert (chart.person[0], "70") in chart.ages
    assert (chart.person[1], "5") in chart.values
    scale = centiloid_scale(200, 50)
    assert {(scale.person, "200"), (scale.threshold, "50")} <= set(scale.ticks)


def colours(tile):
    """Which of red and blue each of its two views has."""
    picture = Image.open(io.BytesIO(base64.b64decode(tile.get_attribute("href").partition(",")[2])))
    red, _, blue = np.moveaxis(np.asarray(picture).astype(int), -1, 0)
    return [
        "R" * int((own > 40).sum() > 300) + "B" * int((own < -40).sum() > 300)
        for own in np.hsplit(red - blue, 2)
    ]


def test_a_full_page_has_its_brains_prints_on_two_sheets_and_is_legible_on_a_phone(results, open_page):
    page = open_page(results / layout.patient_page(USUAL))
    assert page.locator(".verdict h3").inner_text() == MARKUP
    assert page.locator(".measure", has_text=MARKUP).locator("circle").is_visible()
    gm, fdg = page.locator(".brain").all()
    assert [colours(tile) for tile in gm.locator("image").all()[:2]] == [["B", "B"], ["", "B"]]
    assert [colours(tile) for tile in fdg.locator("image").all()[2:]] == [["", ""], ["", "R"]]
    z = read_tsv(results / layout.NEW_Z_SCORES).set_index("region").z_score["ctx-rh-middletemporal"].iloc[0]
    assert fdg.locator("li").first.text_content() == f"Right middle temporal cortex {z:.1f}"
    assert float(fdg.locator("svg", has_text="Right, lateral").locator("circle").get_attribute("cx")) > 100
    assert page.locator(".scans img").count() == 3
    assert [page.pdf(format=paper).count(b"/Type /Page\n") for paper in ("A4", "Letter")] == [2, 2]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    heights = "all => all.map(each => each.getBoundingClientRect().height)"
    assert min(page.locator(".brain :is(text, li)").evaluate_all(heights)) >= 12
