"""An id for each person that holds no name or birth date, and does not depend on who else is there."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from itertools import combinations

from neurofuse.cohort.findings import Findings
from neurofuse.cohort.ids import label_fault, parts
from neurofuse.cohort.survey.found import Found
from neurofuse.dicom.patient import code_of, is_code
from neurofuse.settings.base import listing

_ONE_ID = "Give one person's rows one id."


def identify(images: list[Found], findings: Findings) -> None:
    """Set each scan's `spelling`, and leave out those whose id is several people's."""
    people = defaultdict(list)
    for each in images:
        people[_identity(each)].append(each)
    by_source = defaultdict(list)
    for (source, key), own in people.items():
        if source == "path" and not is_code(own[0].scan.spelling) and not key.startswith("sub-"):
            for each in own:  # then the folder's name is all the name that there is
                each.patient = replace(each.patient, other_names=each.scan.spelling)
        is_plain = source in ("path", "header") and not any(_is_telling(each, source) for each in own)
        plain = "_".join(parts(own[0].patient.id if source == "header" else own[0].scan.spelling, "sub"))
        plain = f"sub-{plain}" if source == "path" and key.startswith("sub-") else plain
        person = plain if is_plain and not label_fault(plain) else f"p{code_of(key, length=10)}"
        by_source[source if person == plain or source == "study" else "code"].append(person)
        for each in own:
            each.scan.spelling = person
    _leave_out_shared_ids(images)
    _note_ids(by_source, images, findings)


def _identity(found: Found) -> tuple[str, str]:
    """What tells the person, and how it is spelled there."""
    patient, by_path = found.patient, found.scan.spelling
    if by_path.lower().startswith("sub-") and not (found.scan.series and patient.has_id):
        return "path", by_path.lower()
    if patient.has_id:
        return "header", " ".join(parts(patient.id, "sub")).casefold()
    if patient.name_is_code:
        return "name", patient.name
    if patient.names and patient.born:
        return "name", f"{sorted(patient.names)} {patient.born}"
    return ("path", by_path.casefold()) if by_path else ("study", found.study)


def _is_telling(found: Found, source: str) -> bool:
    patient = found.patient
    return patient.id_is_telling if source == "header" else patient.is_named_in(found.scan.spelling)


def _leave_out_shared_ids(images: list[Found]) -> None:
    people = defaultdict(list)
    for each in images:
        people[each.scan.spelling.casefold()].append(each)
    for own in people.values():
        if not all(one.may_be(other) for one, other in combinations({each.patient for each in own}, 2)):
            for each in own:
                each.scan.exclude("one id for people whose names, birth dates or sexes differ")


def _note_ids(by_source: dict[str, list[str]], images: list[Found], findings: Findings) -> None:
    findings.count("People whose id is their PatientID", by_source["header"])
    findings.count("People whose id is from their path", by_source["path"])
    findings.count(
        "People who were given a code as their id, since their own may hold a name or birth date",
        by_source["code"],
        "Follow a path in the table to see whose scan it is. Your other tables must use the same ids.",
    )
    findings.count(
        "Examinations that do not say whose they are, each under its own id", by_source["study"], _ONE_ID
    )
    namesakes = defaultdict(set)
    for each in images:
        if each.patient.names and each.patient.born:
            surname = re.split(r"[\^ ,]", each.patient.name)[0].casefold()
            namesakes[surname, each.patient.born, each.patient.sex].add(each.scan.spelling)
    pairs = [listing(sorted(ids), 3).replace(", ", " and ") for ids in namesakes.values() if len(ids) > 1]
    findings.count("Ids with the same surname and birth date, which may be one person's", pairs, _ONE_ID)
