import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from neurofuse.cohort.tables.landmarks import landmark_parts
from neurofuse.evaluation.norms.reference import Reference

MEASURES = {
    "normal": lambda age, noise: 7500 - 400 * age + 600 * noise,
    "skewed": lambda age, noise: 25000 * np.exp(0.35 * age + 0.5 * noise),
    "widening": lambda age, noise: 7500 - 400 * age + 500 * np.exp(0.5 * age) * noise,
    "signed": lambda age, noise: age + noise,
}


def controls(rng, count, measure="normal", copies=1):
    age, male = rng.uniform(-1, 1, (count, 1)), rng.random(count) < 0.5
    head = 1.4e6 * np.exp(0.1 * male + 0.08 * rng.standard_normal(count))
    values = MEASURES[measure](age, rng.standard_normal((count, copies))) * head[:, None] / 1.5e6
    people = pd.DataFrame({"age": 72 + 17 * age[:, 0], "sex": np.where(male, "m", "f"), "head_size": head})
    return pd.DataFrame(values).add_prefix("v"), people


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("count", [30, 300])
def test_one_new_control_in_twenty_lies_beyond_each_fifth_centile(measure, count):
    rng, scores, ages = np.random.default_rng(3), [], []
    for _ in range(4):
        reference, (values, people) = (
            Reference.fit(*controls(rng, count, measure, 40)),
            controls(rng, 200, measure, 40),
        )
        scores.append(reference.z_scores(values, people)[0].dropna())
        ages.append(people["age"][scores[-1].index])
    z, age = pd.concat(scores).to_numpy(), pd.concat(ages).to_numpy()
    assert [(z < -1.645).mean(), (z > 1.645).mean()] == pytest.approx([0.05, 0.05], abs=0.012)
    assert [(z[age < 66] < -1.645).mean(), (z[age > 78] < -1.645).mean()] == pytest.approx(
        [0.05, 0.05], abs=0.025
    )


@pytest.mark.parametrize("measure", MEASURES)
def test_the_interval_holds_the_true_percentile_19_times_in_20(measure):
    rng, truth, holds = np.random.default_rng(0), np.tile([2, 10, 50, 90, 98], 2), []
    for _ in range(4):
        reference, people = Reference.fit(*controls(rng, 25, measure, 30)), controls(rng, 10)[1]
        value = MEASURES[measure]((people["age"] - 72) / 17, stats.norm.ppf(truth / 100))
        values = pd.DataFrame(dict.fromkeys(reference.features, value * people["head_size"] / 1.5e6))
        for _, z in reference.z_scores(values, people)[0].dropna().items():
            low, high = reference.intervals(z, people.loc[z.index])
            holds += list(((low <= truth[z.index]) & (truth[z.index] <= high))[~np.isnan(low)])
    assert np.mean(holds) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("covariates", [[], ["age"]])
def test_one_sd_from_the_mean_the_interval_is_crawford_and_garthwaite_s(covariates):
    """An error in the skew does not move that point. Their noncentral t is found here by quadrature."""
    values, people = controls(np.random.default_rng(0), 39, "signed")
    people, new = people[covariates], pd.DataFrame({"age": [75.0]})[covariates]
    fit = sm.OLS(values["v0"], people.assign(one=1.0)).fit()
    predicted, sd = fit.get_prediction(new.assign(one=1.0)), np.sqrt(fit.scale)
    error = predicted.se_mean[0] / sd
    sds = np.sqrt(stats.chi2.ppf(np.arange(0.5, 500) / 500, fit.df_resid) / fit.df_resid)
    true_z = np.linspace(-2, 0, 201)
    as_low = stats.norm.cdf((-sds - true_z[:, None]) / error).mean(axis=1)
    expected = 100 * stats.norm.cdf(np.interp([-0.975, -0.025], -as_low, true_z))
    z = stats.norm.ppf(stats.t.cdf(-1 / np.hypot(1, error), fit.df_resid))
    found = Reference.fit(values, people).intervals(pd.Series([z], name="v0"), new)
    assert found[:, 0] == pytest.approx(expected, abs=0.3)


def test_a_measure_that_the_curves_do_not_fit_has_no_interval():
    values, people = controls(np.random.default_rng(0), 200, "signed", 40)
    values = values.join((30 - np.exp(1 + 0.6 * values)).add_prefix("ceiling_"))
    values.iloc[-5:, ::2] = np.nan
    reference = Reference.fit(values, people)
    low = pd.Series(
        {name: reference.intervals(pd.Series([0], name=name), people[:1])[0, 0] for name in values}
    )
    assert low.filter(regex="^ceiling").isna().all()
    assert low.filter(regex="^v").notna().mean() >= 0.9


def test_a_normal_measure_has_the_prediction_interval_of_a_regression():
    values, people = controls(np.random.default_rng(0), 2000, "signed")
    values["v0"] = people["age"] / 17 - 4 + np.random.default_rng(1).standard_normal(2000)
    curves = Reference.fit(values, people[["age"]]).centile_curves("v0", centiles=[5, 95]).loc[60:84]
    fit = sm.OLS(values["v0"], sm.add_constant(people["age"].to_numpy())).fit()
    expected = fit.get_prediction(sm.add_constant(curves.index.to_numpy())).conf_int(obs=True, alpha=0.1)
    assert curves.to_numpy() == pytest.approx(expected, abs=0.15)


