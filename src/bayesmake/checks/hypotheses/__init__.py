"""How probable is each of the user's statements about the estimates and effects?"""

from dataclasses import dataclass

from bayesmake.checks.effects import CHECK as EFFECTS
from bayesmake.config.questions import EffectSettings
from bayesmake.steps.core import FITTED
from bayesmake.steps.declaration import ALL_FILES, Check
from bayesmake.steps.settings import Summarising

TABLE = "hypotheses.csv"


@dataclass(frozen=True)
class HypothesisInputs(Summarising):
    hypotheses: dict[str, str]
    effects: dict[str, EffectSettings] | None


CHECK = Check(
    name="hypotheses",
    rule="weigh_hypotheses",
    title="Hypotheses",
    activity="weighing the hypotheses of",
    place=55,
    shows_estimates=True,
    settings=HypothesisInputs,
    reads={**FITTED, EFFECTS: ALL_FILES},
    outputs=(TABLE,),
    parts=lambda model, chains: {"": None} if model.hypotheses else {},
    needs_stan=False,
)
