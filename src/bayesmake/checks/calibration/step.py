"""Gathers the batches of simulations into a verdict."""

from typing import Any

from bayesmake.checks.calibration import BATCH, VERDICT, CalibrationInputs
from bayesmake.checks.calibration.arithmetic import Batch, calibrate
from bayesmake.steps.job import Job

_FOR_THE_FIGURE: dict[str, Any] = {"grid": True, "lower": True, "upper": True, "quantities": {"__all__": {"excess"}}}


def run(job: Job[CalibrationInputs]) -> None:
    wanted = job.settings.options.simulations
    batches, following = [], 0
    while following < wanted:
        batches.append(Batch.load(job.fit / BATCH.format(part=following)))
        following += len(batches[-1].simulations)
    result = calibrate(batches)
    text = result.model_dump_json(indent=2, exclude=_FOR_THE_FIGURE)
    job.output(VERDICT).write_text(text + "\n", encoding="utf-8")
    job.save_details(result)
