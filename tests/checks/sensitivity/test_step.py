"""The priors against the data, in real fits."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from evaluation_cases import FILES, SCHOOLS, herd_data, line, line_data, read_csv, read_json, section_of, shown
from studies import PROGRAMS, run_study, write_study

from bayesmake.checks.sensitivity import step as sensitivity
from bayesmake.engine.cmdstan import StanError
from bayesmake.formula.coefficients import Coefficients
from bayesmake.program.inspection import inspect_text

CONFLICT, DECIDED = "prior-data conflict", "strong prior, weak likelihood"
EFFECT, SE = -0.34, 0.16


def trial_data(subjects=40, visits=5):
    """`trt` is constant within subjects, whose means differ between the arms by exactly EFFECT ± SE."""
    random, arm = np.random.default_rng(3), np.arange(subjects) % 2
    means, noise = random.normal(size=(subjects // 2, 2)), random.normal(0, 0.5, (subjects, visits))
    means = (means - means.mean(axis=0)).ravel()
    means = 1 + EFFECT * arm + means * SE * np.sqrt(subjects / 4) / means.std(ddof=2)
    y = means[:, None] + noise - noise.mean(axis=1, keepdims=True)
    return pd.DataFrame({"subject": np.repeat(np.arange(subjects), visits), "trt": arm.repeat(visits), "y": y.ravel()})


def trial(prior, dataset="trial", **priors):
    return {"formula": "y ~ trt + (1 | subject)", "datasets": [dataset], "priors": {"trt": prior, **priors}}


def fitted(folder, datasets, models, files, **settings):
    config = {"checks": ["sensitivity"], "datasets": datasets, "models": models, **settings}
    run_study(write_study(folder, config, FILES | files), ("sensitivity",))
    return folder


def findings(study, model):
    """The diagnoses other than `ok`."""
    table = read_csv(study, model, "sensitivity.csv")
    return table.diagnosis[table.diagnosis != "ok"].to_dict()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    files = {"line.csv": line_data(), "herds.csv": herd_data(), "trial.csv": trial_data()}
    datasets = {name.removesuffix(".csv"): {"file": name} for name in files}
    datasets |= {"flips": {"values": {"flip": [0, 1]}}, "schools": {"values": SCHOOLS}}
    models = {
        "weak": line("line", {"alpha_mean": 10, "alpha_sd": 10, "beta_sd": 10, "sigma_scale": 5}),
        "far": line("line", {"alpha_mean": 9, "alpha_sd": 0.2}),
        "tight": line("line", {"alpha_mean": 10, "alpha_sd": 0.01}),
        "pinned": line("line", {"alpha_mean": 5, "alpha_sd": 0.01}),
        "herds": {"stan": "herds.stan", "datasets": ["herds"]},
        "flat": {"stan": "coin.stan", "datasets": ["flips"]},
        "schools": {"stan": "eight_schools.stan", "datasets": ["schools"]},
        "sceptical": trial("normal(0, 0.25)"),
        "opposed": trial("normal(0.7, 0.25)"),
        "dogmatic": trial("normal(0.7, 0.02)"),
    }
    return fitted(tmp_path_factory.mktemp("sensitivity"), datasets, models, files)


def test_weak_priors_pass(study):
    table, section = read_csv(study, "weak", "sensitivity.csv"), section_of(study, "weak", "sensitivity")
    assert list(table.columns) == [
        "prior",
        "likelihood",
        "diagnosis",
        "pull",
        "prior_share",
        "prior_share_mcse",
        "conflict",
    ]
    assert table.diagnosis.to_dict() == {"alpha": "ok", "beta": "ok", "sigma": "ok"}
    assert section.attention == []
    assert "No conflict with the data was found in the 3 priors tested. The priors give under 1%" in section.lead[0]


@pytest.mark.parametrize(
    ("model", "diagnosis", "words"),
    [
        ("far", CONFLICT, "disagree about"),
        ("tight", DECIDED, "more than the data, decide"),
        ("pinned", CONFLICT, "disagree about"),
    ],
)
def test_a_tight_prior_is_named(study, model, diagnosis, words):
    assert findings(study, model) == {"alpha": diagnosis}
    (alarm,) = section_of(study, model, "sensitivity").attention
    assert f"{words} `alpha`:" in alarm


def test_a_sceptical_prior_leaves_most_to_the_data(study):
    found, section = (
        read_csv(study, "sceptical", "sensitivity.csv").loc["trt"],
        section_of(study, "sceptical", "sensitivity"),
    )
    assert found.prior_share == pytest.approx(SE**2 / (SE**2 + 0.25**2), abs=0.04)
    assert found.conflict == pytest.approx(EFFECT / np.hypot(SE, 0.25), abs=0.1)
    assert (findings(study, "sceptical"), section.attention) == ({}, [])
    assert f"count most for `trt`, and give {shown(100 * found.prior_share, 0)}% of its precision" in section.lead[0]


def test_a_conflict_is_not_blamed_on_the_subjects(study):
    found, section = (
        read_csv(study, "opposed", "sensitivity.csv").loc["trt"],
        section_of(study, "opposed", "sensitivity"),
    )
    assert found.conflict == pytest.approx((EFFECT - 0.7) / np.hypot(SE, 0.25), abs=0.25)
    assert findings(study, "opposed") == {"trt": CONFLICT}
    (alarm,) = section.attention
    assert "disagree about `trt`:" in alarm
    assert f"`trt` about {shown(-found.conflict, 1)} sds below its prior" in section.lead[0]
    assert "subject" not in section.lead[0]


def test_a_conflict_that_the_subjects_take_up_is_still_found(study):
    assert findings(study, "dogmatic") == {"trt": CONFLICT}
    found = read_csv(study, "dogmatic", "sensitivity.csv").conflict["trt"]
    assert found == pytest.approx((EFFECT - 0.7) / np.hypot(SE, 0.02), rel=0.15)


def test_a_refit_that_stan_refuses_leaves_the_coefficient_untested(monkeypatch):
    refit = Mock(side_effect=StanError("Posterior is improper."))
    monkeypatch.setattr(sensitivity, "refit", refit)
    monkeypatch.setattr(sensitivity, "Model", Mock())
    priors = {"beta_prior": np.array([[1, 0.7, 0.02, 0]])}
    space = SimpleNamespace(model=Mock(data={}), _formula=Coefficients(priors), _coefficients=np.array([0]))
    assert sensitivity._PriorSpace.conflicts_by_refit(space, [0]) == {}
    refit.assert_called_once()


def schools_mu():
    """The posterior mean and variance of `mu`, in units of its prior, with `tau` integrated out on a grid."""
    y, variance = np.array(SCHOOLS["y"]), np.square(SCHOOLS["sigma"]) + np.linspace(0, 200, 20_001)[:, None] ** 2
    precision, weighted = (1 / variance).sum(axis=1) + 1 / 25, (y / variance).sum(axis=1)
    mass = np.exp(
        -0.5 * ((np.log(variance) + y**2 / variance).sum(axis=1) + np.log(precision) - weighted**2 / precision)
    )
    mass /= 1 + (variance[:, 0] - variance[0, 0]) / 25
    mean = np.average(weighted / precision, weights=mass)
    return mean / 5, np.average(1 / precision + (weighted / precision - mean) ** 2, weights=mass) / 25


def assert_the_schools_agree(study, model):
    table, (mean, variance) = read_csv(study, model, "sensitivity.csv"), schools_mu()
    assert table.prior_share["mu"] == pytest.approx(variance, abs=0.06)
    assert table.conflict["mu"] == pytest.approx(mean / np.sqrt(1 - variance), abs=0.15)
    assert findings(study, model).items() <= {"tau": DECIDED}.items()


def test_the_eight_schools_do_not_disagree(study):
    assert_the_schools_agree(study, "schools")


def test_the_group_level_distribution_is_not_weighed(study):
    table = read_csv(study, "herds", "sensitivity.csv").filter(like="theta", axis=0)
    assert table.prior.max() < 0.02
    assert table.prior_share.max() < 0.05
    assert table.conflict.isna().all()


def test_flat_priors_have_nothing_to_scale(study):
    assert read_csv(study, "flat", "sensitivity.csv").prior["theta"] == 0
    assert "flat" in section_of(study, "flat", "sensitivity").lead[0]


def test_standard_normal_parameters_are_structure_only_where_a_parameter_scales_them():
    program = inspect_text("""
        data { int N; vector[N] x; matrix[N, 2] X; vector[N] y; vector[N] share; array[N] int g; }
        parameters { real log_tau; vector[5] z; vector[2] beta; real<lower=0> phi; vector[5] height; real rate; }
        model {
          vector[N] mu = inv_logit(X * beta);
          z ~ std_normal(); beta ~ std_normal(); height ~ std_normal();
          y ~ normal(exp(log_tau) * z[g] + height[g] .* exp(-rate * x), 1);
          share ~ beta(mu * phi, (1 - mu) * phi);
        }
        """).program
    assert program.group_level == ["z"]


OTHER_PRIORS = {
    "joint": """
        data { int N; vector[N] x; vector[N] y; }
        parameters { vector[2] b; real<lower=0> s; }
        model { b ~ multi_normal([10, 0]', [[1, 0.1], [0.1, 0.09]]); y ~ normal(b[1] + b[2] * x, s); }
        """,
    "own": """
        data { int N; int J; array[N] int<lower=1, upper=J> herd; vector[N] weight; }
        parameters { real mu; real<lower=0> tau; vector[J] z; }
        transformed parameters { real lprior = normal_lpdf(mu | 6, 5) + normal_lpdf(tau | 0, 5) + std_normal_lpdf(z); }
        model { target += lprior; weight ~ normal(mu + tau * z[herd], 1); }
        """,
    "overflowing": """
        data { int N; int J; array[N] int<lower=1, upper=J> herd; vector[N] weight; }
        parameters { real mu; real log_tau; vector<offset=mu, multiplier=exp(log_tau)>[J] theta; real<lower=0> s; }
        model {
          mu ~ normal(6, 5); log_tau ~ normal(0, 500); s ~ normal(0, 0.1);
          theta ~ normal(mu, exp(log_tau)); weight ~ normal(theta[herd], s);
        }
        """,
    "tied": """
        data { int N; vector[N] y; }
        parameters { simplex[3] p; real low; real<lower=low> high; }
        model { p ~ dirichlet([20, 20, 20]'); low ~ normal(0, 1); high ~ normal(0, 20); y ~ normal(high, 2); }
        """,
}


@pytest.mark.slow
def test_other_ways_to_write_priors(tmp_path):
    files = {"line.csv": line_data(), "herds.csv": herd_data(), "trial.csv": trial_data()}
    datasets = {name.removesuffix(".csv"): {"file": name} for name in files} | {"schools": {"values": SCHOOLS}}
    files |= {f"{name}.stan": text for name, text in OTHER_PRIORS.items()}
    files["centred.stan"] = PROGRAMS / "gallery" / "centred.stan"
    fits = {"joint": "line", "own": "herds", "overflowing": "herds", "tied": "line", "centred": "schools"}
    models = {name: {"stan": f"{name}.stan", "datasets": [dataset]} for name, dataset in fits.items()}
    models |= {"sure": trial("normal(-0.3, 0.05)"), "alike": trial("uniform(-1, 1)", sd="normal(0, 0.05)")}
    study = fitted(tmp_path, datasets, models, files)
    assert findings(study, "joint") == {"b[2]": CONFLICT}
    assert findings(study, "own") == {}
    assert findings(study, "overflowing") == {"s": CONFLICT}
    assert findings(study, "sure") == {"trt": DECIDED}
    assert findings(study, "alike") == {"sd(Intercept | subject)": CONFLICT}
    assert findings(study, "tied") == dict.fromkeys(["p[1]", "p[2]", "p[3]", "low"], DECIDED)
    assert read_json(study, "tied", "details/sensitivity.json")["untested"] == ["p", "low", "high"]
    assert_the_schools_agree(study, "centred")


@pytest.mark.slow
@pytest.mark.parametrize("prior_sd", [0.1, 3])
def test_a_truth_from_the_prior_is_seldom_a_conflict_in_stan(tmp_path, prior_sd):
    random, design, fits = np.random.default_rng(13), trial_data(12, 4), 100
    files = {}
    for number in range(fits):
        (intercept, effect), (tau, sigma) = random.normal(0, prior_sd, 2), random.lognormal(0, 0.3, 2)
        mean = intercept + effect * design.trt + random.normal(0, tau, 12)[design.subject]
        files[f"d{number}.csv"] = design.assign(y=random.normal(mean, sigma))
    datasets = {name.removesuffix(".csv"): {"file": name} for name in files}
    centre, scale = f"normal(0, {prior_sd})", "lognormal(0, 0.3)"
    model = trial(centre, Intercept=centre, sd=scale, sigma=scale) | {"datasets": list(datasets)}
    study = fitted(tmp_path, datasets, {"m": model}, files, sampler={"chains": 2, "attempts": 1})
    tables = [pd.read_csv(file) for file in study.glob("results/fits/m/*/sensitivity.csv")]
    assert len(tables) == fits
    assert np.mean([(table.diagnosis == CONFLICT).any() for table in tables]) <= 0.05
