"""Could data of this design reveal the parameters?"""

from dataclasses import dataclass

from bayesmake.config.checks import RecoverySettings
from bayesmake.steps.core import FITTED
from bayesmake.steps.declaration import Check, Method
from bayesmake.steps.settings import Summarising

TABLE = "recovery.csv"


@dataclass(frozen=True)
class RecoveryInputs(Summarising):
    options: RecoverySettings


CHECK = Check(
    name="recovery",
    rule="check_recovery",
    title="Parameter recovery",
    activity="recovering the parameters of",
    place=100,
    shows_estimates=True,
    word="recovery",
    settings=RecoveryInputs,
    reads=FITTED,
    outputs=(TABLE,),
    cost=2,
    method=Method("recovery of known parameters from simulated data"),
    trusts_draws=False,
)
