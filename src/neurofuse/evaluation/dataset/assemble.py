"""From a cohort's visits to the rows of one analysis, with an account of everyone left out."""

from __future__ import annotations

from collections import Counter

import numpy as np
import pandas as pd

from neurofuse.cohort.visits.loading import Visits
from neurofuse.evaluation.dataset.baseline_columns import baseline_columns
from neurofuse.evaluation.dataset.columns import column, optional_column, passes
from neurofuse.evaluation.dataset.copies import refuse_copies
from neurofuse.evaluation.dataset.covariates import (
    HEAD_SIZE,
    covariate_table,
    head_size_source,
    plan_adjustment,
    settle_head_size,
    without_unadjustable,
)
from neurofuse.evaluation.dataset.grouping import group_numbers, site_table
from neurofuse.evaluation.dataset.refusals import refuse_unsound_rows, refuse_unusable_label
from neurofuse.evaluation.dataset.routes import routes_of
from neurofuse.evaluation.dataset.rows import (
    About,
    Dataset,
    FlowStep,
    feature_columns,
    patterns,
    provenance_of,
)
from neurofuse.evaluation.dataset.tracers import tracer_families, tracers_of, with_chosen_tracers
from neurofuse.evaluation.outcomes.conversion import CONVERTED_EARLIER, ByConversion, ByTime
from neurofuse.evaluation.outcomes.decline import Decline
from neurofuse.evaluation.outcomes.labelling import (
    OTHER_LABEL,
    PERSON,
    ByLabel,
    ByValue,
    Labelling,
    visit_years,
)
from neurofuse.evaluation.privacy import personal_columns
from neurofuse.evaluation.sites.leaving_out import NO_SITE, site_facts
from neurofuse.modalities import MEASURES, SCAN_KINDS, tracer_key
from neurofuse.settings.analysis import Question
from neurofuse.settings.protocol import Protocol

_RELATED_TO_TESTED = "In one group with someone who is tested"
_DROPPED = [OTHER_LABEL, CONVERTED_EARLIER, _RELATED_TO_TESTED, NO_SITE]
_LABELLED_BY = {
    "label",
    "classes",
    "positive",
    "negative",
    "visit",
    "target",
    "time_to",
    "conversion",
    "slope",
}
_LABELLINGS: dict[str, type[Labelling]] = {
    "slope": Decline,
    "conversion": ByConversion,
    "time_to": ByTime,
    "target": ByValue,
}


def assemble(visits: Visits, question: Question, protocol: Protocol) -> Dataset:
    adjustment = plan_adjustment(visits, question)
    refuse_unusable_label(visits, question, adjustment)
    visits = with_chosen_tracers(visits, question)
    present = _present(visits, question)
    candidates, reasons = _candidates(visits, question, present)
    labelling = labelling_of(visits, question, present[candidates])
    classes = labelling.assign()
    warnings = labelling.warnings(classes["target"])
    sides = _sides(visits, protocol, classes)
    classes.loc[sides["related"][classes.index], ["target", "reason"]] = np.nan, _RELATED_TO_TESTED
    placed = site_facts(visits, question, protocol)
    if "left_out" in placed:  # they might be of the very site that is tested
        unplaced = placed["left_out"][classes.index].isna() & ~classes["reason"].isin(_DROPPED)
        classes.loc[unplaced, ["target", "reason"]] = np.nan, NO_SITE
    classed = classes.index[classes["target"].notna()]
    outcome = labelling.outcome(classes.loc[classed[~sides["tested"][classed]]])

    settle_head_size(adjustment, visits, present.loc[classed])
    visits = without_unadjustable(visits, adjustment.linear.get(HEAD_SIZE, []))
    visits = labelling.without_giveaways(visits)
    sites = site_table(visits, question, adjustment.batch, classed, protocol.leave_out)
    described = {name: optional_column(visits, name) for name in ("age", "sex", *question.demographics)}
    facts = {f"about:{name}": values for name, values in described.items() if values is not None}
    facts |= placed | labelling.facts() | baseline_columns(visits, question, classed)
    facts |= {f"route:{name}": routes for name, routes in routes_of(visits, question.modalities).items()}
    facts |= {f"lost:{name}": _lost_scans(visits, [name]).infer_objects() for name in question.modalities}
    others = sides[["tested", "group"]].join(sites.add_prefix("site:")).assign(**facts)
    people = _people(visits, question, classes).join(others)

    warnings += [
        f"There is no column '{name}' to describe."
        for name in question.demographics
        if described[name] is None
    ]
    scores = [str(column(visits, name, "clinical_scores").name) for name in question.clinical_scores]
    texts = [*adjustment.batch, *(name for name in adjustment.linear if _is_category(visits, name))]
    numbers = [name for name in (*adjustment.linear, *scores) if name not in texts]
    reasons = pd.concat([reasons, classes["reason"].droplevel("session_id").sort_values(key=_label_first)])
    filters = (question.include, protocol.test_on or {})
    about: About = {
        "label_rule": labelling.rule(),
        "simulated": visits.simulated,
        "provenance": {name: provenance_of(visits, name) for name in question.modalities},
        "flow": _flow(reasons, outcome.labelled_as),
        "reasons": reasons[reasons != ""].to_dict(),
        "site_columns": list(sites),
        "leave_out": str(placed["left_out"].name) if protocol.leave_out else None,
        "labelling": question.model_dump(mode="json", include=_LABELLED_BY, exclude_none=True),
        "unadjusted": adjustment.unadjusted,
        "head_size_from": head_size_source(visits) if HEAD_SIZE in adjustment.linear else None,
        "auc_without_decline": labelling.auc_without_decline(),
        "warnings": [*adjustment.warnings, *warnings],
        "text_columns": texts,
        "personal_filters": [name for conditions in filters for name in personal_columns(visits, conditions)],
    }
    if (reference := about["auc_without_decline"]) is not None:
        about["warnings"].append(
            f"{question.label} is an input and part of the slope too, which is circular: with no true "
            f"decline, it would score an AUC of {reference:.2f} by itself."
        )
    blocks = {name: visits.modalities[name] for name in question.modalities}
    dataset = Dataset(
        people=people.reset_index(),
        features=feature_columns(blocks).loc[people.index].reset_index(drop=True),
        covariates=covariate_table(visits, numbers, texts).loc[people.index].reset_index(drop=True),
        modalities={name: list(block) for name, block in blocks.items()},
        adjust=adjustment.linear,
        batch=adjustment.batch,
        clinical_scores=scores,
        about=about,
        outcome=outcome,
    )
    dataset.about["warnings"] += refuse_copies(dataset, labelling.giveaways(classes.loc[classed]))
    refuse_unsound_rows(dataset, np.flatnonzero(people["target"].notna()))
    return dataset


