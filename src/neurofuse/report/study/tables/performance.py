"""How well each method did: overall, in each site and in each subgroup."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from neurofuse.evaluation.privacy import SMALLEST_GROUP
from neurofuse.evaluation.summary import MethodSummary
from neurofuse.report.exhibits import Cell, Table, counts, estimates, number, numbers, texts
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.tables.cells import calibration_columns, method_cells
from neurofuse.report.words import METRIC_NAMES, counted, method_name, series, spaced

_STRATA = {
    "pattern": ("Results by the modalities that people have", "Modalities"),
    "subjects": ("Results on the people whom every method scored", "People"),
    "scored": ("Results on the held-out people alone", "People"),
}


def _metric_columns(results: AnalysisResults, table: pd.DataFrame) -> dict[str, list[Cell]]:
    """The main measure comes first, so that a narrow screen shows it."""
    names = dict.fromkeys([results.measured_by.headline, *results.measured_by.names])
    return {METRIC_NAMES[name]: estimates(table, name) for name in names} | {"People": counts(table["n"])}


def performance(results: AnalysisResults) -> Iterator[Table]:
    table, summary = results["metrics"], results.summary
    about = {row["name"]: row for row in summary["methods"]}
    names = [
        cell._replace(detail="failed" if about[name]["status"] != "ok" else _inputs(results, about[name]))
        for name, cell in zip(table["method"], method_cells(results, table["method"]), strict=True)
    ]
    caption, (last, *others) = "With 95% intervals.", results.class_names
    if results.two_classes:
        caption += (
            f" Sensitivity is the share of the class {last} who were classed correctly. "
            f"Specificity is the same for the class {others[0]}."
        )
    elif results.outcome == "classes":
        caption += (
            f" Sensitivity and specificity are those of {last} against the other classes. The AUC is the "
            "mean of each class's against the others."
        )
    elif results.outcome == "target":
        caption += f" Errors are in the units of {summary['outcome']['label']}. Lower ones are better."
    if summary["protocol"]["kind"] == "holdout":
        caption += " People are counted if any split tested them."
    if table["n"].nunique() > 1:
        caption += " Methods scored different people, so set them side by side only in the comparisons."
    columns = {"Method": names, **_metric_columns(results, table)}
    if results.sites:
        title = f"{results.measured_by.title} within sites"
        caption += f" The {title} compares only people of the same {results.sites}."
        columns[title] = estimates(table, results.measured_by.within_sites)
    if hidden := [
        results.name_of(row["name"]) for row in summary["methods"] if "sex" in row["withheld_strata"]
    ]:
        caption += f" Results by sex would describe a few people, and are withheld for {series(hidden)}."
    yield Table("Performance", caption, columns)


def _inputs(results: AnalysisResults, row: MethodSummary) -> str:
    """What its name does not say."""
    method = method_name(row["method"]) if row["name"] != row["method"] else ""
    some = row["modalities"] and set(row["modalities"]) != set(results.summary["modalities"])
    return f"{method} on {results.modality_names(row['modalities'])}".strip() if some else method


def spread(results: AnalysisResults) -> Iterator[Table]:
    table = results.scored
    if table.filter(regex="_sd$").isna().all(axis=None):
        return
    columns = {"Method": method_cells(results, table["method"])}
    for name in results.measured_by.names:
        values = table[[name, f"{name}_sd", f"{name}_se"]].to_numpy(float)
        columns[METRIC_NAMES[name]] = [
            number(mean, detail=f"SD {sd:.3f}, SE {se:.3f}") for mean, sd, se in values
        ]
    caption = (
        "As papers often report it. Repeats reuse the same people, so this shows only how much the choice "
        "of splits matters. The intervals under Performance show the uncertainty."
    )
    yield Table("Spread over the repeats", caption, columns, folded=True)


def published(results: AnalysisResults) -> Iterator[Table]:
    table, keys = results["published"], ["item", "method", "subjects"]
    if table.empty:
        return
    rows = table.drop_duplicates(keys).set_index(keys)
    items, names, subjects = (rows.index.get_level_values(key) for key in keys)
    columns = {"In the paper": texts(items), "Method": method_cells(results, names)}
    if (subjects != "all").any():
        columns["People"] = texts(spaced(str(level)) for level in subjects)
    own = "simulated" if results.summary["simulated"] else "this run"
    for metric, values in table.drop_duplicates([*keys, "metric"]).groupby("metric", sort=False):
        aligned = values.set_index(keys).reindex(rows.index)
        columns[f"{METRIC_NAMES[metric]}, published"] = [
            number(value, ".2f" if value == round(value, 2) else ".4g") for value in aligned["published"]
        ]
        columns[f"{METRIC_NAMES[metric]}, {own}"] = numbers(aligned["observed"])
    if rows["note"].notna().any():
        columns["Published note"] = texts(rows["note"])
    caption = "For context only: the paper had other people, and other image processing."
    if results.summary["simulated"]:
        caption = "This run's people are simulated: agreement or disagreement says nothing about the paper."
    yield Table(f"Beside the figures of {results.summary['source'] or 'the paper'}", caption, columns)


def sites(results: AnalysisResults) -> Iterator[Table]:
    table, site = results["sites"], results.summary["protocol"]["leave_out"]
    if table.empty:
        return
    shown = table[table["n"] >= SMALLEST_GROUP]
    caption = (
        f"Each {site} was tested by models that had seen no one from it. With 95% intervals. "
        "Figures that rest "
        f"on fewer than {SMALLEST_GROUP} people, or on one class alone, are missing."
    )
    if hidden := table["site"].nunique() - shown["site"].nunique():
        caption += f" That leaves out {counted(hidden, 'whole group')}, which the pooled row includes."
    for is_first, rows in shown.groupby(shown["method"] == results.first_method, sort=False):
        columns = {} if is_first else {"Method": method_cells(results, rows["method"])}
        columns["Left out"] = texts(rows["site"].mask(rows["pooled"].astype(bool), "All, pooled"))
        columns |= _metric_columns(results, rows)
        if "calibration_slope" in rows:
            columns |= calibration_columns(rows)
        whose = results.name_of(results.first_method) if is_first else "the other methods"
        yield Table(f"Results in each {site} left out, of {whose}", caption, columns, folded=not is_first)


def strata(results: AnalysisResults) -> Iterator[Table]:
    for by, rows in results["strata"].groupby("by", sort=False):
        if by == results.summary["protocol"]["leave_out"]:
            continue  # it has a table of its own
        title, heading = _STRATA.get(by, (f"Results by {by}", by.capitalize()))
        # Even the name of a tiny group may point to a person.
        shown = rows[rows["n"] >= SMALLEST_GROUP]
        caption = (
            "The same fits, scored within each group, with 95% intervals. Figures that rest on fewer than "
            f"{SMALLEST_GROUP} people are withheld."
        )
        if hidden := rows["level"].nunique() - shown["level"].nunique():
            caption += f" That leaves out {counted(hidden, 'whole group')}."
        levels = shown["level"].map(results.pattern_name) if by == "pattern" else shown["level"]
        columns = {"Method": method_cells(results, shown["method"]), heading: texts(levels)}
        yield Table(title, caption, columns | _metric_columns(results, shown), folded=True)
