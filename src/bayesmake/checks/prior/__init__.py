"""What data do the priors alone predict?"""

from dataclasses import dataclass

from bayesmake.config.checks import PriorSettings
from bayesmake.steps.core import FITTED
from bayesmake.steps.declaration import Check, Method
from bayesmake.steps.settings import Summarising


@dataclass(frozen=True)
class PriorInputs(Summarising):
    options: PriorSettings


CHECK = Check(
    name="prior",
    rule="check_prior",
    title="Prior checks",
    activity="checking the prior of",
    place=40,
    shows_estimates=True,
    word="prior",
    settings=PriorInputs,
    reads=FITTED,
    cost=0.5,
    method=Method("prior predictive simulation"),
    trusts_draws=False,
)
