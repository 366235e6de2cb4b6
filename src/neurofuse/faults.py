"""Why a scan is failed or doubted: a code for programs, and words that name no file or person."""

from enum import StrEnum
from typing import Self

T1_FAILED_REASON = "its T1 failed: mend that, or exclude it to have the PET measured without a T1"


class Fault(StrEnum):
    words: str

    def __new__(cls, code: str, words: str = "") -> Self:
        fault = str.__new__(cls, code)
        fault._value_, fault.words = code, words
        return fault

    # Found in names, sidecars and dates.
    UNKNOWN_TRACER = "unknown_tracer", "the tracer is unknown"
    TRACER_CONFLICT = "tracer_conflict", "the file's name and its sidecar give different tracers"
    BAD_SIDECAR = "bad_sidecar", "the sidecar is unreadable or incomplete"
    OUTSIDE_WINDOW = "outside_window", "the scan does not cover the tracer's time window"
    UNCERTAIN_TIMING = "uncertain_timing", "the time of the injection is not stated"
    OTHER_VISIT = "other_visit", "the PET is dated too far from its session's T1, so analyses leave it out"
    UNCERTAIN_T1 = "uncertain_t1", "the PET is paired with the T1 of another visit"

    # Found in the file: before any job where its header tells, and otherwise by the first stage.
    ABSENT = "absent", "the file is absent"
    UNREADABLE = "unreadable", "the file cannot be read as an image"
    SEVERAL_SERIES = "several_series", "the DICOM folder does not hold just the one series that is meant"
    INCOMPLETE_SERIES = "incomplete_series", "files of the DICOM series are missing, damaged or mixed in"
    TOO_LARGE = "too_large", "the image is over the size limit"
    NOT_A_HEAD_SCAN = "not_a_head_scan", "the file does not hold one 3D scan of a head"
    UNKNOWN_ORIENTATION = "unknown_orientation", "the header does not tell left from right"
    VOXEL_SIZE = "voxel_size", "the header's voxel size is implausible"
    BLANK = "blank", "the image or one of its frames is blank"
    NOISE = "noise", "the image is noise, with no head in it"

    # In a T1.
    THICK_SLICES = "thick_slices", "the slices are too thick to measure anatomy well"
    NO_BRAIN = "no_brain", "no whole brain was found in the image"
    NOT_T1 = "not_t1", "the image is not T1-weighted"
    CUT_OFF = "cut_off", "the scan cuts off part of the brain"
    MASK_VOLUME = "mask_volume", "the brain mask has an implausible volume"
    BRAIN_MISSING = "brain_missing", "part of the brain is missing from the scan or its mask"
    PROPORTIONS = (
        "proportions",
        "the brain's proportions are implausible: it is incomplete, or the voxel size is wrong",
    )
    TEMPLATE_FIT = "template_fit", "the brain fits the template poorly"
    FOLDED_WARP = "folded_warp", "the warp folds"
    GREY_SHARE = "grey_share", "the share of grey matter in the brain is implausible"
    BLURRED = "blurred", "the image is too blurred for a T1 (is it a PET?)"
    MOTION = "motion", "motion during the scan has left ghosts in the image"
    CAVITY = (
        "cavity",
        "the brain has a cavity, perhaps from a stroke, so the regions there have less tissue to measure",
    )
    LOW_CONTRAST = "low_contrast", "grey and white matter can hardly be told apart"
    SKULL_FIT = "skull_fit", "the skull fits the template poorly, so head size is left missing"
    HEAD_SIZE = "head_size", "head size disagrees with the brain mask, so it is left missing"

    # In a PET.
    NO_T1 = "no_t1", "the settings ask for regional values that need a T1, and the PET has none"
    T1_FAILED = "t1_failed", "the T1 that the PET is paired with failed"
    MISALIGNED = "misaligned", "the PET does not align with its T1 (is it another person's?)"
    MIRRORED = "mirrored", "the PET may match its T1 better with left and right swapped"
    WRONG_TRACER = "wrong_tracer", "the PET's uptake is unlike that of its tracer (is it another tracer's?)"
    SLICE_GAINS = "slice_gains", "the PET's slices are on different scales: convert it from DICOM again"
    PET_PATTERN = "pet_pattern", "the PET's pattern does not match its T1's anatomy"
    NOT_PET = "not_pet", "the image is an MRI, not a PET"
    MOVED_ZERO = "moved_zero", "the PET's zero has been moved, so ratios mean nothing"
    PET_CUT_OFF = "pet_cut_off", "the PET does not cover the whole brain"
    FRAME_MOTION = "frame_motion", "the head moved far between frames"
    REFERENCE_CUT_OFF = "reference_cut_off", "the PET or its T1 does not cover the reference region"
    REFERENCE_EMPTY = "reference_empty", "the PET's reference region has next to no uptake"

    # Found by comparing the cohort's scans.
    DUPLICATE = "duplicate", "the same image appears more than once"
    COHORT_OUTLIER = "cohort_outlier", "the scan's values are unlike the rest of the cohort's"
