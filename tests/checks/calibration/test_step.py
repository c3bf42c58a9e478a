"""Calibration of CmdStan itself, as it is and with faults put in."""

import json

import numpy as np
import pytest
from evaluation_cases import FILES, folder_of, herd_data, read_json, section_of
from studies import run_study, write_study

from bayesmake.base.draws import Draws
from bayesmake.checks import calibration
from bayesmake.checks.calibration import simulations as calibration_batch
from bayesmake.engine.fitting import refit

COIN = {"stan": "coin.stan", "datasets": ["flips"]}


def calibrate(folder, model, simulations, cores=1):
    config = {
        "checks": ["calibration"],
        "datasets": {"flips": {"values": {"flip": [0, 1] * 15}}, "herds": {"file": "herds.csv"}},
        "sampler": {"draws": 200, "warmup": 150, "attempts": 1},
        "models": {"model": model | {"calibration": {"simulations": simulations}}},
    }
    run_study(write_study(folder, config, FILES | {"herds.csv": herd_data()}), ("calibration",), cores=cores)
    return read_json(folder, "model", "calibration.json"), section_of(folder, "model", "calibration")


def failing(result):
    return {quantity["name"]: quantity["shape"] for quantity in result["quantities"] if not quantity["calibrated"]}


@pytest.mark.long
def test_the_sampler_passes_although_some_data_break_a_bound(tmp_path):
    result, section = calibrate(tmp_path, {"stan": "herds.stan", "datasets": ["herds"]}, 50)
    assert (result["verdict"], result["fitted"], len(result["quantities"])) == ("pass", 50, 13)
    assert result["out_of_bounds"] == result["datasets"] - 50 > 0
    assert section.attention == []
    assert "Over 50 datasets" in section.lead[0]
    assert f"Of {result['datasets']} simulated datasets, {result['out_of_bounds']} broke" in section.lead[1]


def test_a_biased_sampler_fails(tmp_path, monkeypatch):
    honest = calibration_batch.posterior_of

    def biased(model, fit):
        draws, converged = honest(model, fit)
        return Draws(draws.columns, draws.values**0.7), converged

    monkeypatch.setattr(calibration_batch, "posterior_of", biased)
    result, section = calibrate(tmp_path, COIN, 30)
    assert (result["verdict"], failing(result)["theta"]) == ("fail", "too high")
    assert "`theta`" in section.attention[0]


def test_a_sampler_that_ignores_the_data_fails(tmp_path, monkeypatch):
    def deaf(model, fit):
        return refit(
            model.instance("prior"), fit.job.settings.sampler.model_copy(update={"chains": 1}), fit.program
        ), True

    monkeypatch.setattr(calibration_batch, "posterior_of", deaf)
    result, _ = calibrate(tmp_path, COIN, 30)
    assert (result["verdict"], list(failing(result))) == ("fail", ["log-likelihood"])


def test_batches_and_cores_do_not_change_the_ranks(tmp_path, monkeypatch):
    def ranks(name, per_batch, cores):
        monkeypatch.setattr(calibration, "_SIMULATIONS_PER_BATCH", per_batch)
        calibrate(tmp_path / name, COIN, 10, cores)
        files = list(folder_of(tmp_path / name, "model").glob("calibration/batch-*"))
        assert len(files) == np.ceil(10 / per_batch)
        return {
            each["number"]: each["ranks"] for file in files for each in json.loads(file.read_bytes())["simulations"]
        }

    assert ranks("whole", 10, cores=1) == ranks("split", 4, cores=2)
