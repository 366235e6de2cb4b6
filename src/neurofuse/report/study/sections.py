"""Which tables and figures an analysis shows, under which headings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from neurofuse.report.exhibits import Exhibit
from neurofuse.report.figures import follow_up, modalities, outcomes, regions
from neurofuse.report.figures.flow import flow
from neurofuse.report.figures.performance import calibration, intervals, roc, timing
from neurofuse.report.figures.sweeps import sweeps
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.tables import choices, comparisons, groups, performance, probabilities


def sections(output_dir: Path, results: AnalysisResults) -> dict[str, list[Exhibit]]:
    makers: dict[str, tuple[Callable[[AnalysisResults], Iterable[Exhibit]], ...]] = {
        "People": (flow, groups.demographics, groups.landmarks),
        "Performance": (
            performance.performance,
            performance.sites,
            performance.published,
            intervals,
            roc,
            outcomes.predicted_and_observed,
            outcomes.kaplan_meier,
            probabilities.confusion,
            probabilities.by_class,
            performance.strata,
            performance.spread,
        ),
        "Probabilities": (
            probabilities.predictive_values,
            probabilities.calibration,
            calibration,
            outcomes.decision_curve,
        ),
        "Comparisons": (comparisons.added_value, comparisons.comparisons, comparisons.permutations, timing),
        "Features and regions": (
            groups.top_features,
            regions.by_group,
            partial(regions.effects, output_dir),
            partial(regions.stability, output_dir),
            _selected,
        ),
        "Modalities and settings": (
            comparisons.contributions,
            sweeps,
            modalities.canonical_correlations,
            modalities.selection_counts,
            choices.weights,
            choices.tuning,
        ),
        "Follow-up": (follow_up.by_year, follow_up.slope_correlations),
    }
    made = {title: [each for make in group for each in make(results)] for title, group in makers.items()}
    return {title: exhibits for title, exhibits in made.items() if exhibits}


def _selected(results: AnalysisResults) -> Iterator[Exhibit]:
    for method in results["regions"]["method"].unique():
        yield from choices.regions(results, method)
