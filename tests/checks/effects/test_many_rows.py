import numpy as np
import pandas as pd
import pytest
from predictive_study import ran
from scipy import special

from bayesmake.checks.effects import step


def test_the_error_of_a_sample_of_rows_is_counted(tmp_path, monkeypatch):
    monkeypatch.setitem(step._CELLS, False, 1)
    random = np.random.default_rng(2)
    rows = pd.DataFrame(random.normal(size=(3000, 4)), columns=list("abcd"))
    rows["y"] = random.binomial(1, special.expit(rows @ [2, 2, -1, 1]))
    model = {"formula": "y ~ a + b + c + d", "family": "bernoulli"}
    study = ran(tmp_path, {"d": {"file": "d.csv"}}, {"m": model}, {"d.csv": rows}, steps=("effects",))
    beta, table = study.draws("m").thinned(1000)["beta"].reshape(-1, 5), study.effects("m")
    assert all(20 <= each.rows_averaged <= 40 for each in study.result("m", "effects").effects)
    errors = []
    for name in "abcd":
        ends = (rows[list("abcd")].assign(**{name: table[end][name]}) for end in ("from", "to"))
        before, after = (special.expit(beta[:, 0] + each.to_numpy() @ beta[:, 1:].T).mean(axis=0) for each in ends)
        errors.append((table["mean"][name] - (after - before).mean()) / table.mcse[name])
        assert table.sd[name] == pytest.approx(np.hypot((after - before).std(), table.mcse[name]), rel=0.1)
    assert 0.2 < np.sqrt(np.mean(np.square(errors))) < 2.2


def test_whole_numbers_and_codes_are_set_to_values_that_occur(tmp_path):
    random = np.random.default_rng(1)
    rows = pd.DataFrame({"age": random.choice(np.arange(20, 200, 2), 500), "site": random.choice([7, 3, 12], 500)})
    rows["y"], rows["town"] = random.normal(size=500), random.choice(["south", "Zürich", "north"], 500)
    model = {"formula": "y ~ age + factor(site) + town"}
    study = ran(tmp_path, {"d": {"file": "d.csv"}}, {"m": model}, {"d.csv": rows}, steps=("effects", "curves"))
    age, site, town = study.result("m", "curves").outcomes[0].curves
    assert {*age.axis.at, *study.effects("m").loc["age", ["from", "to"]].astype(float)} <= set(rows.age)
    assert site.axis.labels == ["3", "7", "12"] and "site[12 - 7]" in study.effects("m").index
    assert town.axis.labels == ["north", "south", "Zürich"]
