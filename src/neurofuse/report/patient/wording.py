"""How a patient's page spells values and percentiles."""

from math import isnan

from neurofuse.report.exhibits import number

LOST = {"failed": "failed its checks", "excluded": "was excluded"}
"""By a scan's status, why it gives no values."""


def value_text(value: float) -> str:
    return number(value, ",.0f" if abs(value) >= 100 else ".3g").text


def percentile_text(percentile: float) -> str:
    if not 1 <= percentile <= 99:
        return "below the 1st" if percentile < 1 else "above the 99th"
    whole = round(percentile)
    return f"{whole}{'th' if 11 <= whole <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(whole % 10, 'th')}"


def interval_text(low: float, high: float) -> str:
    if isnan(low) or isnan(high):
        return "rough, with no interval: the curves fit the controls poorly"
    if high < 1 or low > 99:
        return "so is all its 95% interval"
    if low < 1:
        return "could be any percentile" if high > 99 else f"could be up to the {percentile_text(high)}"
    if high > 99:
        return f"could be down to the {percentile_text(low)}"
    return f"could be the {percentile_text(low)} to the {percentile_text(high)}"
