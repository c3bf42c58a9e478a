"""Bad models get the right verdict, or error, and the right advice; healthy ones pass whatever the seed."""

import json

import numpy as np
import pandas as pd
import pytest
from fits import SCHOOLS, diagnosis_of, failure_of, fitted_folder, line_data
from studies import PROGRAMS

from bayesmake.checks.diagnose.section import section
from bayesmake.config.sampler import SamplerSettings
from bayesmake.engine.fitting import fit
from bayesmake.engine.model import Model
from bayesmake.program.inspection import inspect_text
from bayesmake.report.canvas import Canvas

NINES = {"N": 30, "y": np.random.default_rng(1).normal(9, 1, 30).tolist()}
SEPARATED = {"N": 20, "x": np.linspace(-1, 1, 20).tolist(), "y": [0] * 10 + [1] * 10}
COIN = {"N": 20, "flip": [1] * 15 + [0] * 5}


def verdicts(program, data, seeds, scratch, **settings):
    inspected = inspect_text((PROGRAMS / f"{program}.stan").read_text()).program
    instances = (Model(inspected, data, seed, scratch).instance() for seed in seeds)
    return [fit(instance, SamplerSettings(**settings), inspected).verdict for instance in instances]


@pytest.mark.parametrize(
    ("program", "data", "allowed", "kind", "variables", "advice", "figure"),
    [
        ("centred", SCHOOLS, {"warn", "fail"}, "funnel", {"tau"}, "non-centred", "ranks"),
        ("modes", NINES, {"fail"}, "modes", {"root"}, "`ordered`", "ranks"),
        ("wide_sum", NINES, {"warn"}, "unidentified", {"a", "b"}, "Remove one", "pairs"),
        ("separated", SEPARATED, {"fail"}, "improper", {"beta"}, "proper prior", "ranks"),
        ("careless", NINES, {"warn"}, "not_finite", {"log_excess", "rarely_invalid"}, "generated quantities", "trace"),
        pytest.param("flat_sum", NINES, {"fail"}, "improper", {"a", "b"}, "identify", "ranks", marks=pytest.mark.slow),
    ],
)
def test_a_bad_model_is_named_for_what_it_is(tmp_path, program, data, allowed, kind, variables, advice, figure):
    # An improper posterior costs the most gradients that a draw can.
    folder = fitted_folder(tmp_path, f"gallery/{program}", data, draws=200 if kind == "improper" else None)
    diagnostics = json.loads((folder / "diagnostics.json").read_bytes())
    first = diagnostics["findings"][0]
    assert diagnostics["verdict"] in allowed
    assert (first["kind"], set(first["variables"])) == (kind, variables)
    assert advice in first["advice"]
    shown = section(diagnosis_of(folder), Canvas(tmp_path))
    assert first["message"] in shown.attention[0]
    assert (tmp_path / "figures" / f"{figure}.png").exists()


def test_slips_in_generated_quantities_are_traced_and_leave_the_posterior_alone(tmp_path):
    folder = fitted_folder(tmp_path, "gallery/careless", NINES)
    diagnostics = diagnosis_of(folder).diagnostics
    undefined, disagreement = diagnostics.findings
    assert "normal_rng: Scale parameter" in undefined.message
    assert "careless.stan" in undefined.message and "line 15" in undefined.message
    assert "`log_lik` disagrees" in disagreement.message
    assert [attempt.verdict for attempt in diagnostics.attempts] == ["pass"]
    table = pd.read_csv(folder / "summary.csv", index_col="variable")
    assert table["mean"].isna().to_dict() == {"mu": False, "log_excess": True, "rarely_invalid": True}


def test_a_model_that_cannot_start_fails_with_the_reason_that_stan_gave(tmp_path):
    message = failure_of(tmp_path, "gallery/no_start", NINES)
    assert message.count("Scale parameter is") == 1
    assert "no_start.stan" in message and "line 13" in message
    assert "inits" in message and "Traceback" not in message


def test_the_advice_for_a_model_that_cannot_start_works(tmp_path):
    folder = fitted_folder(tmp_path, "gallery/no_start", NINES, inits={"spread": 11}, attempts=1)
    table = pd.read_csv(folder / "summary.csv", index_col="variable")
    assert table.loc["mu", "mean"] == pytest.approx(np.mean(NINES["y"]), abs=0.05)


HEALTHY = [("eight_schools", SCHOOLS), ("coin", COIN), ("line", line_data())]


@pytest.mark.long
@pytest.mark.parametrize(("program", "data"), HEALTHY, ids=[program for program, _ in HEALTHY])
def test_a_healthy_model_passes_on_twenty_seeds(tmp_path, program, data):
    assert verdicts(program, data, range(1, 21), tmp_path) == ["pass"] * 20


@pytest.mark.long
def test_separated_modes_are_found_on_twenty_seeds(tmp_path):
    assert verdicts("gallery/modes", NINES, range(1, 21), tmp_path) == ["fail"] * 20


@pytest.mark.slow
def test_no_seed_lets_a_funnel_pass(tmp_path):
    assert "pass" not in verdicts("gallery/centred", SCHOOLS, range(1, 41), tmp_path)


@pytest.mark.slow
def test_starts_where_the_density_explodes_are_replaced(tmp_path):
    errors = np.random.default_rng(1).normal(size=201)
    data = {"N": 200, "y": (errors[1:] + 0.4 * errors[:-1]).tolist()}
    found = verdicts("gallery/moving_average", data, range(1, 9), tmp_path, max_treedepth=5)
    # Beyond theta = 1 the density also has a razor-thin ridge near the peak's height, on which a fit rightly fails.
    assert found.count("pass") >= 6 and "warn" not in found


@pytest.mark.slow
def test_two_thousand_healthy_parameters_pass(tmp_path):
    data = {"J": 2000, "y": np.random.default_rng(1).normal(0, 1.5, 2000).tolist(), "sigma": [1] * 2000}
    assert verdicts("eight_schools", data, [1], tmp_path) == ["pass"]
