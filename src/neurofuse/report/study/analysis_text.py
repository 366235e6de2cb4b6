"""The methods text on an analysis, from what its summary says was run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from neurofuse.evaluation.dataset.tracers import tracer_families
from neurofuse.evaluation.summary import MethodSummary, ProtocolSummary
from neurofuse.evaluation.table_formats import STABLE_FREQUENCY, STABLE_P
from neurofuse.modalities import FAMILIES, FAMILY_OF_TRACER
from neurofuse.report.study.analysis_results import AnalysisResults
from neurofuse.report.study.privacy import Censor
from neurofuse.report.study.training_text import training
from neurofuse.report.words import allowed_by, counted, method_name, series
from neurofuse.settings.analysis import ADDING_METHOD, BASELINE
from neurofuse.settings.methods import resolve_parameters
from neurofuse.settings.protocol import FEWEST_TO_HARMONISE

_TASKS = {"classes": "Classification", "target": "Regression", "time_to": "Survival analysis"}
_BASELINES = {"classes": "logistic", "target": "ridge", "time_to": "Cox"}
_EXACT = "exact binomial ones at an effective sample size (Korn and Graubard 1998)"
_INTERVALS = {
    "classes": _EXACT,
    "target": "t-intervals of the logarithm of the error, at an effective sample size",
    "time_to": _EXACT,
}
_ASSOCIATIONS = {
    "classes": "an analysis of covariance",
    "target": "a partial correlation",
    "time_to": "a Cox regression",
}
_PARCELLATIONS = {
    "dkt": ", with the cortex divided as in its aparc.DKTatlas",
    "aparc": ", with the cortex divided as in its aparc (Desikan et al. 2006)",
}
_STRATA = {"classes": ", stratified by class", "target": "", "time_to": ", stratified by conversion"}


def analysis_paragraphs(analyses: list[AnalysisResults], censor: Censor) -> dict[str, str]:
    """By heading, a paragraph to a line. What analyses share is said once, under their numbers."""
    said_of = defaultdict(list)
    topic_of: dict[str, int] = {}
    for number, results in enumerate(analyses, 1):
        own = {said: topic for topic, part in enumerate(_topics(results, censor)) for said in part}
        topic_of |= own
        for sentence in own:
            said_of[sentence].append(number)
    sentences: dict[tuple[int, ...], list[str]] = {(number,): [] for number in range(1, len(analyses) + 1)}
    for sentence, numbers in said_of.items():
        sentences.setdefault(tuple(numbers), []).append(sentence)

    def heading(numbers: tuple[int, ...]) -> str:
        if len(numbers) == 1:
            return f"Analysis {numbers[0]}: {analyses[numbers[0] - 1].title}"
        return "All analyses" if len(numbers) == len(analyses) else f"Analyses {series(numbers)}"

    def paragraphs(own: list[str]) -> str:
        by_topic = groupby(sorted(own, key=topic_of.__getitem__), topic_of.__getitem__)
        return "\n".join(" ".join(part) for _, part in by_topic)

    return {
        heading(numbers): paragraphs(sentences[numbers])
        for numbers in sorted(sentences, key=len)
        if sentences[numbers]
    }


def _topics(results: AnalysisResults, censor: Censor) -> Iterator[Iterable[str]]:
    """The sentences on the people, the models, their training, their testing, and the rest."""
    ran, failed = results.ran, [row for row in results.methods if row["status"] != "ok"]
    yield chain(_people(results, censor), _freesurfer(results))
    not_run = [f"{results.names_of(failed)} could not be run."] if failed else []
    if not ran:
        yield chain(not_run, _groups(results))
        return
    yield chain(_methods(results, ran), results.left_out_of_methods, _merges(results, ran), not_run)
    yield chain(_validation(results), training(results, ran))
    yield chain(_extras(results), _probabilities(results))
    yield chain(_interpretation(results), map(censor.text, _from_the_paper(results)), _groups(results))


def _people(results: AnalysisResults, censor: Censor) -> Iterator[str]:
    summary = results.summary
    if include := summary["settings"]["include"]:
        conditions = series(allowed_by(column, values) for column, values in include.items())
        yield f"Only visits with {censor.text(conditions)} were used."
    if summary["settings"]["complete_cases"]:
        yield "Only visits with every modality were used."
    chosen = summary["settings"]["tracer"] or []
    for tracer in [chosen] if isinstance(chosen, str) else chosen:
        if (family := FAMILY_OF_TRACER[tracer]) in tracer_families(summary["modalities"]):
            yield f"Only {FAMILIES[family].title} scans made with {tracer} were used."
    who, people = "people analysed" if results.ran else "groups", results.classes
    yield summary["label_rule"]
    yield f"The {who} were {'those with ' * (results.outcome == 'target')}{people}."
    inputs = (
        f"{results.modality_name(name)} ({counted(size, 'feature')})"
        for name, size in summary["modalities"].items()
    )
    atlas = f", with regions named as in {summary['atlas']}" if summary["atlas"] else ""
    yield f"The modalities were {series(inputs)}{atlas}."
    if summary["atlas"] == "roi93":
        yield "roi93 is derived from other atlases, and is not the original label image of Zhang et al. 2011."


def _freesurfer(results: AnalysisResults) -> Iterator[str]:
    for name, made in results.summary["provenance"].items():
        if made.get("engine") == "FreeSurfer":
            versions = [each for each in made["freesurfer_versions"] if each != "unknown"]
            version = f" (version {series(versions)})" if versions else ""
            cortex = _PARCELLATIONS.get(made.get("parcellation", ""), "")
            yield f"The {results.modality_name(name)} features came from FreeSurfer{version}{cortex}."


def _methods(results: AnalysisResults, ran: list[MethodSummary]) -> Iterator[str]:
    entries = defaultdict(list)
    for row in ran:
        entries[row["method"]].append(row)
    everything = {modality for row in ran for modality in row["modalities"]}
    described = []
    for method, rows in entries.items():
        names = ", ".join(
            f"“{results.name_of(row['name'])}”" + _departures(results, row, everything) for row in rows
        )
        described.append(
            f"{results.traits(method).title} ({'; '.join([names, *results.traits(method).cites])})"
        )
    yield f"{_TASKS[results.outcome]} used {series(described)}."
    if rebuilt := [method for method in entries if results.traits(method).reconstructed]:
        yield (
            f"Parts of {series(map(method_name, rebuilt))} are reconstructed from the published description."
        )


def _merges(results: AnalysisResults, ran: list[MethodSummary]) -> Iterator[str]:
    for entry in results.summary["settings"]["methods"]:
        for parts in entry["merge"].values() if entry["name"] in {row["name"] for row in ran} else ():
            merged = results.modality_names(parts)
            yield f"In “{results.name_of(entry['name'])}”, {merged} counted as one modality."


def _departures(results: AnalysisResults, row: MethodSummary, everything: set[str]) -> str:
    method, parameters = results.traits(row["method"]), row["parameters"]
    usual = resolve_parameters(row["method"], {"settings": parameters["settings"]}, results.outcome)
    changed = [f"{key} = {parameters[key]}" for key in method.options if parameters[key] != usual[key]]
    subset = (
        f" on {results.modality_names(row['modalities'])}" if set(row["modalities"]) != everything else ""
    )
    return subset + (f" with {series(changed)}" if changed else "")


def design(protocol: ProtocolSummary) -> str:
    repeats = protocol["repeats"]
    if protocol["kind"] == "holdout":
        return f"{counted(repeats, 'random split')}, training on {protocol['train_per_class']} people a class"
    kinds = {
        "kfold": f"{protocol['folds']}-fold cross-validation",
        "leave_one_out": f"leave-one-{'group-' * bool(protocol['group'])}out cross-validation",
        "leave_out": f"leaving out each {protocol['leave_out']} in turn ({protocol['folds']} in all)",
        "transfer": "training on one group and testing on another",
    }
    return (f"{repeats} repeats of " if repeats > 1 else "") + kinds[protocol["kind"]]


def _validation(results: AnalysisResults) -> Iterator[str]:
    protocol = results.summary["protocol"]
    stratified = _STRATA[results.outcome] if protocol["kind"] == "kfold" else ""
    yield f"Performance was estimated by {design(protocol)}{stratified}."
    yield (
        f"Splits were by person, and the same for every method (seed {results.summary['settings']['seed']})."
    )
    if group := protocol["group"]:
        yield f"People with the same {group} were kept together, in the outer and the inner splits."
    if site := protocol["leave_out"]:
        yield f"Each {site} was tested by models trained and tuned on the others alone."
    yield from _harmonising(results)
    if protocol["test_on"]:
        yield f"The test group was set by {series(protocol['test_on'])}."
    if protocol["labelled_fraction"] < 1:
        scored = "also scored" if protocol["scored"] == "transductive" else "not scored"
        yield (
            f"In each repeat {protocol['labelled_fraction']:.0%} of each class kept their labels; the "
            f"others were unlabelled, and {scored}."
        )


def _harmonising(results: AnalysisResults) -> Iterator[str]:
    protocol = results.summary["protocol"]
    if not any(row["n_harmonised"] for row in results.ran):
        if protocol["leave_out"] in results.summary["batch"]:
            yield "The tested site was not harmonised."
        return
    if protocol["harmonise"] == "controls":
        yield (
            "Each tested site was brought to the mean and variance of the training controls by ComBat, "
            "estimated from its own controls; each control was left out of the estimate applied to them."
        )
    else:
        yield (
            "Each tested site was brought to the training set's mean and variance by ComBat, estimated from "
            "its own people without their labels."
        )
    yield f"A tested site with fewer than {FEWEST_TO_HARMONISE} such people was left as it was."


def _extras(results: AnalysisResults) -> Iterator[str]:
    if BASELINE in set(results.scored["method"]):
        yield f"A {_BASELINES[results.outcome]} regression on {results.baseline} alone was the baseline."
    if len(added := results["added_value"]):
        yield (
            f"What the modalities add to {results.baseline} was found by fitting the "
            f"{ADDING_METHOD} to those "
            f"columns with and without them, on the same people and "
            f"{counted(added['repeats'].max(), 'repeat')} of the splits."
        )
    protocol = results.summary["protocol"]
    pooled, once = protocol["kind"] == "leave_one_out", protocol["folds"] * protocol["repeats"] == 1
    yield from _metrics(results, pooled, once)
    test = (
        "the corrected resampled t-test (Nadeau and Bengio 2003), "
        "never surer than a t-test over people with its variance doubled for the shared training"
    )
    if pooled or once:
        test = "a t-test over people" + (", its variance doubled for the shared training" if pooled else "")
    if protocol["leave_out"]:
        test = "a t-test over people, with the same allowances as the intervals"
    if len(results["comparisons"]):
        yield f"Methods were compared by {test}, with p-values adjusted over the pairs (Holm 1979)."
    if len(results["permutations"]):
        shuffles = counted(results.summary["settings"]["permutations"], "shuffle")
        yield f"For a permutation test, one repeat was run again on {shuffles} of the labels."
    if len(results["permutations"]) or len(results["regions"]):
        if results.sites:
            yield f"Labels were shuffled only among people of the same {results.sites}."
        if group := protocol["group"]:
            yield f"The labels of one {group} were shuffled as a block."


def _metrics(results: AnalysisResults, pooled: bool, once: bool) -> Iterator[str]:
    title, intervals = results.measured_by.title, _INTERVALS[results.outcome]
    protocol = results.summary["protocol"]
    site, allowance = protocol["leave_out"], ", which allows for reusing people across splits" * (not once)
    if results.outcome == "target":
        yield "Errors were pooled over the test sets of each repeat."
    elif site:
        yield (
            f"The {title} compared only people of the same {site}, and was pooled with each {site} weighted "
            "by its comparable pairs per person."
        )
    elif not once:
        how = "computed from the pooled scores" if pooled else "averaged over the test sets"
        yield f"The {title} was {how}."
    if site:
        between = f" and for differences from one {site} to another" * (protocol["folds"] > 2)
        allowance = f", which allows for shared training{between}"
    yield f"95% intervals are {intervals}{allowance}."
    if results.outcome == "classes" and not results.two_classes:
        yield "Each method was fitted to every pair of classes, and the pairs' scores were combined."
        yield "The AUC was the mean of each class's against the others."
    if results["metrics"][results.measured_by.within_sites].notna().any():
        yield f"The {title} within sites compared only people of the same {results.sites}."


def _probabilities(results: AnalysisResults) -> Iterator[str]:
    if len(results["calibration"]):
        yield "Each model learnt its probabilities from its training people alone."
        yield (
            "Probabilities were judged on the people tested, by the Brier score, the calibration slope and "
            "intercept, and the net benefit over a range of thresholds."
        )
        if results.outcome == "time_to":
            yield f"Probabilities were of {results.event}, and were weighted for censoring before then."
    if len(results["kaplan_meier"]):
        yield "Kaplan-Meier curves were drawn for groups of equal size, by each person's mean held-out risk."


def _groups(results: AnalysisResults) -> Iterator[str]:
    if len(tests := results["demographics"].dropna(subset="p_value")["test"].unique()):
        yield f"Demographics were tested by {series(sorted(tests))}."
    if results["groups"]["p_value"].notna().any():
        yield (
            "Apart from the models, each feature was set against the outcome by "
            f"{_ASSOCIATIONS[results.outcome]}, "
            "with the covariates that its table names."
        )
        yield "The false discovery rate over the features was found by Benjamini and Hochberg's method."
    if len(results["landmarks"]) and results["landmarks"]["z_score"].notna().any():
        yield (
            "Z-scores came from an LMS model of the controls, and no one was scored by a model that saw them."
        )


def _interpretation(results: AnalysisResults) -> Iterator[str]:
    if len(results["regions"]):
        yield (
            f"A region counted as stable if at least {STABLE_FREQUENCY:.0%} of the training sets selected it "
            f"and its effect beat the largest under shuffled labels (p of {STABLE_P} or less)."
        )
    if len(results["contributions"]):
        yield "What a modality adds was found by tuning and fitting without it, on the first repeat's splits."
    if (reference := results.summary["auc_without_decline"]) is not None:
        yield f"With no true decline, this design would give the score alone an AUC of {reference:.2f}."


def _from_the_paper(results: AnalysisResults) -> Iterator[str]:
    summary = results.summary
    made = [own for own in summary["provenance"].values() if own.get("engine") not in (None, "FreeSurfer")]
    holds = {
        None: True,
        "scans": bool(made),
        "unsmoothed_pet": any("target_fwhm" in own and not own["target_fwhm"] for own in made),
    }
    if stated := [each["text"] for each in summary["settings"]["departures"] if holds[each["only_with"]]]:
        yield f"Departures from {summary['source'] or 'the paper'}: {'; '.join(stated)}."
