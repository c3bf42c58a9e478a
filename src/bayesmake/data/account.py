"""Describes the data that a fit was given, for the report."""

from typing import Any

from bayesmake.base.result import Result
from bayesmake.data.dataset import History


class Coding(Result):
    """A coding holds the numbers that stand for the levels of a factor."""

    variable: str
    source: str
    levels: list[str]
    codes: list[int]
    counts: list[int] = []
    are_own_numbers: bool = False
    """The file has these numbers, and the levels are their labels."""


class BoundVariable(Result):
    variable: str
    declaration: str
    source: str
    shape: list[int]
    value: float | None = None
    """Only a scalar has this."""


class Nesting(Result):
    column: str
    groups: int
    fewest: int
    most: int
    padded: list[str]


class Account(Result):
    dataset: str = ""
    history: History = History()
    rows_offered: int | None = None
    """It holds the dataset's rows, before any were dropped for missing values."""
    rows_used: int | None = None
    missing: dict[str, int] = {}
    """It holds the number of missing values in each column that the model uses, before rows were dropped."""
    entries: list[BoundVariable] = []
    codings: list[Coding] = []
    nesting: Nesting | None = None
    notes: list[str] = []
    warnings: list[str] = []
    """The author should look at these, though the model can be fitted."""
    extras: dict[str, Any] = {}
    """It holds what a formula model adds."""
