"""What each analysis's model says of a visit, or why that is withheld, and what the model rests on."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from neurofuse.cohort.matching import label_key
from neurofuse.evaluation.outcomes.labelling import either
from neurofuse.evaluation.predict.apply_models import best_predictions
from neurofuse.evaluation.predict.known_outcomes import (
    NOT_AT_RISK,
    at_risk_in_words,
    ends_of_conversion,
    question_of,
)
from neurofuse.evaluation.predict.model_card import ModelCard
from neurofuse.modalities import MEASURES, SCAN_KINDS
from neurofuse.report.exhibits import number
from neurofuse.report.patient.wording import LOST, value_text
from neurofuse.report.words import METRIC_NAMES, method_name, modality_name, modality_names, series, spaced

Cards = Mapping[tuple[str, str], ModelCard]
"""By analysis and method."""

_SHOWN_METRICS = {
    "classes": ("auc", "sensitivity", "specificity"),
    "target": ("mae", "r2"),
    "time_to": ("c_index",),
}
_RANKING = "is 0.5 for a guess, and 1 for a perfect ranking of people"
_TESTED_ON = {"transfer": "a separate test cohort", "leave_out": "each site or group in turn, left out"}
_CODE = re.compile(r"(?i)(yes|no|true|false|positive|negative|[\d.+ -]|or)+")
_SCALES = {
    "classes": f"An AUC {_RANKING}.",
    "target": "R² is 0 for a guess of the average, and 1 for no error.",
    "time_to": f"A C-index {_RANKING}.",
}


@dataclass(frozen=True)
class Visit:
    age: float | None
    sex: str | None
    modalities: Collection[str]
    scans: Mapping[str, str]  # the status of each kind
    trained: Collection[str] = ()  # the analyses whose models learnt from this person


@dataclass(frozen=True)
class Answer:
    label: str
    text: str
    share: float | None = None  # the length of its bar


@dataclass(frozen=True)
class Verdict:
    analysis: str
    title: str
    withheld: list[str]  # the reasons; if there are any, there is no answer
    answers: list[Answer]
    cautions: list[str]
    meaning: str
    model: str
    performance: str


def shown_predictions(by_model: pd.DataFrame, cards: Cards) -> pd.DataFrame:
    """As predictions.tsv chooses, but a model that had all its modalities comes before one that had not."""
    by_model = by_model.fillna({"modalities": "", "note": ""})
    needed = [
        "+".join(cards[key].regions) for key in zip(by_model["analysis"], by_model["method"], strict=True)
    ]
    chosen = best_predictions(
        by_model.assign(score=by_model["score"].where(by_model["modalities"] == needed))
    )
    return by_model.loc[chosen.index]


def verdict(row: pd.Series, card: ModelCard, title: str, visit: Visit) -> Verdict:
    withheld = list(_objections(row, card, visit))
    return Verdict(
        analysis=card.analysis,
        title=title or spaced(card.analysis),
        withheld=withheld,
        answers=[] if withheld else _answers(row, card),
        cautions=[] if withheld else list(_cautions(row, card, visit)),
        meaning="" if withheld else _meaning(row, card),
        model=_model(card),
        performance=_performance(card) + ("" if withheld else _choice(row, card)),
    )


def _ages(card: ModelCard) -> list[int] | None:
    return card.cohort["age_range"] if card.cohort else None


def _objections(row: pd.Series, card: ModelCard, visit: Visit) -> Iterator[str]:
    lacking = [name for name in card.regions if name not in visit.modalities]
    kinds = {name: MEASURES[name].scan for name in lacking if name in MEASURES}
    lost = {name: kind for name, kind in kinds.items() if visit.scans.get(kind) in LOST}
    for kind in dict.fromkeys(lost.values()):
        yield f"The {SCAN_KINDS[kind]} scan {LOST[visit.scans[kind]]}, and the model needs it."
    if absent := [modality_name(name, card.provenance) for name in lacking if name not in lost]:
        yield f"The model uses {series(absent)}, which this visit lacks."
    if NOT_AT_RISK in row["note"] or (not lacking and row["modalities"] != "+".join(card.regions)):
        yield row["note"]
    if pd.notna(row["outlier"]) and row["outlier"]:
        yield f"The values are far outside those that the model learnt from. {row['note']}"
    if (ages := _ages(card)) and visit.age is not None and not ages[0] <= visit.age <= ages[1]:
        yield f"This person is {visit.age:.4g}, and the model learnt from people aged {ages[0]} to {ages[1]}."
    sexes = list(card.cohort["sex"] or ()) if card.cohort else []
    if visit.sex and len(sexes) == 1 and label_key(visit.sex) != label_key(sexes[0]):
        yield f"This person's sex is {visit.sex}, and the model learnt only from people of sex {sexes[0]}."


def _percent(share: float) -> str:
    """No cohort is large enough to show a certainty."""
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"


def _answers(row: pd.Series, card: ModelCard) -> list[Answer]:
    outcome, share = card.outcome, row["probability"]
    if outcome.kind == "target":
        shown = " or ".join(_past_an_end(row["score"], card) or [value_text(row["score"])])
        return [Answer(f"Predicted {outcome.label}", shown)]
    if pd.isna(share) and outcome.kind == "classes":
        return [Answer("More like the group", row["predicted"])]
    if _is_of_risk(card):
        ends = ends_of_conversion(card)
        label = f"Risk of {_named(either(ends[1]), card) if ends else 'converting'} within {_horizon(card)}"
        return [Answer(label, "unknown") if pd.isna(share) else Answer(label, _percent(share), share)]
    shares = list(_shares(row, card).items())[0 if outcome.further_columns else 1 :]
    return [Answer(f"Probability of {_named(name, card)}", _percent(own), own) for name, own in shares]


def _past_an_end(estimate: float, card: ModelCard) -> tuple[str, str] | None:
    """The end, and "more" or "less". It may be the study's entry limit, so it is no answer by itself."""
    ends = card.scale_ends or {}
    end = min(max(estimate, ends.get("lowest", estimate)), ends.get("highest", estimate))
    if value_text(end) == value_text(estimate):
        return None
    return value_text(end), "more" if estimate > end else "less"


