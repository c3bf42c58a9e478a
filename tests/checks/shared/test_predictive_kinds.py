"""The predictive steps on categories, vectors, series and nested data, where a careless answer would be wrong."""

import numpy as np
import pandas as pd
import pytest
from predictive_cases import choose
from predictive_study import ran
from report_pages import assert_numbers
from scipy import signal, special
from studies import SHARED


def table():
    rng = np.random.default_rng(5)
    x = rng.normal(0.5, 1, 200)
    return pd.DataFrame(
        {
            "x": x,
            "rating": np.digitize(1.5 * x + rng.logistic(size=200), [0, 1.5]) + 1,
            "party": np.take(
                ["blue", "green", "red"], choose(special.softmax(np.outer(x, [1, 0, -1]), 1), rng).astype(int) - 1
            ),
            "left": rng.normal(2 * x),
            "right": rng.normal(-x),
            "level": signal.lfilter([1], [1, -0.8], rng.normal(size=200)),
            "drifting": rng.normal(np.arange(1, 201) / 20 + x),
            "own": rng.normal(3 * (x - x.mean())),
        }
    )


def learners():
    """The first option pays, and people stop after different numbers of trials."""
    rng, rows = np.random.default_rng(2), []
    for person in range(12):
        value = np.zeros(2)
        for trial in range(1, 41 - 3 * person):
            choice = int(rng.random() < special.softmax(3 * value)[1])
            reward = 1 if rng.random() < (0.85, 0.15)[choice] else -1
            value[choice] += 0.15 * (reward - value[choice])
            rows.append((101 + person, trial, choice + 1, reward))
    return pd.DataFrame(rows, columns=["person", "trial", "choice", "reward"])


ROWS, LEARNERS = table(), learners()
START = pd.DataFrame({"x": [3.0, 3, 3, 3], "level": [10, np.nan, np.nan, np.nan]})


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    datasets = {
        "rows": {"file": "rows.csv"},
        "some": {"file": "rows.csv", "where": 'party != "red"'},
        "start": {"file": "start.csv"},
        "bare": {"values": {"x": [0, 1]}},
        "task": {"file": "task.csv", "nest_by": "person"},
        "schools": {"values": {"y": [28, 8, -3, 7, -1, 1, 18, 12], "sigma": [15, 10, 16, 11, 9, 11, 10, 18]}},
    }
    models = {
        "many": {
            "stan": "many_outcomes.stan",
            "datasets": "rows",
            "data": {"pair": ["left", "right"]},
            "posterior": {"by": "x"},
            "predict": ["some", "start", "bare"],
            "sampler": {"draws": 400, "warmup": 300},
        },
        "learner": {
            "stan": "learner.stan",
            "datasets": "task",
            "data": {"Tsubj": "count(person)"},
            "posterior": {"by": ["T", "person"]},
            "predict": "task",
            "sampler": {"draws": 400, "warmup": 300},
        },
        "schools": {"stan": "eight_schools.stan", "datasets": "schools", "predict": "schools"},
    }
    files = {"rows.csv": ROWS, "start.csv": START, "task.csv": LEARNERS}
    return ran(tmp_path_factory.mktemp("kinds"), datasets, models, files)


def test_each_outcome_gets_the_check_that_suits_it(study):
    checks = {check.name: check for check in study.result("many", "ppc").outcomes}
    assert checks.keys() == {"rating", "party", "left", "right", "level", "drifting", "own"}
    assert not any(check.flagged for check in checks.values())
    assert [curve.event for curve in checks["rating"].calibration] == ["rating ≤ 1", "rating ≤ 2"]
    assert [trend.category for trend in checks["party"].along[0].trends] == ["blue", "green", "red"]
    assert checks["right"].statistics[0].observed == pytest.approx(ROWS.right.mean())
    assert checks["own"].pit.left_out and checks["level"].size == 199


def test_an_improper_prior_is_named_and_skips_the_check(study):
    state, message = study.status("many", "prior")
    assert state == "inapplicable" and message.startswith("`slope` has no proper prior")


def test_no_curve_is_drawn_where_rows_depend_on_their_order(study):
    result = study.result("many", "curves")
    assert {outcome.name for outcome in result.outcomes} == {"rating", "party", "left", "right", "own"}
    assert any("`drifting`" in note and "position" in note for note in result.notes)
    assert any("`level`" in note and "earlier ones" in note for note in result.notes)
    assert study.status("learner", "curves")[0] == study.status("schools", "curves")[0] == "inapplicable"


