"""Each kind of outcome, from the config to new people: known answers, leaks and refusals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from evaluation.cohorts import PLANTED, Run, analysis, dataset, experiment, histories, make_visits
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from pydantic import ValidationError
from scipy import special
from sklearn.metrics import confusion_matrix, mean_absolute_error, r2_score, roc_auc_score

from neurofuse.cohort.visits.loading import Visits
from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.splits import final_split
from neurofuse.evaluation.predict.apply_models import apply_model
from neurofuse.evaluation.predict.model_card import ModelCard, load_with_card
from neurofuse.files import KEY_COLUMNS
from neurofuse.report.study.page import write_report
from neurofuse.settings.load import load_settings
from neurofuse.settings.methods import default_methods

NO_SIDES = {"positive": None, "negative": None}
STAGES = {"well": [0], "mild": [0.5], "ill": [1, 2]}
OUTCOMES = {
    "classes": NO_SIDES | {"label": "cdr", "classes": STAGES, "methods": ["mtfs"]},
    "target": NO_SIDES | {"label": None, "target": "mmse", "methods": ["mtfs"]},
    "time_to": NO_SIDES
    | {"label": None, "time_to": {"label": "diagnosis", "from": "MCI", "to": "AD"}, "methods": ["mtfs"]},
}
ONCE = {"folds": 3, "repeats": 1, "inner_folds": 3}


def severity(visits):
    """Standard normal. All three outcomes follow it, and nothing else."""
    return -sum(block[PLANTED].sum(axis=1) for block in visits.modalities.values()) / 2


def cohort(n=300, seed=0, signal=1.0):
    """Two visits each. The second is at conversion, whose hazard is exp(severity) / 4, or at censoring."""
    first, rng = make_visits(n, effect=0, seed=seed), np.random.default_rng([seed, 1])
    level = signal * severity(first).to_numpy()
    stage = np.digitize(level + rng.normal(0, 0.5, n), [-0.3, 0.8])
    info = first.info.assign(
        diagnosis="MCI", cdr=np.array([0, 0.5, 1])[stage], mmse=25 - 3 * level + rng.normal(0, 2, n)
    )
    onset, end = (
        np.ceil(365.25 * years) / 365.25
        for years in (rng.exponential(4 / np.exp(level)), rng.uniform(0.2, 8, n))
    )
    later = info.assign(years=np.minimum(onset, end), diagnosis=np.where(onset <= end, "AD", "MCI"))
    info = pd.concat(
        [table.rename(index={"": name}) for name, table in (("ses-1", info), ("ses-2", later))]
    ).sort_index()
    return Visits(
        info,
        {
            name: block.rename(index={"": "ses-1"}).reindex(info.index)
            for name, block in first.modalities.items()
        },
    )


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    sweeps = {"folds": {"methods": "mtfs", "over": {"folds": [2]}}}
    return {
        kind: Run(
            tmp_path_factory.mktemp(kind), cohort(), **keys, protocol=ONCE, sweeps=sweeps, permutations=3
        )
        for kind, keys in OUTCOMES.items()
    }


def with_truth(run):
    rows = run.table("predictions", method="mtfs")
    return rows.join(severity(cohort()).rename("severity"), on=KEY_COLUMNS)


def test_three_classes_come_near_the_true_probabilities(runs):
    rows, found = with_truth(runs["classes"]), runs["classes"].table("metrics").iloc[0]
    shares = rows[[f"probability_{name}" for name in STAGES]].to_numpy()
    below = special.ndtr((np.array([-np.inf, -0.3, 0.8, np.inf]) - rows[["severity"]].to_numpy()) / 0.5)
    codes, best = rows["label"].map(list(STAGES).index), np.diff(below)
    assert np.abs(shares - best).mean() < 0.08
    assert (rows["probability"] == rows["probability_ill"]).all()
    folds = [
        roc_auc_score(codes[own], shares[own], multi_class="ovr")
        for own in rows.groupby("fold").indices.values()
    ]
    assert found["auc"] == pytest.approx(np.mean(folds))
    assert found["auc_low"] < roc_auc_score(codes, best, multi_class="ovr") < found["auc_high"]
    counts = confusion_matrix(rows["label"], rows["predicted"], labels=list(STAGES))
    recalls = counts.diagonal() / counts.sum(axis=1)
    assert runs["classes"].table("confusion", method="mtfs")["people"].tolist() == counts.ravel().tolist()
    assert runs["classes"].table("by_class", method="mtfs")["sensitivity"].tolist() == pytest.approx(recalls)
    assert found["balanced_accuracy"] == pytest.approx(recalls.mean())


def test_a_number_is_predicted_about_as_well_as_it_can_be(runs):
    rows, found = with_truth(runs["target"]), runs["target"].table("metrics").iloc[0]
    pair = rows["label"], rows["predicted"]
    assert (found["mae"], found["r2"]) == pytest.approx((mean_absolute_error(*pair), r2_score(*pair)))
    assert found["r2_low"] < 9 / 13 < found["r2_high"]
    assert found["mae_low"] < 2 * np.sqrt(2 / np.pi) < found["mae_high"]


def test_risks_come_near_the_true_hazards(runs):
    rows, found = with_truth(runs["time_to"]), runs["time_to"].table("metrics").iloc[0]

    def c_index(table, risk):
        return concordance_index(table["follow_up_years"], -table[risk], table["label"] == "converted")

    assert (found["n"], found["horizon_years"]) == (300, 3)
    assert found["c_index"] == pytest.approx(
        np.mean([c_index(fold, "score") for _, fold in rows.groupby("fold")])
    )
    assert 0.65 < found["c_index_low"] < c_index(rows, "severity") < found["c_index_high"]
    assert np.abs(rows["probability"] - (1 - np.exp(-3 * np.exp(rows["severity"]) / 4))).mean() < 0.08
    assert found["calibration_slope_low"] < 1 < found["calibration_slope_high"]
    folds = rows.groupby("fold")["score"]
    high = rows[((folds.rank() - 0.5) / folds.transform("size")).rank() >= 201]
    curve = runs["time_to"].table("kaplan_meier", method="mtfs", risk_group="high").set_index("years")
    expected = KaplanMeierFitter().fit(high["follow_up_years"], high["label"] == "converted").predict(2)
    assert curve["survival"][2] == pytest.approx(expected)
    assert curve["at_risk"][[0, 2]].tolist() == [len(high), (high["follow_up_years"] >= 2).sum()]


@pytest.mark.parametrize("kind", OUTCOMES)
def test_every_outcome_has_comparisons_regions_and_the_further_results(runs, kind):
    run = runs[kind]
    metric = {"classes": "auc", "target": "r2", "time_to": "c_index"}[kind]
    assert run.summary["status"] == "ok"
    gain = run.table("comparisons", method_a="mtfs", method_b="age_sex", metric=metric).iloc[0]
    assert gain["difference"] > 0.15
    regions = run.table("regions")
    assert set(regions["region"][regions["stable"]]) == set(PLANTED)
    assert set(np.sign(regions["effect_size"][regions["stable"]])) == {1 if kind == "target" else -1}
    assert (run.table("permutations")["p_value"] == 1 / 4).all()
    assert (run.table("contributions")[f"{metric}_without"] < gain["value_a"] - 0.03).all()
    others = [*run.table("sweeps")[metric], *run.table("strata", method="mtfs")[metric]]
    assert [*others, run.table("metrics")[f"{metric}_within_sites"][0]] == pytest.approx(
        [gain["value_a"]] * 6, abs=0.1
    )


@pytest.mark.parametrize(
    ("kind", "words"),
    [("classes", "Classification used"), ("target", "ridge regression on age"), ("time_to", "C-index")],
)
def test_the_report_speaks_of_its_own_outcome(runs, kind, words):
    run = runs[kind]
    write_report(run.output_dir, load_settings(run.config | {"output_dir": run.output_dir}), has_scans=False)
    page = (run.output_dir / "report" / "index.html").read_text()
    assert words in page
    assert "one of the two classes" not in page
    assert (">AUC" in page) == (kind == "classes")


@pytest.mark.parametrize("kind", OUTCOMES)
def test_a_saved_model_predicts_and_says_what_it_rests_on(runs, kind):
    model, card = load_with_card(runs[kind].output_dir / "analyses/study/models/mtfs.json")
    new, trial = cohort(60, seed=1), experiment(cohort(), **OUTCOMES[kind], protocol=ONCE)
    found, inputs = apply_model(model, card, new), experiment(new, **OUTCOMES[kind]).inputs
    expected = card.outcome.predict(trial.fit(final_split(trial.dataset)).model_, inputs)
    for column in expected.keys() - {"predicted"}:
        assert found[column][::2].tolist() == pytest.approx(expected[column])
    assert found[["score", "probability"]][1::2].isna().all(axis=None)  # those visits have no features
    figures, published = card.validation["figures"], runs[kind].table("metrics").iloc[0]
    assert figures == pytest.approx(published[list(figures)].replace(np.nan, None).to_dict())
    assert f"{card.outcome.metrics.headline}_low" in figures
    people = cohort().info[::2]
    assert card.cohort["age_range"] == [np.floor(people["age"].min()), np.ceil(people["age"].max())]
    assert card.cohort["sex"] == people["sex"].value_counts().to_dict()
    assert sum(card.cohort["classes"].values()) == 300


def test_a_model_holds_an_end_of_its_scale_only_if_five_people_are_at_it():
    visits = make_visits(40)
    visits.info["mmse"] = [30] * 5 + [12] * 4 + list(np.linspace(13, 29, 31))
    trial = experiment(visits, **OUTCOMES["target"])
    assert ModelCard.of("study", trial).metadata()["scale_ends"] == {"highest": 30}


def test_only_people_who_can_still_convert_get_a_probability(runs):
    model, card = load_with_card(runs["time_to"].output_dir / "analyses/study/models/mtfs.json")
    new = cohort(3, seed=1)
    new.modalities.update({name: block.ffill() for name, block in new.modalities.items()})
    new.info["diagnosis"] = ["MCI", "CN", None, "mci", "AD", "MCI"]
    found = apply_model(model, card, new)
    assert found["probability"].notna().tolist() == [True, False, True, True, False, False]
    assert "whose diagnosis is MCI, and has never been AD." in found["note"][1]


@pytest.mark.parametrize("kind", OUTCOMES)
def test_nothing_of_the_test_people_reaches_a_prediction(kind):
    trial = experiment(cohort(90), **OUTCOMES[kind], protocol=ONCE, adjust=["age"])
    split, data = trial.splits[0], trial.dataset
    people, features, truth = data.people.copy(), data.features.copy(), list(data.outcome.truth)
    people.loc[split.test, truth] = people.loc[split.test[::-1], truth].to_numpy()
    features.iloc[split.test] *= -7
    changed = replace(trial, dataset=replace(data, people=people, features=features))
    before, after = (trial.classify(split, each.fit(split)) for each in (trial, changed))
    assert (before["scores"], before["predictions"]) == (after["scores"], after["predictions"])


@pytest.mark.parametrize("kind", OUTCOMES)
def test_noise_scores_at_chance(tmp_path, kind):
    run = Run(tmp_path, cohort(120, signal=0), **OUTCOMES[kind], protocol=ONCE, contributions=False)
    metric, chance = {"classes": ("auc", 0.5), "target": ("r2", 0), "time_to": ("c_index", 0.5)}[kind]
    assert (run.table("metrics")[f"{metric}_low"] < chance).all()
    assert not run.table("regions")["stable"].any()


def test_an_assay_that_is_off_in_the_test_cohort_shows_in_the_calibration(tmp_path):
    found = []
    for factor in (1, 3):
        visits = make_visits(400)
        tau = np.exp(5.5 - 0.4 * visits.modalities["gm"][["region0"]])
        visits.modalities["csf"] = tau.mul(np.where(visits.info["site"] == "south", factor, 1), axis=0)
        protocol = {"test_on": {"site": "south"}}
        run = Run(tmp_path / str(factor), visits, modalities=["csf"], protocol=protocol, prevalence=0.1)
        bins = run.table("calibration", method="svm")
        found.append({**run.table("metrics").iloc[0], "gap": (bins["predicted"] - bins["observed"]).mean()})
    right, off = found
    assert right["auc"] == pytest.approx(off["auc"])
    assert right["calibration_intercept_low"] < 0 < right["calibration_intercept_high"]
    assert off["calibration_intercept_high"] < -2
    assert abs(right["gap"]) < 0.06 < 0.35 < off["gap"]
    true, false = 0.1 * right["sensitivity"], 0.9 * (1 - right["specificity"])
    assert right["ppv"] == pytest.approx(true / (true + false))


def test_time_runs_from_the_first_visit_at_risk_and_short_follow_up_counts():
    visits = histories(
        late_start=[(0, "CN"), (12, "MCI"), (24, "MCI"), (30, "AD"), (42, "MCI")],
        brief=[(0, "MCI"), (6, "MCI"), (18, np.nan)],
        recovered=[(0, "MCI"), (48, "CN")],
        once=[(0, "MCI")],
        already=[(0, "AD"), (12, "MCI"), (24, "AD")],
    )
    keys = OUTCOMES["time_to"] | {"time_to": {"label": "status", "from": "MCI", "to": "AD"}}
    data = dataset(visits, **keys, modalities=["gm"])
    rows = data.people.join(data.features).iloc[data.labelled].set_index("participant_id")
    assert rows[["gm:month", "follow_up", "target"]].T.to_dict("list") == {
        "late_start": [12, 1.5, 1],
        "brief": [0, 0.5, 0],
        "recovered": [0, 4, 0],
    }
    assert set(data.about["reasons"]) == {"once", "already"}


@pytest.mark.parametrize(("days", "horizon"), [(365, 1), (335, 1), (1095, 3), (1460, 4), (60, 2 / 12)])
def test_a_study_with_one_follow_up_gives_the_share_who_had_converted_by_then(days, horizon):
    months = days / 365.25 * 12
    visits = histories(**{f"p{at}": [(0, "MCI"), (months, "AD" if at % 4 else "MCI")] for at in range(40)})
    visits.modalities["gm"]["month"] = np.random.default_rng(0).normal(size=80)
    keys = {"time_to": {"label": "status", "from": "MCI", "to": "AD"}, "methods": ["cox"]}
    trial = experiment(visits, **OUTCOMES["time_to"] | keys, modalities=["gm"], protocol=ONCE)
    found = trial.dataset.outcome.predict(trial.fit(final_split(trial.dataset)).model_, trial.inputs)
    assert trial.dataset.outcome.horizon_years == pytest.approx(horizon)
    assert found["probability"].mean() == pytest.approx(0.75, abs=0.03)


def test_two_cohorts_tables_share_a_target_but_two_versions_of_it_are_refused():
    visits, score = make_visits(20), np.arange(20.0) % 7
    keys = OUTCOMES["target"] | {"modalities": ["gm"]}
    for name, rows in {"first": np.arange(20) < 8, "second": np.arange(20) >= 8}.items():
        visits.modalities[name] = pd.DataFrame({"MMSE": np.where(rows, score, np.nan)}, visits.info.index)
    assert dataset(visits, **keys).target.tolist() == score.tolist()
    visits.modalities["second"].iloc[0] = 30
    with pytest.raises(InputError, match="second give different values of 'mmse'"):
        dataset(visits, **keys)


@pytest.mark.parametrize(
    ("kind", "leak", "message"),
    [
        ("target", lambda info: {"MMSE": info["mmse"]}, "is the target, so it cannot also be a feature"),
        ("target", lambda info: {"errors": np.exp(-info["mmse"])}, "gm:errors is a copy of the target"),
        ("target", lambda info: {"a": info["mmse"] - info["age"], "b": info["age"]}, "worked out exactly"),
        ("classes", lambda info: {"stage": 2 * info["cdr"]}, "gm:stage is a copy of the label"),
        ("classes", lambda info: {"mild": 1.0 * (info["cdr"] == 0.5)}, "copy of who is in the class mild"),
        ("time_to", lambda info: {"months": 12 * info["years"].shift(-1)}, "copy of the time to conversion"),
        ("time_to", lambda info: {"later": 1.0 * (info["diagnosis"].shift(-1) == "AD")}, "whether people"),
    ],
)
def test_a_feature_that_gives_the_outcome_away_is_refused(kind, leak, message):
    visits = cohort(60)
    visits.modalities["gm"] = visits.modalities["gm"].assign(**leak(visits.info))
    with pytest.raises(InputError, match=message):
        dataset(visits, **OUTCOMES[kind])


def test_a_code_for_two_classes_is_refused_but_a_measurement_that_parts_them_is_not():
    visits = make_visits(40, effect=1000)
    assert len(dataset(visits).labelled) == 40
    visits.modalities["fdg"]["rating"] = np.where(visits.info["diagnosis"] == "AD", 0.5, 0)
    with pytest.raises(InputError, match="fdg:rating is a copy of the class"):
        dataset(visits)


def test_a_code_for_labels_that_a_class_pools_is_refused():
    visits = make_visits(60)
    visits.info["diagnosis"] = ["CN", "MCI", "AD"] * 20
    visits.modalities["gm"]["code"] = [2.0, 3.0, 1.0] * 20
    with pytest.raises(InputError, match="gm:code is a copy of the label diagnosis"):
        dataset(visits, positive=["MCI", "AD"])


@pytest.mark.parametrize("keys", [{"baseline": ["group"]}, {"adjust": [{"covariate": "group"}]}])
def test_the_class_in_other_words_is_refused(keys):
    visits = make_visits(40)
    visits.info["group"] = ["patient", "control"] * 19 + [None, None]
    with pytest.raises(InputError, match="group is a copy of the class"):
        dataset(visits, **keys)


@pytest.mark.parametrize(
    ("patients", "controls", "lacking", "columns", "refused"),
    [
        (4, 4, 0, 1, False),
        (3, 9, 0, 1, False),
        (2, 60, 0, 1, False),
        (30, 30, 29, 1, False),  # only one patient was genotyped
        (10, 10, 0, 1, False),  # 2 of 184,756 shuffles match
        (11, 11, 0, 1, True),  # 2 of 705,432
        (11, 11, 0, 4, False),
        (30, 30, 10, 4, True),
    ],
)
def test_a_match_that_may_be_chance_is_named_but_not_refused(patients, controls, lacking, columns, refused):
    visits, rng = make_visits(patients + controls), np.random.default_rng(0)
    visits.info["diagnosis"] = ["AD"] * patients + ["CN"] * controls
    carrier = np.repeat([np.nan, 1, 0], [lacking, patients - lacking, controls])
    others = {f"gene{number}": rng.permutation(carrier) for number in range(1, columns)}
    visits.modalities["gm"] = visits.modalities["gm"].assign(carrier=carrier, **others)
    if refused:
        with pytest.raises(InputError, match="gm:carrier is a copy of the class"):
            dataset(visits)
    else:
        (warning,) = (text for text in dataset(visits).about["warnings"] if "may be chance" in text)
        assert warning.startswith("gm:carrier matches the class.")


def test_a_code_for_who_converts_is_refused():
    visits, question = cohort(90), {"negative": ["MCI"], "conversion": {"months": 24}}
    people = dataset(visits, **question).people.set_index(KEY_COLUMNS)
    visits.modalities["gm"]["converter"] = people["target"]
    with pytest.raises(InputError, match="gm:converter is a copy of the class"):
        dataset(visits, **question)


def test_a_table_that_may_follow_the_event_is_pointed_out():
    visits = cohort(20)
    visits.modalities["fdg"] = visits.modalities["fdg"].ffill()
    warnings = dataset(visits, **OUTCOMES["time_to"]).about["warnings"]
    assert [text.split()[0] for text in warnings if "when it was measured" in text] == ["fdg"]


def test_the_baseline_is_not_given_the_target(tmp_path):
    keys = OUTCOMES["target"] | {"target": "Age", "methods": ["ridge"], "modalities": ["gm"]}
    run = Run(tmp_path, make_visits(), **keys, protocol=ONCE)
    assert run.summary["baseline"] == ["sex", "site"]
    assert run.table("metrics", method="age_sex")["r2"].item() < 0.1


@pytest.mark.parametrize("kind", OUTCOMES)
def test_methods_may_be_left_out(kind):
    found = analysis(**OUTCOMES[kind] | {"methods": None})
    assert [entry.name for entry in found.methods] == default_methods(kind)
    assert type(found).model_validate(found.model_dump(mode="json")) == found


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("classes", {"positive": 1}, "leave out positive"),
        ("classes", {"classes": {"a": [0], "b": [0, 1]}}, "'0' appears twice"),
        ("classes", {"label": None}, "give `label`"),
        ("classes", {"methods": ["ridge"]}, "ridge is a method for `target`"),
        ("target", {"label": "cdr"}, "leave out `label`"),
        ("target", {"protocol": {"train_per_class": 5}}, "no classes"),
        ("target", {"protocol": {"tune_on": "auc"}}, "must be r2 or mae"),
        ("time_to", {"by_year": True}, "follow the event"),
        ("time_to", {"visit": "last"}, "no follow-up"),
        ("time_to", {"time_to": {"label": "dx", "form": "MCI", "to": "AD"}}, "Did you mean 'from'"),
    ],
)
def test_settings_that_do_not_suit_the_outcome_are_refused(kind, changes, message):
    with pytest.raises((ValidationError, InputError), match=message):
        analysis(**OUTCOMES[kind] | changes)
