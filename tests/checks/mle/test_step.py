"""Maximum likelihood on real fits, against R's glm and closed forms."""

import numpy as np
import pandas as pd
import pytest
from evaluation_cases import FILES, SCHOOLS, line, line_data, read_csv, section_of, shown, status_of
from studies import REPOSITORY, run_study, write_study

# Far from the origin and on a large scale, as incomes are.
LINE = line_data().assign(x=lambda table: 50_000 + 10_000 * table.x)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    x = np.linspace(-2, 2, 30)
    config = {
        "checks": ["mle"],
        "sampler": {"draws": 300, "chains": 2},
        "datasets": {
            **{name: {"file": f"{name}.csv"} for name in ("collider", "line", "apart")},
            "flips": {"values": {"flip": [1] * 15 + [0] * 5}},
            "heads": {"values": {"flip": [1] * 8}},
            "schools": {"values": SCHOOLS},
        },
        "models": {
            "logistic": {"stan": "logistic.stan", "datasets": ["collider"], "data": {"X": ["x", "w"]}},
            "formula": {"formula": "y ~ x + w", "family": "bernoulli", "datasets": ["collider"]},
            "line": line("line", {"alpha_mean": 3, "alpha_sd": 0.1}),
            "coin": {"stan": "coin.stan", "datasets": ["flips"]},
            "heads": {"stan": "coin.stan", "datasets": ["heads"]},
            "separated": {"stan": "logistic.stan", "datasets": ["apart"], "data": {"X": ["x"]}},
            "empty_cell": {"stan": "logistic.stan", "datasets": ["apart"], "data": {"X": ["x", "rare"], "y": "mixed"}},
            "twins": {"stan": "logistic.stan", "datasets": ["apart"], "data": {"X": ["x", "twice"], "y": "mixed"}},
            "schools": {"stan": "eight_schools.stan", "datasets": ["schools"]},
        },
    }
    row = np.arange(30)
    apart = pd.DataFrame({"x": x, "twice": 2 * x, "y": x > 0, "mixed": row % 2, "rare": row % 10 == 1}).astype(float)
    files = {"collider.csv": REPOSITORY / "data" / "collider.csv", "line.csv": LINE, "apart.csv": apart}
    folder = write_study(tmp_path_factory.mktemp("mle"), config, FILES | files)
    run_study(folder, ("mle",))
    return folder


@pytest.mark.parametrize("model", ["logistic", "formula"])
def test_a_logistic_regression_matches_glm(study, model):
    # From R: summary(glm(y ~ x + w, binomial, read.csv("data/collider.csv")))
    table = read_csv(study, model, "mle.csv")
    assert table.estimate.tolist() == pytest.approx([-1.0352, 2.1876, 2.9067], abs=1e-4)
    assert table.se.tolist() == pytest.approx([0.1240, 0.2503, 0.2230], abs=1e-4)
    shifts = (table["mean"] - table.estimate).abs() / table.se
    lead = section_of(study, model, "mle").lead[0]
    assert f"difference, for `{shifts.idxmax()}`, is {shown(shifts.max(), 2)} standard errors" in lead


def test_neither_prior_nor_jacobian_enters(study):
    design = np.column_stack([np.ones(40), LINE.x])
    coefficients, (squares,), *_ = np.linalg.lstsq(design, LINE.y)
    sigma = np.sqrt(squares / 40)
    table = read_csv(study, "line", "mle.csv")
    assert table.estimate.tolist() == pytest.approx([*coefficients, sigma], rel=1e-4)
    errors = sigma * np.sqrt([*np.diag(np.linalg.inv(design.T @ design)), 1 / 80])
    assert table.se.tolist() == pytest.approx(errors, rel=1e-4)
    assert "standard errors above its maximum-likelihood estimate" in section_of(study, "line", "mle").lead[0]
    coin = read_csv(study, "coin", "mle.csv").loc["theta"]
    assert (coin.estimate, coin.se) == pytest.approx((0.75, np.sqrt(0.75 * 0.25 / 20)), rel=1e-4)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("heads", "no smooth maximum"),
        ("separated", "no smooth maximum"),
        ("empty_cell", "see `beta[rare]`"),
        ("twins", "see `beta[x]` and `beta[twice]`"),
        ("schools", "hierarchical"),
    ],
)
def test_a_maximum_that_does_not_exist_is_not_reported(study, model, words):
    status = status_of(study, model, "mle")
    assert status.state == "inapplicable"
    assert words in status.message
