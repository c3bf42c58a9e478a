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
    interactions: list[list[str]] = []
    """Each has the columns behind one term of several variables."""
    factors: dict[str, list[str]] = {}
    """This has the levels of each column that is taken as a factor, from the reference on."""

    @property
    def scale(self) -> str:
        """Names the scale of the coefficients, if that is not the outcome's own."""
        return {"identity": "", "logit": "log-odds"}.get(self.link, f"{self.link} scale")

    def reference_of(self, coefficient: str) -> str:
        term = f":{coefficient.partition(' | ')[0].removeprefix('sd(')}"
        return " and ".join(level for factor, level in self.references.items() if f":{factor}[" in term)
