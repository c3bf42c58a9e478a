"""Effects, hypotheses and plots of one program, against closed forms and its own arithmetic."""

import shutil
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
import yaml
from predictive_study import ran
from scipy import special, stats
from studies import run_study, write_study

from bayesmake import load_study
from bayesmake.cli import main
from bayesmake.report.numbers import probability

RANDOM, N = np.random.default_rng(15), 150
X = RANDOM.normal(size=N).round(3)
KIND = RANDOM.choice(["b", "a", "c"], N, p=[0.8, 0.15, 0.05])
TRIES = RANDOM.integers(1, 40, N)
ROWS = pd.DataFrame(
    {
        "x": X,
        "kind": KIND,
        "half": np.where(X > 0, "up", "down"),
        "grade": np.digitize(X + RANDOM.logistic(size=N), [-1, 1]) + 1,
        "tries": TRIES,
        "hits": RANDOM.binomial(TRIES, special.expit(X)),
        "time": (np.exp(X / 2) * RANDOM.weibull(2, N) + 0.02).round(3),
        "lagged": RANDOM.normal(size=N),
        "y": (0.2 * X + (KIND == "c") + RANDOM.normal(0, 2, N)).round(3),
    }
)
GRID = [2.0, 0.5, 1.0, 0.1]
MODEL = {"stan": "questions.stan", "data": {"grid": GRID}, "outcomes": {"time": {"expected": "mean_time"}}}
ASKED = {
    "effects": {"dose": {"of": "x", "from": -1, "to": 2, "by": "half"}, "sort": {"of": "kind"}},
    "hypotheses": {
        "rises": "slope[1] > 0.1",
        "small": "abs(`sort[c - b]`) < 1",
        "same": "`dose[y, up]` > 3 * slope[1] - 1e-6 & dose[y, up] < 3 * slope[1] + 1e-6",
        "sure": "level[1] < 50",
    },
    "plots": [{"y": "survival", "x": "grid"}],
}
STEPS = ("diagnose", "effects", "hypotheses", "plots", "curves")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    models = {"asked": MODEL | ASKED, "unasked": MODEL}
    folder, datasets = tmp_path_factory.mktemp("questions"), {"d": {"file": "d.csv"}}
    return ran(folder, datasets, models, {"d.csv": ROWS}, steps=STEPS, interval={"kind": "eti"})


def exact(weights):
    """With a known sd and flat priors, any sum of the levels and the slope of `y` is normal."""
    design = np.column_stack([KIND == "a", KIND == "b", KIND == "c", X])
    covariance = np.linalg.inv(design.T @ design / 4 + np.eye(4) / 1e4)
    return stats.norm(weights @ covariance @ design.T @ ROWS.y / 4, np.sqrt(weights @ covariance @ weights))


def test_hypotheses_match_closed_forms(study):
    found = load_study(study.folder).fit("asked").hypotheses
    slope, gap = exact(np.array([0, 0, 0, 1])), exact(np.array([0, -1, 1, 0]))
    for name, expected in {"rises": slope.sf(0.1), "small": gap.cdf(1) - gap.cdf(-1)}.items():
        assert found.probability[name] == pytest.approx(expected, abs=4 * found.mcse[name])
        assert 0.5 < found.mcse[name] / np.sqrt(expected * (1 - expected) / 2000) < 2
    ends = found.loc["rises", ["mean", "lower", "upper"]].to_numpy(float) + 0.1
    assert ends == pytest.approx([slope.mean(), *slope.interval(0.95)], abs=0.2 * slope.std())
    assert found.probability["same"] == 1 and np.isnan(found["mean"]["same"])
    assert study.section("asked", "hypotheses").lead[-1].endswith("is over 0.999.")


def test_every_estimate_has_its_probability_of_being_positive(study):
    found = load_study(study.folder).fit("asked").summary.p_positive
    assert found["slope[1]"] == pytest.approx(exact(np.array([0, 0, 0, 1])).sf(0), abs=0.04)


@pytest.mark.parametrize(
    ("share", "draws", "text"),
    [
        (1, 4000, "over 0.999"),
        (0, 4000, "under 0.001"),
        (1, 400, "over 0.99"),
        (0.9962, 4000, "0.996"),
        (0.5, 40, "0.5"),
    ],
)
def test_a_probability_is_never_0_or_1(share, draws, text):
    assert probability(share, draws) == text


def test_a_factor_has_each_mean_and_every_pair(study):
    table = study.effects("asked").query("name == 'sort'")
    assert list(table.index) == ["sort[b]", "sort[c]", "sort[c - b]", "sort.mean[a]", "sort.mean[b]", "sort.mean[c]"]
    for label, weights in {"sort[c]": [-1, 0, 1, 0], "sort.mean[c]": [0, 0, 1, X.mean()]}.items():
        expected = exact(np.array(weights))
        assert table["mean"][label] == pytest.approx(expected.mean(), abs=4 * table.mcse[label])
        assert table.sd[label] == pytest.approx(expected.std(), rel=0.1)


