"""Our executable means what stock Stan says that the user's program means."""

import itertools
import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from derivation_cases import CASES, D
from formula_models import FROM_R
from scipy.special import expit
from studies import PROGRAMS, REPOSITORY, run_study, write_study

from bayesmake.base.draws import Draws, stan_json
from bayesmake.engine.cmdstan import Instance
from bayesmake.engine.model import Model
from bayesmake.engine.sampler import ChainRunner
from bayesmake.formula.families import FAMILIES
from bayesmake.program.inspection import inspect_text
from bayesmake.toolchain import bundles

# stanc's optimiser gets each of these wrong.
PITFALLS = """
functions {
  real sq(real x) { return x * x; }
  int first_above(real limit) {
    int n = 1;
    while (n < 10) { if (n > limit) return n; n += 1; }
    return 0;
  }
  void maybe_lp(real m, int on) { if (on == 0) return; m ~ normal(10, 0.1); }
}
data { vector[3] x; array[3] int choice; }
transformed data { tuple(real,) t = (3.14,); }
parameters { real b; }
model {
  for (n in 1:3) choice[n] ~ categorical(inv_logit([b * x[n], -b * x[n]]'));
  maybe_lp(b, 0);
}
generated quantities {
  matrix[2, 2] A = [[1, 2], [3, 4]];
  real product = sum(A * log(A));
  int found = first_above(2.5);
  real square = sq(normal_rng(0, 1));
  int two = 2;
  real halved = (two * two + 1) %/% 2;
  int k = 0;
  real guarded = k > 0 ? 4 %/% k : 7;
  real lone = t.1;
  real<lower=-100> bounded = b;
  real cap = 100;
  vector<upper=cap>[2] capped = [0, b]';
  simplex[2] shares = [0.5, b == 50 ? 0.6 : 0.5]';
}
"""
DATA = {"x": np.array([0.5, -1.0, 2.0]), "choice": np.array([1, 1, 2])}


@pytest.fixture(scope="module")
def pitfalls(tmp_path_factory):
    return Model(inspect_text(PITFALLS).program, DATA, 1, tmp_path_factory.mktemp("pitfalls"))


def at(*values):
    return Draws(["b"], np.array(values, float).reshape(1, -1, 1))


def test_the_density_is_that_of_the_program_as_written(pitfalls):
    b, signed = np.array([-0.7, 0.3, 1.5]), DATA["x"] * (3 - 2 * DATA["choice"])
    density, gradient = pitfalls.instance().log_density(at(*b))
    np.testing.assert_allclose(density, np.log(expit(np.outer(b, signed))).sum(axis=1))
    np.testing.assert_allclose(gradient[:, 0], expit(-np.outer(b, signed)) @ signed)


def test_generated_quantities_are_those_of_the_program_as_written(pitfalls):
    made, matrix = pitfalls.generated(at(*[0.0] * 2000)).draws, np.array([[1, 2], [3, 4]])
    expected = {"product": (matrix @ np.log(matrix)).sum(), "found": 3, "halved": 2, "guarded": 7, "lone": 3.14}
    assert {name: made[name][0, 0] for name in expected} == pytest.approx(expected)
    assert made["square"].min() >= 0 and made["square"].mean() == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(("b", "name"), [(-101, "bounded"), (101, "capped"), (50, "shares")])
def test_a_broken_constraint_of_a_generated_quantity_withholds_the_draw(pitfalls, b, name):
    made = pitfalls.generated(at(1, b))
    assert np.isfinite(made.draws.values[0, 0]).all() and np.isnan(made.draws.values[0, 1]).all()
    (complaint,) = made.complaints
    line = next(number for number, text in enumerate(PITFALLS.split("\n"), 1) if f" {name} =" in text)
    explained = inspect_text(PITFALLS).notes.explain(complaint)
    assert explained.startswith(name) and f"model.stan, line {line}" in explained and "bm_" not in explained