def test_curves_and_z_scores_agree_and_follow_the_truth():
    reference = Reference.fit(*controls(np.random.default_rng(0), 3000, "skewed"))
    for centile, curve in reference.centile_curves("v0", "M", 1.6e6).items():
        z, people = stats.norm.ppf(centile / 100), curve.reset_index().assign(sex="m", head_size=1.6e6)
        found = reference.z_scores(pd.DataFrame({"v0": curve.to_numpy()}), people)[0]
        assert found["v0"].to_numpy() == pytest.approx(z, abs=1e-6)
        true = MEASURES["skewed"]((people["age"] - 72) / 17, z) * 1.6 / 1.5
        assert curve.to_numpy() == pytest.approx(true, rel=0.1)


def test_a_norm_that_does_not_hold_gives_its_reason():
    values, people = controls(np.random.default_rng(0), 60)
    people["sex"] = ["m"] * 3 + ["f"] * 57
    values = values.assign(
        rare=values["v0"][:19], ceiling=values["v0"].clip(upper=7000), etiv=people["head_size"] / 1000
    )
    reference = Reference.fit(values, people)
    usual = {"age": 70, "sex": "f", "head_size": 1.4e6}
    changes = [{}, {"age": 90}, {"age": np.nan}, {"sex": "m"}, {"head_size": 1400}, {"head_size": np.nan}]
    new = pd.DataFrame([usual | change for change in changes])
    scores, notes = reference.z_scores(pd.DataFrame(7000.0, new.index, values.columns), new)
    assert (scores.notna() == (notes == "")).all(axis=None)
    assert list(notes["v0"]) == [
        "",
        "Outside the controls' ages, 55 to 89.",
        "Has no age.",
        "Fewer than 5 controls are of this sex.",
        "The head size is far from the controls': check its unit.",
        "Has no head size.",
    ]
    assert notes["rare"][0] == "Fewer than 20 controls have this measure."
    assert "restates" in notes["etiv"][0]
    assert "one value" in notes["ceiling"][0]
    assert reference.centile_curves("v0", "M", 1.4e6).empty
    assert Reference.fit(values[:19], people[:19]).centile_curves("v0", "F", 1.4e6).empty


def test_units_and_gaps_in_other_features_change_no_z_score():
    values, people = controls(np.random.default_rng(0), 80, "skewed", 2)
    expected = Reference.fit(values, people).z_scores(values, people)[0]["v0"]
    values, people["head_size"] = values.assign(v1=values["v1"][:40]) / 1000, people["head_size"] / 1000
    assert list(Reference.fit(values, people).z_scores(values, people)[0]["v0"]) == pytest.approx(
        list(expected)
    )


@pytest.mark.parametrize(
    ("tables", "landmark", "count"),
    [
        ({"t": ["Left-Hippocampus", "Right-Hippocampus", "ctx-lh-parahippocampal"]}, "hippocampus", 2),
        ({"t": ["LeftHippoVol", "RightHippoVol"]}, "hippocampus", 2),
        ({"t": ["hippocampal_formation_L", "hippocampal_formation_R"]}, "hippocampus", 2),
        ({"aseg_left": ["Hippocampus"], "aseg_right": ["Hippocampus"]}, "hippocampus", 2),
        ({"aseg_left": ["Hippocampus"]}, "hippocampus", 0),
        ({"t": ["Left-Hippocampus", "Hippocampus_bl"]}, "hippocampus", 0),
        ({"t": ["Ventricles", "3rd-Ventricle", "Left-VentralDC"]}, "ventricles", 1),
        (
            {"t": [f"{s}-{n}" for s in ("Left", "Right") for n in ("Lateral-Ventricle", "Inf-Lat-Vent")]},
            "ventricles",
            4,
        ),
    ],
)
def test_both_sides_are_found_under_their_usual_names(tables, landmark, count):
    assert len(next(landmark_parts(tables, landmark), [])) == count


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_odd_controls_give_norms_that_can_be_saved(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([0, 20, 25, 45, 210]))
    people = controls(rng, count)[1].assign(batch=rng.choice(list("abcdefgh"[: seed % 8 + 1]), count))
    people = people.mask(rng.random(people.shape) < rng.choice([0, 0.1, 0.45, 1], 4))
    noise = rng.standard_normal(count)
    columns = [
        1e12 * np.exp(4 * noise),
        1e-9 * noise,
        -np.exp(noise),
        np.maximum(noise + 1, 0),
        1e6 + noise / 1e3,
    ]
    columns += [
        rng.standard_cauchy(count),
        rng.poisson(9, count),
        people["age"] + 20 * (people["sex"] == "m"),
    ]
    values = pd.DataFrame(np.column_stack(columns)).add_prefix("v").mask(rng.random((count, 8)) < 0.05)
    reference = Reference.fit(values, people)
    scores, notes = reference.z_scores(values, people)
    assert (np.isfinite(scores) == (notes == "")).all(axis=None)
    arrays = vars(reference.distributions).values() if reference.distributions else []
    assert all(np.isfinite(each).all() for each in arrays)
