"""The files of the shared data folder, against what its README says of them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from binding_cases import bind, binder, given, read, refusal
from studies import SHARED, run_study, write_study

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared data folder is absent")


def test_flips():
    flips = [1, 1, 1, 0, 1, 1, 1, 1, 1, 0, 0, 1, 1, 0, 1, 1, 1, 1, 0, 1]
    assert given("int N; array[N] int<lower=0, upper=1> flip", SHARED / "flip.RData") == {"N": 20, "flip": flips}
    assert given("int N; int w", SHARED / "flip.RData", {"N": "length(flip)", "w": "sum(flip)"}) == {"N": 20, "w": 15}


def test_heights_give_the_line_that_r_finds():
    data = {"y": "height", "X": [1, "weight"]}
    values = bind(
        "int N; int K; vector[N] y; matrix[N, K] X", SHARED / "height.RData", data, object="Howell1", where="age >= 18"
    ).values
    assert values["N"] == 352
    assert np.linalg.lstsq(values["X"], values["y"])[0] == pytest.approx([113.8794, 0.90503], rel=1e-5)


def test_collider_and_its_new_rows():
    block = "int N; int K; matrix[N, K] X; vector[N] collider; array[N] int<lower=0, upper=1> y"
    values = bind(block, SHARED / "collider.csv", {"X": [1, "x", "y"]}).values
    assert np.linalg.lstsq(values["X"], values["collider"])[0] == pytest.approx([0.00727, -0.46172, -0.61075], abs=1e-5)
    trained = binder(
        "int N; matrix[N, 2] X; array[N] int y", SHARED / "collider.csv", {"X": ["x", "w"]}, outcomes=["y"]
    )
    new = trained.new(read(SHARED / "collider_new.csv"))
    assert (new.values["N"], new.absent, new.values["X"][0].tolist()) == (100, ["y"], [0, -0.838287147602044])


def test_the_awkward_files():
    file = SHARED / "awkward" / "list.RData"
    values = given("int J; vector[J] y; real w; array[2, 3, 4] int cube", file)
    assert (values["J"], values["y"], values["w"], values["cube"][0][1][2]) == (2, [1.5, 2], 0.4, 15)
    assert given("vector[1] w", file) == {"w": [0.4]}
    assert "`k` is missing in element 2" in refusal(bind, "array[3] int k", SHARED / "awkward" / "integer_na.rds")
    values = given("array[3] int g; vector[0] e; matrix[2, 3] m; int rows", SHARED / "awkward" / "dump.R")
    assert values == {"g": [1, 2, 3], "e": [], "m": [[5, 7, 9], [6, 8, 10]], "rows": 200_000}


@pytest.mark.long
def test_one_old_program_fits_a_list_an_array_and_a_long_table(tmp_path):
    config = {
        "sampler": {"chains": 2, "draws": 100, "warmup": 100, "attempts": 1},
        "checks": [],
        "datasets": {
            "list": {"file": str(SHARED / "dataList.RData")},
            "array": {
                "file": str(SHARED / "rl_mp.RData"),
                "columns": {"choice": "rl_mp[,,1]", "outcome": "rl_mp[,,2]", "Tsubj": "rep(100, 10)"},
            },
            "long": {
                "file": str(SHARED / "trials.txt"),
                "missing": "drop",
                "nest_by": "subjID",
                "columns": {"outcome": "reward", "Tsubj": "count(subjID)"},
            },
        },
        "models": {"learner": {"stan": "learner.stan", "datasets": ["list", "array", "long"]}},
    }
    write_study(tmp_path, config, {"learner.stan": Path(__file__).with_name("learner.stan")})
    run_study(tmp_path, steps=("diagnose",))
    for name, people, fewest, most in [("list", 20, 80, 80), ("array", 10, 100, 100), ("long", 20, 94, 99)]:
        fit = tmp_path / "results" / "fits" / "learner" / name
        data = json.loads((fit / "data.json").read_bytes())
        assert (data["N"], data["T"], min(data["Tsubj"])) == (people, most, fewest)
        summary = pd.read_csv(fit / "summary.csv", index_col="variable")
        # Choices follow the learnt values in all three, so the typical temperature is well clear of zero.
        assert summary.loc["centre[2]", "sd"] < 0.5
        assert 0 < summary.loc[f"rate[{people}]", "mean"] < 1
    assert sum(data["Tsubj"]) == 2000 - 56
