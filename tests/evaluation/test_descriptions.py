"""groups.tsv, the demographics' tests and the norms, from a user's files through the steps."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from cohort.freesurfer_files import export_all, write_subject
from evaluation.cohorts import ANALYSIS, Run, dataset, make_visits, write_inputs
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.oneway import anova_oneway

from neurofuse import layout
from neurofuse.cohort.store import freeze
from neurofuse.errors import InputError
from neurofuse.evaluation.dataset.rows import load_dataset
from neurofuse.evaluation.description.demographic_tests import with_tests
from neurofuse.evaluation.description.participants import describe_people
from neurofuse.evaluation.norms.saved import read_norms
from neurofuse.evaluation.predict.apply_models import predict
from neurofuse.evaluation.predict.model_card import load_with_card
from neurofuse.files import read_json, read_tsv, write_json, write_tsv
from neurofuse.planning.data_source import resolve
from neurofuse.planning.jobs.analyses import AnalysisJobs
from neurofuse.planning.validation import validated_cohorts
from neurofuse.settings.analysis import Analysis
from neurofuse.steps.analysis import assemble, describe_features, evaluate
from neurofuse.steps.method import classify, select_features

STUDY = SimpleNamespace(analysis="study", method="svm")
NO_CLASSES = {"label": None, "positive": None, "negative": None, "methods": None}


def with_volumes(n=100):
    """`volume` is in no analysis unless one names it."""
    visits, rng = make_visits(n), np.random.default_rng(1)
    info = visits.info.assign(head_size=rng.normal(1.5e6, 1.2e5, n), score=rng.normal(26, 2, n))
    size = info["head_size"] / 400 - 900 * (info["diagnosis"] == "AD") - 30 * (info["age"] - 72)
    volumes = {f"{side}-Hippocampus": size + rng.normal(0, 200, n) for side in ("Left", "Right")}
    volumes["Ventricles"] = pd.Series(rng.lognormal(10.2, 0.4, n), info.index)
    return replace(visits, info=info, modalities=visits.modalities | {"volume": pd.DataFrame(volumes)})


def describe(folder, config):
    """Only the steps that need no method. Returns the jobs and a reader of the tables."""
    settings = resolve(config | {"output_dir": folder / "results"})
    cohorts, jobs = validated_cohorts(settings), AnalysisJobs(settings)
    for prefix, cohort in cohorts.items():
        freeze(cohort, settings.output_dir / prefix)
    assemble(settings.output_dir, **jobs.assembly(STUDY))
    describe_features(settings.output_dir, **jobs.description(STUDY, cohorts[""]))
    return jobs, lambda name: read_tsv(settings.output_dir / layout.analysis_table("study", name))


def tables_of(folder, visits, **changes):
    return describe(folder, write_inputs(folder, visits) | {"analyses": {"study": ANALYSIS | changes}})[1]


def test_groups_are_adjusted_for_age_sex_site_and_where_it_applies_head_size(tmp_path):
    visits = with_volumes()
    visits.info.iloc[0, visits.info.columns.get_loc("age")] = np.nan
    visits.modalities["scores"] = visits.modalities.pop("gm")
    changes = {"modalities": ["volume", "scores"], "adjust": [{"covariate": "score", "modalities": "scores"}]}
    table = tables_of(tmp_path, visits, norms={"modalities": []}, **changes)("groups")
    assert len(table) == 11
    assert list(table["q_value"]) == pytest.approx(multipletests(table["p_value"], method="fdr_bh")[1])
    for _, row in table.iterrows():
        people = visits.info.assign(y=visits.modalities[row["modality"]][row["region"]]).dropna()
        own = "head_size" if row["modality"] == "volume" else "score"
        fit = smf.ols(f"y ~ diagnosis + age + sex + site + {own}", people).fit()
        assert (row["n_AD"], row["n_CN"], row["adjusted_for"]) == (49, 50, f"age, sex, {own}, site")
        assert row["mean_AD"] == pytest.approx(fit.predict(people.assign(diagnosis="AD")).mean())
        assert row["effect_size"] == pytest.approx(-fit.params["diagnosis[T.CN]"] / np.sqrt(fit.scale))
        assert row["p_value"] == pytest.approx(fit.pvalues["diagnosis[T.CN]"], rel=1e-5, abs=0)


def test_no_one_is_scored_by_norms_that_saw_them_or_their_family(tmp_path):
    visits = with_volumes()
    visits.info.iloc[:4, visits.info.columns.get_loc("age")] = 72
    visits.info["family"] = np.arange(100) // 4  # two patients and two controls
    how = {"modalities": ["gm"], "norms": {"modalities": []}, "protocol": {"folds": 3, "group": "family"}}

    def hippocampus():
        table = tables_of(tmp_path, visits, **how)("z_scores")
        return table[table["region"] == "hippocampus"].set_index("participant_id")

    before = hippocampus()
    assert before.groupby("group")["z_score"].median().to_dict() == pytest.approx({"AD": -5, "CN": 0}, abs=1)
    visits.modalities["volume"].iloc[1] *= 0.5
    changed = (hippocampus()["z_score"] - before["z_score"]).abs() > 0
    assert list(changed[:4]) == [False, True, False, False]
    assert changed.mean() > 0.7


def test_the_controls_of_a_number_are_the_healthy_or_as_set(tmp_path):
    visits, how = with_volumes(), NO_CLASSES | {"target": "score", "modalities": ["gm"]}
    del visits.modalities["volume"]

    def controls(**changes):
        return tuple(tables_of(tmp_path, visits, **how | changes)("norms").loc[0, ["controls", "n"]])

    assert controls(include={"diagnosis": "AD"}) == ("diagnosis CN", 50)
    assert controls(norms={"controls": {"site": "north"}}) == ("site north", 50)
    assert controls(protocol={"test_on": {"site": "south"}}) == ("diagnosis CN", 25)
    with pytest.raises(InputError, match="a saved model would name it"):
        controls(norms={"controls": {"participant_id": ["sub-001"]}})
    del visits.info["diagnosis"]
    assert controls() == ("everyone analysed", 100)


def test_a_site_that_is_adjusted_for_has_its_own_norms(tmp_path):
    visits = with_volumes(160)
    visits.modalities["gm"] += 3 * (visits.info[["site"]].to_numpy() == "north")
    visits.info.iloc[:4, visits.info.columns.get_loc("site")] = "tiny clinic"
    table = tables_of(tmp_path, visits, modalities=["gm"], adjust=["site"])("z_scores")
    table = table[(table["modality"] == "gm") & (table["group"] == "CN")]
    sites = table["participant_id"].map(visits.info["site"].droplevel(1))
    assert list(table.groupby(sites)["z_score"].mean()[:2]) == pytest.approx([0, 0], abs=0.1)
    assert table["note"][sites == "tiny clinic"].str.contains("all sites").all()
    assert "tiny" not in (tmp_path / "results" / layout.analysis_norms("study")).read_text()


def test_a_saved_model_gives_new_people_their_z_scores_and_holds_no_ones_values(tmp_path):
    visits = with_volumes()
    run = Run(tmp_path, visits, modalities=["gm"], norms={})
    model = run.output_dir / layout.saved_model("study", "svm")
    numbers = []
    json.loads(
        json.dumps(read_json(model)["metadata"]["norms"]), parse_float=lambda x: numbers.append(float(x))
    )
    own = pd.concat([visits.info[["age", "head_size"]], *visits.modalities.values()], axis=1).to_numpy()
    assert not np.isin(own, numbers).any()

    visits.info.iloc[2, visits.info.columns.get_loc("age")] = 30
    new = write_inputs(tmp_path, visits)
    settings = resolve({"predict": new | {"models": model}, "output_dir": tmp_path / "clinic"})
    freeze(validated_cohorts(settings)["predict/"], tmp_path / "clinic" / "predict")
    predict(tmp_path / "clinic", [], [str(model)], list(new["tables"]), ["dkt"])
    table = read_tsv(tmp_path / "clinic" / layout.NEW_Z_SCORES).set_index(["participant_id", "region"])
    patient = table.loc["sub-000", "hippocampus"]
    assert (
        patient["z_score"]
        == run.table("z_scores", participant_id="sub-000", region="hippocampus")["z_score"].item()
    )
    assert patient["percentile"] == pytest.approx(100 * stats.norm.cdf(patient["z_score"]), abs=1e-3)
    assert table.loc["sub-002", "z_score"].isna().all()
    assert table.loc["sub-002", "note"].str.startswith("Outside the controls' ages").all()
    normed = read_norms(load_with_card(model)[1].norms).of("both sides", "hippocampus")
    median = normed.centile_curves("hippocampus", {"sex": "F", "head_size": 1.6e6})[50]
    assert np.interp(72, median.index, median) == pytest.approx(8000, abs=150)


def test_freesurfer_from_a_subjects_folder_to_new_peoples_exports(tmp_path):
    names = [f"sub-{number:03}" for number in range(50)]
    for name in names:
        write_subject(tmp_path / "subjects" / name)
    export_all(tmp_path / "new", names[:2], version=6)
    people = write_inputs(tmp_path, make_visits(50))["participants"]
    config = {"participants": people, "tables": {"older": {"freesurfer": tmp_path / "subjects"}}}
    config["predict"] = {"participants": people, "tables": {"other": {"freesurfer": tmp_path / "new"}}}
    analysis = ANALYSIS | {"modalities": "older", "contributions": False, "norms": {"modalities": []}}
    jobs, table = describe(tmp_path, config | {"analyses": {"study": analysis}})
    results = tmp_path / "results"
    assert load_dataset(results, "study").adjust == {"head_size": ["volume"]}
    adjusted = table("groups").groupby("modality")["adjusted_for"].agg(["first", "size"]).to_numpy().tolist()
    assert adjusted == [["age, sex, site", 62], ["age, sex, head_size, site", 91]]
    assert list(table("norms")["region"]) == ["hippocampus", "ventricles"]
    for step, request in (
        (select_features, jobs.experiment),
        (classify, jobs.classification),
        (evaluate, jobs.evaluation),
    ):
        step(results, **request(STUDY))
    summary = read_json(results / layout.analysis_summary("study"))
    assert (summary["atlas"], summary["head_size_from"]) == ("dkt", "scans")
    predict(results, [layout.method_record("study", "svm", "model")], [], ["volume", "thickness"], ["roi93"])
    scored = read_tsv(results / layout.NEW_PREDICTIONS).dropna(subset="score")
    assert list(scored["note"]) == ["The model did not learn from FreeSurfer 6."] * 2
    assert read_tsv(results / layout.NEW_Z_SCORES)["value"].count() == 4

    export_all(tmp_path / "new", names[:2], parcellation="aparc")
    freeze(validated_cohorts(jobs.settings)["predict/"], results / "predict")
    with pytest.raises(InputError, match="`parcellation` dkt"):
        predict(
            results, [layout.method_record("study", "svm", "model")], [], ["volume", "thickness"], ["roi93"]
        )


def demographics(visits, **changes):
    rows = dataset(visits, **changes)
    described = describe_people(rows, Analysis(**ANALYSIS | changes), np.ones(len(rows.people), bool))
    return pd.DataFrame(with_tests(described["demographics"], rows, rows.labelled))


def test_demographics_have_percentages_and_tests():
    visits = make_visits(90, without_pet=20)
    info = visits.info
    info["rare"] = info["age"].where((info["diagnosis"] == "AD") | (np.arange(90) < 6))
    table = demographics(visits, demographics=["rare"])
    assert table["p_value"][(table["pattern"] != "all") | (table["variable"] == "rare")].isna().all()
    ad = table[(table["pattern"] == "all") & (table["group"] == "AD")].set_index("variable")
    ages = [own for _, own in info.groupby("diagnosis")["age"]]
    assert ad["p_value"]["age"] == pytest.approx(stats.ttest_ind(*ages, equal_var=False).pvalue)
    counts = pd.crosstab(info["diagnosis"], info["sex"])
    assert list(ad["percent"]["sex"]) == pytest.approx(list(counts.loc["AD"] / 0.45))
    assert list(ad["p_value"]["sex"]) == pytest.approx([stats.fisher_exact(counts).pvalue] * 2)

    info["diagnosis"] = ["CN", "MCI", "AD"] * 30
    info["hand"] = np.where(np.arange(90) % 15 == 0, "left", "right")  # 6 people, all CN
    classes = {"positive": None, "negative": None, "classes": {name: name for name in ("CN", "MCI", "AD")}}
    found = demographics(visits, demographics=["hand"], **classes).groupby("variable")["p_value"].first()
    assert found["age"] == pytest.approx(anova_oneway(info["age"], info["diagnosis"]).pvalue)
    assert found["sex"] == pytest.approx(
        stats.chi2_contingency(pd.crosstab(info["diagnosis"], info["sex"])).pvalue
    )
    assert found["hand"] == pytest.approx(3 * stats.hypergeom.pmf(6, 90, 30, 6), abs=0.0015)


def test_a_number_with_no_spread_in_either_group_is_tested_by_rank():
    visits = make_visits(20)
    visits.info["dose"] = np.where(visits.info["diagnosis"] == "AD", 2.5, 0.1)
    found = demographics(visits, demographics=["dose"]).query("variable == 'dose'").dropna(subset="p_value")
    # With each group tied in itself, H is the number of people less 1.
    assert list(found["p_value"].unique()) == pytest.approx([stats.chi2.sf(19, 1)])
    assert set(found["test"]) == {"Kruskal-Wallis"}


def test_beside_scans_each_pipeline_has_its_own_head_size_and_the_landmarks_are_the_scans(tmp_path):
    visits, results = with_volumes(50), tmp_path / "results"
    people = visits.info.index.unique(0)
    export_all(tmp_path / "fs", list(people))
    pd.DataFrame({"participant_id": people, "t1": people + ".nii"}).to_csv(
        tmp_path / "scans.csv", index=False
    )
    volume = visits.modalities["volume"]
    totals = pd.DataFrame(
        {"head_size": visits.info.pop("head_size"), "ventricle_volume": volume.pop("Ventricles")}
    )
    for name, table in {
        layout.feature_table("roi93", "gm"): visits.modalities["gm"],
        layout.feature_table("dkt", "volume"): volume,
        layout.GLOBAL_FEATURES: totals,
        layout.SCAN_QC: totals[[]].assign(modality="t1", status="ok", duplicate_of=np.nan),
    }.items():
        write_tsv(results / name, table.reset_index())
        write_json(results / layout.sidecar(name), {"engine": "native"})
    config = {"scans": tmp_path / "scans.csv", "tables": {"older": {"freesurfer": tmp_path / "fs"}}}
    config["participants"] = write_inputs(tmp_path, visits)["participants"]
    analysis = ANALYSIS | {"modalities": ["gm", "older_volume"], "norms": {"modalities": []}}
    norms = describe(tmp_path, config | {"analyses": {"study": analysis}})[1]("norms")
    assert load_dataset(results, "study").adjust == {"head_size": ["gm"], "older_head_size": ["older_volume"]}
    assert list(norms["source"]) == [
        "volume: Left-Hippocampus + volume: Right-Hippocampus",
        "features/global.tsv: ventricle_volume",
    ]
    assert list(norms["adjusted_for"]) == ["age, head_size, sex"] * 2