def labelling_of(visits: Visits, question: Question, present: pd.DataFrame) -> Labelling:
    kind = next((kind for key, kind in _LABELLINGS.items() if getattr(question, key)), ByLabel)
    return kind(visits, question, present)


def _is_category(visits: Visits, name: str) -> bool:
    return name == "sex" or bool(pd.to_numeric(column(visits, name, "adjust"), errors="coerce").isna().all())


def _present(visits: Visits, question: Question) -> pd.DataFrame:
    return pd.DataFrame({name: visits.modalities[name].notna().any(axis=1) for name in question.modalities})


def _usable(present: pd.DataFrame, question: Question) -> pd.Series:
    return present.all(axis=1) if question.complete_cases else present.any(axis=1)


def _candidates(visits: Visits, question: Question, present: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The visits that are included and usable; and for each person with none, what they lacked."""
    hurdles = {
        f"Outside the `include` filter on {name}": passes(visits, {name: allowed}, "include")
        for name, allowed in question.include.items()
    }
    needs = {f"Had no {' or '.join(present)}": list(present)}
    if question.complete_cases:
        for count, name in enumerate(present):
            needs[f"Had no {name}" + " at a visit with the other modalities" * bool(count)] = [name]
    hurdles |= {reason: present[names].any(axis=1) for reason, names in needs.items()}
    passing = pd.Series(True, present.index)
    reasons: dict[str, str] = {}
    for reason, passed in hurdles.items():
        lost = _lost_scans(visits, needs.get(reason, []))[passing].groupby(PERSON).first()
        passing &= passed
        reasons |= lost.drop(present.index[passing].unique(PERSON)).fillna(reason).to_dict()
    return passing, pd.Series(reasons, dtype=object)


def _lost_scans(visits: Visits, modalities: list[str]) -> pd.Series:
    """By visit, what became of a scan that would have given it one of the modalities."""
    reasons = pd.Series(None, visits.info.index, object)
    for kind in (MEASURES[name].scan for name in modalities if name in MEASURES):
        if kind in visits.lost:
            their = f"Their {SCAN_KINDS[kind]}"
            words = visits.lost[kind].map({"failed": f"{their} failed", "excluded": f"{their} was excluded"})
            reasons = reasons.where(reasons.notna(), words)
    return reasons


def _sides(visits: Visits, protocol: Protocol, classes: pd.DataFrame) -> pd.DataFrame:
    """By visit: its `group`; whether it is `tested` on; or `related` to one that is, and so cannot train."""
    sides = pd.DataFrame({"group": group_numbers(visits, protocol.group), "tested": False})
    if protocol.test_on:
        sides["tested"] = passes(visits, protocol.test_on, "protocol.test_on")
    indexed = sides.loc[classes.index]
    return sides.assign(related=sides["group"].isin(indexed["group"][indexed["tested"]]) & ~sides["tested"])


def _people(visits: Visits, question: Question, classes: pd.DataFrame) -> pd.DataFrame:
    classes = classes[~classes["reason"].isin(_DROPPED)]
    info, present = visits.info, _present(visits, question)
    target = classes["target"].droplevel("session_id")
    people = pd.DataFrame({"is_index": info.index.isin(classes.index), "pattern": patterns(present)})
    for name, values in classes.drop(columns="reason").droplevel("session_id").items():
        people[name] = values.reindex(info.index.get_level_values(PERSON)).to_numpy()
    people["year"] = visit_years(visits) if question.by_year else info["years"]
    for name in ("age", "sex", "site"):
        people[name] = info.get(name, np.nan)
    for family, modalities in tracer_families(question.modalities).items():
        people[tracer_key(family)] = tracers_of(visits, family, modalities)
    from_images = any(visits.provenance.get(name) for name in question.modalities)
    people["duplicate_of"] = info.get("duplicate_of", np.nan) if from_images else np.nan
    followed = (
        _usable(present, question) & question.by_year & info.index.get_level_values(PERSON).isin(target.index)
    )
    return people[people["is_index"] | followed]


def _label_first(reasons: pd.Series) -> pd.Series:
    return reasons.replace(OTHER_LABEL, "")


def _flow(reasons: pd.Series, last_step: str) -> list[FlowStep]:
    """`reasons` says why each person has no outcome, or is "", in the order of the steps."""
    flow: list[FlowStep] = [{"step": "People in the cohort", "removed": 0, "remaining": len(reasons)}]
    for reason, removed in Counter(reasons[reasons != ""]).items():
        flow.append({"step": reason, "removed": removed, "remaining": flow[-1]["remaining"] - removed})
    return [*flow, {"step": last_step, "removed": 0, "remaining": flow[-1]["remaining"]}]
