"""Holds the user's names for what Stan knows by number."""

from bayesmake.base.result import Result


class Labels(Result):
    sizes: dict[str, list[str]] = {}
    """For a size such as `J`, it holds the name of each position along it: levels, groups or columns."""
    elements: dict[str, list[str]] = {}
    """For a variable of a formula model, it holds the whole name of each scalar, in row-major order."""
    hidden: list[str] = []
    """These variables only serve the sampler, and are left out of tables and figures."""
    outcomes: dict[str, str] = {}
    """It holds the dataset's name for a variable of the data block: `height` for `y`."""

    @property
    def is_of_formula(self) -> bool:
        return bool(self.elements)

    def of_outcome(self, name: str) -> str:
        return self.outcomes.get(name, name)
