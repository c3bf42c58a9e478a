"""Effects of multilevel models, against lme4 and marginaleffects: see files/answers.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from predictive_study import ran
from scipy import special, stats

from bayesmake import load_study
from bayesmake.checks.effects import step

FILES = Path(__file__).parent / "files"
R = json.loads((FILES / "answers.json").read_text())
ROWS = pd.read_csv(FILES / "trial.csv")
NEW = pd.DataFrame({"arm": "low", "sex": "M", "age": [30, 60, 30], "years": 2, "urban": [-1, -1, 2]})
CONTRASTS = {"arm": ("placebo", "low"), "age": (30, 60), "urban": (-1, 1)}
GROUPS = ("observed", "typical", "new")
ARM = {"of": "arm", "from": "placebo", "to": "low"}
EFFECTS = {
    f"{name}_{groups}": {"of": name, "from": start, "to": end, "groups": groups}
    for name, (start, end) in CONTRASTS.items()
    for groups in GROUPS
} | {"by_sex": ARM | {"by": "sex"}, "at_men": ARM | {"at": {"sex": "M"}}}
FAMILIES = {"score": "gaussian", "cured": "bernoulli", "visits": "poisson"}
CASES = [(model, outcome) for outcome in FAMILIES for model in (outcome, "program")]

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    common = {"datasets": ["trial"], "effects": EFFECTS, "predict": ["new"]}
    right = "arm * sex + log(age) + urban + (1 | clinic)"
    models = {
        name: {"formula": f"{name} ~ {'offset(log(years)) + ' * (name == 'visits')}{right}", "family": family} | common
        for name, family in FAMILIES.items()
    } | {"program": {"stan": "trial.stan"} | common}
    datasets, files = {"trial": {"file": "trial.csv"}, "new": {"file": "new.csv"}}, {"trial.csv": ROWS, "new.csv": NEW}
    with pytest.MonkeyPatch.context() as patch:
        # New groups then get their fewest draws, which keeps this quick.
        patch.setattr(step, "_MOST_NEW_GROUP_VALUES", 0)
        return ran(tmp_path_factory.mktemp("trial"), datasets, models, files, steps=("effects", "curves", "predict"))


def values(study, model, outcome):
    assert study.result(model, "effects").refusals == []
    table = study.effects(model)
    return table[table.outcome == outcome].set_index(["name", "scale"]).sort_index()


@pytest.mark.parametrize(("model", "outcome"), CASES)
@pytest.mark.parametrize("groups", GROUPS)
@pytest.mark.parametrize("name", CONTRASTS)
def test_an_effect_is_that_of_r(study, model, outcome, groups, name):
    found, expected = (
        values(study, model, outcome).loc[[(f"{name}_{groups}", "difference")]].iloc[0],
        R[outcome][groups][name],
    )
    # A posterior mean and a maximum of the likelihood differ by a small part of the standard error.
    assert found["mean"] == pytest.approx(expected["mean"], abs=0.3 * found.sd)
    if groups == "typical":
        assert found.sd == pytest.approx(expected["se"], rel=0.15)


@pytest.mark.parametrize(("model", "outcome"), CASES)
def test_strata_ratios_and_fixed_values_are_those_of_r(study, model, outcome):
    table = values(study, model, outcome)
    keys = {"by_sex": ("by_sex", "difference"), "ratio": ("arm_observed", "ratio"), "at_men": ("at_men", "difference")}
    for name, key in keys.items():
        expected = np.ravel(R[outcome][name]["mean"])
        found = table.loc[[key]].iloc[: len(expected)]
        assert (abs(found["mean"] - expected) < 0.25 * found.sd).all(), name
    women, men, between = table.loc[[("by_sex", "difference")]].itertuples()
    assert (women.by, men.by, between.by) == ("F", "M", "M - F")
    assert between.mean == pytest.approx(men.mean - women.mean, rel=1e-4)


def chances(draws, rows, effect):
    """The program's own arithmetic for `cured`, as draw × row."""
    pooled = {
        name: draws[name].reshape(draws.count, *draws[name].shape[2:])
        for name in ("base", "by_age", "by_urban", "tau", "z")
    }
    cell = rows.arm.map({"high": 0, "low": 1, "placebo": 2}) + 3 * (rows.sex == "M")
    fixed = pooled["base"][:, 1, cell] + np.outer(pooled["by_age"][:, 1], np.log(rows.age) - np.log(ROWS.age).mean())
    return special.expit(
        fixed + np.outer(pooled["by_urban"][:, 1], rows.urban) + pooled["tau"][:, [1]] * effect(pooled["z"])
    )


