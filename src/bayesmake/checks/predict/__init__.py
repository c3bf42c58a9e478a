"""What does the fitted model predict for new rows?"""

from dataclasses import dataclass

from bayesmake.config.dataset import DatasetSettings
from bayesmake.steps.core import CONVERT, FITTED
from bayesmake.steps.declaration import ALL_FILES, Check
from bayesmake.steps.settings import Evaluating

TABLE = "predictions/{}.csv"
DRAWS = "predictions/{}.nc"


@dataclass(frozen=True)
class PredictInputs(Evaluating):
    new: dict[str, tuple[str, DatasetSettings]]
    """These are the datasets of new rows, each with its entry in the config and that entry's settings."""


CHECK = Check(
    name="predict",
    rule="predict_new_data",
    title="Predictions",
    activity="predicting from",
    place=130,
    settings=PredictInputs,
    reads={**FITTED, CONVERT: ALL_FILES},
    reads_new_rows=True,
    extras=(TABLE.format("*"), DRAWS.format("*")),
    parts=lambda model, chains: {"": None} if model.predict else {},
)
