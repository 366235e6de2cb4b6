import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from evaluation.cohorts import dataset, make_visits
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from scipy import special, stats
from sklearn.cross_decomposition import CCA
from sklearn.metrics import recall_score, roc_auc_score
from statsmodels.discrete.discrete_model import Logit
from statsmodels.stats.multitest import multipletests
from statsmodels.tools import add_constant

from neurofuse.evaluation.outcomes.outcome import Classes, Target, TimeToEvent
from neurofuse.evaluation.statistics.canonical import canonical_correlations
from neurofuse.evaluation.statistics.classification import ClassStatistics
from neurofuse.evaluation.statistics.comparisons import compare_methods, holm
from neurofuse.evaluation.statistics.regression import TargetStatistics
from neurofuse.evaluation.statistics.scores import Design
from neurofuse.evaluation.statistics.strata import group_estimates
from neurofuse.evaluation.statistics.survival import SurvivalStatistics
from neurofuse.settings.protocol import Protocol


def two_classes(kind, splits, test_to_train):
    return ClassStatistics(Classes("diagnosis", ["CN", "AD"]), Design(kind, splits, test_to_train))


KFOLD = two_classes("kfold", splits=15, test_to_train=1 / 4)
ONE_PASS = two_classes("transfer", splits=1, test_to_train=1)


def estimates(scores, statistics):
    return statistics.estimates(scores)


def make_scores(seed=0, n=60, repeats=3, folds=5, effect=1.0):
    """A third are positive. Scores are rounded, so that some tie."""
    row = np.tile(np.arange(n), repeats)
    positive = row % 3 == 0
    score = (np.random.default_rng(seed).normal(size=len(row)) + effect * (positive - 0.5)).round(1)
    columns = {"repeat": np.repeat(np.arange(repeats), n), "fold": row % folds, "row": row}
    return pd.DataFrame(
        columns
        | {
            "score": score,
            "positive": positive,
            "target": positive * 1,
            "predicted": (score >= 0) * 1,
            "group": row,
            "probability": np.nan,
        }
    )


def per_fold(scores, measure):
    return np.array(
        [measure(fold["positive"], fold["score"]) for _, fold in scores.groupby(["repeat", "fold"])]
    )


def test_metrics_match_scikit_learn():
    scores = make_scores()
    found, said = estimates(scores, KFOLD), scores["score"] >= 0
    assert found["auc"] == pytest.approx(per_fold(scores, roc_auc_score).mean())
    assert found["sensitivity"] == pytest.approx(recall_score(scores["positive"], said))
    assert found["specificity"] == pytest.approx(recall_score(~scores["positive"], ~said))
    assert found["accuracy"] == pytest.approx((said == scores["positive"]).mean())
    assert (found["n"], found["n_positive"]) == (60, 20)


def test_only_leave_one_out_pools_scores():
    scores = make_scores(repeats=1)
    shifted = scores.assign(score=scores["score"] + 10 * scores["fold"])
    assert estimates(shifted, KFOLD)["auc"] == pytest.approx(estimates(scores, KFOLD)["auc"])
    pooled = estimates(scores.assign(fold=scores["row"]), two_classes("leave_one_out", 60, 1 / 59))
    assert pooled["auc"] == pytest.approx(roc_auc_score(scores["positive"], scores["score"]))


@pytest.mark.parametrize("effect", [1, 100])
def test_one_pass_gives_the_exact_binomial_interval(effect):
    found = estimates(make_scores(repeats=1, folds=1, effect=effect), ONE_PASS)
    exact = stats.binomtest(round(found["accuracy"] * 60), 60).proportion_ci()
    assert (found["accuracy_low"], found["accuracy_high"]) == pytest.approx(tuple(exact))


def test_a_few_splits_that_disagree_do_not_blow_up_the_interval():
    scores = make_scores(repeats=3, folds=1, effect=100)
    scores.loc[:14, "predicted"] ^= 1
    found = estimates(scores, two_classes("holdout", splits=3, test_to_train=1))
    assert found["accuracy"] == pytest.approx(11 / 12)
    assert 0.7 < found["accuracy_low"] < 0.8


