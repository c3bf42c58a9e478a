"""The steps from `explore` to `predict` on regressions, right and wrong."""

import json

import numpy as np
import pandas as pd
import pytest
from predictive_study import assert_subsets_are_predicted_in_sample, ran, subsets
from report_pages import assert_numbers
from scipy import special, stats
from studies import REPOSITORY

VAGUE = {"alpha_mean": 0, "alpha_sd": 300, "beta_sd": 50, "sigma_scale": 20}


def table():
    rng = np.random.default_rng(11)
    x = rng.uniform(20, 80, 150)
    rows = pd.DataFrame({"x": x, "y": rng.normal(100 + x, 5), "bent": rng.normal(160 - (x - 60) ** 2 / 40, 3)})
    rows["spoilt"] = rows.y.mask(rows.index == 41, rows.y + 45)
    rows["z"], rows["z2"] = (x - 50) / 20, ((x - 50) / 20) ** 2
    rows["calm"] = rng.poisson(np.exp(1 + rows.z / 2))
    rows["wild"] = rng.negative_binomial(1.5, 1.5 / (1.5 + np.exp(1 + rows.z / 2)))
    rows["site"] = rng.choice(["north", "south"], 150)
    rows["shots"] = rng.integers(5, 40, 150)
    rows["hits"] = rng.binomial(rows.shots, special.expit(rows.z + (rows.site == "south")))
    rows.loc[[2, 5], "y"] = np.nan
    return rows


