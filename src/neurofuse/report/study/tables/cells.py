"""Columns that several tables have."""

from __future__ import annotations

from collections.abc import Iterable

import pandas as pd

from neurofuse.report.exhibits import Cell, estimates, texts
from neurofuse.report.region_names import region_name
from neurofuse.report.study.analysis_results import AnalysisResults


def method_cells(results: AnalysisResults, names: Iterable[str]) -> list[Cell]:
    return texts(map(results.name_of, names))


def feature_cells(results: AnalysisResults, table: pd.DataFrame) -> list[Cell]:
    return [
        Cell(results.modality_name(modality))
        if region == modality
        else Cell(region_name(region), detail=results.modality_name(modality))
        for region, modality in zip(table["region"], table["modality"], strict=True)
    ]


def calibration_columns(table: pd.DataFrame) -> dict[str, list[Cell]]:
    return {
        f"Calibration {name}": estimates(table, f"calibration_{name}", ".2f")
        for name in ("slope", "intercept")
    }