def test_one_error_in_a_fold_of_one_patient_does_not_blow_up_the_interval():
    scores = make_scores(effect=100)
    scores["fold"] = scores["fold"].mask(scores["positive"] & (scores["fold"] == 0) & (scores["row"] > 0), 1)
    scores.loc[0, "predicted"] = 0
    found, trials = estimates(scores, KFOLD), 20 / 2
    assert found["sensitivity_low"] == pytest.approx(stats.beta.ppf(0.025, trials * 59 / 60, trials / 60 + 1))


def test_equal_folds_that_disagree_give_nadeau_and_bengios_variance():
    scores = make_scores(effect=100)
    scores.loc[scores["fold"] == 0, "predicted"] ^= 1
    found, trials = (
        estimates(scores, KFOLD),
        0.8 * 0.2 / ((1 / 15 + 1 / 4) * np.var([0, 1, 1, 1, 1] * 3, ddof=1)),
    )
    for metric in ("accuracy", "balanced_accuracy", "sensitivity", "specificity"):
        assert found[f"{metric}_low"] == pytest.approx(stats.beta.ppf(0.025, 0.8 * trials, 0.2 * trials + 1))


def test_hold_outs_of_unequal_size_count_alike_in_the_interval_as_in_the_rate():
    scores = make_scores(repeats=10, folds=1, effect=100)
    scores = scores[(scores["repeat"] > 0) | ~scores["positive"] | (scores["row"] == 0)].copy()
    scores.loc[0, "predicted"] = 0
    found = estimates(scores, two_classes("holdout", splits=10, test_to_train=1 / 4))
    trials = 0.9 * 0.1 / ((1 / 10 + 1 / 4) * np.var([0] + [1] * 9, ddof=1))
    assert found["sensitivity"] == pytest.approx(0.9)
    assert found["sensitivity_low"] == pytest.approx(stats.beta.ppf(0.025, 0.9 * trials, 0.1 * trials + 1))


def test_a_group_that_holds_most_people_counts_by_the_shift_without_it():
    ill = np.arange(60) % 2  # so that every metric has the accuracy's design effect, or none
    scores = make_scores(repeats=1, folds=1).assign(target=ill, score=ill, predicted=ill)
    scores["group"] = np.repeat(range(5), [36, 6, 6, 6, 6])
    scores.loc[:17, "predicted"] ^= 1
    right = scores["predicted"] == scores["target"]
    without = [right[scores["group"] != group].mean() for group in range(5)]
    trials = 0.7 * 0.3 / np.sum((4 / 5 * (np.array(without) - 0.7)) ** 2)
    low = estimates(scores, ONE_PASS)["accuracy_low"]
    assert low == pytest.approx(stats.beta.ppf(0.025, 0.7 * trials, 0.3 * trials + 1))


def test_people_of_a_single_group_get_the_plain_interval():
    scores = make_scores(repeats=1, folds=1)
    assert estimates(scores.assign(group=0), ONE_PASS) == pytest.approx(
        estimates(scores, ONE_PASS), nan_ok=True
    )


def test_repeating_the_same_people_does_not_shrink_the_interval():
    few, many = (estimates(make_scores(repeats=r), two_classes("kfold", 5 * r, 1 / 4)) for r in (10, 100))
    assert many["auc_high"] - many["auc_low"] == pytest.approx(few["auc_high"] - few["auc_low"], rel=0.1)


@pytest.mark.parametrize(("per_class", "separation"), [(12, 2.5), (30, 0.0)])
@pytest.mark.parametrize(
    "protocol", [Protocol(folds=5, repeats=5), Protocol(train_per_class=8), Protocol(kind="leave_one_out")]
)
def test_intervals_cover_in_simulation(protocol, per_class, separation):
    simulate = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "interval_coverage.py")["simulate"]
    result = simulate(protocol, per_class, separation, cohorts=100)
    assert min(result[f"{metric} covered"] for metric in ("accuracy", "sensitivity", "auc")) >= 0.9
    assert result["auc width"] < 3


