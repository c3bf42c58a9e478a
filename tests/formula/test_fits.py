"""Formula models through the pipeline, against R. Each family, link and grouping costs a compile, so most are slow."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from formula_models import FROM_R, answers, table
from scipy import stats
from studies import REPOSITORY, SHARED, run_study, write_study

from bayesmake.config.study import ModelSettings
from bayesmake.formula.families import FAMILIES
from bayesmake.steps.inspect import inspect_model

MAXIMA = answers("families")
MARKS = {"gaussian": (), "poisson": (), "bernoulli": pytest.mark.long, "negative_binomial": pytest.mark.long}
slow = pytest.mark.slow


def study(folder, file, models, steps=("diagnose",), files=None, dataset=None, **config):
    datasets = {"d": {"file": f"data{file.suffix}", **(dataset or {})}}
    datasets |= {name.removesuffix(".csv"): {"file": name} for name in files or {}}
    models = {name: {"datasets": ["d"], **model} for name, model in models.items()}
    write_study(
        folder, {"datasets": datasets, "models": models, **config}, {f"data{file.suffix}": file, **(files or {})}
    )
    run_study(folder, steps)
    return {name: folder / "results" / "fits" / name / "d" for name in models}


def read(fit, name="summary"):
    return pd.read_csv(fit / f"{name}.csv", index_col="variable")


def verdict(fit, name="diagnostics"):
    return json.loads((fit / f"{name}.json").read_bytes())["verdict"]


@pytest.mark.parametrize("case", [pytest.param(case, marks=MARKS.get(case, slow)) for case in MAXIMA])
def test_posterior_means_and_mle_agree_with_r(tmp_path, case):
    family, _, link = case.partition("/")
    model = {"formula": MAXIMA[case]["formula"], "family": family, "link": link or None}
    fit = study(tmp_path, FROM_R / "families.csv", {"m": model}, ("diagnose", "mle"), checks=["mle"])["m"]
    estimate, se = (pd.Series(MAXIMA[case][part]) for part in ("estimate", "se"))
    summary, mle = read(fit), read(fit, "mle")
    assert list(summary.index) == list(mle.index)
    assert set(summary.index) - {"sigma", "shape"} == set(estimate.index) - {"sigma", "shape"}
    # This estimate lies near where a mean turns negative, and a draw that crosses that edge counts as divergent.
    assert verdict(fit) in (("pass", "warn") if case == "gamma/inverse" else ("pass",))
    assert ((summary["mean"] - estimate) / se).abs().max() < 0.25
    np.testing.assert_allclose(mle.estimate[estimate.index], estimate, rtol=5e-4)
    # R's errors come from the expected information, and ours from the observed.
    np.testing.assert_allclose(mle.se[se.index], se, rtol=0.15 if link else 0.05)


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared data")
def test_the_known_answer_for_height(tmp_path):
    priors = {"Intercept": "normal(170, 100)", "weight": "normal(0, 20)", "sigma": "cauchy(0, 20)"}
    model = {"formula": "height ~ weight", "priors": priors}
    dataset = {"object": "Howell1", "where": "age >= 18"}
    summary = read(study(tmp_path, SHARED / "height.RData", {"m": model}, dataset=dataset)["m"])
    assert summary["mean"]["Intercept"] == pytest.approx(113.8794, abs=1.9111 / 10)
    assert summary["mean"]["weight"] == pytest.approx(0.90503, abs=0.04205 / 10)
    assert summary["mean"]["sigma"] == pytest.approx(5.086, abs=0.04)
    assert summary.sd[["Intercept", "weight"]].tolist() == pytest.approx([1.9111, 0.04205], rel=0.06)


def test_the_known_answers_for_the_collider(tmp_path):
    models = {"y": {"formula": "y ~ x + w", "family": "bernoulli"}, "collider": {"formula": "collider ~ x + y"}}
    fits = study(tmp_path, REPOSITORY / "data" / "collider.csv", models)
    expected = {
        "y": {"Intercept": (-1.0352, 0.1240), "x": (2.1876, 0.2503), "w": (2.9067, 0.2230)},
        "collider": {"Intercept": (0.00727, 0.0443), "x": (-0.46172, 0.0907), "y": (-0.61075, 0.0861)},
    }
    for model, coefficients in expected.items():
        summary = read(fits[model])
        for name, (estimate, se) in coefficients.items():
            assert summary["mean"][name] == pytest.approx(estimate, abs=se / 4)
            assert summary.sd[name] == pytest.approx(se, rel=0.08)


def test_the_known_answer_for_flips(tmp_path):
    # A logistic prior on the log odds is a flat one on the probability, so the posterior is Beta(16, 6).
    model = {"formula": "flip ~ 1", "family": "bernoulli", "priors": {"Intercept": "logistic(0, 1)"}}
    row = read(study(tmp_path, REPOSITORY / "data" / "flip.RData", {"m": model}, sampler={"draws": 5000})["m"]).iloc[0]
    quantiles = stats.logistic.cdf(row[["q2.5", "q25", "q50", "q75", "q97.5"]].to_numpy(float))
    assert quantiles == pytest.approx(stats.beta(16, 6).ppf([0.025, 0.25, 0.5, 0.75, 0.975]), abs=0.01)


PRIORS = {
    "normal(1, 2)": stats.norm(1, 2),
    "normal(0, 1) T[0.5, ]": stats.truncnorm(0.5, np.inf),
    "student_t(5, 1, 2)": stats.t(5, 1, 2),
    "cauchy(1, 2) T[-5, 9]": stats.truncate(stats.make_distribution(stats.cauchy)() * 2 + 1, -5, 9),
    "double_exponential(1, 2)": stats.laplace(1, 2),
    "logistic(1, 2)": stats.logistic(1, 2),
    "exponential(2)": stats.expon(scale=1 / 2),
    "gamma(3, 2)": stats.gamma(3, scale=1 / 2),
    "inv_gamma(3, 2)": stats.invgamma(3, scale=2),
    "lognormal(1, 0.5)": stats.lognorm(0.5, scale=np.e),
    "beta(2, 5)": stats.beta(2, 5),
    "uniform(-1, 3)": stats.uniform(-1, 4),
}


def test_each_prior_is_the_distribution_that_it_names(tmp_path):
    # The outcome is so noisy that the posterior is the prior.
    names = [f"x{number}" for number in range(len(PRIORS))]
    pd.DataFrame(stats.norm.rvs(size=(20, len(names) + 1), random_state=1), columns=["y", *names]).to_csv(
        file := tmp_path / "noise.csv", index=False
    )
    model = {"formula": "y ~ 0 + .", "priors": {"sigma": "uniform(1e5, 2e5)", **dict(zip(names, PRIORS, strict=True))}}
    summary = read(study(tmp_path, file, {"m": model})["m"])
    for name, prior in zip(names, PRIORS.values(), strict=True):
        assert prior.cdf(summary.loc[name, ["q25", "q50", "q75"]].to_numpy(float)) == pytest.approx(
            [0.25, 0.5, 0.75], abs=0.04
        )
    assert 1e5 < summary["q2.5"]["sigma"] < summary["q97.5"]["sigma"] < 2e5


def test_units_and_collinearity_do_not_trouble_the_sampler(tmp_path):
    rows = table("families")
    X = np.vander(rows.age + 1950.0 - 2000, 3, increasing=True)
    curvature = np.linalg.lstsq(X, rows.gaussian)[0][2]
    models = {f"m{power}": {"formula": f"gaussian * 1e{power} ~ year + I(year^2)"} for power in (-8, 8)}
    fits = study(tmp_path, FROM_R / "families.csv", models, dataset={"columns": {"year": "age + 1950"}})
    for power, fit in zip((-8, 8), fits.values(), strict=True):
        row = read(fit).loc["I(year^2)"]
        assert len(json.loads((fit / "diagnostics.json").read_bytes())["attempts"]) == 1
        assert row["mean"] == pytest.approx(curvature * 10.0**power, abs=row.sd / 10)


def test_a_huge_shape_is_not_a_false_mode(tmp_path):
    # Out there Stan's negative binomial is all rounding error, which would hold a chain that strayed in.
    model = {"formula": "negative_binomial ~ 1", "family": "negative_binomial", "sampler": {"inits": {"shape": 1e30}}}
    with pytest.raises(AssertionError, match="shape is too large"):
        study(tmp_path, FROM_R / "families.csv", {"m": model})


@pytest.fixture(scope="module")
def slopes(tmp_path_factory):
    new = pd.DataFrame({"person": ["p01", "stranger", "stranger", "other", "p60"], "day": [0, 0, 7, 0, 7]})
    model = {"formula": "time ~ day + (1 + day | person)", "predict": ["new"]}
    folder = tmp_path_factory.mktemp("slopes")
    config = {"checks": [], "interval": {"kind": "eti"}}
    return study(folder, FROM_R / "slopes.csv", {"m": model}, ("diagnose", "predict"), {"new.csv": new}, **config)["m"]


def test_varying_slopes_agree_with_lme4(slopes):
    expected, summary = answers("slopes"), read(slopes)
    assert verdict(slopes) == "pass"
    fixed = summary.loc[["Intercept", "day"]]
    assert ((fixed["mean"] - expected["fixed"]) / expected["se"]).abs().max() < 0.25
    assert fixed.sd.tolist() == pytest.approx(expected["se"], rel=0.1)
    spread = summary.loc[["sd(Intercept | person)", "sd(day | person)", "cor(Intercept, day | person)", "sigma"]]
    assert ((spread["mean"] - expected["spread"]) / spread.sd).abs().max() < 0.6
    effects = summary.loc[
        [f"{effect} | person[p{number:02}]" for number in range(1, 61) for effect in ("Intercept", "day")]
    ]
    assert ((effects["mean"] - np.ravel(expected["effects"])) / effects.sd).abs().max() < 0.3


def test_an_unseen_level_draws_its_effects_from_the_population(slopes):
    expected, predicted = answers("slopes"), pd.read_csv(slopes / "predictions" / "new.csv")
    (intercept, slope), (sd_0, sd_1, correlation, sigma) = expected["fixed"], expected["spread"]
    (first, _), *_, (last, last_slope) = expected["effects"]
    means = [
        intercept + first,
        intercept,
        intercept + 7 * slope,
        intercept,
        intercept + last + 7 * (slope + last_slope),
    ]
    assert predicted["mean"].tolist() == pytest.approx(means, abs=3.5)
    population = np.outer([sd_0, sd_1], [sd_0, sd_1]) * [[1, correlation], [correlation, 1]]
    days = np.vander(np.arange(8), 2, increasing=True)
    seen = np.linalg.inv(np.linalg.inv(population) + days.T @ days / sigma**2)
    rows = zip([seen, population, population, population, seen], days[[0, 0, 7, 0, 7]], strict=True)
    sds = (predicted.expected_upper - predicted.expected_lower) / 3.92
    assert sds.tolist() == pytest.approx([np.sqrt(row @ covariance @ row) for covariance, row in rows], rel=0.12)


def test_correlations_have_the_lkj_prior(tmp_path):
    # Under lkj_corr(eta) in d dimensions, (r + 1) / 2 is Beta(eta - 1 + d/2, eta - 1 + d/2) for every pair.
    priors = {"sigma": "uniform(1e7, 2e7)", "cor": "lkj_corr(1.5)"}
    model = {"formula": "y ~ (x + dose + k | b) + (x | a) + (k || ok)", "priors": priors}
    summary = read(study(tmp_path, FROM_R / "training.csv", {"m": model})["m"])
    for group, dimensions, pairs in [("b", 4, 6), ("a", 2, 1)]:
        rows = summary.filter(regex=rf"^cor.*\| {group}\)", axis=0)
        assert rows.sd.tolist() == pytest.approx([(3 + dimensions - 1) ** -0.5] * pairs, rel=0.05)
        assert rows["mean"].abs().max() < 0.04
    assert summary.index.str.startswith("cor").sum() == 7


@pytest.mark.long
def test_the_saved_program_runs_as_a_stan_model(slopes, tmp_path):
    files = {"model.stan": slopes.parents[2] / "models" / "m" / "model.stan", "data.json": slopes / "data.json"}
    config = {"datasets": {"design": {"file": "data.json"}}, "models": {"mine": {"stan": "model.stan"}}}
    run_study(write_study(tmp_path, config, files), ("diagnose",))
    mine, formula = read(tmp_path / "results" / "fits" / "mine" / "design"), read(slopes)
    for own, name in {"beta[2]": "day", "sds[1]": "sd(Intercept | person)", "sigma": "sigma"}.items():
        assert mine["mean"][own] == pytest.approx(formula["mean"][name], abs=formula.sd[name] / 4)


def test_the_report_gives_ratios_priors_and_separation(tmp_path):
    model = {"formula": "bernoulli ~ age + sex + rare", "family": "bernoulli", "priors": {"age": "normal(0, 0.5)"}}
    dataset = {"columns": {"rare": "bernoulli == 1 & age > 78"}}
    fit = study(tmp_path, FROM_R / "families.csv", {"m": model}, ("present",), dataset=dataset, checks=[])["m"]
    sections = {section["id"]: section for section in json.loads((fit / "sections.json").read_bytes())}
    tables = {block["name"]: block["rows"] for block in sections["formula"]["blocks"] if block["kind"] == "table"}
    assert [row[0] for row in tables["ratios"]] == ["`age`", "`sex[M]` (vs F)", "`rare[TRUE]` (vs FALSE)"]
    exact = np.exp(read(fit).loc["sex[M]", ["mean", "lower", "upper"]].to_numpy(float))
    _, ratio, interval, _ = tables["ratios"][1]
    assert list(map(float, [ratio, *interval.split(" to ")])) == pytest.approx(exact, abs=0.006)
    assert f"{ratio} for `sex[M]`" in sections["formula"]["lead"][0]
    assert "for `sex[M]` (log-odds, vs F; " in sections["estimates"]["lead"][0]
    assert [row[2] for row in tables["priors"]] == ["default", "config", "default", "default"]
    assert "predicted perfectly by `rare`" in sections["bind"]["attention"][0]


@slow
@pytest.mark.parametrize(
    ("family", "grouping"),
    [*((case, "") for case in MAXIMA if "/" not in case), ("gaussian", "+ (1 + dose | n)"), ("bernoulli", "+ (1 | n)")],
)
def test_simulation_based_calibration(tmp_path, family, grouping):
    # The default priors are numbers in data.json, so they stay as they are while the outcome is simulated.
    table("families")[:40].to_csv(file := tmp_path / "few.csv", index=False)
    model = {
        "formula": MAXIMA[family]["formula"] + grouping,
        "family": family,
        "sampler": {"warmup": 500, "draws": 500},
    }
    fit = study(tmp_path, file, {"m": model}, ("calibration",), checks=["calibration"])["m"]
    assert verdict(fit, "calibration") == "pass"


@slow
@pytest.mark.parametrize("family", FAMILIES)
def test_every_program_gets_every_derived_quantity(family):
    left = "y | trials(n)" if FAMILIES[family].values == "successes" else "y"
    for link, right in itertools.product(FAMILIES[family].links, ["x", "(x | g) + s(x) + mo(k)"]):
        program = inspect_model(ModelSettings(formula=f"{left} ~ {right}", family=family, link=link)).program
        assert [(each.has_log_lik, each.has_replicate, each.has_expected) for each in program.outcomes] == [(True,) * 3]
        assert not (program.improper or program.no_prior or program.no_simulation or program.no_refit)


@slow
def test_the_checks_reject_poisson_for_the_visits(tmp_path):
    formula = "visits ~ coinsurance + diseases + health"
    models = {family: {"formula": formula, "family": family} for family in ("poisson", "negative_binomial")}
    fits = study(tmp_path, REPOSITORY / "data" / "visits.csv", models, ("report",))
    ranked = pd.read_csv(tmp_path / "results" / "comparisons" / "d" / "visits.csv")
    assert ranked.model.tolist() == ["negative_binomial", "poisson"]
    assert abs(ranked.elpd_diff[1]) > 2 * ranked.se_diff[1]
    checks = {
        name: {each["id"]: each for each in json.loads((fit / "sections.json").read_bytes())}
        for name, fit in fits.items()
    }
    assert "varies more than the model allows" in checks["poisson"]["ppc"]["attention"][0]
    assert not checks["negative_binomial"]["ppc"]["attention"]
