import re

import numpy as np
import pytest
from formula_models import answers, bind, table
from scipy import stats

from bayesmake.base.draws import Draws
from bayesmake.base.errors import UserError
from bayesmake.formula.description import Regression
from bayesmake.formula.draws import with_truth
from bayesmake.formula.families import FAMILIES
from bayesmake.formula.links import LINKS
from bayesmake.formula.notation import _DISTRIBUTIONS
from bayesmake.layout import shipped

ROWS = table("families")
MAXIMA = answers("families")


def printed(bound):
    return {each.parameter: each.prior for each in Regression(**bound.account.extras["regression"]).priors}


def normal_prior(bound):
    """The mean and covariance of the coefficients that the program's normal priors amount to."""
    inverse, (kinds, means, sds, _) = np.linalg.inv(bound.values["centring"]), bound.values["beta_prior"].T
    assert (kinds == 1).all()
    return inverse @ means, inverse @ np.diag(sds**2) @ inverse.T


@pytest.mark.parametrize("formula", ["gaussian ~ age * sex + I(age^2)", "gaussian ~ 0 + sex + age"])
@pytest.mark.parametrize("priors", [{}, {"age": "normal(1, 2)"}])
def test_the_printed_priors_are_the_margins_of_those_in_the_program(formula, priors):
    bound = bind(formula, ROWS, priors=priors)
    means, covariance = normal_prior(bound)
    for at, name in enumerate(bound.labels.elements["beta"]):
        weights = bound.values["X"].mean(axis=0) if name == "Intercept" else np.eye(len(means))[at]
        mean, sd = map(float, re.findall(r"[-\d.e+]*\d", printed(bound)[name]))
        assert sd == pytest.approx(np.sqrt(weights @ covariance @ weights), rel=0.005)
        assert mean == pytest.approx(weights @ means, abs=sd / 100)


@pytest.mark.parametrize("right", ["age * sex", "I(age + 1950) * sex", "0 + sex + sex:I(age/1000)"])
def test_the_default_prior_predicts_the_same_however_the_columns_are_coded(right):
    bound, X = bind(f"gaussian ~ {right}", ROWS), bind("gaussian ~ age * sex", ROWS).values["X"]
    means, covariance = normal_prior(bound)
    own, width = bound.values["X"], 2.5 * ROWS.gaussian.std(ddof=0)
    np.testing.assert_allclose(own @ means, ROWS.gaussian.mean())
    leverage = np.sum(X * np.linalg.pinv(X).T, axis=1)
    np.testing.assert_allclose(np.sum(own @ covariance * own, axis=1), width**2 * len(X) * leverage, rtol=1e-6)


def test_a_rare_level_does_not_get_a_prior_that_overflows():
    rows = ROWS.assign(rare=ROWS.index < 3)
    _, covariance = normal_prior(bind("poisson ~ age + sex + rare", rows, family="poisson"))
    sex, rare = np.sqrt(covariance.diagonal()[2:])
    assert sex < rare < 2 * sex


def prior_predictors(bound, count=2000):
    means, covariance = normal_prior(bound)
    return stats.multivariate_normal(means, covariance).rvs(count, random_state=1) @ bound.values["X"].T


@pytest.mark.parametrize("predictors", [1, 3, 12, 40])
def test_the_default_prior_predicts_plausible_counts_however_many_the_predictors(predictors):
    random = np.random.default_rng(predictors)
    rows = {f"x{number}": random.gamma(4, size=600) for number in range(predictors)}
    bound = bind("y ~ .", rows | {"y": random.negative_binomial(1, 1 / 2.3, 600)}, family="negative_binomial")
    rates = np.exp(prior_predictors(bound))
    assert 1.3 / 3 < np.median(rates.mean(axis=1)) < 1.3 * 30
    assert (rates.max(axis=1) > 1e9).mean() < 0.02


@pytest.mark.parametrize("predictors", [1, 10])
def test_the_default_prior_leaves_a_strong_effect_alone(predictors):
    random = np.random.default_rng(0)
    treated, others = np.arange(200) % 2, {f"x{number}": random.normal(size=200) for number in range(predictors - 1)}
    rows = {"treated": treated, **others, "y": random.poisson(0.4 * 20**treated)}
    weak, flat = (
        bind("y ~ .", rows, family="poisson", priors=each).values for each in ({}, {"coefficients": "normal(0, 1e3)"})
    )
    estimate, se = flat["beta_guess"][1], np.linalg.norm(flat["beta_spread"][1])
    assert estimate > 2.5 and abs(weak["beta_guess"][1] - estimate) < se / 2


