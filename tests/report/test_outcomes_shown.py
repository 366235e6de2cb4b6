"""What the report works out for itself from tables of people, of whom it may show no one."""

import numpy as np
import pandas as pd
import pytest
from evaluation.cohorts import Run, Uncensored, make_visits

from neurofuse.cohort.store import VisitTable
from neurofuse.report.figures.amyloid import amyloid
from neurofuse.report.figures.outcomes import predicted_and_observed
from neurofuse.report.figures.regions import by_group
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.analysis_text import analysis_paragraphs
from neurofuse.report.study.findings import findings
from neurofuse.report.study.page import _in_time_order
from neurofuse.report.study.tables import groups, performance


@pytest.mark.parametrize("size", [3, 12, 40, 400])
def test_centiloid_counts_each_person_once_and_no_bin_holds_only_a_few(size):
    values = np.random.default_rng(size).normal(np.arange(size) % 2 * 70, 20)
    first = pd.DataFrame({"participant_id": range(size), "amyloid_suvr": 1, "centiloid": values})
    pet = pd.concat([first, first.assign(centiloid=200)]).eval("amyloid_positive = 1 * (centiloid >= 24.4)")
    table, *figures = amyloid(pet, 24.4)
    assert [cell.value for cell in table.columns["People"]] == [(values < 24.4).sum(), (values >= 24.4).sum()]
    assert bool(figures) == (table.columns["Centiloid, mean"][0].value is not None) == (size > 3)
    for figure in figures:
        assert figure.data["people"].min() >= 5
        assert figure.data["people"].sum() == size


def test_a_person_s_first_centiloid_is_the_earliest_whatever_the_sessions_are_called():
    visits = VisitTable(
        [("sub-1", "ses-sc"), ("sub-1", "ses-m12")], {}, {}, {"amyloid": ["ses-sc", "ses-m12"]}
    )
    pet = pd.DataFrame({"participant_id": "sub-1", "session_id": ["ses-m12", "ses-sc"], "amyloid_suvr": 1})
    (table,) = amyloid(_in_time_order(pet.assign(centiloid=[40, 10], amyloid_positive=[1, 0]), visits), 24.4)
    assert [cell.value for cell in table.columns["People"]] == [1, 0]


def test_predicted_against_observed_is_of_groups_of_people(tmp_path):
    study = {"label": None, "positive": None, "negative": None, "target": "age", "methods": ["ridge"]}
    run = Run(tmp_path, visits := make_visits(47), contributions=False, **study)
    (figure,) = predicted_and_observed(AnalysisResults(run.output_dir, "study", Uncensored))
    bins = figure.data.query("method == 'ridge'")
    assert list(bins["n"]) == [16, 16, 15]
    assert bins["predicted"].is_monotonic_increasing
    assert np.average(bins["observed"], weights=bins["n"]) == pytest.approx(visits.info["age"].mean())


@pytest.fixture(scope="module")
def two_sites(tmp_path_factory):
    visits = make_visits(40)
    visits.info["Left-Hippocampus"] = visits.info["Right-Hippocampus"] = 3000 + 10.0 * np.arange(40)
    protocol = {"leave_out": "site", "inner_folds": 2}
    return Run(tmp_path_factory.mktemp("sites"), visits, protocol=protocol, norms={}, contributions=False)


def test_each_site_left_out_is_shown_and_the_text_says_how(two_sites):
    results = AnalysisResults(two_sites.output_dir, "study", Uncensored)
    table, own = next(performance.sites(results)), two_sites.table("sites", method="svm")
    assert [cell.text for cell in table.columns["Left out"]] == ["north", "south", "All, pooled"]
    assert [cell.value for cell in table.columns["AUC"]] == list(own["auc"])
    assert f"to {own['auc'][:2].max():.3f} over them" in findings(results)["Results"]
    text = " ".join(analysis_paragraphs([results], Uncensored).values())
    assert "leaving out each site in turn" in text
    assert "Nadeau" not in text


def test_two_groups_top_features_are_drawn_with_their_intervals_unless_withheld(two_sites):
    results = AnalysisResults(two_sites.output_dir, "study", Uncensored)
    (figure,) = by_group(results)
    (axes,), top = figure.canvas.axes, two_sites.table("groups").nsmallest(10, "p_value")
    assert axes.lines[-1].get_xdata() == pytest.approx(top["effect_size"].to_numpy())
    ends = np.array(axes.collections[0].get_segments())[:, :, 0]
    assert ends == pytest.approx(top[["effect_size_low", "effect_size_high"]].to_numpy())
    results.withhold_beside({("features of AD", 19)})
    assert not list(by_group(results))


@pytest.mark.parametrize(("tested", "picked"), [(1, False), (10, False), (11, True)])
def test_top_features_are_called_overstated_only_if_they_were_picked_from_more(two_sites, tested, picked):
    results = AnalysisResults(two_sites.output_dir, "study", Uncensored)
    assert results["groups"]["p_value"].count() >= 11
    results["groups"].loc[tested:, "p_value"] = np.nan
    (figure,) = by_group(results)
    assert ("overstated" in figure.caption) == picked


@pytest.mark.parametrize(("middle", "key"), [(4, ["CN", "AD"]), (5, ["CN", "AD", "MCI"])])
def test_a_group_too_small_to_be_drawn_is_not_in_the_key_and_the_caption_says_why(tmp_path, middle, key):
    visits = make_visits(40)
    visits.info["stage"] = np.repeat(["CN", "MCI", "AD"], [20, middle, 20 - middle])
    classes = {name: [name] for name in ("CN", "MCI", "AD")}
    study = {"label": "stage", "positive": None, "negative": None, "classes": classes, "methods": ["lda"]}
    protocol = {"folds": 2, "repeats": 1, "inner_folds": 2}
    run = Run(tmp_path, visits, protocol=protocol, norms={}, contributions=False, **study)
    (figure,) = by_group(results := AnalysisResults(run.output_dir, "study", Uncensored))
    assert [text.get_text() for text in figure.canvas.axes[0].get_legend().texts] == key
    assert ("no point where fewer than 5" in figure.caption) == (middle == 4)
    assert next(groups.top_features(results)).caption.endswith("in which 5 or more have the feature.")


def test_each_group_s_hippocampus_is_shown_unless_another_analysis_has_almost_the_same_people(two_sites):
    results = AnalysisResults(two_sites.output_dir, "study", Uncensored)
    (table,) = groups.landmarks(results)
    assert [table.columns[f"Group {name}"][0].value for name in ("AD", "CN")] == [6380, 6400]
    results.withhold_beside({("features of AD", 19)})
    assert not list(groups.landmarks(results))
    assert "Mean of AD" not in next(groups.top_features(results)).columns
    assert "The means are withheld" in next(groups.top_features(results)).caption
