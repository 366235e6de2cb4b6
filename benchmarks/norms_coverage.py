"""How many held-out controls lie under the 5th centile and over the 95th, and how often an interval holds.

Usage: python benchmarks/norms_coverage.py [TABLES], where TABLES has the folders oasis1 and abide.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from neurofuse.evaluation.norms.reference import Reference

LIMIT = stats.norm.ppf(0.95)
KINDS = {
    "normal": lambda age, noise: 7500 - 400 * age + 600 * noise,
    "skewed, as ventricles": lambda age, noise: 25000 * np.exp(0.35 * age + 0.45 * noise),
    "spread triples with age": lambda age, noise: 7500 - 400 * age + 500 * np.exp(0.55 * age) * noise,
    "skewed, and widening": lambda age, noise: 25000 * np.exp(0.35 * age + 0.35 * np.exp(0.35 * age) * noise),
    "skewed to the left": lambda age, noise: 3.2 - 0.1 * age - 0.5 * np.exp(0.35 * noise),
    "bending with age": lambda age, noise: 7500 - 600 * age - 500 * age**2 + 600 * noise,
    "heavy tails": lambda age, noise: 7500 - 400 * age + 400 * stats.t.ppf(stats.norm.cdf(noise), 4),
}


def simulate(rng, count, copies=10, noise=None):
    """Each column is a separate draw of one kind of measure, unless each person's `noise` is given."""
    age, male = rng.uniform(-1, 1, count), rng.random(count) < 0.5
    head = 1.4e6 * np.exp(0.1 * male + 0.08 * rng.standard_normal(count))
    people = pd.DataFrame({"age": 72 + 17 * age, "sex": np.where(male, "m", "f"), "head_size": head})
    values = {
        f"{kind}/{copy}": make(age, rng.standard_normal(count) if noise is None else noise)
        * (head / 1.5e6) ** 0.7
        for kind, make in KINDS.items()
        for copy in range(copies)
    }
    return pd.DataFrame(values), people


def shares(scores, ages):
    young, old = ages < ages.quantile(1 / 3), ages > ages.quantile(2 / 3)
    parts = {"under": scores, "over": -scores, "under, youngest": scores[young], "under, oldest": scores[old]}
    return {name: 100 * (part < -LIMIT).to_numpy().sum() / part.count().sum() for name, part in parts.items()}


def held_out(draws):
    scores, ages = [], []
    for (values, people), (new_values, new_people) in draws:
        scores.append(Reference.fit(values, people).z_scores(new_values, new_people)[0])
        ages.append(new_people["age"])
    return pd.concat(scores, ignore_index=True), pd.concat(ages, ignore_index=True)


def intervals_that_hold(rng, count):
    """The percentage of 95% intervals that hold the true percentile, and of percentiles that have none."""
    truth, rows = np.repeat([1, 5, 50, 95, 99], 4), []
    for _ in range(20):
        reference = Reference.fit(*simulate(rng, count))
        values, people = simulate(rng, len(truth), noise=stats.norm.ppf(truth / 100))
        for name, scores in reference.z_scores(values, people)[0].dropna().items():
            (low, high), true = reference.intervals(scores, people.loc[scores.index]), truth[scores.index]
            make = KINDS[kind := name.partition("/")[0]]
            true = true if make(0, 1) > make(0, 0) else 100 - true
            holds = np.where(np.isnan(low), np.nan, 100 * ((low <= true) & (true <= high)))
            rows.append(pd.DataFrame({"kind": kind, "percentile": true, "holds": holds}))
    table = pd.concat(rows)
    held = table.groupby(["kind", "percentile"])["holds"].mean().unstack()
    return held.assign(without=100 * table["holds"].isna().groupby(table["kind"]).mean())


def real_controls(folder):
    def read(name):
        return pd.read_csv(folder / f"{name}.tsv", sep="\t", index_col=0)

    oasis, abide = read("oasis1/participants").query("age >= 60"), read("abide/participants")
    volumes = read("oasis1/aseg_volume").filter(regex="Hippo|Amyg|Lat|Thal|Caud|Putam|Pall|Cereb")
    oasis = oasis[oasis["diagnosis"] == "CN"].rename(columns={"etiv_cm3": "head_size"})
    abide = abide[abide["diagnosis"] != "ASD"].rename(columns={"icv": "head_size"})
    for name, values, people, columns in [
        ("OASIS-1 volumes", volumes, oasis, ["age", "sex", "head_size"]),
        ("OASIS-1 ventricles", volumes.filter(like="Lat"), oasis, ["age", "sex", "head_size"]),
        ("ABIDE thickness", read("abide/thickness"), abide, ["age", "sex"]),
        ("ABIDE volumes", read("abide/subcortical"), abide, ["age", "sex", "head_size"]),
        (
            "ABIDE ventricles",
            read("abide/subcortical").filter(like="Lat"),
            abide,
            ["age", "sex", "head_size"],
        ),
    ]:
        both = people.index.intersection(values.index)
        yield name, values.loc[both], people.loc[both, columns]


def main():
    rng, rows = np.random.default_rng(0), {}
    for count in (30, 100, 500):
        scores, ages = held_out((simulate(rng, count), simulate(rng, 300)) for _ in range(20))
        for kind in KINDS:
            rows[f"simulated: {kind}", count] = shares(scores.filter(regex=f"^{kind}/"), ages)
    for name, values, people in real_controls(Path(sys.argv[1])) if sys.argv[1:] else ():
        for count in (30, len(people) * 4 // 5):
            orders = [np.split(rng.permutation(len(people)), [count]) for _ in range(40)]
            draws = ([(values.iloc[part], people.iloc[part]) for part in order] for order in orders)
            rows[name, count] = shares(*held_out(draws))
    print(pd.DataFrame(rows).T.sort_index().round(1).to_string())
    print(pd.concat({count: intervals_that_hold(rng, count) for count in (25, 40, 200)}).round().to_string())


if __name__ == "__main__":
    main()