def test_each_linear_predictor_has_its_own_keys():
    priors = {
        "coefficients": "normal(0, 7)",
        "sd": "exponential(7)",
        "sigma ~ (Intercept)": "normal(2, 1)",
        "sigma~sex": "normal(0, 0.3)",
        "sigma ~ sd": "exponential(9)",
        "sd(s(age))": "exponential(3)",
        "share(mo(n))": "dirichlet(2)",
    }
    formulas = ["gaussian ~ s(age) + mo(n) + (1 | sex)", "sigma ~ sex + dose + (1 | n)"]
    found = printed(bind(formulas, ROWS, priors=priors))
    assert found["sigma ~ dose"] != found["mo(n)"] == "normal(0, 7)"
    assert (found["sigma ~ Intercept"], found["sigma ~ sex[M]"]) == ("normal(2, 1)", "normal(0, 0.3)")
    assert (found["sd(Intercept | sex)"], found["sd(sigma ~ Intercept | n)"]) == ("exponential(7)", "exponential(9)")
    assert (found["sd(s(age))"], found["share(mo(n))"]) == ("exponential(3)", "dirichlet(2)")


def test_a_plain_key_serves_every_category():
    priors = {"age": "normal(0, 2)", "7 ~ age": "normal(0, 3)"}
    found = printed(bind("pmin(n, 7) ~ age", ROWS, family="categorical", priors=priors))
    assert (found["6 ~ age"], found["7 ~ age"]) == ("normal(0, 2)", "normal(0, 3)")


def test_the_pieces_of_a_monotonic_effect_have_the_dirichlet_prior():
    values = bind("gaussian ~ mo(pmin(n, 8))", ROWS, priors={"share": "dirichlet(c(1, 2, 5))"}).values
    pieces = stats.beta(values["piece_shape"], values["rest_shape"]).rvs((20_000, 2), random_state=1)
    shares = np.column_stack([pieces, np.ones(len(pieces))]) * np.column_stack(
        [np.ones(len(pieces)), (1 - pieces).cumprod(1)]
    )
    np.testing.assert_allclose(np.cov(shares.T), stats.dirichlet([1, 2, 5]).cov(), atol=6e-4)


def test_baselines_and_polynomials_have_no_ratio():
    for right, ratios in {"sex + poly(age, 2) + dose": ["sex[M]", "dose"], "0 + sex + dose": ["dose"]}.items():
        described = bind(f"poisson ~ {right}", ROWS, family="poisson").account.extras["regression"]
        assert (described["ratio"], described["ratios"]) == ("rate ratio", ratios)


def test_a_rate_is_centred_on_events_over_exposure():
    means, _ = normal_prior(bind("poisson ~ offset(log(n))", ROWS, family="poisson"))
    assert np.exp(means[0]) == pytest.approx(ROWS.poisson.sum() / ROWS.n.sum(), rel=1e-3)


def test_the_narrowest_name_wins():
    priors = {
        "(Intercept)": "normal(170, 100)",
        "coefficients": "cauchy(0, 1)",
        "factor(n)": "normal(0, 1/4)",
        "factor(n)[7]": "std_normal()",
        "sd": "exponential(1)",
        "sd(sex)": "exponential(2)",
        "sd(dose|sex)": "exponential(3)",
        "cor(sex)": "lkj(4)",
    }
    bound = bind("gaussian ~ age + factor(n) + (dose | sex) + (1 | age)", ROWS, priors=priors)
    expected = {
        "Intercept": "normal(170, 100)",
        "age": "cauchy(0, 1)",
        "factor(n)[6]": "normal(0, 1/4)",
        "factor(n)[7]": "std_normal()",
        "sd(Intercept | sex)": "exponential(2)",
        "sd(dose | sex)": "exponential(3)",
        "sd(Intercept | age)": "exponential(1)",
        "cor(sex)": "lkj_corr(4)",
    }
    assert expected.items() <= printed(bound).items()
    assert bound.values["beta_prior"][:3].tolist() == [[1, 170, 100, 0], [2, 1, 0, 1], [1, 0, 0.25, 0]]
    np.testing.assert_array_equal(bound.values["centring"], np.eye(bound.values["K"]))