def test_categories_trials_and_an_own_expected_value(study):
    found, draws = load_study(study.folder).fit("asked").effect_draws, study.draws("asked")
    slope, cuts, shape = draws["slope"], draws["cuts"], draws["shape"]

    def change(expected):
        return expected(2) - expected(-1)

    expected = {
        "dose[grade,up,3]": change(lambda x: special.expit(slope[..., 1] * x - cuts[..., 1])),
        "dose[grade,down,1]": -change(lambda x: special.expit(slope[..., 1] * x - cuts[..., 0])),
        "dose[hits,down]": change(lambda x: special.expit(slope[..., 2] * x)) * TRIES[X <= 0].mean(),
        "dose[time,up]": change(lambda x: np.exp(slope[..., 3] * x)) * special.gamma(1 + 1 / shape),
        "dose.ratio[time,up]": np.exp(3 * slope[..., 3]),
    }
    for label, values in expected.items():
        np.testing.assert_allclose(found.sel(effect=label), values, rtol=1e-7, err_msg=label)
    assert "dose.ratio[y,up]" not in found.effect


def test_unasked_each_predictor_has_an_effect_and_trials_have_none(study):
    table = study.effects("unasked")
    assert set(zip(table.outcome, table.name, strict=True)) == {
        *((outcome, "x") for outcome in ("y", "grade", "hits", "time")),
        ("y", "kind"),
    }
    assert table.loc["x[y]", ["from", "to"]].to_numpy(float) == pytest.approx(np.quantile(X, [0.25, 0.75]))


@pytest.mark.parametrize("model", ["asked", "unasked"])
def test_a_row_that_depends_on_others_is_refused(study, model):
    (refusal,) = study.result(model, "effects").refusals
    assert "on `lagged`" in refusal and "depends on the other rows" in refusal


def test_a_plot_runs_along_its_variable_in_order(study, tmp_path):
    (plot,) = study.result("asked", "plots").plots
    expected = np.exp(-np.power.outer(sorted(GRID), study.draws("asked")["shape"].ravel()))
    assert plot.at == sorted(GRID) and plot.bands["survival"].mean == pytest.approx(expected.mean(axis=1))
    lower, upper = (np.c_[ends] for ends in (plot.bands["survival"].lower, plot.bands["survival"].upper))
    assert ((lower < expected) & (expected < upper)).mean(axis=1)[[0, 1, 3]] == pytest.approx([0.95] * 3, abs=0.002)
    assert study.draw_everything(tmp_path) > 8


def changed(study, tmp_path, **keys):
    config = yaml.safe_load((study.folder / "config/config.yaml").read_text())
    config["models"]["asked"] |= keys
    return write_study(shutil.copytree(study.folder, tmp_path / "study"), config)


def test_other_questions_sample_nothing(study, tmp_path):
    folder = changed(study, tmp_path, effects={"e": {"of": "kind"}}, hypotheses={"h": "e[b] > 0"}, plots={"y": "level"})
    assert set(run_study(folder, STEPS)) == {f"{step}+asked+d" for step in ("effects", "hypotheses", "plots")}


def test_check_passes_what_runs(study):
    with chdir(study.folder):
        assert main(["check"]) == 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"hypotheses": {"h": "sloep[1] > 0"}}, "Did you mean `slope[1]`"),
        ({"hypotheses": {"h": "x:kind > 0"}}, "back-quotes"),
        ({"hypotheses": {"h": "sort.ratio[b] > 1"}}, "no estimate or effect"),
        ({"plots": {"y": "survival", "x": "x"}}, "equally long"),
        (
            {"effects": {"e": {"of": "knid"}, "f": {"of": "x", "at": {"z": 1}}}, "hypotheses": {"h": "e > 0"}},
            "2 problems",
        ),
        ({"hypotheses": {"h": "slope[6] > 0"}}, "no estimate or effect `slope[6]`"),
        ({"hypotheses": {"h": "sort[d] > 0"}}, "no estimate or effect `sort[d]`"),
        ({"hypotheses": {"h": "mean(shape) > 0"}}, "in each draw by itself"),
        ({"hypotheses": {"h": "shape + 1"}}, "must compare"),
        ({"effects": {"e": {"of": "knid"}}}, "Did you mean `kind`"),
        ({"effects": {"e": {"of": "kind", "to": "z"}}}, "no level `z`"),
        ({"effects": {"e": {"of": "half"}}}, "not a predictor"),
        ({"effects": {"e": {"of": "x", "by": "hlaf"}}}, "Did you mean `half`"),
        ({"effects": {"e": {"of": "x", "from": "low"}}}, "Write a number"),
        ({"focus": ["shpae"]}, "Did you mean `shape`"),
        ({"plots": {"y": "survial"}}, "Did you mean `survival`"),
        ({"outcomes": {"time": {"expected": "shape"}}}, "no generated quantity `shape`"),
    ],
)
def test_check_catches_a_slip(study, tmp_path, capsys, keys, message):
    with chdir(changed(study, tmp_path, **keys)):
        assert main(["check"]) == 1
    assert message in capsys.readouterr().err