def _shares(row: pd.Series, card: ModelCard) -> dict[str, float]:
    """The probability of each class."""
    several, last = card.outcome.further_columns, row["probability"]
    return dict(zip(card.outcome.classes, row[several] if several else (1 - last, last), strict=True))


def _is_of_risk(card: ModelCard) -> bool:
    return card.outcome.kind == "time_to" or bool(ends_of_conversion(card))


def _named(value: str, card: ModelCard) -> str:
    """Such as 0.5 or yes says nothing without its column."""
    return f"{card.outcome.label} {value}" if _CODE.fullmatch(value) else value


def _quoted(name: str) -> str:
    return f"“{name}”" if " " in name else name


def _horizon(card: ModelCard) -> str:
    if card.outcome.kind == "classes" and (conversion := question_of(card).conversion):
        return f"{'about ' * bool(conversion.grace_months)}{conversion.months:g} months"
    return f"{card.outcome.horizon_years:.3g} year" + "s" * (card.outcome.horizon_years != 1)


def _meaning(row: pd.Series, card: ModelCard) -> str:
    kind = card.outcome.kind
    if kind == "target":
        error = card.validation["figures"].get("mae") if card.validation else None
        off = f" In the study, such estimates were off by {value_text(error)} on average." if error else ""
        return f"This is the model's estimate, and no test result.{off}"
    if pd.isna(row["probability"]) or not card.cohort:
        return "This model gives no probability, so how sure that is cannot be said."
    sizes = card.cohort["classes"]
    if _is_of_risk(card):
        who = at_risk_in_words(card) if card.labelling else "who starts as the study's people did"
        converted = sizes[card.outcome.classes[-1]] / sum(sizes.values())
        return (
            f"This holds only for someone {who}. In the study, {converted:.0%} converted"
            f"{' while they were followed' * (kind == 'time_to')}. Where fewer do, the true risk is lower."
        )
    names = card.outcome.classes if card.outcome.further_columns else card.outcome.classes[-1:]
    shares = series(f"{sizes[name] / sum(sizes.values()):.0%} are {_quoted(name)}" for name in names)
    classes = series(map(_quoted, card.outcome.classes), "or")
    return (
        f"This assumes that everyone's {card.outcome.label} is either {classes}, and that {shares}, as in "
        f"the study. Where {_quoted(names[-1])} is rarer, its true probability is lower. Other conditions "
        "are not considered."
    ) + f" {card.label_rule}" * ("slope" in (card.labelling or ()))


