"""How the report spells names, lists and numbers."""

from collections.abc import Iterable, Mapping

from neurofuse.evaluation.summary import WITHHELD_VALUES, Condition
from neurofuse.modalities import MEASURES, MIXED_FAMILIES

METRIC_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auc": "AUC",
    "mae": "Mean absolute error",
    "rmse": "Root mean squared error",
    "r2": "R²",
    "c_index": "C-index",
}
_METHOD_NAMES = {
    "ensemble": "Ensemble",
    "forest": "Forest of trees",
    "logistic": "Logistic regression",
    "lda": "Linear discriminant",
    "ridge": "Ridge regression",
    "lasso": "LASSO regression",
    "cox": "Cox regression",
    "svm": "Linear SVM",
    "mk_svm": "Multi-kernel SVM",
    "mk_svm_lasso": "LASSO + multi-kernel SVM",
    "ttest_svm": "T-test + SVM",
    "lasso_svm": "LASSO + SVM",
    "sffs_svm": "Forward selection + SVM",
    "mtfs": "Multi-task selection (MTFS)",
    "m2tfs": "Multi-task selection (M2TFS)",
    "semi_m2tfs": "Semi-supervised M2TFS",
    "mlpd": "Multi-task discriminant (MLPD)",
    "slpd": "Single-task discriminant (SLPD)",
    "imsf": "Multi-source learning (iMSF)",
    "mkscddl": "Kernel dictionary (MKSCDDL)",
    "scddl": "Dictionary learning (SCDDL)",
    "mscddl": "Voting dictionaries (mSCDDL)",
    "msrc": "Sparse representation (mSRC)",
    "jrc": "Joint regression (JRC)",
    "lp_mkl": "Multiple kernel learning",
}
_MODALITY_NAMES = {name: each.title for name, each in MEASURES.items() if each.title} | {"csf": "CSF"}


def method_name(method: str) -> str:
    return _METHOD_NAMES.get(method, method)


def modality_name(modality: str, provenance: Mapping[str, object] | None = None) -> str:
    """As within a sentence. The name of a user's own table stays as it is written.

    `provenance` is by modality. A table named tau or amyloid that has none may be of CSF, and not of PET.
    """
    if modality in MIXED_FAMILIES and provenance is not None and not provenance.get(modality):
        return modality
    return _MODALITY_NAMES.get(modality, modality)


def modality_names(modalities: Iterable[str], provenance: Mapping[str, object] | None = None) -> str:
    return series(modality_name(name, provenance) for name in modalities)


def metric_in_text(metric: str) -> str:
    name = METRIC_NAMES.get(metric, metric)
    return name if metric in ("auc", "r2", "c_index") else name.lower()


def spaced(name: str) -> str:
    return name.replace("_", " ")


def series(items: Iterable[object], last: str = "and") -> str:
    *others, final = [*map(str, items)] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def allowed_by(column: str, condition: Condition) -> str:
    """What a filter keeps."""
    if condition == WITHHELD_VALUES:
        return f"chosen values of {column}"
    if isinstance(condition, dict):
        return f"{column} of {_ends(condition, 'at least', 'at most', 'and')}"
    return f"{column} {_values(condition)}"


def refused_by(column: str, condition: Condition, has_gaps: bool) -> str:
    """Whom a filter leaves out, which includes anyone who has no value."""
    if condition == WITHHELD_VALUES:
        return f"Not among the chosen values of {column}"
    if not isinstance(condition, dict):
        return f"Did not have {column} {_values(condition)}"
    subject = "Aged" if column.casefold() == "age" else f"Had {column}"
    return f"{subject} {_ends(condition, 'under', 'over', 'or')}" + f", or had no {column}" * has_gaps


def _ends(limits: dict[str, float | None], least: str, most: str, last: str) -> str:
    words = {"min": least, "max": most}
    return series((f"{words[end]} {at:g}" for end, at in limits.items() if at is not None), last)


def _values(values: Iterable[object]) -> str:
    return series((("no", "yes")[value] if isinstance(value, bool) else value for value in values), "or")
