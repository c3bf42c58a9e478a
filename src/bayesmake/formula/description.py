"""What the report is told of a formula model once it has met its data."""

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
    """The label that counts as 1, if a binary outcome has labels."""
    references: dict[str, str]
    """The first level of each factor."""
    groups: dict[str, int]
    """The number of levels of each grouping."""
    priors: list[PriorInUse]
    ratio: str | None
    """What the exponential of a coefficient is called: `odds ratio`."""
    ratios: list[str]
    """The coefficients that have one: not those that set a baseline, nor a polynomial's, which cannot change alone."""
    has_interactions: bool