def _cautions(row: pd.Series, card: ModelCard, visit: Visit) -> Iterator[str]:
    metrics = card.outcome.metrics
    least = card.validation["figures"].get(f"{metrics.headline}_low") if card.validation else None
    if least is not None and least <= metrics.chance:
        yield "This model was not shown to do better than a guess."
    if past := _past_an_end(row["score"], card):
        end, side = past
        yield f"The model gave {value_text(row['score'])}, but no one it learnt from had {side} than {end}."
    if card.analysis in visit.trained:
        yield "The model learnt from someone with this id or these values, so it may be too sure."
    if _ages(card) and visit.age is None:
        yield "No age was given, so it could not be checked against the study's."
    for kind in dict.fromkeys(MEASURES[name].scan for name in card.regions if name in MEASURES):
        if visit.scans.get(kind) == "warn":
            yield f"The {SCAN_KINDS[kind]} scan has a warning: see Scans."
    if row["note"]:
        yield row["note"]


def _model(card: ModelCard) -> str:
    people = f"{card.n:,} {'simulated ' * card.simulated}people"
    if card.cohort and len(sizes := card.cohort["classes"]) > 1:
        groups = [f"{size:,} {name}" for name, size in sizes.items()]
        people += f" ({groups[-1] if card.outcome.kind == 'time_to' else ', '.join(groups)})"
    if ages := _ages(card):
        people += f", aged {ages[0]} to {ages[1]}"
    uses = modality_names(card.regions, card.provenance)
    return f"The model “{method_name(card.name)}” learnt from {people}. It uses {uses}."


def _choice(row: pd.Series, card: ModelCard) -> str:
    """The cut-off is seldom at a probability of a half, as a reader would take it to be."""
    if card.outcome.kind != "classes" or not card.validation:
        return ""
    chosen, shares = row["predicted"], _shares(row, card)
    outdone = any(share > shares[chosen] for share in shares.values())
    return (
        " Sensitivity and specificity are at the model's own cut-off, "
        f"which classes this person as {_quoted(chosen)}"
        f"{', though that is not the likeliest group' * outdone}."
    )


def _performance(card: ModelCard) -> str:
    if not card.validation:
        return "It holds no record of how well it did, or of whom it suits. See its study's report."
    figures, outcome = card.validation["figures"], card.outcome
    found: list[str] = []
    for name in _SHOWN_METRICS[outcome.kind]:
        if (value := figures.get(name)) is None:
            continue
        is_rate = name in ("sensitivity", "specificity")
        spec = ".0%" if is_rate else ".3g" if name == "mae" else ".2f"
        low, high = (number(figures.get(f"{name}_{end}"), spec) for end in ("low", "high"))
        interval = "" if low.value is None else f" ({'95% CI ' * (not found)}{low.text} to {high.text})"
        title = f"{name} for {outcome.classes[-1]}" if name == "sensitivity" else name
        found.append(f"{title if is_rate else METRIC_NAMES[name]} {number(value, spec).text}{interval}")
    where = _TESTED_ON.get(card.validation["protocol"], "people in that study whom it had not seen")
    return f"On {where}: {', '.join(found) or 'too few were tested to tell'}. {_SCALES[outcome.kind]}"
