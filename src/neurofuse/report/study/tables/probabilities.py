"""Which errors each method makes, and how far its probabilities can be trusted."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from neurofuse.evaluation.privacy import SMALLEST_GROUP
from neurofuse.report.exhibits import Cell, Table, counts, estimates, number, numbers, texts
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.tables.cells import calibration_columns, method_cells


def confusion(results: AnalysisResults) -> Iterator[Table]:
    table = results["confusion"]
    if table.empty:
        return
    table = table[table.groupby(["method", "label"])["people"].transform("sum").round() >= SMALLEST_GROUP]
    caption = (
        "People, and their share of the true class. "
        "The counts are averaged over the repeats, so they need not be whole. "
        f"A class of fewer than {SMALLEST_GROUP} people is withheld."
    )
    if len(first := table[table["method"] == results.first_method]):
        yield Table(f"Confusion matrix of {results.name_of(results.first_method)}", caption, _matrix(first))
    if len(others := table.drop(first.index)):
        methods = method_cells(results, others.drop_duplicates(["method", "label"])["method"])
        title = "Confusion matrices of the other methods"
        yield Table(title, caption, {"Method": methods} | _matrix(others), folded=True)


def _matrix(table: pd.DataFrame) -> dict[str, list[Cell]]:
    columns = {"True class": texts(table.drop_duplicates(["method", "label"])["label"])}
    for name, rows in table.groupby("predicted", sort=False):
        columns[f"Classed as {name}"] = [
            number(people, ",.1f", f"{share:.0%}") for people, share in rows[["people", "share"]].to_numpy()
        ]
    return columns


def by_class(results: AnalysisResults) -> Iterator[Table]:
    table = results["by_class"]
    if results.two_classes or (table := table[table["n"] >= SMALLEST_GROUP]).empty:
        return
    columns = {
        "Method": method_cells(results, table["method"]),
        "Class": texts(table["class"]),
        "AUC": estimates(table, "auc"),
        "Sensitivity": estimates(table, "sensitivity"),
        "Specificity": estimates(table, "specificity"),
        **calibration_columns(table),
        "People": counts(table["n"]),
    }
    yield Table("Each class against the others", "With 95% intervals.", columns, folded=True)


def predictive_values(results: AnalysisResults) -> Iterator[Table]:
    table = results.scored
    if "ppv" not in table or (table := table.dropna(subset=["ppv", "npv"], how="all")).empty:
        return
    columns = {
        "Method": method_cells(results, table["method"]),
        "Positive predictive value": estimates(table, "ppv"),
        "Negative predictive value": estimates(table, "npv"),
        "At a prevalence of": numbers(table["prevalence"], ".1%"),
    }
    caption = (
        f"The chance that the model is right when it predicts {results.event} (positive), and when it does "
        "not (negative), with 95% intervals. The prevalence is that among the people analysed, unless the "
        "config sets one."
    )
    yield Table("Predictive values", caption, columns)


def calibration(results: AnalysisResults) -> Iterator[Table]:
    if (table := results.scored.dropna(subset="brier")).empty:
        return
    columns = {
        "Method": method_cells(results, table["method"]),
        **calibration_columns(table),
        "Brier score": numbers(table["brier"]),
    }
    caption = (
        f"Of the probability of {results.event}, with 95% intervals. The slope should be 1: under it, the "
        "probabilities are too sure. The intercept should be 0: under it, they are too high. A lower Brier "
        "score is better."
    )
    yield Table("Calibration slope and intercept", caption, columns)