ROWS = table()
KEPT = ROWS.dropna()
NEW = pd.DataFrame({"x": [10.0, 50, 200], "y": [111.0, 170, 301]})
MANY = pd.DataFrame({"x": np.linspace(0, 100, 2500)})
SUBSET_MODELS = ["calm", "nested", "derived", "binomial"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    def line(data, **settings):
        return {"stan": "line.stan", "datasets": "rows", "data": VAGUE | data, **settings}

    def counts(y):
        return {"stan": "poisson.stan", "datasets": "rows", "data": {"y": y, "X": ["z"]}, "checks": "posterior"}

    def quadratic(*columns):
        return {"stan": "stan/quadratic.stan", "datasets": "rows", "data": {"y": "bent", "X": list(columns)}}

    datasets = {
        "rows": {"file": "rows.csv", "missing": "drop", "columns": {"s": "scale(x)", "s2": "s^2", "c": "x - mean(x)"}},
        "nested": {"file": "rows.csv", "missing": "drop", "nest_by": "site"},
        "listed": {"file": "listed.json"},
        "new": {"file": "new.csv"},
        "many": {"file": "many.csv"},
        "simulated": {"file": "collider.csv"},
        "cases": {"file": "cases.csv"},
    }
    models = {
        "right": line({"x": "c"}, predict=["new", "many"], posterior={"by": "site"}),
        "tight": line({"alpha_sd": 0.5, "beta_sd": 0.01, "sigma_scale": 0.1}, checks="prior"),
        "outlier": line({"y": "spoilt"}, checks="posterior"),
        "straight": line({"y": "bent"}, checks="posterior"),
        "listed": line({}, datasets="listed", checks="posterior"),
        "typo": line({}, posterior={"by": "sight"}, checks="posterior"),
        "calm": counts("calm"),
        "overflow": counts("calm") | {"data": {"y": "calm", "X": ["z * 12"]}, "checks": "prior"},
        "nested": {"stan": "nested_line.stan", "datasets": "nested", "data": {"n": "count(site)"}},
        "wild": counts("wild"),
        "derived": quadratic("s", "s2") | {"checks": "posterior"},
        "premade": quadratic("z", "z2") | {"checks": "posterior"},
        "binomial": {
            "formula": "cbind(hits, shots - hits) ~ z + site",
            "family": "binomial",
            "datasets": "rows",
            "posterior": {"by": "site"},
        },
        "collider": {"stan": "stan/collider.stan", "datasets": "simulated", "predict": "cases", "checks": "posterior"},
    }
    files = {
        "rows.csv": ROWS,
        "listed.json": json.dumps({"N": len(KEPT), "x": KEPT.x.tolist(), "y": KEPT.y.tolist()}),
        "new.csv": NEW,
        "many.csv": MANY,
        "collider.csv": REPOSITORY / "data/collider.csv",
        "cases.csv": REPOSITORY / "data/collider_new.csv",
    }
    for name, some in subsets(KEPT).items():
        datasets[name], files[f"{name}.csv"] = {"file": f"{name}.csv"}, some
        for model in SUBSET_MODELS:
            models[model]["predict"] = [*models[model].get("predict", []), name]
    return ran(tmp_path_factory.mktemp("regressions"), datasets, models, files, may_fail=True)


def least_squares(x):
    """The mean and scale of the t distributions of the expected value and of a new one, under flat priors."""
    line = stats.linregress(KEPT.x, KEPT.y)
    sigma = np.sqrt(((KEPT.y - line.intercept - line.slope * KEPT.x) ** 2).sum() / (len(KEPT) - 2))
    of_mean = np.hypot(sigma / np.sqrt(len(KEPT)), line.stderr * (np.asarray(x) - KEPT.x.mean()))
    return line.intercept + line.slope * np.asarray(x), of_mean, np.hypot(sigma, of_mean)


def test_right_models_raise_no_alarm(study):
    for model in ("right", "calm", "derived", "binomial", "collider"):
        assert study.section(model, "ppc").attention == [], model
    assert study.section("right", "prior").attention == study.section("binomial", "prior").attention == []


def test_a_poisson_fit_to_overdispersed_counts_is_flagged(study):
    section = study.section("wild", "ppc")
    assert "`wild` varies more than the model allows" in section.attention[0]
    sd = study.result("wild", "ppc").outcomes[0].statistics[1]
    assert_numbers(section.lead[0].split("simulations")[0], ROWS.wild.std(), sd.lower, sd.upper, 95)


def test_a_tight_prior_far_from_the_data_is_flagged(study):
    section = study.section("tight", "prior")
    assert "they cannot produce the observed `y`" in section.attention[0]
    mean = study.result("tight", "prior").outcomes[0].statistics[0]
    assert_numbers(section.lead[0], KEPT.y.mean(), mean.lower, mean.upper, 95)


def test_simulated_data_that_break_a_bound_are_counted_and_kept(study):
    result = study.result("nested", "prior")
    (broken,) = result.violations
    # The prior is symmetric about the bound.
    assert broken.values / (result.datasets * len(KEPT)) == pytest.approx(0.5, abs=0.08)
    assert result.outcomes[0].datasets == result.datasets == 500 and result.outcomes[0].simulated_range[0] < 0
    (sentence,) = (text for text in study.section("nested", "prior").lead if "break" in text)
    assert_numbers(sentence.split("declaration")[0], broken.datasets, 500, broken.values)


def test_datasets_that_stan_cannot_simulate_are_counted(study):
    result = study.result("overflow", "prior")
    assert 50 < result.unsimulated < 250 and result.outcomes[0].datasets == 500 - result.unsimulated
    (sentence,) = (text for text in study.section("overflow", "prior").lead if "could not be simulated" in text)
    assert_numbers(sentence.split("Stan said")[0], result.unsimulated, 500)
    assert "poisson" in sentence


def test_an_outlier_is_named_by_its_row_in_the_file(study):
    assert "most of all at row 42" in study.section("outlier", "ppc").attention[0]


def test_a_line_through_a_curve_is_flagged_without_being_asked(study):
    assert "try a non-linear term" in study.section("straight", "ppc").attention[0]


def test_means_by_a_column_are_those_of_the_file(study):
    (along,) = study.result("right", "ppc").outcomes[0].along
    assert along.axis.labels == ["north", "south"]
    assert along.trends[0].observed == pytest.approx(KEPT.groupby("site").y.mean().tolist())
    totals = ROWS.groupby("site")[["hits", "shots"]].sum()
    (along,) = study.result("binomial", "ppc").outcomes[0].along
    assert along.trends[0].observed == pytest.approx((totals.hits / totals.shots).tolist())


def test_a_misspelt_by_is_an_error_with_a_suggestion(study):
    state, message = study.status("typo", "ppc")
    assert state == "failed" and "`by: sight`" in message and "site" in message


def test_the_sentences_of_a_right_fit_hold_its_numbers(study):
    check = study.result("right", "ppc").outcomes[0]
    r_squared = check.r_squared
    assert r_squared.median == pytest.approx(KEPT.y.corr(KEPT.x) ** 2, abs=0.005)
    assert_numbers(
        study.section("right", "ppc").lead[0],
        *(50, 80, 95, *(100 * share for share in check.pit.coverage), 148),
        *(r_squared.median, 95, r_squared.lower, r_squared.upper),
    )
    y = KEPT.y
    assert_numbers(
        study.section("right", "explore").lead[0],
        *(148, y.min(), y.max(), y.mean(), y.std(), y.corr(KEPT.x, method="spearman"), 2),
    )


def test_prior_draws_are_those_of_the_stated_priors(study):
    alpha, beta, sigma = study.result("right", "prior").parameters
    assert [alpha.prior.upper, beta.prior.lower] == pytest.approx([1.96 * 300, -1.96 * 50], rel=0.15)
    assert sigma.prior.median == pytest.approx(20, rel=0.2)


@pytest.mark.parametrize("model", ["right", "listed"])
def test_curves_and_their_bands_are_those_of_least_squares(study, model):
    (curve,) = study.result(model, "curves").outcomes[0].curves
    assert curve.axis.name == "x" and curve.axis.at[:: len(curve.axis.at) - 1] == pytest.approx(
        [KEPT.x.min(), KEPT.x.max()]
    )
    mean, of_mean, of_new = least_squares(curve.axis.at)
    assert curve.expected[""].centre == pytest.approx(mean, abs=0.15)
    for rank, mass in enumerate((0.5, 0.8, 0.89, 0.95)):
        reach = stats.t.ppf(0.5 + mass / 2, 146)
        assert curve.expected[""].upper[rank] == pytest.approx(mean + reach * of_mean, abs=0.25)
        assert curve.new.lower[rank] == pytest.approx(mean - reach * of_new, abs=1.2)


@pytest.mark.parametrize(("model", "column", "companions"), [("derived", "x", []), ("premade", "z", ["z2"])])
def test_a_square_moves_with_its_source(study, model, column, companions):
    (curve,) = study.result(model, "curves").outcomes[0].curves
    assert (curve.axis.name, curve.companions) == (column, companions)
    fitted = np.polyval(np.polyfit(ROWS[column], ROWS.bent, 2), curve.axis.at)
    assert curve.expected[""].centre == pytest.approx(fitted, abs=0.3)
    change, top = curve.changes[""], int(np.argmax(curve.expected[""].centre))
    assert_numbers(
        study.section(model, "curves").lead[0],
        *(ROWS[column].min(), ROWS[column].max(), *np.take(curve.expected[""].centre, [0, -1])),
        *(change.mean, 95, change.lower, change.upper, curve.expected[""].centre[top], curve.axis.at[top]),
    )


def test_nested_data_get_curves_too(study):
    (curve,) = study.result("nested", "curves").outcomes[0].curves
    assert curve.expected[""].centre == pytest.approx(least_squares(50 + 20 * np.array(curve.axis.at))[0], abs=1.5)


def test_a_binomial_curve_is_a_chance_averaged_over_the_trials(study):
    (outcome,) = study.result("binomial", "curves").outcomes
    assert [curve.axis.name for curve in outcome.curves] == ["z", "site"]
    truth = np.average(special.expit(np.add.outer([0, 1], ROWS.z.to_numpy())), axis=1, weights=ROWS.shots)
    assert outcome.curves[1].expected[""].centre == pytest.approx(truth, abs=0.04)


def test_predictions_keep_the_training_mean_and_match_least_squares(study):
    found, (mean, of_mean, of_new) = study.predictions("right", "new", "y"), least_squares(NEW.x)
    assert list(found.columns) == ["outcome", "mean", "sd", "lower", "upper", "expected_lower", "expected_upper"]
    assert (abs(found["mean"] - mean) < 0.15 * of_mean).all()
    assert found.sd.to_numpy() == pytest.approx(of_new, rel=0.06)
    assert (found.upper - found.lower).to_numpy() == pytest.approx(2 * 1.976 * of_new, rel=0.07)
    assert (found.expected_upper - found.expected_lower).to_numpy() == pytest.approx(2 * 1.976 * of_mean, rel=0.08)
    errors = NEW.y.to_numpy() - found["mean"].to_numpy()
    assert_numbers(
        study.section("right", "predict").lead[0],
        *(3, found["mean"].min(), found["mean"].max()),
        *(np.sqrt(np.mean(errors**2)), np.abs(errors).mean(), errors.mean(), 200 / 3, 95),
    )


@pytest.mark.parametrize("model", SUBSET_MODELS)
def test_shuffled_subsets_get_their_in_sample_values(study, model):
    assert_subsets_are_predicted_in_sample(study, model, KEPT, ["y"])


def test_many_rows_are_predicted_in_blocks_that_join_up(study):
    found = study.predictions("right", "many", "y")
    assert found.index.tolist() == list(range(1, 2501))
    assert np.polyfit(MANY.x, found["mean"], 1, full=True)[1] < 1e-6
    assert study.result("right", "predict").datasets[1].outcomes[0].errors is None


def test_predicted_probabilities_are_near_the_true_ones(study):
    cases = pd.read_csv(REPOSITORY / "data/collider_new.csv")
    assert np.abs(study.predictions("collider", "cases", "y")["mean"].to_numpy() - cases.p_true).mean() < 0.03


def test_an_outcome_that_feeds_another_is_simulated_and_never_filled_in(study):
    cases = pd.read_csv(REPOSITORY / "data/collider_new.csv")
    chance, found = (study.predictions("collider", "cases", outcome) for outcome in ("y", "collider"))
    # The coefficients of R's `lm`.
    expected = 0.00727 - 0.46172 * cases.x.to_numpy() - 0.61075 * chance["mean"].to_numpy()
    assert found["mean"].to_numpy() == pytest.approx(expected, abs=0.1)
    assert found.expected_lower.isna().all()


def test_every_section_draws(study, tmp_path):
    for step, figures in {"explore": 2, "prior": 2, "ppc": 2, "curves": 1, "predict": 2}.items():
        study.section("right", step, tmp_path / step)
        assert len(list((tmp_path / step).rglob("*.png"))) == figures
    assert study.section("overflow", "prior", tmp_path).blocks[0].kind == "figure"
    for model in ("wild", "binomial", "collider"):
        assert study.section(model, "ppc", tmp_path).blocks[0].kind == "figure"
        assert study.section(model, "curves", tmp_path).blocks[0].kind == "figure"