@pytest.mark.parametrize(
    ("priors", "said"),
    [
        ({"agee": "normal(0, 1)"}, "`agee`, which is not a parameter of this model. Did you mean `age`?"),
        ({"sexM": "normal(0, 1)"}, "Did you mean `sex[M]`?"),
        ({"intercept": "normal(0, 1)"}, "Did you mean `Intercept`?"),
        ({"nu": "gamma(2, 1)"}, "`nu`, which is not a parameter"),
        ({"age": "norml(0, 1)"}, "Did you mean `normal`?"),
        ({"age": "normal(0"}, "as Stan does"),
        ({"age": "normal(0, 1); target += 1"}, "as Stan does"),
        ({"age": "normal(1)"}, "write `normal(mu, sigma)`"),
        ({"age": "normal(0, -1)"}, "must be above 0"),
        ({"age": "normal(0, tau)"}, "`tau` must be a finite number"),
        ({"age": "uniform(2, 1)"}, "lower bound must come first"),
        ({"age": "lognormal(1000, 1)"}, "too extreme"),
        ({"age": "lkj_corr(2)"}, "for correlations"),
        ({"sigma": "half_cauchy(0, 1)"}, "write `cauchy`"),
        ({"sigma": "uniform(-2, -1)"}, "allows no value"),
        ({"cor": "normal(0, 1)"}, "correlations take `lkj_corr(eta)`"),
        ({"age": "normal(0, 1)", " age": "normal(0, 2)"}, "twice"),
        ({"sex": "norml(0, 1)", "sex[M]": "normal(0, 2)"}, "Did you mean `normal`?"),
    ],
)
def test_a_faulty_prior_is_an_error(priors, said):
    with pytest.raises(UserError, match=re.escape(said)):
        bind("gaussian ~ age + sex + (age | n)", ROWS, priors=priors)


@pytest.mark.parametrize("case", [case for case in MAXIMA if case not in ("student", "negative_binomial", "beta")])
def test_the_sampler_is_pointed_at_the_maximum_that_r_finds(case):
    family, _, link = case.partition("/")
    values = bind(MAXIMA[case]["formula"], ROWS, family=family, link=link or None).values
    estimate, se = (np.array(list(MAXIMA[case][part].values()))[:4] for part in ("estimate", "se"))
    np.testing.assert_allclose(values["beta_guess"] / se, estimate / se, atol=0.05)
    np.testing.assert_allclose(np.linalg.norm(values["beta_spread"], axis=1), se, rtol=0.05)


def test_bounds_on_the_raw_scale_are_the_bounds_of_the_prior():
    priors = {"age": "uniform(0.1, 0.3)", "sex": "normal(0, 5) T[, 0]"}
    values = bind("gaussian ~ age + dose + sex", ROWS, priors=priors).values
    raw = stats.norm.rvs(size=4, random_state=1)
    raw[[1, 3]] = values["beta_raw_lower"][1], values["beta_raw_upper"][3]
    assert (values["beta_guess"] + values["beta_spread"] @ raw)[[1, 3]] == pytest.approx([0.1, 0])
    assert np.isinf(values["beta_raw_lower"]).tolist() == [True, False, True, True]


def test_a_truth_sets_what_it_names_and_keeps_the_other_coefficients():
    bound = bind("gaussian ~ age + (1 | n)", ROWS)
    draw = Draws(["beta_raw.1", "beta_raw.2", "sigma", "sd_raw.1"], np.ones((1, 1, 4)))
    changed = with_truth(draw, {"age": 0.7, "sigma": 3, "sd(Intercept | n)": 2}, bound)
    before, after = (
        bound.values["beta_guess"] + bound.values["beta_spread"] @ d["beta_raw"][0, 0] for d in (draw, changed)
    )
    assert after == pytest.approx([before[0], 0.7])
    assert (changed["sigma"].item(), changed["sd_raw"].item() * bound.values["sd_unit"][0]) == pytest.approx((3, 2))
    for truth, said in [({"agee": 1}, "Did you mean `age`"), ({"sigma": -1}, "between 0 and inf")]:
        with pytest.raises(UserError, match=said):
            with_truth(draw, truth, bound)


def test_the_manual_has_each_family_link_and_default_prior():
    page = shipped("docs/formulas.md").read_text(encoding="utf-8")
    for family in FAMILIES.values():
        row = next(line for line in page.splitlines() if line.startswith(f"| `{family.name}` |"))
        assert ", ".join(f"`{link}`" for link in family.links) in row
        assert all(
            f"`{each.name}`: `{each.prior.format(sd='2.5 sd(y)', w='w', p='p')}`" in row for each in family.auxiliaries
        )
    for link in {LINKS[name] for family in FAMILIES.values() for name in family.links}:
        assert re.search(rf"^\| [^|]*`{link.name}`[^|]* \| {link.width or '2.5 sd'}", page, re.MULTILINE)
    assert all(f"`{name}`" in page for name in _DISTRIBUTIONS)
