"""An analysis in a few sentences: who was in it, who was not, how each method did, and what is real."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from neurofuse.report.exhibits import estimates, number, p_in_text
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.words import counted, series
from neurofuse.settings.analysis import BASELINE

_SIGNIFICANT = 0.05
_MOST_PAIRS = 3  # that are named


def findings(results: AnalysisResults) -> dict[str, str]:
    """By heading."""
    parts = {"Who": _who(results), "Left out": _left_out(results)}
    if results.ran:
        parts |= {"Results": _results(results), "Is it real?": _what_is_real(results)}
    return {heading: " ".join(sentences) for heading, sentences in parts.items()}


def _who(results: AnalysisResults) -> Iterator[str]:
    people = counted(sum(results.summary["n_analysed"]), "person", "people")
    if not results.ran:
        yield f"{people} had an outcome, but no method could be run."
        return
    groups = series(f"{size:,} {name}" for name, size in results.class_sizes[::-1])
    yield {
        "classes": f"{people} were analysed: {groups}.",
        "target": f"{people} were analysed, to predict {results.summary['outcome']['label']}.",
        "time_to": f"{people} were analysed, to predict the time to conversion: {groups}.",
    }[results.outcome]
    yield f"The models learnt from {results.modality_names(results.summary['modalities'])}."


def _left_out(results: AnalysisResults) -> Iterator[str]:
    flow = results["flow"]
    losses = flow[flow["removed"] > 0]
    if losses.empty:
        yield "No one was left out of the analysis."
    else:
        reasons = (
            f"{step[0].lower()}{step[1:]}" + f" ({count:,})" * (len(losses) > 1)
            for step, count in losses[["step", "removed"]].to_numpy()
        )
        yield (
            f"{losses['removed'].sum():,} of the cohort's {flow['remaining'].iloc[0]:,}: "
            f"{'; '.join(reasons)}."
        )
    if any(row["classes"] != results.summary["n_analysed"] for row in results.ran):
        yield from results.left_out_of_methods


def _results(results: AnalysisResults) -> Iterator[str]:
    table, metrics = results.scored, results.measured_by
    first, *others = (
        f"{cell.in_full} for {results.name_of(method)}"
        for method, cell in zip(table["method"], estimates(table, metrics.headline), strict=True)
    )
    yield (
        f"On people whom the models had not seen, the {metrics.title} (95% interval) was "
        f"{series([first, *others])}. Chance is {metrics.chance:g}, and 1 is perfect."
    )
    if results.outcome == "target":
        yield f"{results.name_of(results.first_method)} was off by {table['mae'].iloc[0]:.3g} on average."
    sites = results["sites"][~results["sites"]["pooled"].astype(bool)]
    if len(each := sites[sites["method"] == results.first_method][metrics.headline].dropna()):
        yield (
            f"Each {results.summary['protocol']['leave_out']} was left out of training in turn, and "
            f"{results.name_of(results.first_method)} ranged from {number(each.min()).text} to "
            f"{number(each.max()).text} over them."
        )
    elif (within := estimates(table, metrics.within_sites)[0]).value is not None:
        yield (
            f"Among people of the same {results.sites}, {results.name_of(results.first_method)} had "
            f"{within.in_full}."
        )


def _what_is_real(results: AnalysisResults) -> Iterator[str]:
    metrics, table = results.measured_by, results["comparisons"]
    pairs = table[table["metric"] == metrics.headline]
    yield _against_chance(
        results, pairs[(pairs["method_a"] == results.first_method) & (pairs["method_b"] == BASELINE)]
    )
    if len(results.ran) > 1:
        yield _between_methods(results, pairs[pairs["method_b"] != BASELINE])
    if (tested := pairs["p_holm"].count()) > 1:
        yield f"Tests of a difference allow for making {tested} comparisons."
    if results["added_value"]["repeats"].max() == results.summary["protocol"]["repeats"]:
        yield what_was_added(results)


def _against_chance(results: AnalysisResults, baseline: pd.DataFrame) -> str:
    name, circular = results.name_of(results.first_method), results.summary["auc_without_decline"]
    bar, words = results.measured_by.chance, "chance"
    if circular is not None:
        bar, words = circular, f"the {circular:.2f} that this design gives with no true decline"
    low = results.scored[f"{results.measured_by.headline}_low"].iloc[0]
    beat_the_bar = low > bar
    said = f"{name} did better than {words}" if beat_the_bar else f"{name} was not shown to beat {words}"
    if pd.isna(low):
        said = f"{name} has no interval to set against {words}"
    for pair in baseline.dropna(subset="p_holm").to_dict("records"):
        differs = pair["p_holm"] < _SIGNIFICANT
        won = differs and pair["difference"] > 0
        verdict = (
            "did better than" if won else "did worse than" if differs else "was not shown to differ from"
        )
        said += f". It {verdict} {results.name_of(BASELINE)} ({p_in_text(pair['p_holm'])})"
        if won and pair["value_b"] < results.measured_by.chance and not beat_the_bar:
            said += ", but that means little, since they did worse than chance"
    return f"{said}."


def _between_methods(results: AnalysisResults, pairs: pd.DataFrame) -> str:
    if pairs["p_holm"].isna().all():
        return "The differences between the methods could not be tested."
    real = pairs[pairs["p_holm"] < _SIGNIFICANT].sort_values("p_holm", kind="stable")
    if real.empty:
        return "No difference between the methods was larger than chance could give."
    wins = []
    for pair in real.head(_MOST_PAIRS).to_dict("records"):
        better, worse = map(
            results.name_of, [pair["method_a"], pair["method_b"]][:: 1 if pair["difference"] > 0 else -1]
        )
        wins.append(f"{better} beat {worse} ({p_in_text(pair['p_holm'])})")
    if len(real) > _MOST_PAIRS:
        return f"{len(real)} of {len(pairs)} pairs of methods differed. Most clearly, {series(wins)}."
    return f"{series(wins)}." + " No other pair was shown to differ." * (len(real) < len(pairs))


def what_was_added(results: AnalysisResults) -> str:
    table = results["added_value"]
    row = table.set_index("metric").loc[results.measured_by.headline]
    figures = {name: number(value).text for name, value in row.items()}
    finding = (
        f"Adding {results.modality_names(results.summary['modalities'])} to {results.baseline} took the "
        f"{results.measured_by.title} from {figures['baseline_alone']} to {figures['with_modalities']}"
    )
    if pd.notna(row["difference_low"]):
        finding += (
            f". Over the test sets the gain was {figures['difference']} (95% interval "
            f"{figures['difference_low']} to {figures['difference_high']})"
        )
        finding += ", which chance could give" * bool(row["difference_low"] <= 0 <= row["difference_high"])
    # The gain would not have been shown over a baseline at chance.
    if 0 < row["difference_low"] <= results.measured_by.chance - row["baseline_alone"]:
        finding += f". That overstates it, since {results.name_of(BASELINE)} did worse than chance"
    return f"{finding}."
