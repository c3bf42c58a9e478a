"""What the report says of a program. Unlike its description, this names the user's files and lines."""

import re
from typing import Literal

from bayesmake.base.result import Result


class Place(Result, frozen=True):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


class Obstacle(Result):
    place: Place | None
    statement: str
    problem: str
    """A sentence: what is left out, and why."""
    advice: str
    """A sentence: what to add by hand."""


class StatementNote(Result):
    """A `~` or `target +=` statement."""

    role: Literal["prior", "likelihood", "unknown"]
    left: str | None
    distribution: str | None
    """None for a bare `target +=`, as is `left`."""
    arguments: list[str]
    lower: str | None = None
    upper: str | None = None
    variable: str | None
    """The outcome or parameter that it is about."""
    conditions: list[str] = []
    """The conditions of the `if` statements around it, as Stan text."""
    loops: list[tuple[str, str, str]] = []
    """The variable, start and end of the `for` loops around it."""
    text: str
    place: Place | None


class Definition(Result):
    """An assignment in `transformed parameters` or the model block."""

    left: str
    operator: str
    right: str
    conditions: list[str] = []
    loops: list[tuple[str, str, str]] = []
    place: Place | None


class DiagramNode(Result):
    name: str
    kind: Literal["parameter", "transformed", "outcome", "data"]
    plates: list[str]
    """Its sizes, outermost first. Nodes that share a size share a plate."""
    discrete: bool = False
    distribution: str | None = None


class Notes(Result):
    converted: bool = False
    """Whether the program was in the syntax from before Stan 2.33."""
    obstacles: list[Obstacle] = []
    suggestions: list[str] = []
    statements: list[StatementNote] = []
    definitions: list[Definition] = []
    nodes: list[DiagramNode] = []
    edges: list[tuple[str, str]] = []
    """From parent to child."""
    places: dict[int, Place] = {}
    """The user's line behind each line of the derived program that has one."""

    def explain(self, message: str) -> str:
        """Stan's message, with positions in the derived program turned into the user's own."""

        def located(found: re.Match[str]) -> str:
            place = self.places.get(int(found[1]))
            return f"in {place}" if place else f"in derived.stan, line {found[1]}"

        position = r"in '[^']*derived\.stan', line (\d+), column \d+ to (?:line \d+, )?column \d+"
        # A constraint is checked on our copy of a generated quantity, which is the one element of an array.
        message = re.sub(r"\bb+m_own_(\w+)\[1\]", r"\1", message).replace("derived_model_namespace::write_array: ", "")
        return re.sub(position, located, message)
