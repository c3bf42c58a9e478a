"""Describes a formula model on its data, for the report."""

from bayesmake.base.result import Result


class PriorInUse(Result):
    parameter: str
    prior: str
    is_default: bool
    note: str = ""


class Regression(Result):
    formula: str
    family: str
    link: str
    outcome: str
    success: str | None
    """This label counts as 1, if a binary outcome has labels."""
    references: dict[str, str]
    """This has the first level of each factor."""
    groups: dict[str, int]
    """This has the number of levels of each grouping."""
    priors: list[PriorInUse]
    ratio: str | None
    """This is what the exponential of a coefficient is called, such as `odds ratio`."""
    ratios: list[str]
    """These coefficients have a ratio. A baseline has none, nor has a polynomial's, which cannot change alone."""
    has_interactions: bool