@pytest.fixture(scope="module")
def stock_cmdstan(tmp_path_factory):
    """A copy made of links, so that its precompiled header stays out of the toolchain."""
    folder = tmp_path_factory.mktemp("stock") / "cmdstan"
    shutil.copytree(bundles.FULL.cmdstan, folder, copy_function=os.symlink)
    return folder


def assert_agrees_with_stock(text, data, cmdstan, folder):
    (folder / "stock.stan").write_text(text)
    (folder / "stock.json").write_bytes(stan_json(data))
    compiler = next((bundles.FULL.prefix / "bin").glob("*-gnu-c++"))
    # Without gcc's optimiser, each program takes a third of the time to build.
    make = ["make", f"CXX={compiler}", "O=0", "PRECOMPILED_HEADERS=true", folder / "stock"]
    subprocess.run(make, cwd=cmdstan, check=True, capture_output=True)
    stock, program = Instance(folder / "stock", folder / "stock.json", 1, folder), inspect_text(text).program
    names = program.parameter_names
    starts = [ChainRunner(stock, number).starting_point(0.5).only(names) for number in range(1, 5)]
    points = Draws(starts[0].columns, np.concatenate([start.values for start in starts]))
    ours = Model(program, data, 1, folder).instance()
    for jacobian in (False, True):
        for found, expected in zip(
            ours.log_density(points, jacobian), stock.log_density(points, jacobian), strict=True
        ):
            assert np.isfinite(expected).all()
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


def any_data(text):
    """Every size is 3, and every value is within these programs' bounds. Reals rise, as an ODE's times must."""
    random, data = np.random.default_rng(1), {}
    for each in inspect_text(text).program.data:
        shape = [int(size) if size.isdigit() else 3 for size in each.sizes]
        if each.base == "real":
            data[each.name] = np.sort(random.gamma(3, 0.5, shape), axis=None).reshape(shape)
        else:
            data[each.name] = random.integers(2, size=shape) + (each.upper != "1") if shape else 3
    return data


FILES = [
    file
    for folder in (PROGRAMS, PROGRAMS / "gallery", REPOSITORY / "stan", REPOSITORY / "benchmarks/programs")
    for file in sorted(folder.glob("*.stan"))
    # One has no parameters, and the other no density near the usual starts.
    if file.stem not in ("simulator", "no_start")
]


@pytest.mark.slow
@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_the_gallery_agrees_with_stock_cmdstan(file, stock_cmdstan, tmp_path):
    assert_agrees_with_stock(file.read_text(), any_data(file.read_text()), stock_cmdstan, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*CASES, "pitfalls"])
def test_every_kind_of_likelihood_agrees_with_stock_cmdstan(name, stock_cmdstan, tmp_path):
    text, data = (CASES[name].text, vars(D)) if name in CASES else (PITFALLS, DATA)
    assert_agrees_with_stock(text, data, stock_cmdstan, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "link", "right"),
    [
        (name, link, right)
        for name, family in FAMILIES.items()
        for link, right in itertools.product(family.links, ["age + sex", "dose + (dose | n)"])
    ],
)
def test_every_formula_program_agrees_with_stock_cmdstan(family, link, right, stock_cmdstan, tmp_path):
    # A positive outcome suits every link of a family for any number.
    left = {
        **dict.fromkeys(["real", "positive"], "gamma"),
        **dict.fromkeys(["ordered", "unordered"], "pmin(poisson, 3)"),
        "successes": "binomial | trials(n)",
        "count": "poisson",
    }.get(FAMILIES[family].values, family)
    model = {"formula": f"{left} ~ {right}", "family": family, "link": link}
    config = {"datasets": {"d": {"file": "d.csv"}}, "models": {"m": model}}
    run_study(write_study(tmp_path, config, {"d.csv": FROM_R / "families.csv"}), steps=["bind"])
    data = json.loads((tmp_path / "results/fits/m/d/data.json").read_bytes())
    assert_agrees_with_stock((tmp_path / "results/models/m/model.stan").read_text(), data, stock_cmdstan, tmp_path)
