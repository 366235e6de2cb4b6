"""The methods text and the first screen state what happened, and no more."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from evaluation.cohorts import Run, Uncensored, dataset, histories, make_visits
from evaluation.test_presets import preset

from neurofuse.evaluation.summary import read_summary
from neurofuse.files import read_json
from neurofuse.report.study import overview
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.analysis_text import analysis_paragraphs
from neurofuse.report.study.findings import findings
from neurofuse.report.study.tables import choices, comparisons, groups, probabilities
from neurofuse.report.words import refused_by


def results_of(folder, visits, **changes):
    return AnalysisResults(
        Run(folder, visits, contributions=False, **changes).output_dir, "study", Uncensored
    )


def text_of(results):
    return " ".join(analysis_paragraphs([results], Uncensored).values())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two untuned methods of the user's naming, on classes and regions whose names look like numbers."""
    visits = make_visits(24)
    visits.info["diagnosis"] = visits.info["diagnosis"].map({"AD": "01", "CN": "02"})
    visits.info.loc[visits.info["diagnosis"] == "01", "sex"] = "F"
    for block in visits.modalities.values():
        block.columns = ["1.1", "1.10", *"345678"]
    methods = [
        {"method": "svm", "name": "mine_1", "grid": {"C": 1}},
        {"method": "ttest_svm", "name": "mine_2", "options": {"settings": "paper"}, "grid": {"p_value": 0.1}},
    ]
    departures = preset("yu2014")["analyses"]["two_fold"]["departures"]
    study = {"positive": ["01"], "negative": ["02"], "methods": methods, "departures": departures}
    return Run(tmp_path_factory.mktemp("text"), visits, contributions=False, **study)


@pytest.fixture
def results(run):
    return AnalysisResults(run.output_dir, "study", Uncensored)


