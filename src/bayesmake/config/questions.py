"""Defines what a user may ask of a fitted model: effects, hypotheses and plots."""

from datetime import date, datetime
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from bayesmake.config.base import Names, Settings

GroupEffects = Literal["observed", "typical", "new"]
Level = Annotated[bool | float | str, BeforeValidator(lambda v: v.isoformat() if isinstance(v, date | datetime) else v)]


class EffectSettings(Settings, serialize_by_alias=True):
    of: str = Field(description="The column of the file that is set to two values in every fitted row.")
    start: Level | None = Field(
        None, alias="from", description="The first value: by default the lower quartile, or the reference level."
    )
    to: Level | None = Field(None, description="The second: by default the upper quartile, or each other level.")
    by: str | None = Field(None, description="A column within each of whose levels the effect is averaged.")
    at: dict[str, Level] = Field({}, description="Values that other columns are given in every row.")
    groups: GroupEffects = Field(
        "observed",
        description="Each row keeps its group's effects, or all are zero, or fresh groups are averaged over.",
    )

    @model_validator(mode="after")
    def _gives_each_column_one_part(self) -> Self:
        names = [self.of, *filter(None, [self.by]), *self.at]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"`{repeated[0]}` can be only one of `of`, `by` and `at`")
        return self


class PlotSettings(Settings):
    y: Names = Field(min_length=1, description="Vectors of the program, each drawn as a band.")
    x: str | None = Field(None, description="The data variable that they run along; by default their position.")
