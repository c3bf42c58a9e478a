"""Every part of the config builds on these types."""

import os
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict


class Settings(BaseModel):
    """This is a block of the config. Each field's description is its entry in the reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def as_list(value: Any) -> Any:
    """People write `by: male` as readily as `by: [male]`."""
    return value if isinstance(value, list | tuple) or value is None else [value]


FilePath = Annotated[str, AfterValidator(os.path.expanduser)]
"""A path is relative to the study folder, or starts with `/` or `~`."""

Names = Annotated[list[str], BeforeValidator(as_list)]
