"""Cross-validation and comparison on real fits. With flat priors a regression's predictions are Student t."""

import numpy as np
import pandas as pd
import pytest
from evaluation_cases import (
    FILES,
    SCHOOLS,
    herd_data,
    line,
    line_data,
    read_csv,
    read_json,
    section_of,
    shown,
    status_of,
)
from scipy import stats
from studies import run_study, write_study

from bayesmake.checks.loo.estimates import UnitEstimates
from bayesmake.checks.loo.repair import folds
from bayesmake.report.blocks import load_sections

CLEAN = line_data().assign(block=np.resize(list("abcdefghij"), 40))
SPOILED = CLEAN.assign(y=np.where(CLEAN.index == 16, 30, CLEAN.y))
SHARP = {"y": np.random.default_rng(0).normal(4, 3, 20).round(2).tolist(), "sigma": [1.0, 0.4] * 10}


def exact_elpd(data, left_out):
    """Of the rows `left_out` together, given the others."""
    design, kept = np.column_stack([np.ones(len(data)), data.x]), ~left_out
    coefficients, (squares,), *_ = np.linalg.lstsq(design[kept], data.y[kept])
    freedom, new = kept.sum() - 3, design[left_out]
    shape = np.eye(len(new)) + new @ np.linalg.solve(design[kept].T @ design[kept], new.T)
    return stats.multivariate_t.logpdf(data.y[left_out], new @ coefficients, shape * squares / freedom, df=freedom)


def exact_loo(data):
    return np.array([exact_elpd(data, data.index == row) for row in data.index])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    random = np.random.default_rng(1)
    x = random.normal(size=150)
    counts = pd.DataFrame({"x": x, "y": random.poisson(np.exp(2 + x / 2))})
    spread = counts.assign(y=random.poisson(np.exp(2 + x / 2) * random.gamma(2, 1 / 2, 150)))
    tables = {"clean": CLEAN, "spoiled": SPOILED, "counts": counts, "spread": spread}
    tables["herds"] = herd_data()
    config = {
        "checks": ["loo"],
        "datasets": {name: {"file": f"{name}.csv"} for name in tables}
        | {"schools": {"values": SCHOOLS}, "sharp": {"values": SHARP}, "single": {"values": {"flip": [1]}}},
        "models": {
            "right": line("clean"),
            "twin": line("clean", {"beta_sd": 10}),
            "blind": line("clean", {"x": "noise"}),
            "logged": line("clean", {"y": "log(y)"}),
            "blocks": line("clean", loo={"by": "block"}),
            "stuck": line("clean", sampler={"warmup": 0, "draws": 20, "max_treedepth": 1, "attempts": 1}),
            "broken": line("clean", {"x": "absent"}),
            "outlier": line("spoiled"),
            "formula": {"formula": "y ~ x", "datasets": ["spoiled"]},
            "unrepaired": line("spoiled", loo={"refits": 0}),
            "folded": {"stan": "herds.stan", "datasets": ["herds"], "loo": {"by": "herd", "refits": 3}},
            "misspelt": line("spoiled", loo={"by": "blokc"}),
            "poisson": {"stan": "poisson.stan", "datasets": ["counts"], "data": {"X": ["x"]}},
            "overdispersed": {"stan": "poisson.stan", "datasets": ["spread"], "data": {"X": ["x"]}},
            "schools": {"stan": "eight_schools.stan", "datasets": ["schools"]},
            "flattered": {"stan": "eight_schools.stan", "datasets": ["schools"], "loo": {"refits": 0}},
            "sharp": {"stan": "eight_schools.stan", "datasets": ["sharp"], "loo": {"refits": 4}},
            "herds": {"stan": "herds.stan", "datasets": ["herds"], "loo": {"by": "herd"}, "sampler": {"thin": 4}},
            "single": {"stan": "coin.stan", "datasets": ["single"]},
        },
    }
    files = FILES | {f"{name}.csv": table for name, table in tables.items()}
    folder = write_study(tmp_path_factory.mktemp("loo"), config, files)
    run_study(folder, ("loo", "compare"), may_fail=True)
    return folder


def pointwise(study, model):
    return read_csv(study, model, "loo_pointwise.csv", "place")