@pytest.mark.parametrize(("sites", "applied"), [(1, False), (2, True), (10, False)])
def test_combat_is_claimed_only_where_it_was_applied(tmp_path, sites, applied):
    visits = make_visits(40)
    visits.info["site"], visits.info["sex"] = [f"s{number}" for number in np.arange(40) * sites // 40], "F"
    text = text_of(results_of(tmp_path, visits, adjust=["site", "sex", "age"]))
    assert ("ComBat" in text) == applied
    assert "adjusted for age" in text
    assert "adjusted for sex" not in text


def test_freesurfer_is_named_with_its_version_and_parcellation(results):
    made = {"engine": "FreeSurfer", "freesurfer_versions": ["6"], "parcellation": "aparc"}
    results.summary["provenance"]["gm"] = made
    text = text_of(results)
    assert text.count("FreeSurfer") == 1
    assert "FreeSurfer (version 6), with the cortex divided as in its aparc (Desikan" in text


def test_the_horizon_is_stated_with_its_grace():
    study = {"label": "status", "negative": ["MCI"], "modalities": ["gm"]}
    visits = histories(a=[(0, "MCI"), (20, "AD")])
    rule = dataset(visits, **study, conversion={"months": 18, "grace_months": 3}).about["label_rule"]
    assert "within 21 months" in rule
    assert "at least 15 months" in rule
    assert "18" not in rule


def test_grids_weights_ridges_and_inner_folds_are_those_used(tmp_path):
    methods = [{"method": "ttest_svm", "options": {"settings": "paper"}}, "svm", "scddl"]
    text = text_of(
        results_of(tmp_path, make_visits(12), methods=methods, protocol={"folds": 3, "repeats": 1})
    )
    assert "papers' grids" not in text
    assert "T-test + SVM used p_value (5 values from 0.001 to 0.1) and C (1)." in text
    assert "T-test + SVM used no class weights. Linear SVM gave the two classes equal weight." in text
    assert "(SCDDL) coded new people with a ridge penalty" in text
    assert "inner 4-fold" in text
    assert "accuracy of Linear SVM and Dictionary learning (SCDDL) was estimated from a normal curve" in text
    assert "smooth_tuning =" not in text


def test_an_unadjusted_analysis_and_its_sites_are_on_the_first_screen(results):
    assert results.summary["unadjusted"] == {"head_size": ["gm"]}
    for text in (" ".join(overview.cautions(None, [results])), text_of(results)):
        assert "grey-matter volume was not adjusted for" in text
    assert "No setting was tuned" in text_of(results)
    assert "normal curve" not in text_of(results)
    columns = overview.analyses_table([results]).columns
    assert columns["Within sites"][0].value == results["metrics"]["auc_within_sites"][0]
    assert columns["Baseline"][0].detail == "age, sex and site"
    results["metrics"].loc[0, "status"] = results.methods[0]["status"] = "failed"
    assert overview.analyses_table([results]).columns["Method"][0].text == "mine_2"


def test_names_that_look_like_numbers_keep_their_spelling(results):
    assert [cell.text for cell in next(probabilities.confusion(results)).columns["True class"]] == [
        "02",
        "01",
    ]
    assert {"1.1", "1.10"} <= {
        cell.text for cell in next(choices.regions(results, "mine_2")).columns["Region"]
    }


def test_a_sex_that_no_one_in_a_group_has_is_counted_as_0_and_not_as_withheld(results):
    rows = {row[0].text: row for row in next(groups.demographics(results)).rows}
    assert rows["sex: M"][2].in_full == "0 (0%)"


def test_a_group_with_a_mean_is_not_said_to_lack_the_values_that_another_lists():
    table = pd.DataFrame({"variable": "years", "level": [None, "12", "unknown"], "count": [10, 5, 5]})
    table = table.assign(n=10, percent=50, mean=12, sd=1, p_value=np.nan)
    columns = groups._by_group(table, pd.Series(["AD", "CN", "CN"]))
    assert [cell.value for cell in columns["Group AD"]] == [10, 12, None, None]


def test_notes_and_failures_go_by_the_page_s_names(run, monkeypatch):
    summary = read_summary(run.output_dir / "analyses/study/summary.json")
    summary["modalities"] |= {"csf": 3, "tau": 1, "amyloid": 93}
    summary["provenance"]["amyloid"] = {"units": "SUVR"}
    summary["methods"][0]["name"] = "svm"
    summary["failures"] = ["svm: svm lacks gm, csf, tau and amyloid.", "age_sex, added_value: no one's 'gm'."]
    summary["warnings"] = ["The rule for gm+fdg ignores Left-Hippocampus. See `adjust: [gm]` for mine_2."]
    summary["methods"][0]["lacking"] = {"Their amyloid PET failed": 2, "Had no amyloid": 1}
    monkeypatch.setattr("neurofuse.report.study.analysis_results.read_summary", lambda _: summary)
    results = AnalysisResults(run.output_dir, "study", Uncensored)
    assert results.failures == [
        "Linear SVM lacks grey-matter volume, CSF, tau and amyloid PET.",  # the user's tau may be of CSF
        "age, sex and site alone, added value: no one's 'gm'.",
    ]
    assert results.notes[0] == (
        "The rule for grey-matter volume+FDG PET ignores Left hippocampus. See `adjust: [gm]` for mine_2."
    )
    assert results.left_out_of_methods[0].startswith(
        "2 people's amyloid PET failed and 1 person had no amyloid PET, so"
    )


def test_people_are_accounted_for_where_each_method_lost_as_many(results):
    for row, reason in zip(results.methods, ("Had no gm", "Their FDG PET failed"), strict=True):
        row |= {"classes": [11, 11], "lacking": {reason: 2}}
    assert findings(results)["Left out"].endswith(
        "2 people had no grey-matter volume, so 22 were analysed with mine_1. "
        "2 people's FDG PET failed, so 22 were analysed with mine_2."
    )


def test_a_preset_s_departures_are_stated_where_they_hold(results):
    said = []
    for made in ({}, {"engine": "fast", "target_fwhm": 8}, {"engine": "fast", "target_fwhm": None}):
        results.summary["provenance"]["fdg"] = made
        said.append([words in text_of(results) for words in ("roi93 stood in", "rigidly", "not smoothed")])
    assert said == [[True, False, False], [True, True, False], [True, True, True]]


def test_a_released_summary_opens_whole(results):
    path = Path(__file__).with_name("released_summary.json")
    stored, keys = read_json(path), results.summary.keys()
    results.summary = read_summary(path)

    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], old[key]) for key in old)
        return all(map(holds, new, old)) if isinstance(old, list) else new == old

    assert holds(results.summary, stored)
    assert results.summary.keys() == keys
    assert "adjusted for head size (in grey-matter volume)" in text_of(results)


@pytest.mark.parametrize(("without_pet", "shown"), [(0, True), (4, False), (12, True)])
def test_two_analyses_do_not_describe_the_few_people_between_them(tmp_path, without_pet, shown):
    visits, described = make_visits(40, without_pet=without_pet), set()
    for number, modalities in enumerate((["gm", "fdg"], ["gm"])):
        methods = [{"method": "svm", "grid": {"C": 1}}]
        results = results_of(tmp_path / str(number), visits, modalities=modalities, methods=methods)
        results.withhold_beside(described)
    table = next(groups.demographics(results))
    assert [table.columns[f"Group {name}"][0].text for name in ("CN", "AD")] == ["20", "20"]
    assert (len(table.rows) > 1) == ("p" in table.columns) == ("sex" in set(results["strata"]["by"])) == shown


