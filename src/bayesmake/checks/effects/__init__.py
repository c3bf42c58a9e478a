"""How much does each predictor change the outcome, in the outcome's own units?"""

from dataclasses import dataclass

from bayesmake.config.questions import EffectSettings
from bayesmake.steps.core import CONVERT, FITTED
from bayesmake.steps.declaration import ALL_FILES, Check
from bayesmake.steps.settings import Evaluating

TABLE = "effects.csv"
DRAWS = "effects.nc"


@dataclass(frozen=True)
class EffectInputs(Evaluating):
    effects: dict[str, EffectSettings] | None


CHECK = Check(
    name="effects",
    rule="estimate_effects",
    title="Effects",
    activity="finding the effects in",
    place=54,
    settings=EffectInputs,
    reads={**FITTED, CONVERT: ALL_FILES},
    outputs=(TABLE,),
    extras=(DRAWS,),
    parts=lambda model, chains: {} if model.effects == {} else {"": None},
)
