"""Over the gallery: any shuffled subset of the fitted rows, passed as new, gets back its in-sample expected values."""

import numpy as np
import pandas as pd
import pytest
from derivation_cases import CASES, D, inspected
from predictive_study import assert_subsets_are_predicted_in_sample, ran, subsets

pytestmark = pytest.mark.slow

QUICK = {"chains": 1, "draws": 100, "warmup": 150, "attempts": 1}
OUTCOMES = {
    "vectorised": ["y", "z"],
    "loops": ["k", "pos", "hit"],
    "transformed_outcomes": ["pos", "y"],
    "glm": ["y", "hit", "k"],
    "categories": ["k", "level", "grade"],
    "totals_and_functions": ["y", "z", "k", "pos"],
    "prepared_outcomes": ["x"],
    "threaded": ["hit"],
    "other_glms": ["k", "k2", "grade", "level"],
    "positive_and_bounded": ["pos", "unit", "y"],
    "skewed": ["y", "z", "pos", "pos2"],
    "overdispersed": ["k", "k2", "grade"],
    "other_transforms": ["y", "pos2"],
}
"""The programs of the gallery whose data are rows that have expected values of their own."""


def predicted(folder, rows, models, seed, files=None, **settings):
    tables = {"rows": rows, **subsets(rows, seed)}
    datasets = {name: {"file": f"{name}.csv"} for name in tables}
    datasets["rows"] |= settings
    common = {"datasets": "rows", "checks": [], "predict": list(tables)[1:], "sampler": QUICK}
    files = {f"{name}.csv": table for name, table in tables.items()} | (files or {})
    return ran(folder, datasets, {name: common | model for name, model in models.items()}, files, steps=("predict",))


@pytest.mark.parametrize("name", OUTCOMES)
def test_programs(tmp_path, name):
    rows = pd.DataFrame({key: value for key, value in vars(D).items() if np.shape(value) == (D.N,)})
    rows[["X1", "X2"]] = D.X
    wanted = {variable.name for variable in inspected(CASES[name].text).data}
    data = {key: value for key, value in {"X": ["X1", "X2"], "one": 4}.items() if key in wanted}
    seed, files = list(OUTCOMES).index(name), {"m.stan": CASES[name].text}
    study = predicted(tmp_path, rows, {"m": {"stan": "m.stan", "data": data}}, seed, files)
    assert_subsets_are_predicted_in_sample(study, "m", rows, OUTCOMES[name], seed)


FORMULAS = {
    "first": ("y ~ I(year - year[1]) + I(x / length(x))", "gaussian"),
    "least": ("y ~ I(year - min(year)) * scale(x) + site", "gaussian"),
    "bent": ("y ~ poly(x, 2) + day + when", "gaussian"),
    "grouped": ("y ~ x + size + (1 + x | site)", "gaussian"),
    "made": ("y ~ share + factor(year > median(year))", "gaussian"),
    "counts": ("k ~ x + offset(log(n / max(n))) + (1 | site)", "poisson"),
    "trials": ("cbind(k, n - k) ~ x + site", "binomial"),
}


@pytest.mark.parametrize("seed", [1, 2])
def test_formulas(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"year": random.permutation(40) + 1990, "x": random.normal(size=40)})
    rows["site"] = random.choice(list("abcd"), 40, p=[0.6, 0.2, 0.1, 0.1])
    rows["size"], rows["y"] = rows.site.map({"a": 1, "b": 5, "c": 2, "d": 3}), random.normal(rows.x)
    rows["n"], rows["k"] = random.integers(10, 20, 40), random.integers(0, 10, 40)
    rows["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 99, 40), "D")
    # Most are at midnight, so that a subset is written as dates.
    rows["when"] = rows.day.sample(frac=1, random_state=seed).to_numpy() + pd.to_timedelta([6] + [0] * 39, "h")
    models = {name: {"formula": formula, "family": family} for name, (formula, family) in FORMULAS.items()}
    study = predicted(tmp_path, rows, models, seed, columns={"share": "n / sum(n)"})
    for name in models:
        assert_subsets_are_predicted_in_sample(study, name, rows, ["y"], seed)
