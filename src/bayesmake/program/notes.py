"""Holds what the report says of a program. Unlike its description, this names the user's files and lines."""

import re
from typing import Literal, get_args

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
    """This sentence says what is left out, and why."""
    advice: str
    """This sentence says what to add by hand."""
    may_be_searched: bool = False
    """If true, the checks may find their replicates without it."""


SlipKind = Literal[
    "repeated_likelihood",
    "no_likelihood",
    "unset",
    "repeated_prior",
    "integer_division",
    "no_jacobian",
    "two_priors",
    "missing_bound",
    "unused_parameter",
    "unused_data",
]
"""The gravest come first."""


class Slip(Result):
    """A slip is something that Stan accepts, and that the author is unlikely to have meant."""

    kind: SlipKind
    place: Place | None
    problem: str
    advice: str

    @property
    def rank(self) -> int:
        return get_args(SlipKind).index(self.kind)

    @property
    def spoils_the_fit(self) -> bool:
        return self.kind in ("repeated_likelihood", "no_likelihood")

    @property
    def located(self) -> str:
        return f"{self.problem.removesuffix('.')} ({self.place})." if self.place else self.problem

    def __str__(self) -> str:
        return f"{self.located} {self.advice}"


class StatementNote(Result):
    """This describes a `~` or `target +=` statement."""

    role: Literal["prior", "likelihood", "unknown"]
    left: str | None
    distribution: str | None
    """This and `left` are None for a bare `target +=`."""
    arguments: list[str]
    lower: str | None = None
    upper: str | None = None
    variable: str | None
    """This is the outcome or parameter that it is about."""
    conditions: list[str] = []
    """These are the conditions of the `if` statements around it, as Stan text."""
    loops: list[tuple[str, str, str]] = []
    """These are the variable, start and end of the `for` loops around it."""
    text: str
    place: Place | None


class Definition(Result):
    """A definition is an assignment in `transformed parameters` or the model block."""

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
    """These are its sizes, outermost first. Nodes that share a size share a plate."""
    discrete: bool = False
    distribution: str | None = None


class Notes(Result):
    converted: bool = False
    """If true, the program was in the syntax from before Stan 2.33."""
    obstacles: list[Obstacle] = []
    slips: list[Slip] = []
    suggestions: list[str] = []
    statements: list[StatementNote] = []
    definitions: list[Definition] = []
    nodes: list[DiagramNode] = []
    edges: list[tuple[str, str]] = []
    """Each goes from parent to child."""
    places: dict[int, Place] = {}
    """This has the user's line behind each line of the derived program that has one."""

    def explain(self, message: str) -> str:
        """Turns the derived program's positions in a message from Stan into the user's own."""

        def located(found: re.Match[str]) -> str:
            place = self.places.get(int(found[1]))
            return f"in {place}" if place else f"in derived.stan, line {found[1]}"

        position = r"in '[^']*derived\.stan', line (\d+), column \d+ to (?:line \d+, )?column \d+"
        # A constraint is checked on our copy of a generated quantity, which is the one element of an array.
        message = re.sub(r"\bb+m_own_(\w+)\[1\]", r"\1", message).replace("derived_model_namespace::write_array: ", "")
        return re.sub(position, located, message)
