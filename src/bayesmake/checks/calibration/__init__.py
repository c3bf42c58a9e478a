"""Is the posterior computed correctly?"""

from dataclasses import dataclass

from bayesmake.base import references
from bayesmake.config.checks import CalibrationSettings
from bayesmake.config.study import ModelSettings
from bayesmake.steps.core import BOUND, COMPILE
from bayesmake.steps.declaration import ALL_FILES, Check, Method, Step
from bayesmake.steps.settings import Sampling

VERDICT = "calibration.json"
BATCH = "calibration/batch-{part}.json"
_SIMULATIONS_PER_BATCH = 25


@dataclass(frozen=True)
class CalibrationInputs:
    options: CalibrationSettings


@dataclass(frozen=True)
class BatchInputs(Sampling):
    part: list[int]
    """These are the numbers of the batch's simulations."""


def _batches(model: ModelSettings, chains: int) -> dict[str, list[int]]:
    numbers = list(range(model.calibration.simulations))
    return {str(first): numbers[first : first + _SIMULATIONS_PER_BATCH] for first in numbers[::_SIMULATIONS_PER_BATCH]}


SIMULATE = Step(
    name="calibration_batch",
    rule="simulate_calibration",
    title="Simulation-based calibration",
    activity="calibrating",
    module="bayesmake.checks.calibration.simulations",
    settings=BatchInputs,
    reads={**BOUND, COMPILE: ALL_FILES},
    outputs=(BATCH,),
    parts=_batches,
    cost=15,
    is_announced=True,
)
CHECK = Check(
    name="calibration",
    rule="check_calibration",
    title="Simulation-based calibration",
    activity="judging the calibration of",
    place=110,
    word="calibration",
    settings=CalibrationInputs,
    reads={**BOUND, SIMULATE: ALL_FILES},
    outputs=(VERDICT,),
    needs_stan=False,
    method=Method("simulation-based calibration", references.CALIBRATION),
    trusts_draws=False,
)