def test_the_draws_of_an_effect_are_those_of_the_programs_arithmetic(study):
    found = load_study(study.folder).fit("program").effect_draws
    draws, clinic = (
        study.draws("program").thinned(found.chain.size * found.draw.size),
        pd.factorize(ROWS.clinic, sort=True)[0],
    )
    rounds = {
        "observed": [lambda z: z[:, clinic]],
        "typical": [lambda z: 0],
        "new": [lambda z, at=at: at for at in stats.norm.ppf((np.arange(60) + 0.5) / 60)],
    }
    for groups, effects in rounds.items():
        ends = [
            np.mean([chances(draws, ROWS.assign(age=age), each).mean(axis=1) for each in effects], axis=0)
            for age in (30, 60)
        ]
        own = found.sel(effect=f"age_{groups}[cured]").values.ravel()
        np.testing.assert_allclose(own, ends[1] - ends[0], atol=2e-3 if groups == "new" else 1e-9)


@pytest.mark.parametrize(("model", "outcome"), CASES)
def test_a_curve_is_the_effect_along_a_grid(study, model, outcome):
    (found,) = (each for each in study.result(model, "curves").outcomes if each.name == outcome)
    curves = {curve.axis.name: curve for curve in found.curves}
    for name in ("age", "urban"):
        ends = np.interp(
            CONTRASTS[name], curves[name].axis.at, *(each.centre for each in curves[name].expected.values())
        )
        expected = R[outcome]["observed"][name]
        assert ends[1] - ends[0] == pytest.approx(expected["mean"], rel=0.06, abs=0.3 * expected["se"])


def test_an_interaction_gets_two_way_curves(study, tmp_path):
    (pair,) = study.result("score", "curves").outcomes[0].two_way
    assert (pair.axis.name, pair.axis.labels, pair.by) == ("arm", ["high", "low", "placebo"], "sex")
    gaps = [pair.expected[sex].centre[1] - pair.expected[sex].centre[2] for sex in "FM"]
    assert gaps == pytest.approx(R["score"]["by_sex"]["mean"], abs=0.1)
    assert study.section("score", "curves", tmp_path) and list(tmp_path.glob("figures/interactions-score.png"))


@pytest.mark.parametrize("model", ["cured", "program"])
def test_rows_without_their_group_are_predicted_for_a_new_one(study, model):
    draws, found = study.draws("program"), study.predictions(model, "new", "cured")
    expected = np.concatenate(
        [chances(draws, NEW, lambda z, at=at: at) for at in stats.norm.ppf((np.arange(200) + 0.5) / 200)]
    )
    assert found["mean"].to_numpy() == pytest.approx(expected.mean(axis=0), abs=0.025)
    inside = (found.expected_lower.to_numpy() < expected) & (expected < found.expected_upper.to_numpy())
    assert inside.mean(axis=0) == pytest.approx([0.95] * 3, abs=0.025)
    assert "has no `clinic`" in study.result(model, "predict").datasets[0].notes[0]


def test_a_new_group_follows_the_predictor_in_its_prior(study):
    found, own = (study.predictions(model, "new", "score") for model in ("score", "program"))
    assert own[["mean", "sd"]].to_numpy() == pytest.approx(found[["mean", "sd"]].to_numpy(), abs=0.4)
    drawn = load_study(study.folder).fit("program").prediction_draws("new")
    expected = drawn.expected.isel(prediction=drawn.outcome == "score").values.reshape(-1, 3)
    assert expected.mean(axis=0) == pytest.approx(own["mean"].to_numpy(), rel=1e-5)
    together = np.corrcoef(expected.T)[0]
    assert together[1] > 0.95 and abs(together[2]) < 0.2
