"""Which kind of scan an image is, by its headers and its name. What is in doubt is left out."""

from __future__ import annotations

import re

from neurofuse.cohort.scans.candidates import Candidate, stem_of
from neurofuse.cohort.scans.sidecars import stated
from neurofuse.cohort.survey.found import Found
from neurofuse.dicom.series import UNCORRECTED
from neurofuse.modalities import FAMILIES, FAMILY_OF_TRACER, T1, identify_tracer, is_tracer


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)


_T1 = re.compile(
    r"(?<![a-z])(?:(?:[semd]|sag|ax|cor)?t1(?!\d|[\W_]?(?:rho|map))|mpr(?![a-z]))"
    r"|mp[\W_]?2?[\W_]?rage|spgr|bravo",
    re.IGNORECASE,
)
_PET = _words("|".join(["pet|pt", *FAMILIES]))
# Why to leave out an image that has such words in its description or its ImageType.
_NO_SCAN = {
    "a localiser": _words(r"locali[sz]er|\w*scout|survey|topogram|3[\W_]?pl(?:ane)?|calibration|smartbrain"),
    "a picture or map made from a scan": _words(
        r"mip|projection|screen ?(?:save|shot)|fus(?:ed|ion)|(?:brain)?mask|[ad]?seg|probseg|labels?|aparc"
        r"|m?u[\W_]?map|t1[\W_]?map|inv[\W_]?[12]|warped|mni\w*|suvr|z[\W_]?score"
    ),
}
_OTHER_WEIGHTING = "MRI that is not T1-weighted"
_NOT_T1 = {
    "FLAIR": _words(r"flair|dark[\W_]?fluid"),
    _OTHER_WEIGHTING: _words(r"t2w?|t2star|dwi|dti|bold|swi|tof|asl|pcasl|cbf|pd|adc|mrac|field[\W_]?map"),
    "MRI with contrast agent": _words(r"post(?:[\W_]?contrast)?|gad\w*|gd|km|ce|contrast|\+ ?c"),
    "not of the head": _words(r"[ctl]?spine|cervical|lumbar|knee|abdomen|pelvis|liver|heart|breast|prostate"),
}
_WITHOUT_CONTRAST = _words(r"(?:pre|non?|without|w/?o|ohne|sans)[\W_]*(?:contrast|gad\w*|gd|km|ce)")
_NO_AGENT = ("no", "0", "off", "false")
_NOT_MAGNITUDE = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY"}
_SAYS_NOTHING = _words(
    r"anat\w*?|struct\w*?|s?mri?|brain|head|sag(?:ittal)?|ax(?:ial)?|cor(?:onal)?|tra|d|iso|mm|vol(?:ume)?"
    r"|series|scan|image|unnamed"
)
_SHORT_ECHO, _LONGEST_T1_ECHO, _T1_INVERSIONS = 0.01, 0.04, (0.3, 1.5)  # seconds


def recognise(found: Found, tracer: str | None) -> None:
    """Set the scan's modality and tracer, or exclude it. `tracer` is for a PET whose own is in doubt."""
    scan = found.scan
    name = _name(found)
    modality = (stated(scan, "Modality") or "").upper()
    looks_like_pet = modality in ("PT", "PET") or (not modality and (_PET.search(name) or is_tracer(name)))
    if modality not in ("", "MR", "PT", "PET"):
        scan.exclude("CT" if modality == "CT" else "neither MRI nor PET")
    elif reason := _first_match(_NO_SCAN, f"{name} {_image_type(scan)}"):
        scan.exclude(reason)
    elif looks_like_pet and (modality or not _T1.search(name)):
        _recognise_pet(found, name, tracer)
    elif reason := _why_no_t1(scan, name):
        scan.exclude(reason)
    elif _T1.search(f"{name} {stated(scan, 'ProtocolName') or ''}") or _is_prepared_gradient_echo(scan):
        scan.modality = T1
    elif modality and _nothing_tells(scan, name):
        scan.modality, found.is_presumed = T1, True
    else:
        advice = "" if scan.series else ": if it is one, put T1 or the tracer in the file's name"
        scan.exclude(f"not recognised as a T1 or a PET{advice}")


def _name(found: Found) -> str:
    """A NIfTI file's name may be all that describes it, or else its folder's, as in T1/007.nii."""
    scan = found.scan
    described = stated(scan, "SeriesDescription") or ""
    if scan.series:
        return described
    own = [part for part in stem_of(scan.path.name).split("_") if not part.startswith(("sub-", "ses-"))]
    name = found.patient.hidden_in(" ".join([*own, described]))
    is_bare = not described and not re.search("[a-z]", re.sub(r"(?i)[a-z]*\d{2,}|image|scan", "", name), re.I)
    return f"{name} {scan.path.parent.name}" if is_bare and not is_tracer(name) else name


