"""What a prediction is worth: in decisions, against the value observed, and over the years."""

from __future__ import annotations

from collections.abc import Iterator

from neurofuse.evaluation.privacy import SMALLEST_GROUP
from neurofuse.report.exhibits import Figure
from neurofuse.report.figures.canvas import COLOURS, DIAGONAL, curves, panels, pen, plot, short
from neurofuse.report.study.analysis_results import AnalysisResults

_RISK_COLOURS = {"low": COLOURS[0], "middle": COLOURS[4], "high": COLOURS[1]}
_MOST_TIMES = 9  # at which the numbers at risk are written


def decision_curve(results: AnalysisResults) -> Iterator[Figure]:
    if (table := results["decision_curve"]).empty:
        return
    canvas, axes = plot(3.8, 2.8)
    first = table[table["method"] == table["method"].iloc[0]]
    axes.plot(
        first["threshold"], first["treat_all"], color="black", linewidth=0.8, label="Acting on everyone"
    )
    axes.axhline(0, color="black", linewidth=0.8, linestyle="--", label="Acting on no one")
    curves(axes, results, table, "threshold", "net_benefit")
    most = table["treat_all"].max()
    axes.set(xlim=(0, 1), ylim=(-0.2 * most, 1.1 * most), ylabel="Net benefit")
    axes.set_xlabel(f"Threshold for the probability of {short(results.event)}")
    caption = (
        "The true positives for each person tested, "
        "less the false positives weighed by the threshold's odds. "
        "A method helps where it lies above both black lines. This is at the cohort's own prevalence."
    )
    yield Figure("decision_curve", "Decision curve", caption, table, canvas, folded=True)


def predicted_and_observed(results: AnalysisResults) -> Iterator[Figure]:
    table = results["agreement"]
    if table.empty or (table := table[table["method"] == results.first_method]).empty:
        return
    canvas, axes = plot(3.3, 3.3)
    colour = pen(results, results.first_method)["color"]
    axes.errorbar(table["predicted"], table["observed"], table["sd"], fmt="o", color=colour, elinewidth=0.7)
    ends = [*axes.get_xlim(), *axes.get_ylim()]
    span, label = (min(ends), max(ends)), short(results.summary["outcome"]["label"])
    axes.plot(span, span, **DIAGONAL)
    axes.set(xlim=span, ylim=span, xlabel=f"Predicted {label}", ylabel=f"Observed {label}")
    caption = (
        f"Each point is the mean of {table['n'].min()} or more people to whom "
        f"{results.name_of(results.first_method)} gave similar values when they were held out. Bars show one "
        "SD of the observed values each way. Points on the diagonal are right on average."
    )
    yield Figure("predicted", "Predicted against observed", caption, table, canvas)


def kaplan_meier(results: AnalysisResults) -> Iterator[Figure]:
    table = results["kaplan_meier"]
    if (table := table[table["method"] == results.first_method]).empty:
        return
    canvas, (axes, below) = panels(4.8, 4, 1, 2, sharex=True, height_ratios=(5, 1))
    times = sorted(set(table["years"]))
    times = times[:: -(-len(times) // _MOST_TIMES)]
    groups = table.groupby("risk_group", sort=False)
    for row, (group, curve) in enumerate(groups):
        colour, years = _RISK_COLOURS[group], curve["years"]
        band = curve["survival_low"], curve["survival_high"]
        axes.fill_between(years, *band, step="post", color=colour, alpha=0.12, linewidth=0)
        axes.step(years, curve["survival"], where="post", color=colour, label=f"{group.capitalize()} risk")
        for year, at_risk in curve[years.isin(times)][["years", "at_risk"]].to_numpy():
            below.text(year, row, f"{at_risk:,.0f}", ha="center", va="center", color=colour, size=8)
    axes.set(ylim=(0, 1.02), ylabel="Share who had not converted", xticks=times, xlabel="Years")
    axes.tick_params(labelbottom=True)
    axes.legend(loc="lower left")
    below.set_yticks(range(len(groups)), [name.capitalize() for name in table["risk_group"].unique()])
    below.set(ylim=(len(groups) - 0.5, -0.5), frame_on=False)
    below.set_title("People at risk", loc="left")
    below.tick_params(length=0, labelbottom=False)
    below.grid(False)
    caption = (
        f"People are grouped by the risk that {results.name_of(results.first_method)} gave them "
        "when held out. "
        f"Bands are 95% intervals. Curves are read at round times, and end when fewer than {SMALLEST_GROUP} "
        "people are at risk."
    )
    yield Figure("kaplan_meier", "Kaplan-Meier curves by predicted risk", caption, table, canvas)
