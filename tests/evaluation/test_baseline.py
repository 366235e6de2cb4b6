"""The baseline's further columns, and what the modalities add to them."""

from dataclasses import replace

import numpy as np
import pytest
from evaluation.cohorts import Run, Uncensored, analysis, dataset, experiment, make_visits

from neurofuse.errors import InputError
from neurofuse.evaluation.run.added_value import added_value
from neurofuse.evaluation.run.baseline import baseline_inputs, baseline_table
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.tables import comparisons

QUICK = {"methods": [{"method": "ensemble", "options": {"trees": 10}}], "sites": []}
NO_CLASSES = dict.fromkeys(("label", "positive", "negative"))


def clinic(n=120, effect=1.5, gap=1.0):
    """MMSE is `gap` SDs lower in AD. APOE, written as in OASIS-3, means nothing."""
    visits, rng = make_visits(n, effect), np.random.default_rng(5)
    visits.info["MMSE"] = 27 + rng.normal(size=n) - gap * (visits.info["diagnosis"] == "AD")
    visits.info["APOE"] = rng.choice([23, 33, 34, 44], n)
    return visits


def added(visits, metric="auc", **changes):
    return next(row for row in added_value(experiment(visits, **QUICK | changes)) if row["metric"] == metric)


def test_the_analysis_and_its_report_say_what_the_images_add(tmp_path):
    visits = clinic()
    visits.info.loc[visits.info.index[:10], "MMSE"] = np.nan
    run = Run(tmp_path, visits, baseline=["apoe", "MMSE"], sites=[])
    assert run.summary["baseline"] == ["age", "sex", "apoe", "MMSE"]
    assert run.table("metrics")["n"].tolist() == [120, 110]
    row = run.table("added_value", metric="auc").iloc[0]
    assert (row["n"], row["repeats"]) == (110, 2)
    assert row["baseline_alone"] == pytest.approx(0.76, abs=0.1)  # that of classes one SD apart
    assert row["difference"] == pytest.approx(row["with_modalities"] - row["baseline_alone"], abs=1e-4)
    assert 0 < row["difference_low"] < row["difference"] < row["difference_high"]
    (table,) = comparisons.added_value(AnalysisResults(run.output_dir, "study", Uncensored()))
    assert table.caption.startswith(
        f"Adding grey-matter volume and FDG PET to age, sex, apoe and MMSE took the AUC from "
        f"{row['baseline_alone']:.3f} to "
        f"{row['with_modalities']:.3f}. Over the test sets the gain was {row['difference']:.3f} (95% interval"
    )
    assert "chance" not in table.caption


def test_images_that_repeat_the_baseline_add_nothing():
    visits = clinic(effect=0, gap=2)
    visits.modalities["gm"]["region0"] += visits.info["MMSE"]
    row = added(visits, baseline=["MMSE"])
    assert row["baseline_alone"] > 0.85
    assert row["difference_low"] < 0.005
    assert abs(row["difference"]) < 0.03


def test_a_number_gains_the_variance_that_the_images_explain():
    visits = clinic(n=300, effect=0, gap=0)
    noise = np.random.default_rng(9).normal(size=300)
    visits.info["memory"] = visits.info["MMSE"] + visits.modalities["gm"]["region0"] + noise
    row = added(visits, "r2", **NO_CLASSES, target="memory", baseline=["MMSE"])
    assert (row["baseline_alone"], row["with_modalities"]) == pytest.approx((1 / 3, 2 / 3), abs=0.1)


def test_people_without_images_are_on_neither_side():
    visits = clinic()
    visits.modalities["fdg"].iloc[:30] = np.nan
    assert added(visits, modalities=["fdg"], baseline=["MMSE"])["n"] == 90


def test_genotypes_and_text_are_categories_and_nothing_enters_twice():
    visits = clinic(40)
    visits.info["APOE4"], visits.info["smokes"] = [0, 1, 2, 0] * 10, ["Yes", "yes ", "no", "No"] * 10
    data = dataset(visits, baseline=["APOE", "APOE4", "smokes", "Age", "site"])
    assert baseline_inputs(data) == ["age", "sex", "APOE", "APOE4", "smokes", "site"]
    widths = baseline_table(data)[0].columns.str.split("_").str[0].value_counts()
    assert widths[["age", "APOE", "APOE4", "smokes"]].tolist() == [1, 4, 1, 2]


def test_further_columns_need_no_age_or_sex():
    visits = clinic(40)
    visits = replace(visits, info=visits.info.drop(columns=["age", "sex", "site"]))
    assert baseline_inputs(dataset(visits, baseline=["MMSE"])) == ["MMSE"]
    assert added_value(experiment(visits, **QUICK)) == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"baseline": ["MSSE"]}, "baseline: there is no column 'MSSE'"),
        ({"baseline": ["Diagnosis"]}, "the outcome is read from 'Diagnosis'"),
        ({"baseline": ["participant_id"]}, "text with 40 different values"),
        ({"baseline": ["mixed"]}, "must hold numbers, but has 'refused'"),
        ({"baseline": ["empty"]}, "no one in the analysis has 'empty'"),
        ({**NO_CLASSES, **QUICK, "target": "MMSE", "baseline": ["errors"]}, "errors is a copy of the target"),
    ],
)
def test_columns_that_would_mislead_are_refused(changes, message):
    visits = clinic(40)
    info = visits.info.assign(mixed=["refused", *range(39)], empty=np.nan, errors=30 - visits.info["MMSE"])
    with pytest.raises(InputError, match=message):
        dataset(replace(visits, info=info), **changes)


def test_it_runs_when_asked_for_and_once_beside_the_ensemble():
    cases = [{}, {"baseline": ["MMSE"]}, QUICK, QUICK | {"contributions": False}]
    assert [analysis(**changes).added_value_repeats for changes in cases] == [0, 2, 1, 0]