def _image_type(scan: Candidate) -> str:
    return " ".join(re.findall(r"[A-Z0-9]+", str(scan.sidecar.get("imagetype", "")).upper()))


def _first_match(reasons: dict[str, re.Pattern[str]], text: str) -> str | None:
    return next((reason for reason, words in reasons.items() if words.search(text)), None)


def _why_no_t1(scan: Candidate, name: str) -> str | None:
    if reason := _first_match(_NOT_T1, _WITHOUT_CONTRAST.sub("", f"{name} {stated(scan, 'BodyPart') or ''}")):
        return reason
    # GE's ProtocolName is the whole examination's, so it may say T1 of any series.
    if _seconds(scan, "EchoTime") > _LONGEST_T1_ECHO and not _T1.search(name):
        return _OTHER_WEIGHTING
    if (stated(scan, "ContrastBolusAgent") or "no").lower() not in _NO_AGENT:
        return "MRI with contrast agent"
    is_phase = _NOT_MAGNITUDE & set(_image_type(scan).split()) or scan.entities.get("part", "mag") != "mag"
    return "a phase image" if is_phase else None


def _is_prepared_gradient_echo(scan: Candidate) -> bool:
    """MPRAGE and its like under any name: 3D, with an inversion and a short echo."""
    sequence, inversion = _sequence(scan), _seconds(scan, "InversionTime")
    is_prepared = (
        _T1_INVERSIONS[0] <= inversion <= _T1_INVERSIONS[1] if inversion else {"GR", "MP"} <= sequence
    )
    return (
        is_prepared and sequence.isdisjoint({"2D", "EP", "SE"}) and _seconds(scan, "EchoTime") < _SHORT_ECHO
    )


def _nothing_tells(scan: Candidate, name: str) -> bool:
    """As where an anonymiser has removed the description."""
    is_described = re.search(r"[^\W\d_]", _SAYS_NOTHING.sub("", name))
    return not is_described and "EP" not in _sequence(scan) and not _seconds(scan, "InversionTime")


def _sequence(scan: Candidate) -> set[str]:
    """DICOM's codes, such as GR, which an enhanced file spells out as GRADIENT."""
    values = [
        scan.sidecar.get(field) for field in ("scanningsequence", "sequencevariant", "mracquisitiontype")
    ]
    return {word[:2] for word in re.findall(r"[A-Z\d]+", str(values))}


def _seconds(scan: Candidate, field: str) -> float:
    value = scan.sidecar.get(field.lower())
    return value if isinstance(value, int | float) else 0.0


def _recognise_pet(found: Found, name: str, given: str | None) -> None:
    scan = found.scan
    attenuation = str(scan.sidecar.get("attenuationcorrection", "")).lower()
    if attenuation in ("none", "no", "false") or UNCORRECTED.search(name) or "rec-nac" in name.lower():
        scan.exclude("PET without attenuation correction")
        return
    # A protocol or a study is named for what was planned, so it counts only where nothing else tells.
    plans = " ".join(stated(scan, field) or "" for field in ("ProtocolName", "StudyDescription"))
    if stated(scan, "SeriesDescription"):  # where FBP is filtered back projection, and not florbetapir
        name, plans = (_words("fbp").sub("", text) for text in (name, plans))
    named = _stated_tracer(scan, "TracerName") or _stated_tracer(scan, "Radiopharmaceutical") | _tracers(name)
    named = named or _tracers(plans) or (set() if scan.series else _tracers(scan.path.parent.name))
    if named == {"fdg"} and not stated(scan, "TracerName") and _expects_no_fdg(f"{name} {plans}"):
        named.add(given)  # scanners are often left at FDG, whatever was injected
    if given and (not named or given in named):
        named = {given}
    if not named:
        scan.exclude("PET of an unknown tracer: state it with --tracer")
    elif named == {None}:
        scan.exclude("PET of a tracer that is not quantified")
    elif len(named) > 1:
        scan.exclude("PET whose headers name different tracers: state the right one with --tracer")
    else:
        (scan.tracer,) = named
        scan.modality = FAMILY_OF_TRACER[str(scan.tracer)]


def _stated_tracer(scan: Candidate, field: str) -> set[str | None]:
    """None stands for one that is not quantified."""
    text = stated(scan, field) or ""
    return {tracer} if (tracer := identify_tracer(text)) else _tracers(text)


def _tracers(text: str) -> set[str | None]:
    """Word by word, or PET_AUTO would hold tau. That is a family's name, and no tracer's."""
    words = re.findall(r"[^\W_]+(?:[ _-]\d{2,}[^\W_]*)?", _words("tau").sub("", text))
    return {identify_tracer(word) for word in words if is_tracer(word)}


def _expects_no_fdg(text: str) -> bool:
    families = {family for family in FAMILIES if _words(family).search(text)}
    families |= {FAMILY_OF_TRACER.get(tracer or "", "") for tracer in _tracers(text)}
    return bool(families) and "fdg" not in families
