from evaluation.cohorts import ANALYSIS, make_visits, write_inputs
from running import planned, run


def test_snakemake_s_own_report_holds_the_page_and_its_figures_and_any_setting_redoes_the_page(
    tmp_path, open_page
):
    visits = make_visits(20, effect=3)
    regions = {"region0": "Hippocampus_L", "region1": "Angular_R"}
    visits.modalities["gm"] = visits.modalities["gm"][list(regions)].rename(columns=regions)
    study = ANALYSIS | {"modalities": ["gm"], "methods": ["ttest_svm"]}
    config = write_inputs(tmp_path, visits) | {"analyses": {"study": study}}
    run(tmp_path, config, "report")
    assert "data:image/png" in (tmp_path / "results/report/figures/study/regions-ttest_svm.svg").read_text()

    page = open_page(tmp_path / "results/report/index.html")
    brain = page.get_by_alt_text("Stable regions of T-test + SVM").filter(visible=True)
    assert brain.count() == 1
    page.set_viewport_size({"width": 375, "height": 667})
    assert brain.count() == 3
    assert brain.last.evaluate("part => part.height / part.naturalHeight") > 1  # its names are at full size

    run(tmp_path, config, "--report", "workflow.html")
    text = (tmp_path / "results/workflow.html").read_text()
    assert all(name in text for name in ("index.html", "roc.svg", "regions-ttest_svm.svg"))
    assert planned(tmp_path, config | {"pet": {"grey_only": True}}) == {"report_page": 1}