def test_a_mean_taken_in_the_program_keeps_its_training_value(study):
    slope = np.polyfit(ROWS.x, ROWS.own, 1)[0]
    found = study.predictions("many", "start", "own")["mean"].to_numpy()
    assert found == pytest.approx(slope * (3 - ROWS.x.mean()), abs=0.05)


def test_a_series_is_simulated_forwards_from_the_value_that_is_given(study):
    persistence = np.linalg.lstsq(ROWS.level.to_numpy()[:-1, None], ROWS.level[1:])[0][0]
    found = study.predictions("many", "start", "level")
    assert found.index.tolist() == [2, 3, 4]
    assert found["mean"].to_numpy() == pytest.approx(10 * persistence ** np.arange(1, 4), abs=0.25)


def test_a_series_with_no_first_value_is_refused(study):
    _, refusal = study.section("many", "predict").attention
    assert refusal.startswith("No predictions for `bare`") and "reads `level`" in refusal
    assert not (study.fit("many") / "predictions/bare.csv").exists()


def test_an_outcome_that_reads_its_rows_position_is_not_predicted(study):
    assert (
        "`drifting` depends on the other rows, or on the row's position"
        in study.section("many", "predict").attention[0]
    )
    assert study.predictions("many", "some", "drifting").empty


def test_categories_are_predicted_under_their_training_names(study):
    rows = ROWS[ROWS.party != "red"]
    found = study.predictions("many", "some", "party")
    assert found.index.tolist() == (rows.index + 1).tolist() and found["mean"].isna().all()
    chances = found[["p[blue]", "p[green]", "p[red]"]].to_numpy()
    assert np.abs(chances - special.softmax(np.outer(rows.x, [1, 0, -1]), 1)).mean() < 0.05
    happened = rows.party.to_numpy()[:, None] == ["blue", "green", "red"]
    sentence = next(text for text in study.section("many", "predict").lead if "`party = red`" in text)
    assert_numbers(
        sentence,
        *(len(rows), chances[:, 2].min(), chances[:, 2].max()),
        *(
            100 * (chances.argmax(axis=1) == happened.argmax(axis=1)).mean(),
            ((chances - happened) ** 2).sum(1).mean(),
            0,
        ),
    )


def test_parameters_of_single_observations_make_prediction_unsound(study):
    state, message = study.status("schools", "predict")
    assert state == "inapplicable" and "its own `z`" in message


def test_padding_is_never_counted(study):
    (check,) = study.result("learner", "ppc").outcomes
    by_trial, by_person = check.along
    second = LEARNERS.choice == 2
    assert check.size == study.result("learner", "explore").variables[0].known == len(LEARNERS)
    assert by_trial.trends[0].observed == pytest.approx(second.groupby(LEARNERS.trial).mean().tolist())
    assert by_person.axis.labels == [str(person) for person in range(101, 113)]
    assert study.predictions("learner", "task", "choice").index.tolist() == list(range(1, len(LEARNERS) + 1))
    assert not check.flagged


def test_sound_priors_of_a_learning_model_are_not_blamed_for_its_rewards(study):
    assert (LEARNERS.choice == 2).mean() < 0.25
    assert study.section("learner", "prior").attention == []


def test_every_section_draws(study, tmp_path):
    assert study.draw_everything(tmp_path) > 40


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared data")
def test_a_learning_curve_along_a_dimension_of_an_array(tmp_path):
    datasets = {"bandit": {"file": "bandit.RData", "columns": {"choice": "rl_mp[,,1]", "reward": "rl_mp[,,2]"}}}
    model = {
        "stan": "learner.stan",
        "data": {"Tsubj": [100] * 10},
        "checks": "posterior",
        "posterior": {"by": [2, "N"]},
        "sampler": {"draws": 300, "warmup": 200},
    }
    study = ran(tmp_path, datasets, {"learner": model}, {"bandit.RData": SHARED / "rl_mp.RData"})
    by_trial, by_person = study.result("learner", "ppc").outcomes[0].along
    assert (len(by_trial.axis.at), len(by_person.axis.at)) == (100, 10)
    assert np.corrcoef(by_trial.trends[0].observed, by_trial.trends[0].simulated.median)[0, 1] > 0.7