def test_comparisons_follow_nadeau_and_bengio_on_shared_people_where_splits_disagree():
    a, b = make_scores(0), make_scores(1, effect=0.3).query("row < 45")
    b = b.assign(score=b["score"] + np.where(b["repeat"] == 0, 3, -1) * b["positive"])
    found = compare_methods({"a": a, "b": b}, KFOLD).set_index("metric").loc["auc"]
    first, second = per_fold(a.query("row < 45"), roc_auc_score), per_fold(b, roc_auc_score)
    e = first - second
    t = e.mean() / np.sqrt((1 / 15 + 1 / 4) * e.var(ddof=1))
    plain = stats.ttest_rel(first.reshape(3, 5).mean(axis=1), second.reshape(3, 5).mean(axis=1)).pvalue
    assert found["n"] == 45
    assert found[["difference", "p_corrected", "p_uncorrected"]].tolist() == pytest.approx(
        [e.mean(), 2 * stats.t.sf(abs(t), 14), plain]
    )


def test_splits_that_agree_never_make_a_difference_surer_than_its_people_do():
    a, b = (make_scores(repeats=1).assign(predicted=lambda table: table["target"]) for _ in range(2))
    b.loc[:4, "predicted"] ^= 1  # one person in each fold
    a, b = (pd.concat([own.assign(repeat=at) for at in range(3)], ignore_index=True) for own in (a, b))
    found = compare_methods({"a": a, "b": b}, KFOLD).set_index("metric").loc["accuracy"]
    t = stats.ttest_1samp(1.0 * (np.arange(60) < 5), 0).statistic / np.sqrt(2)
    assert found["p_corrected"] == pytest.approx(2 * stats.t.sf(t, 59))


def test_the_interval_of_a_skewed_targets_error_covers():
    rng, statistics = np.random.default_rng(0), TargetStatistics(Target("", ["all"]), ONE_PASS.design)
    rmse, covered = np.sqrt(np.exp(0.36) * np.expm1(0.36)), []
    for _ in range(150):
        scores = make_scores(n=200, repeats=1).assign(target=rng.lognormal(0, 0.6, 200), score=np.exp(0.18))
        low, high = statistics.interval(statistics.performance(scores), "rmse")
        covered.append(low < rmse < high)
    assert np.mean(covered) > 0.92


def test_one_pass_compares_auc_as_delong_does():
    a, b = (make_scores(seed, repeats=1, folds=1) for seed in (0, 1))
    wins = [
        np.sign(np.subtract.outer(*(s["score"][side].to_numpy() for side in (s.positive, ~s.positive)))) / 2
        for s in (a, b)
    ]
    gap = wins[0] - wins[1]
    error = np.sqrt(gap.mean(axis=1).var(ddof=1) / 20 + gap.mean(axis=0).var(ddof=1) / 40)
    found = compare_methods({"a": a, "b": b}, ONE_PASS).set_index("metric").loc["auc"]
    assert found["p_corrected"] == pytest.approx(2 * stats.t.sf(abs(gap.mean()) / error, 59))


def test_identical_methods_do_not_differ():
    assert (compare_methods({"a": make_scores(), "b": make_scores()}, KFOLD)["p_corrected"] == 1).all()


def test_holm():
    drawn = np.random.default_rng(0).random(12).round(2) / 2
    assert holm(pd.Series(drawn)).tolist() == pytest.approx(multipletests(drawn, method="holm")[1])
    assert holm(pd.Series([0.04, 0.01, np.nan, 0.03])).tolist() == pytest.approx(
        [0.06, 0.03, np.nan, 0.06], nan_ok=True
    )


def test_the_roc_curve_has_the_reported_area():
    curve = KFOLD.tables(make_scores())["roc"]
    area = np.trapezoid(curve["true_positive_rate"], curve["false_positive_rate"])
    assert area == pytest.approx(estimates(make_scores(), KFOLD)["auc"], abs=0.01)


def test_figures_of_a_few_people_are_withheld():
    scores = make_scores(repeats=1, folds=1)
    assert group_estimates(scores[:4], ONE_PASS) == {"n": 4}
    assert {"accuracy", "sensitivity", "auc"} & set(group_estimates(scores[:9], ONE_PASS)) == {"accuracy"}


