"""Parameter recovery on real fits."""

import pytest
from evaluation_cases import FILES, herd_data, line, line_data, read_csv, section_of, shown, status_of
from studies import run_study, write_study


def herds(**truth):
    return {"stan": "herds.stan", "datasets": ["herds"], "recovery": {"truth": truth}}


def recover(folder, models):
    datasets = {"line": {"file": "line.csv"}, "herds": {"file": "herds.csv"}}
    config = {"checks": ["recovery"], "datasets": datasets, "models": models}
    write_study(folder, config, FILES | {"line.csv": line_data(), "herds.csv": herd_data()})
    run_study(folder, ("recovery",), may_fail=True)
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    models = {
        "given": line("line", recovery={"truth": {"alpha": 114, "sigma": 0.1}}),
        "ruled_out": line("line", {"beta_sd": 0.1}, recovery={"truth": {"beta": 5}}),
        "mistaken": line("line", recovery={"truth": {"alhpa": 1, "beta": [1, 2], "sigma": "wide"}}),
        "impossible": line("line", recovery={"truth": {"sigma": -1}}),
        "drawn": herds(),
        "near_bound": herds(**{"theta[h3]": 0.8}),
        "past_bound": herds(theta=-5),
    }
    return recover(tmp_path_factory.mktemp("recovery"), models)


def test_given_values_are_simulated_from_and_found(study):
    table, section = read_csv(study, "given", "recovery.csv"), section_of(study, "given", "recovery")
    assert table.truth[table.given].to_dict() == {"alpha": 114, "sigma": 0.1}
    assert table["mean"].tolist() == pytest.approx(table.truth.tolist(), abs=0.06)
    assert section.attention == []
    assert f"95% HDIs hold the truth for {table.covered.sum()} of 3 estimates" in section.lead[0]


def test_a_prior_that_rules_out_the_truth_is_caught(study):
    assert not read_csv(study, "ruled_out", "recovery.csv").covered["beta"]
    assert "`beta`" in section_of(study, "ruled_out", "recovery").attention[0]


def test_the_elements_of_a_vector_are_correlated_with_their_truth(study):
    table, section = (
        read_csv(study, "drawn", "recovery.csv").filter(like="theta", axis=0),
        section_of(study, "drawn", "recovery"),
    )
    correlation = table.truth.corr(table["mean"])
    assert correlation > 0.85
    assert section.lead[1] == f"True and estimated values correlate at {shown(correlation, 2)} for `theta`."


def test_data_that_break_a_bound_are_counted(study):
    assert read_csv(study, "near_bound", "recovery.csv").truth["theta[h3]"] == 0.8
    assert "broke a declared bound (`weight` below 0)" in section_of(study, "near_bound", "recovery").lead[-1]
    status = status_of(study, "past_bound", "recovery")
    assert status.state == "inapplicable"
    assert "All 16 datasets" in status.message


def test_mistakes_in_the_truth_are_all_named(study):
    message = status_of(study, "mistaken", "recovery").message
    for words in ("Did you mean `alpha`?", "`beta` cannot be [1, 2]", "`sigma` cannot be 'wide'"):
        assert words in message
    assert (
        "`recovery.truth` gives values that the program refuses" in status_of(study, "impossible", "recovery").message
    )


def test_groups_follow_a_given_population_mean(tmp_path):
    table = read_csv(recover(tmp_path, {"moved": herds(mu=30, tau=1.5)}), "moved", "recovery.csv")
    theta = table.truth.filter(like="theta")
    assert theta.mean() == pytest.approx(30, abs=1.5)
    assert 0.6 < theta.std() < 2.6
