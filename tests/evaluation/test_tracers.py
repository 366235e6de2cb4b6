"""What holds for amyloid holds for any family of several tracers, such as one that is added here."""

from dataclasses import replace

import pytest
from evaluation.cohorts import Run, Uncensored, analysis, dataset, make_visits

from neurofuse import layout, modalities
from neurofuse.errors import InputError
from neurofuse.evaluation.predict.apply_models import apply_model
from neurofuse.evaluation.predict.model_card import load_with_card
from neurofuse.files import read_json
from neurofuse.modalities import Family, Measure, Tracer
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.analysis_text import analysis_paragraphs

BOTH = ["amyloid", "synapse"]


@pytest.fixture(autouse=True)
def synapse_family(monkeypatch):
    tracers = {name: Tracer(name, (60, 90)) for name in ("ucbj", "synvest")}
    monkeypatch.setitem(modalities.FAMILIES, "synapse", Family("synaptic", "pons", tracers))
    monkeypatch.setitem(modalities.MEASURES, "synapse", Measure("synapse", "SUVR", "", "", False))
    for name, tracer in tracers.items():
        monkeypatch.setitem(modalities.TRACERS, name, tracer)
        monkeypatch.setitem(modalities.FAMILY_OF_TRACER, name, "synapse")


def scanned_twice():
    visits = make_visits(24)
    visits.info["amyloid_tracer"] = ["pib"] * 4 + ["florbetapir"] * 20
    visits.info["synapse_tracer"] = ["ucbj"] * 18 + ["synvest"] * 6
    return replace(visits, modalities=dict(zip(BOTH, visits.modalities.values(), strict=True)))


@pytest.mark.parametrize(
    "changes",
    [
        {"tracer": "av45"},
        {"adjust": "amyloid_tracer"},
        {"tracer": "av45", "adjust": {"covariate": "synapse_tracer", "modalities": "amyloid"}},
    ],
)
def test_settling_one_family_does_not_let_another_be_pooled(changes):
    with pytest.raises(InputError, match=r"synaptic scans mix tracers \(synvest in 6, ucbj in 18\)"):
        dataset(scanned_twice(), modalities=BOTH, **changes)


def test_each_family_has_its_own_choice_or_its_own_batch():
    chosen = dataset(scanned_twice(), modalities=BOTH, tracer=["UCB-J", "av45"])
    assert chosen.has(BOTH).sum(axis=0).tolist() == [20, 18]
    adjusted = dataset(scanned_twice(), modalities=BOTH, adjust="tracer")
    assert adjusted.batch == {"amyloid_tracer": ["amyloid"], "synapse_tracer": ["synapse"]}
    mixed = dataset(scanned_twice(), modalities=BOTH, tracer="av45", adjust="synapse_tracer")
    assert mixed.batch == {"synapse_tracer": ["synapse"]}


def test_a_family_takes_one_tracer():
    assert analysis(tracer="AV45").model_dump(mode="json")["tracer"] == "florbetapir"
    with pytest.raises(ValueError, match="one tracer for each family"):
        analysis(tracer=["pib", "av45"])


def test_the_model_and_the_report_know_each_family_s_tracer(tmp_path):
    run = Run(tmp_path, scanned_twice(), modalities=BOTH, tracer=["av45", "ucbj"])
    path = run.output_dir / layout.analysis_models("study") / "svm.json"
    saved = read_json(path)["metadata"]
    assert (saved["amyloid_tracers"], saved["synapse_tracers"]) == (["florbetapir"], ["ucbj"])

    new = scanned_twice()
    new.info["amyloid_tracer"] = "florbetapir"
    with pytest.raises(InputError, match="learnt from the tracer ucbj, but scans have synvest"):
        apply_model(*load_with_card(path), new)

    (text,) = analysis_paragraphs([AnalysisResults(run.output_dir, "study", Uncensored)], Uncensored).values()
    assert "Only amyloid scans made with florbetapir were used. Only synaptic scans made with ucbj" in text


@pytest.mark.parametrize(
    ("tracer", "used"), [("fdg", ["amyloid"]), ("fdg", ["fdg", "amyloid"]), ("ucbj", ["amyloid"])]
)
def test_a_tracer_that_chooses_nothing_is_refused(tracer, used):
    with pytest.raises(ValueError, match=r"would choose nothing.*Name one of pib"):
        analysis(tracer=tracer, modalities=used)
