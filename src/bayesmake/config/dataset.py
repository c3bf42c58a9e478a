"""Defines an entry under `datasets:`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from bayesmake.config.base import FilePath, Names, Settings, as_list


class DatasetSettings(Settings):
    file: FilePath | None = Field(None, description="The data file, relative to the study folder.")
    values: dict[str, Any] = Field({}, description="Values written in place, instead of or beside a file.")
    object: str | None = Field(None, description="The R object or workbook sheet, when there is a choice.")
    where: str | None = Field(None, description="Keep the rows for which this expression is true.")
    columns: dict[str, str | int | float] = Field({}, description="New columns, each an expression, made in order.")
    missing: Literal["refuse", "drop"] = Field(
        "refuse", description="What to do with rows that lack a value which the model uses."
    )
    split_by: str | None = Field(None, description="Make one dataset, `NAME-level`, for each level of this column.")
    nest_by: str | None = Field(None, description="Turn long rows into group × trial arrays, by this column.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, for a table that leaves it open.")
    separator: str | None = Field(
        None, pattern=r"^[\t -~]$", description="The character between a text table's cells, if it is misjudged."
    )
    encoding: str | None = Field(
        None, description="A text file's encoding, if it is not UTF-8: `cp1252`, `utf-16`, `cp1250`, `gbk`."
    )
    factors: Names = Field([], description="Columns of labels, to be read as they are typed: `007`, `1.10`, `1,2`.")
    summary_rows: int | None = Field(
        None, ge=0, description="How many last rows to leave out, such as totals. With 0, every row is an observation."
    )
    na: Annotated[list[str | int | float] | None, BeforeValidator(as_list)] = Field(
        None, description="Further values that mean missing, such as `-99`. With `[]`, `NA` among words is a category."
    )
    description: str | None = Field(None, description="Your own words on the data, shown in the report.")

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"there is no encoding `{name}`; write one such as `cp1250` or `shift_jis`") from None
        return name

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.file is None and not self.values:
            raise ValueError("a dataset needs `file:` or `values:`")
        return self
