"""One analysis's group results, as read from analyses/<name>/."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from neurofuse import layout
from neurofuse.evaluation.norms.saved import BOTH_SIDES
from neurofuse.evaluation.outcomes.labelling import OTHER_LABEL
from neurofuse.evaluation.privacy import SMALLEST_GROUP
from neurofuse.evaluation.summary import MethodSummary, read_summary, who_was_left_out
from neurofuse.evaluation.table_formats import COLUMNS, METRICS_OF
from neurofuse.files import read_tsv
from neurofuse.report.region_names import region_name
from neurofuse.report.study.privacy import Censor
from neurofuse.report.words import method_name, modality_name, refused_by, series, spaced
from neurofuse.settings.analysis import BASELINE
from neurofuse.settings.method_parameters import Method
from neurofuse.settings.methods import traits_of

_GROUP_TABLES = [name for name, columns in COLUMNS.items() if "participant_id" not in columns]
_CLASS_COLUMNS = {
    "demographics": ["group"],
    "confusion": ["label", "predicted"],
    "by_class": ["class"],
    "landmarks": ["group"],
}
_TEXT_COLUMNS = ["method", "method_a", "method_b", "level", "region", "modality", "pattern", "sweep", "site"]
_PEOPLE_PER_BIN, _MOST_BINS = 15, 10
_QUOTE = r"`[^`]*`|(?<!\w)'[^']*'"
_SAID_TWICE = re.compile(r"^(\S+): (?=\1[ :])")  # as in "slpd: slpd is infeasible"


class AnalysisResults:
    """It keeps no table that has a row for each person."""

    def __init__(self, output_dir: Path, name: str, censor: Censor) -> None:
        self.name = name
        self.summary = read_summary(output_dir / layout.analysis_summary(name))
        self.title = censor.text(self.summary["title"]) or name
        self.summary["label_rule"] = censor.text(self.summary["label_rule"])
        self.outcome = self.summary["outcome"]["kind"]
        self.measured_by = METRICS_OF[self.outcome]
        self.class_names = self.summary["outcome"]["classes"][::-1]  # the illest first
        self.failures = [self._readable(censor.text(text)) for text in self.summary["failures"]]
        said_elsewhere = set(who_was_left_out(self.summary["methods"]))
        warnings = [text for text in self.summary["warnings"] if text not in said_elsewhere]
        self.notes = [self._readable(censor.text(text)) for text in (*warnings, *self._fit_warnings())]
        self._tables = _load(output_dir / layout.analysis_folder(name), self.outcome)
        self["flow"]["step"] = [self._in_words(step, censor) for step in self["flow"]["step"]]
        for place, listed in enumerate(self.class_names):
            if censor.text(listed) != listed:  # a class may be given as a list of people
                self._rename(
                    place, ("positive", "negative")[place] if self.two_classes else f"class {place + 1}"
                )

    def _rename(self, place: int, name: str) -> None:
        listed, self.class_names[place] = self.class_names[place], name
        for table, columns in _CLASS_COLUMNS.items():
            self._tables[table] = self[table].replace({column: {listed: name} for column in columns})
        self._tables["groups"] = self["groups"].rename(
            columns={f"{figure}_{listed}": f"{figure}_{name}" for figure in ("n", "mean")}
        )

    def _in_words(self, step: str, censor: Censor) -> str:
        for column, condition in self.summary["settings"]["include"].items():
            if step == f"Outside the `include` filter on {column}":
                return censor.text(refused_by(column, condition, censor.has_gaps(column)))
        if step == OTHER_LABEL:
            step = f"Had another {self.summary['outcome']['label']}"
        return self._readable(censor.text(step)) if step.startswith("Had no ") else censor.text(step)

    def _readable(self, message: str) -> str:
        """With the page's names for the config's, but for what the message quotes."""
        names = {row["name"]: self.name_of(row["name"]) for row in self.summary["methods"]}
        names |= {name: self.modality_name(name) for name in self.summary["modalities"]}
        names |= {kind: spaced(kind) for kind in ("added_value", "selection_counts")}
        readable = "|".join(re.escape(name) for name in names.values() if " " in name)  # as is "amyloid PET"
        return re.sub(
            rf"{_QUOTE}|(?:{readable})(?![\w-])|[\w-]+",
            lambda found: names.get(found[0]) or region_name(found[0]),
            _SAID_TWICE.sub("", message),
        )

    @property
    def left_out_of_methods(self) -> list[str]:
        """Sentences on the people whom a method could not use."""
        return list(map(self._readable, who_was_left_out(self.methods)))

    def __getitem__(self, table: str) -> pd.DataFrame:
        return self._tables[table]

    def withhold_beside(self, described: set[tuple[str, int]]) -> None:
        """Two analyses of almost the same people would describe the few between them.

        `described` has the class and size of each group that the page describes so far, and gains these.
        """

        def is_close(group: tuple[str, int]) -> bool:
            return any(
                name == group[0] and 0 < abs(size - group[1]) < SMALLEST_GROUP for name, size in earlier
            )

        earlier, table = set(described), self["demographics"]
        groups = set(table.dropna(subset="variable")[["group", "n"]].itertuples(index=False, name=None))
        hidden = {group[0] for group in groups if is_close(group)}
        described |= {group for group in groups if group[0] not in hidden}
        # A hidden group's figure would follow from the test and the other groups' figures.
        self._tables["demographics"] = table.assign(
            variable=table["variable"].mask(table["group"].isin(hidden)),
            p_value=np.nan if hidden else table["p_value"],
        )
        features, landmarks = self["groups"], self["landmarks"]
        measured = {
            (f"features of {group}", n) for group, n in zip(landmarks["group"], landmarks["n"], strict=True)
        }
        for group in self.class_names:
            measured |= {(f"features of {group}", n) for n in features.get(f"n_{group}", [])}
        if hidden or any(map(is_close, measured)):
            self._tables["groups"] = features.drop(columns=features.filter(regex="^(mean_|sd$)").columns)
            self._tables["landmarks"] = landmarks[:0]
        else:
            described |= measured
        strata = self["strata"]
        for row in self.summary["methods"]:
            by_sex = (strata["by"] == "sex") & (strata["method"] == row["name"])
            classes = set(zip(self.class_names, row["classes"], strict=True))
            if by_sex.any() and (hidden or any(map(is_close, classes))):
                self._tables["strata"] = strata = strata[~by_sex]
                row["withheld_strata"] = ["sex"]
            elif by_sex.any():
                described |= classes

    def _fit_warnings(self) -> list[str]:
        """Methods share their data, and so most of their warnings."""
        raised_by = defaultdict(list)
        for row in self.summary["methods"]:
            for text in row["warnings"]:
                raised_by[text].append(row["name"])
        return [f"{series(names)}: {text}" for text, names in raised_by.items()]

    @property
    def scored(self) -> pd.DataFrame:
        """The metrics of the methods that ran, and of the baseline."""
        return self["metrics"][self["metrics"]["status"] == "ok"]

    @property
    def methods(self) -> list[MethodSummary]:
        """The configured methods, without the baseline."""
        return [row for row in self.summary["methods"] if row["method"] != BASELINE]

    @property
    def ran(self) -> list[MethodSummary]:
        return [row for row in self.methods if row["status"] == "ok"]

    def traits(self, method: str) -> Method:
        return traits_of(method, self.outcome)

    @property
    def two_classes(self) -> bool:
        return self.outcome == "classes" and len(self.class_names) == 2

    @property
    def leading_metric(self) -> str:
        return self.tuned_on if self.tuned_on in self.measured_by.compared else self.measured_by.headline

    @property
    def tuned_on(self) -> str:
        return self.summary["protocol"]["tune_on"]

    @property
    def baseline(self) -> str:
        return series(map(spaced, self.summary["baseline"]))

    @property
    def sites(self) -> str:
        return series(map(spaced, self.summary["site_columns"]))

    def name_of(self, method: str) -> str:
        """A name that the user gave stays as it is written."""
        if method == BASELINE:
            return f"{self.baseline} alone"
        is_own = any(row["name"] == method != row["method"] for row in self.methods)
        return method if is_own else method_name(method)

    def names_of(self, rows: Iterable[MethodSummary]) -> str:
        return series(self.name_of(row["name"]) for row in rows)

    def modality_name(self, modality: str) -> str:
        return modality_name(modality, self.summary["provenance"])

    def modality_names(self, modalities: Iterable[str]) -> str:
        return series(map(self.modality_name, modalities))

    def pattern_name(self, pattern: str) -> str:
        return " + ".join(map(self.modality_name, pattern.split("+")))

    @property
    def first_method(self) -> str:
        """The first that ran, if any did."""
        return self.ran[0]["name"] if self.ran else ""

    @property
    def event(self) -> str:
        """What a probability is of."""
        horizon = self.summary["outcome"]["horizon_years"]
        return f"converting within {horizon:g} years" if horizon else self.class_names[0]

    @property
    def class_sizes(self) -> list[tuple[str, int]]:
        """Of the people analysed."""
        return list(zip(self.class_names, self.summary["n_analysed"], strict=True))

    @property
    def classes(self) -> str:
        if self.outcome == "target":
            return f"{self.summary['outcome']['label']}\xa0(n\xa0=\xa0{self.summary['n_analysed'][0]:,})"
        named = (f"{name}\xa0(n\xa0=\xa0{size:,})" for name, size in self.class_sizes)
        return series(named, "against" if self.two_classes else "and")


def _load(folder: Path, outcome: str) -> dict[str, pd.DataFrame]:
    tables = {name: _read(folder / f"{name}.tsv") for name in _GROUP_TABLES}
    groups, z_scores = folder / "groups.tsv", folder / "z_scores.tsv"
    return tables | {
        "groups": _read(groups) if groups.exists() else pd.DataFrame(columns=["p_value", "note"]),
        "landmarks": _landmarks(_read(z_scores))
        if z_scores.exists()
        else pd.DataFrame(columns=["group", "n"]),
        "agreement": _agreement(_read(folder / "predictions.tsv")) if outcome == "target" else pd.DataFrame(),
    }


def _landmarks(z_scores: pd.DataFrame) -> pd.DataFrame:
    """The hippocampus and the ventricles, by group."""
    people = z_scores[z_scores["modality"] == BOTH_SIDES].dropna(subset="value")
    table = people.groupby(["region", "group"], as_index=False).agg(
        n=("value", "size"),
        mean=("value", "mean"),
        sd=("value", "std"),
        n_scored=("z_score", "count"),
        z_score=("z_score", "mean"),
    )
    table["z_score"] = table["z_score"].where(table["n_scored"] >= SMALLEST_GROUP)
    return table[table["n"] >= SMALLEST_GROUP]


def _agreement(predictions: pd.DataFrame) -> pd.DataFrame:
    """Predicted and observed values, in equal bins of each person's mean prediction."""
    values = predictions[["predicted", "label"]].astype(float)
    people = values.groupby([predictions["method"], predictions["participant_id"]], sort=False).mean()
    by_method = people["predicted"].groupby("method")
    size = by_method.transform("size")
    bins = (by_method.rank(method="first") - 1) * (size // _PEOPLE_PER_BIN).clip(2, _MOST_BINS) // size
    table = people.groupby(["method", bins.rename("bin").astype(int) + 1]).agg(
        n=("label", "size"), predicted=("predicted", "mean"), observed=("label", "mean"), sd=("label", "std")
    )
    return table[table["n"] >= SMALLEST_GROUP].reset_index()


def _read(path: Path) -> pd.DataFrame:
    """Free-text reasons are dropped: the summary repeats them, and there they are censored."""
    # Names may all look like numbers, as the classes 01 and 02 do.
    texts = [*_TEXT_COLUMNS, *_CLASS_COLUMNS.get(path.stem, ["group"])] + ["value"] * (path.stem == "tuning")
    return read_tsv(path, texts).drop(columns=["simulated", "reason"], errors="ignore")
