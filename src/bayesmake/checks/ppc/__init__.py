"""Could the fitted model have made these data?"""

from dataclasses import dataclass

from bayesmake.base import references
from bayesmake.config.checks import PosteriorSettings
from bayesmake.steps.core import FITTED
from bayesmake.steps.declaration import Check, Method
from bayesmake.steps.settings import Summarising


@dataclass(frozen=True)
class PpcInputs(Summarising):
    options: PosteriorSettings


CHECK = Check(
    name="ppc",
    rule="check_posterior",
    title="Posterior predictive checks",
    activity="checking the predictions of",
    place=60,
    word="posterior",
    settings=PpcInputs,
    reads=FITTED,
    method=Method("posterior predictive checks", references.PREDICTIVE_CHECKS),
)
