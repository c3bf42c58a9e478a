"""How well does the model predict observations that it has not seen?"""

from dataclasses import dataclass

from bayesmake.base import references
from bayesmake.config.checks import LooSettings
from bayesmake.steps.core import FITTED
from bayesmake.steps.declaration import Check, Method
from bayesmake.steps.settings import Sampling

TOTALS = "loo.json"
POINTWISE = "loo_pointwise.csv"


@dataclass(frozen=True)
class LooInputs(Sampling):
    options: LooSettings


CHECK = Check(
    name="loo",
    rule="cross_validate",
    title="Cross-validation",
    activity="cross-validating",
    place=80,
    word="loo",
    settings=LooInputs,
    reads=FITTED,
    outputs=(TOTALS, POINTWISE),
    cost=3,
    method=Method("Pareto-smoothed importance-sampling leave-one-out cross-validation", references.LOO),
)
