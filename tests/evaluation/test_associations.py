import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.stats.anova import anova_lm

from neurofuse.evaluation.description.associations import Sample, associations

COVARIATES = "age + head + C(site)"


@pytest.fixture
def people():
    rng, n = np.random.default_rng(0), 150
    table = pd.DataFrame(
        {"code": np.arange(n) % 3, "site": rng.integers(4, size=n), "family": np.arange(n) // 2}
    )
    table["age"] = 70 + 3 * table["code"] + rng.normal(0, 6, n)
    table["head"] = rng.normal(1.5e6, 1e5, n)
    table["y"] = 9000 - 300 * table["code"] - 40 * table["age"] + table["head"] / 500 + 200 * table["site"]
    table["y"] += rng.normal(0, 400, n)
    table["gappy"] = (table["y"] + rng.normal(0, 300, n)).mask(rng.random(n) < 0.2)
    table["score"] = 28 - 2 * table["code"] + rng.normal(0, 2, n)
    table["years"] = np.ceil(rng.exponential(np.exp(stats.zscore(table["y"])) * 4)).clip(max=6)  # many ties
    table["event"] = ((table["years"] < 6) & (rng.random(n) < 0.8)).astype(int)
    return table


def found_in(people, classes, codes, features=("y", "gappy"), **more):
    covariates = np.column_stack([people[["age", "head"]], pd.get_dummies(people["site"])])
    arrays = {name: people[column].to_numpy() for name, column in more.items()}
    return associations(people[list(features)], Sample(classes, np.asarray(codes), covariates, **arrays))


@pytest.mark.parametrize("classes", [["CN", "AD"], ["CN", "MCI", "AD"]])
def test_groups_are_those_of_an_ancova(people, classes):
    people = people[people["code"] < len(classes)]
    for name, row in found_in(people, classes, people["code"]).iterrows():
        own = people.dropna(subset=name)
        fit, last = smf.ols(f"{name} ~ C(code) + {COVARIATES}", own).fit(), f"C(code)[T.{len(classes) - 1}]"
        for code, group in enumerate(classes):
            assert row[f"n_{group}"] == (own["code"] == code).sum()
            assert row[f"mean_{group}"] == pytest.approx(fit.predict(own.assign(code=code)).mean())
        test = anova_lm(fit, typ=2).loc["C(code)"]
        assert row["p_value"] == pytest.approx(test["PR(>F)"], rel=1e-5, abs=0)
        assert row["partial_eta_squared"] == pytest.approx(test["sum_sq"] / (test["sum_sq"] + fit.ssr))
        assert row["effect_size"] == pytest.approx(fit.params[last] / np.sqrt(fit.scale))
        ends = (
            np.array([row["effect_size_low"], row["effect_size_high"]]) * np.sqrt(fit.scale) / fit.bse[last]
        )
        assert stats.nct.cdf(fit.tvalues[last], fit.df_resid, ends) == pytest.approx([0.975, 0.025], abs=1e-5)


def test_a_number_gives_the_partial_correlation(people):
    for name, row in found_in(people, ["all"], people["code"] * 0, number="score").iterrows():
        own = people.dropna(subset=name)
        left = [smf.ols(f"{each} ~ {COVARIATES}", own).fit().resid for each in (name, "score")]
        fit, r = smf.ols(f"{name} ~ score + {COVARIATES}", own).fit(), stats.pearsonr(*left).statistic
        assert [row["effect_size"], row["slope"]] == pytest.approx([r, fit.params["score"]])
        assert row["p_value"] == pytest.approx(fit.pvalues["score"], rel=1e-5, abs=0)
        assert row["effect_size_low"] == pytest.approx(
            np.tanh(np.arctanh(r) - 1.959964 / np.sqrt(len(own) - 8))
        )


def cox_design(people, name):
    own = people.dropna(subset=name)
    numbers = stats.zscore(own[[name, "age", "head"]], ddof=1)
    return own, np.column_stack([numbers, pd.get_dummies(own["site"], drop_first=True)])


def test_a_time_gives_coxs_hazard_ratio(people):
    for name, row in found_in(people, ["censored", "converted"], people["event"], years="years").iterrows():
        own, design = cox_design(people, name)
        fit = PHReg(own["years"], design, own["event"], ties="efron").fit()
        expected = [fit.params[0], *fit.conf_int()[0], fit.pvalues[0]]
        found = row[["effect_size", "effect_size_low", "effect_size_high", "p_value"]]
        assert list(found) == pytest.approx(expected, rel=1e-4, abs=0)


def test_a_site_with_no_event_adds_nothing_to_a_hazard_ratio(people):
    people.loc[people["site"] == 3, "event"] = 0
    others = people[people["site"] != 3]
    slopes = [
        found_in(own, ["censored", "converted"], own["event"], years="years")["effect_size"]["y"]
        / own["y"].std()
        for own in (people, others)
    ]
    assert slopes[0] == pytest.approx(slopes[1], rel=1e-4)


def test_relatives_are_not_counted_as_independent(people):
    row = found_in(people, ["CN", "MCI", "AD"], people["code"], families="family").loc["y"]
    fit = smf.ols(f"y ~ C(code) + {COVARIATES}", people.assign(head=people["head"] / 1e5))
    fit = fit.fit(cov_type="cluster", cov_kwds={"groups": people["family"]}, use_t=True)
    assert row["p_value"] == pytest.approx(fit.f_test("C(code)[T.1], C(code)[T.2]").pvalue, rel=1e-5, abs=0)

    people["years"] += np.linspace(0, 0.5, len(people))  # the libraries differ on ties here
    row = found_in(people, ["censored", "converted"], people["event"], years="years", families="family").loc[
        "y"
    ]
    fit = PHReg(people["years"], cox_design(people, "y")[1], people["event"]).fit(groups=people["family"])
    assert row["effect_size_low"] == pytest.approx(fit.conf_int()[0, 0], rel=1e-4)


def test_what_cannot_be_estimated_is_missing_with_its_reason(people):
    people = people[people["code"] < 2]
    rare = people["y"].where((people["code"] == 0) | (people.index < 9))
    people = people.assign(flat=3.0, rare=rare, absent=np.nan)
    table = found_in(people, ["CN", "AD"], people["code"], ["flat", "age", "rare", "absent", "y"])
    assert table[["mean_CN", "mean_AD", "effect_size", "p_value"]].notna().sum(axis=1).tolist() == [
        0,
        0,
        0,
        0,
        4,
    ]
    assert [note[:8] for note in table["note"][:4]] == ["The feat", "The feat", "Withheld", "Withheld"]
    table = found_in(people.assign(site=people["code"]), ["CN", "AD"], people["code"])
    assert table["note"].str.contains("cannot be told").all()


@pytest.mark.parametrize("effect", [0, -1, 4, -30])
def test_the_interval_holds_the_effect_19_times_in_20(effect):
    rng, codes = np.random.default_rng(1), np.repeat([0, 1], [12, 25])
    age = rng.normal(codes, 1)[:, None]
    values = pd.DataFrame(rng.standard_normal((37, 1000)) + age + effect * codes[:, None])
    table = associations(values, Sample(["CN", "AD"], codes, age))
    covered = (table["effect_size_low"] < effect) & (effect < table["effect_size_high"])
    assert covered.mean() == pytest.approx(0.95, abs=0.025)  # 3.6 standard errors


def test_a_feature_that_follows_from_the_outcome_has_no_effect_size_and_changes_no_other(people):
    people = people.assign(rating=people["code"] / 2, lost=30 - people["score"])
    for copy, classes, codes, more in (
        ("rating", ["CN", "MCI", "AD"], people["code"], {}),
        ("lost", ["all"], 0 * people["code"], {"number": "score"}),
    ):
        table = found_in(people, classes, codes, [copy, "y"], **more)
        assert "follows exactly from the outcome" in table["note"][copy]
        assert table.loc[copy, ["effect_size", "effect_size_low", "p_value"]].isna().all()
        alone = found_in(people, classes, codes, ["y"], **more)
        assert table["effect_size"]["y"] == pytest.approx(alone["effect_size"]["y"])


def test_noise_is_not_said_to_follow_from_the_outcome_where_there_is_a_term_for_each_person(people):
    people = people[people["code"] < 2].head(10).assign(site=[0, 0, 1, 1, 2, 2, 3, 4, 5, 6])
    assert "cannot be told apart" in found_in(people, ["CN", "AD"], people["code"], ["y"])["note"]["y"]


def test_groups_with_no_age_in_common_get_no_adjusted_difference(people):
    people = people[people["code"] < 2]
    apart = people.assign(age=people["age"] + 45 * people["code"])
    found = found_in(apart, ["young", "old"], people["code"])
    assert "effect_size" not in found
    assert found["note"].str.contains("cannot be told").all()