def test_a_right_model_gets_the_exact_elpd_and_no_alarm(study):
    loo, exact = read_json(study, "right", "loo.json")["y"], exact_loo(CLEAN)
    assert loo["mcse"] < 0.1
    assert loo["elpd"] == pytest.approx(exact.sum(), abs=3 * loo["mcse"])
    assert loo["se"] == pytest.approx(np.sqrt(40) * exact.std(ddof=1), rel=0.03)
    assert (loo["n"], loo["unit"], loo["method"], loo["pareto_k"]["good"]) == (40, "observation", "psis", 40)
    section = section_of(study, "right", "loo")
    assert section.attention == section_of(study, "poisson", "loo").attention == []
    assert section.lead[0].endswith(
        f"of `y` is {shown(loo['elpd'], 1)} (SE {shown(loo['se'], 1)}), "
        f"with {shown(loo['p_loo'], 1)} effective parameters."
    )
    assert "each of 40 observations in turn" in section.lead[0]


def test_an_outlier_is_named_and_repaired_to_the_exact_answer(study):
    loo, exact = read_json(study, "outlier", "loo.json")["y"], exact_loo(SPOILED)
    assert (loo["method"], loo["refits"], loo["unrepaired"]) == ("refit", 1, 0)
    assert loo["influential"][0]["place"] == "row 17"
    assert loo["mcse"] < 0.1
    assert loo["elpd"] == pytest.approx(exact.sum(), abs=3 * loo["mcse"])
    unrepaired = read_json(study, "unrepaired", "loo.json")["y"]
    assert abs(loo["elpd"] - exact.sum()) < (unrepaired["elpd"] - exact.sum()) / 10
    section = section_of(study, "outlier", "loo")
    assert "recomputed by an exact refit" in section.lead[1]
    assert (
        f"at row 17 sways the posterior strongly (Pareto k {shown(loo['pareto_k']['largest'], 2)})"
        in section.attention[0]
    )
    assert "unreliable" in section_of(study, "unrepaired", "loo").attention[0]


def test_leaving_out_groups_gives_their_joint_density(study):
    loo, found = read_json(study, "blocks", "loo.json")["y"], pointwise(study, "blocks")
    assert (loo["n"], loo["unit"], loo["own_parameters"]) == (10, "block", [])
    for block in CLEAN.block.unique():
        assert found.elpd[f"block {block}"] == pytest.approx(exact_elpd(CLEAN, CLEAN.block == block), abs=0.15)


def test_overdispersed_counts_show_in_the_effective_parameters(study):
    p_loo = read_json(study, "overdispersed", "loo.json")["y"]["p_loo"]
    attention = section_of(study, "overdispersed", "loo").attention[-1]
    assert f"{shown(p_loo, 1)} effective parameters in a model with 2" in attention


def test_a_parameter_for_each_unit_is_pointed_out(study):
    assert "Each observation has its own parameter (`z`)" in section_of(study, "schools", "loo").blocks[0].text
    section = section_of(study, "herds", "loo")
    assert "Each `herd` has its own parameter (`theta`)" in section.blocks[0].text
    assert section.attention == []


def exact_for_new_schools(data, fold):
    """By quadrature over mu and tau, with each school's effect integrated out."""
    mu, tau = np.meshgrid(np.linspace(-25, 25, 301), np.linspace(0.05, 60, 600))
    y, sigma = (np.array(data[name])[:, None, None] for name in ("y", "sigma"))
    schools = stats.norm.pdf(y, mu, np.hypot(tau, sigma))
    posterior = stats.norm.pdf(mu, 0, 5) * stats.cauchy.pdf(tau, 0, 5) * np.delete(schools, fold, axis=0).prod(axis=0)
    return np.log((posterior * schools).sum(axis=(1, 2)) / posterior.sum())[fold]


@pytest.mark.parametrize(("model", "data", "refits"), [("schools", SCHOOLS, 10), ("sharp", SHARP, 4)])
def test_a_parameter_for_each_observation_does_not_flatter(study, model, data, refits):
    dealt, found = folds(UnitEstimates(*np.zeros((4, len(data["y"])))), 0.7, refits, True), pointwise(study, model)
    exact = np.concatenate([exact_for_new_schools(data, fold) for fold in dealt])
    assert "psis" not in set(found.method)
    assert found.elpd.iloc[np.concatenate(dealt)].tolist() == pytest.approx(exact, abs=0.25)
    assert found.elpd.sum() == pytest.approx(exact.sum(), abs=0.5)


