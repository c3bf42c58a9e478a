"""Describes a formula model on its data, for the report."""

from bayesmake.base.result import Result


class PriorInUse(Result):
    parameter: str
    prior: str
    is_default: bool
    note: str = ""


class FurtherPart(Result):
    """This describes the linear predictor of one of the family's other parameters, or of a predictor with gaps."""

    name: str
    link: str
    ratio: str | None = None
    meaning: str = ""
    """This clause says what the ratio multiplies."""
    gaps: int | None = None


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
    """These coefficients have a ratio."""
    has_interactions: bool
    interactions: list[list[str]] = []
    """Each has the columns behind one term of several variables."""
    factors: dict[str, list[str]] = {}
    """This has the levels of each column that is taken as a factor, from the reference on."""
    meaning: str = ""
    """This clause says what the ratio multiplies."""
    further_formulas: list[str] = []
    further: list[FurtherPart] = []
    columns: list[str] = []
    """A `.` in a formula stands for these."""
    monotonic: list[str] = []
    """These columns are under `mo()`."""
    censored: dict[str, int] = {}
    """This counts the censored rows, by side."""
    cases: int | None = None
    """If the weights are counts, the rows stand for this many cases."""

    @property
    def scale(self) -> str:
        """Names the scale of the mean's coefficients, if that is not the outcome's own."""
        return _scale("log" if self.family.endswith("lognormal") else self.link)

    def part_of(self, estimate: str) -> FurtherPart | None:
        """Returns None for a coefficient, sd or effect that belongs to the mean."""
        return next((each for each in self.further if estimate.removeprefix("sd(").startswith(f"{each.name} ~ ")), None)

    def is_about_gaps(self, estimate: str) -> bool:
        """Tells whether it belongs to the model of a predictor with gaps, and not to the outcome's."""
        starts = ("{} ~ ", "sd({} ~ ", "cor({} ~ ", "share({} ~ ", "sigma({})", "missing({})")
        names = [each.name for each in self.further if each.gaps is not None]
        return estimate.startswith(tuple(start.format(name) for name in names for start in starts))

    def scale_of(self, estimate: str) -> str:
        return _scale(part.link) if (part := self.part_of(estimate)) else self.scale

    def reference_of(self, coefficient: str) -> str:
        term = f":{coefficient.partition(' | ')[0].removeprefix('sd(').rpartition(' ~ ')[2]}"
        return " and ".join(level for factor, level in self.references.items() if f":{factor}[" in term)


def _scale(link: str) -> str:
    return {"identity": "", "logit": "log-odds"}.get(link, f"{link} scale")