def test_canonical_correlations_stand_out_from_their_null_only_when_real():
    data = dataset(make_visits(120, effect=3))
    found = canonical_correlations(data, ["gm", "fdg"], seed=0)
    pair = CCA(1, tol=1e-12).fit_transform(*(data.features[data.columns(name)] for name in ("gm", "fdg")))
    assert found["correlation"][0] == pytest.approx(np.corrcoef(pair[0].ravel(), pair[1].ravel())[0, 1])
    assert found["correlation"][0] > found["null_high"][0]
    unrelated = canonical_correlations(dataset(make_visits(120, effect=0)), ["gm", "fdg"], seed=0).iloc[0]
    assert unrelated["null_low"] < unrelated["correlation"] < unrelated["null_high"]


def forecast(n=2000, seed=0):
    """Its probabilities are twice as sure as they should be, in log odds, and 1 too high."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(size=n)
    table = make_scores(n=n, repeats=1, folds=1).assign(probability=special.expit(2 * odds + 1))
    return table.assign(target=(rng.random(n) < special.expit(odds)) * 1)


def test_calibration_figures_match_statsmodels_and_the_truth():
    scores = forecast()
    found, odds = ONE_PASS.further_figures(scores, None), special.logit(scores["probability"])
    fit = Logit(scores["target"], add_constant(odds)).fit(disp=0)
    slope = [found[f"calibration_slope{end}"] for end in ("", "_low", "_high")]
    assert slope == pytest.approx([fit.params.iloc[1], *fit.conf_int().iloc[1]], abs=1e-5)
    assert slope[1] < 0.5 < slope[2]
    assert special.expit(odds + found["calibration_intercept"]).mean() == pytest.approx(
        scores["target"].mean()
    )
    again = pd.concat([scores, scores.assign(repeat=1)], ignore_index=True)
    assert ONE_PASS.further_figures(again, None) == pytest.approx(found)


def test_net_benefit_is_true_positives_less_weighted_false_ones():
    scores = forecast()
    acted, ill = scores["probability"] >= 0.2, scores["target"] == 1
    row = ONE_PASS.tables(scores)["decision_curve"].set_index("threshold").loc[0.2]
    assert row["net_benefit"] == pytest.approx((acted & ill).mean() - (acted & ~ill).mean() / 4)
    assert row["treat_all"] == pytest.approx(ill.mean() - (~ill).mean() / 4)


SURVIVAL = SurvivalStatistics(TimeToEvent("diagnosis", ["censored", "converted"], 3), ONE_PASS.design)


def followed(seed, n=80):
    """At yearly visits, so that conversions and censorings tie."""
    rng, scores = np.random.default_rng(seed), make_scores(seed, n, repeats=1, folds=1)
    onset, end = np.ceil(rng.exponential(4 / np.exp(scores["score"]))), rng.integers(1, 7, n)
    return scores.assign(follow_up=np.minimum(onset, end), target=(onset <= end) * 1, probability=0.0)


@pytest.mark.parametrize("seed", range(3))
def test_censoring_weights_give_kaplan_and_meier_s_share(seed):
    scores = followed(seed)
    free = KaplanMeierFitter().fit(scores["follow_up"], scores["target"]).predict(3)
    assert SURVIVAL.further_figures(scores, None)["brier"] == pytest.approx(1 - free)


def test_the_c_index_s_pairs_and_variance_match_lifelines_and_the_jackknife():
    scores = followed(0)
    value = SURVIVAL.estimates(scores)["c_index"]
    assert SURVIVAL.within_sites(scores.assign(site=0))[0] == pytest.approx(value)
    without = [scores.drop(row) for row in scores.index]
    values = [concordance_index(rest["follow_up"], -rest["score"], rest["target"]) for rest in without]
    assert (SURVIVAL.influence(scores)["c_index"] ** 2).sum() == pytest.approx(79 * np.var(values), rel=0.1)


@pytest.mark.parametrize("kind", ["classes", "target", "time_to"])
def test_the_other_outcomes_intervals_cover_in_simulation(kind):
    benchmark = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "outcome_coverage.py")
    result = benchmark["simulate"](kind, benchmark["PROTOCOLS"]["test_on"], 100, 1, cohorts=30)
    assert result["least covered"] >= 0.85  # 95%, less 2.5 standard errors
    assert result["width"] < 2