def test_without_refits_such_a_model_has_no_elpd(study):
    status = status_of(study, "flattered", "loo")
    assert status.state == "inapplicable" and "flatters" in status.message and "`loo.refits` is 0" in status.message


def exact_for_new_herds(fold):
    """By quadrature over mu and tau, with each herd's theta integrated out."""
    mu, tau = np.meshgrid(np.linspace(1, 11, 201), np.linspace(0.5, 4.5, 201))
    weights = herd_data().weight.to_numpy().reshape(10, 6)
    means = weights.mean(axis=1)[:, None, None]
    within = stats.norm.logpdf(weights, means[:, 0]).sum(axis=1) + np.log(2 * np.pi / 6) / 2
    herds = stats.norm.pdf(means, mu, np.sqrt(tau**2 + 1 / 6))
    posterior = stats.norm.pdf(mu, 6, 1) * stats.lognorm.pdf(tau, 0.2, scale=np.exp(0.5))
    posterior *= np.delete(herds, fold, axis=0).prod(axis=0)
    return (within + np.log((posterior * herds).sum(axis=(1, 2)) / posterior.sum()))[fold]


def test_a_new_group_is_predicted_from_the_population(study):
    found = pointwise(study, "herds")
    refitted = np.flatnonzero(found.method == "refit")
    assert len(refitted) == 10
    for herd in refitted:
        assert found.elpd.iloc[herd] == pytest.approx(exact_for_new_herds([herd])[0], abs=0.15)


def test_many_high_k_are_repaired_by_folds(study):
    loo, found = read_json(study, "folded", "loo.json")["weight"], pointwise(study, "folded")
    assert (loo["method"], loo["refits"], loo["unrepaired"]) == ("k-fold", 3, 0)
    for fold in folds(UnitEstimates(*np.zeros((4, 10))), 0.7, 3, own_parameters=True):
        assert found.elpd.iloc[fold].tolist() == pytest.approx(exact_for_new_herds(fold), abs=0.3)
    assert "3-fold cross-validation" in section_of(study, "folded", "loo").lead[1]


def test_what_cannot_be_left_out_says_why(study):
    single, misspelt = status_of(study, "single", "loo"), status_of(study, "misspelt", "loo")
    assert (single.state, misspelt.state) == ("inapplicable", "failed")
    assert "only one observation" in single.message
    assert "`block`" in misspelt.message


def test_a_formula_is_ranked_with_a_program_and_an_unreliable_elpd_is_flagged(study):
    folder = study / "results" / "comparisons" / "spoiled"
    table = pd.read_csv(folder / "y.csv", index_col="model")
    assert table.group.dropna().to_dict() == {"formula": 1, "outlier": 1, "unrepaired": 1}
    assert table.note["unrepaired"] == "high Pareto k"
    assert "unreliable elpd for `unrepaired`" in load_sections(folder)[0].attention[0]


def test_only_models_of_the_same_observations_are_ranked(study):
    folder = study / "results" / "comparisons" / "clean"
    table = pd.read_csv(folder / "y.csv", index_col="model")
    assert list(table.columns[:5]) == ["group", "elpd", "elpd_diff", "se_diff", "weight"]
    assert set(table.index[:2]) == {"right", "twin"}
    assert table.group.dropna().to_dict() == {"right": 1, "twin": 1, "blind": 1, "logged": 2, "blocks": 3}
    assert table.elpd[["stuck", "broken"]].isna().all()
    assert table.weight[["right", "twin"]].sum() == pytest.approx(1, abs=0.05)
    gaps = pointwise(study, "blind").elpd - pointwise(study, table.index[0]).elpd
    assert table.loc["blind", ["elpd_diff", "se_diff"]].tolist() == pytest.approx([gaps.sum(), gaps.std() * 40**0.5])

    (section,) = load_sections(folder)
    second, blind = table.iloc[1], table.loc["blind"]
    assert section.lead[0] == (
        f"In cross-validation, `{table.index[0]}` and `{second.name}` predict alike for `y` "
        f"(elpd difference {shown(-second.elpd_diff, 1)}, SE {shown(second.se_diff, 1)}); "
        f"`blind` predicts worse (elpd lower by {shown(-blind.elpd_diff, 1)}, SE {shown(blind.se_diff, 1)})."
    )
    rest = " ".join(section.lead[1:])
    for words in ("another unit", "another scale", "`stuck` is not ranked: its draws failed", "`broken` is not ranked"):
        assert words in rest
