"""Everything that is stored as JSON derives from `Result`."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict


class Result(BaseModel):
    """Its numbers survive a trip through JSON, NaN and infinity too, and a misspelt field is an error."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="constants", defer_build=True)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())
