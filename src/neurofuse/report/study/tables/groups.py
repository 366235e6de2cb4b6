"""What each group of an analysis is like, whatever the methods."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from neurofuse.evaluation.privacy import SMALLEST_GROUP
from neurofuse.report.exhibits import Cell, Table, amount, counts, estimates, number, p_values, texts
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.tables.cells import feature_cells
from neurofuse.report.words import counted, series, spaced

TOP_FEATURES = 10
FALSE_DISCOVERY_RATE = 0.05
_WITHHELD = (
    f"A dash withholds a figure that would describe fewer than {SMALLEST_GROUP} people, even by subtraction "
    "from another figure or analysis."
)


def demographics(results: AnalysisResults) -> Iterator[Table]:
    table = results["demographics"]
    if table.empty:
        return
    places = {name: place for place, name in enumerate(results.class_names[::-1])}
    table = table.sort_values("group", key=lambda groups: groups.map(places), kind="stable")
    whole, parts = table[table["pattern"] == "all"], table[table["pattern"] != "all"]
    who = "The people analysed, at the visit analysed" if results.ran else "The people with an outcome"
    against = f" Each test is against {results.summary['outcome']['label']}." * (results.outcome == "target")
    yield Table("Demographics", f"{who}.{against} {_WITHHELD}", _by_group(whole, whole["group"]))
    if len(parts):
        headings = parts["group"] + ", with " + parts["pattern"].map(results.pattern_name)
        title = "Demographics by the modalities that people have"
        yield Table(title, _WITHHELD, _by_group(parts, headings), folded=True)


def _by_group(table: pd.DataFrame, headings: pd.Series) -> dict[str, list[Cell]]:
    """A row for each characteristic, and a column for each group."""
    described = table.dropna(subset="variable").fillna({"level": ""}).set_index(["variable", "level"])
    rows = described.groupby(level=[0, 1], sort=False).first()
    rows = rows.iloc[np.argsort(pd.factorize(rows.index.get_level_values(0))[0], kind="stable")]
    names = (f"{name}: {level}" if level else f"{name}, mean" for name, level in rows.index)
    columns = {"Characteristic": texts(["People", *names])}
    shown_as = headings[table["variable"].notna()].to_numpy()
    for heading, size in table["n"].groupby(headings, sort=False).first().items():
        own = described[shown_as == heading]
        complete = {name for name, level in own.index if level and (name, "other") not in own.index}
        # A level that a group does not list has no one in it, unless its rare levels were pooled.
        empty = [key for key in rows.index.difference(own.index) if key[0] in complete and key[1]]
        own = own.reindex(rows.index)
        own.loc[empty, ["count", "percent"]] = 0
        columns[_heading(heading)] = [number(size, ",.0f")] + [
            _described(row, is_category=bool(level)) for (_, level), row in own.iterrows()
        ]
    if rows["p_value"].notna().any():
        tests = rows.groupby(level=0, sort=False)[["p_value", "test"]].first().dropna()
        cells = dict(zip(tests.index, p_values(tests["p_value"]), strict=True))
        blank = Cell("", numeric=True)
        # A variable's test stands on its first row alone.
        columns["p"] = [blank] + [
            cells.pop(name)._replace(detail=tests["test"][name]) if name in cells else blank
            for name, _ in rows.index
        ]
    return columns


def _heading(group: str) -> str:
    return "Everyone" if group == "all" else f"Group {group}"


def _described(row: pd.Series, is_category: bool) -> Cell:
    if is_category:
        return number(row["count"], ",.0f", f"{row['percent']:.0f}%")
    known = f", n = {row['count']:.0f}" if row["count"] < row["n"] else ""
    return amount(row["mean"], f"SD {amount(row['sd']).text}{known}")


def landmarks(results: AnalysisResults) -> Iterator[Table]:
    table = results["landmarks"]
    groups = [name for name in results.class_names[::-1] if name in set(table["group"])]
    if not groups:
        return
    regions = list(table["region"].unique())
    figures = ("mm³, mean", "z-score, mean")
    columns = {"Volume": texts(f"{name.capitalize()}, {figure}" for name in regions for figure in figures)}
    for group in groups:
        own = table[table["group"] == group].set_index("region").reindex(regions)
        columns[_heading(group)] = [
            cell
            for row in own.to_dict("records")
            for cell in (
                amount(row["mean"], f"SD {amount(row['sd']).text}, n = {row['n']:.0f}"),
                number(row["z_score"], ".2f", f"n = {row['n_scored']:.0f}"),
            )
        ]
    caption = (
        "Left and right are added together. Everyone with the outcome counts, even if no model used them. "
        "A z-score sets a person against "
        "the study's controls of their age, sex and head size, as far as those are known: 0 is typical. "
        "Someone outside the other controls' range of ages has no z-score."
    )
    yield Table(f"{series(regions).capitalize()} by group", caption, columns)


def leading_features(results: AnalysisResults) -> pd.DataFrame:
    return results["groups"].dropna(subset="p_value").sort_values("p_value", kind="stable").head(TOP_FEATURES)


def effect_name(results: AnalysisResults) -> str:
    last, first = results.class_names[0], results.class_names[-1]
    return {
        "classes": f"Cohen's d, {last} minus {first}",
        "target": f"Partial correlation with {results.summary['outcome']['label']}",
        "time_to": "Log hazard ratio for one SD more",
    }[results.outcome]


def top_features(results: AnalysisResults) -> Iterator[Table]:
    if (table := leading_features(results)).empty:
        if len(reasons := results["groups"]["note"].value_counts()):
            why = {"Reason": texts(reasons.index), "Features": counts(reasons)}
            yield Table(
                "Features that could not be compared",
                "No feature could be tested against the outcome, for these reasons.",
                why,
            )
        return
    effect = effect_name(results)
    if results.outcome == "time_to":
        effect, sizes = "Hazard ratio for one SD more", table.filter(regex="^effect_size")
        table = table.assign(**np.exp(sizes))
    columns = {
        "Feature": feature_cells(results, table),
        effect: estimates(table, "effect_size", ".2f"),
        "q": p_values(table["q_value"]),
    }
    units = [results.summary["provenance"].get(name, {}).get("units", "") for name in table["modality"]]
    units = [each.replace("mm3", "mm³") for each in units]
    for group in (name for name in results.class_names[::-1] if f"mean_{name}" in table):
        heading = "Mean" if results.outcome == "target" else f"Mean of {group}"
        columns[heading] = list(map(amount, table[f"mean_{group}"], units))
    tested = results["groups"]["q_value"].dropna()
    covariates = dict.fromkeys(name for own in table["adjusted_for"].dropna() for name in own.split(", "))
    caption = (
        f"Of {counted(len(tested), 'feature')} tested, {(tested < FALSE_DISCOVERY_RATE).sum():,} had a false "
        f"discovery rate (q) under {FALSE_DISCOVERY_RATE}. "
        "The table lists the features with the smallest p, with 95% intervals."
    )
    if covariates:
        caption += f" Figures are adjusted for {series(map(spaced, covariates))}, where each applies."
    if len(results.class_names) > 2:
        caption += f" The test is of all the groups in which {SMALLEST_GROUP} or more have the feature."
    if "sd" not in table:
        caption += " The means are withheld: beside an earlier analysis, they might describe a few people."
    title = f"Features that {'differ most' if results.outcome == 'classes' else 'follow the outcome best'}"
    yield Table(title, caption, columns | {"People": counts(table["n"])})
