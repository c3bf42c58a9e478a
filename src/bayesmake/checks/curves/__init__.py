"""How does each outcome change along each predictor?"""

from bayesmake.steps.core import CONVERT, FITTED
from bayesmake.steps.declaration import ALL_FILES, Check
from bayesmake.steps.settings import Evaluating

CHECK = Check(
    name="curves",
    rule="fit_curves",
    title="Fitted curves",
    activity="finding the curves of",
    place=70,
    word="posterior",
    settings=Evaluating,
    reads={**FITTED, CONVERT: ALL_FILES},
)