def test_shared_steps_are_said_once_and_nothing_is_lost(tmp_path):
    fixed = [{"method": "svm", "grid": {"C": 1}}]
    analyses = [results_of(tmp_path / str(n), make_visits(n), methods=fixed) for n in (20, 22)]
    paragraphs = analysis_paragraphs(analyses, Uncensored)
    assert list(paragraphs) == ["Analysis 1: study", "Analysis 2: study", "All analyses"]
    assert " ".join(paragraphs.values()).count("3-fold cross-validation") == 1
    for own, results in zip(paragraphs.values(), analyses, strict=False):
        alone = text_of(results)
        assert sorted(alone.split()) == sorted(f"{own} {paragraphs['All analyses']}".split())
        assert [paragraph.split()[0] for paragraph in alone.splitlines()[1:3]] == [
            "Classification",
            "Performance",
        ]


@pytest.mark.parametrize(
    ("column", "condition", "has_gaps", "words"),
    [
        ("age", {"min": 60, "max": None}, False, "Aged under 60"),
        ("age", {"min": 60, "max": 90}, True, "Aged under 60 or over 90, or had no age"),
        ("MMSE", {"min": None, "max": 26}, False, "Had MMSE over 26"),
        ("site", ["A", "B"], False, "Did not have site A or B"),
    ],
)
def test_a_filter_goes_by_whom_it_leaves_out(column, condition, has_gaps, words):
    assert refused_by(column, condition, has_gaps) == words


def test_a_difference_is_called_real_only_by_its_adjusted_p_and_is_a_minus_b_or_says_why(results):
    pairs = results["comparisons"]
    pairs[["value_a", "value_b", "difference", "p_corrected", "p_holm"]] = 0.7, 0.8, -0.1, 0.01, 0.06
    assert "No difference between the methods" in findings(results)["Is it real?"]
    assert "The difference is A minus B" in next(comparisons.comparisons(results)).caption
    pairs[["difference", "p_holm"]] = -0.11, 0.04
    said = findings(results)["Is it real?"]
    assert "It did worse than age, sex and site alone" in said
    assert "mine_2 beat mine_1 (p\xa0=\xa00.040)." in said
    assert "Tests of a difference allow for making 3 comparisons." in said  # two methods and the baseline
    assert "departs from A minus B by up to 0.010" in next(comparisons.comparisons(results)).caption


@pytest.mark.parametrize(
    ("low", "baseline", "difference", "p", "qualified"),
    [
        (0.45, 0.2, 0.5, 0.01, True),
        (0.55, 0.2, 0.5, 0.01, False),
        (0.45, 0.55, 0.2, 0.01, False),
        (0.45, 0.2, 0.5, 0.2, False),
        (0.1, 0.45, -0.2, 0.01, False),
    ],
)
def test_a_win_that_rests_on_a_baseline_below_chance_says_so(
    results, low, baseline, difference, p, qualified
):
    results["metrics"]["auc_low"] = low
    results["comparisons"][["value_b", "difference", "p_holm"]] = baseline, difference, p
    assert ("but that means little" in findings(results)["Is it real?"]) == qualified


@pytest.mark.parametrize(("alone", "overstated"), [(0.2, True), (0.45, False)])
def test_a_gain_in_one_repeat_is_set_against_chance_and_the_spread_of_repeats(results, alone, overstated):
    row = ["auc", 24, 1, alone, alone + 0.4, 0.4, 0.2, 0.6, 0.01]
    results._tables["added_value"] = pd.DataFrame([row], columns=results["added_value"].columns)
    caption = next(comparisons.added_value(results)).caption
    assert ("That overstates it" in caption) == overstated
    assert f"the baseline's AUC had an SD of {results['metrics']['auc_sd'].iloc[-1]:.3f}." in caption


def test_no_one_is_called_analysed_where_no_method_ran(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "neurofuse.planning.validation._refuse_too_few", lambda *_: None
    )  # as before scans fail
    visits = make_visits(20)
    visits.modalities["fdg"].iloc[::2] = np.nan
    results = results_of(tmp_path, visits)
    assert "analysed" not in text_of(results)
    assert results["flow"]["step"].iloc[-1] == "In one of the two classes"
