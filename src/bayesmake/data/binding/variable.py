"""Holds a variable of the data block on its way from the dataset to Stan."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayesmake.base.wording import in_expression
from bayesmake.data.account import Coding
from bayesmake.data.dataset import Dataset
from bayesmake.data.syntax import Name, Node, names_in
from bayesmake.data.value import Integers, Value
from bayesmake.program.description import Declaration


@dataclass(eq=False)
class ValueSource:
    """A source is an entry under `data:`, or a name that the program and the dataset share."""

    text: str
    columns: dict[str, Node] = field(default_factory=dict)
    """It holds one expression, or several for a matrix, each under the text that it was written as."""
    constant: Any = None
    is_list: bool = False
    is_written: bool = True

    @property
    def sole_name(self) -> str | None:
        """Gives the column or value, if the source is nothing more than that."""
        node = next(iter(self.columns.values()), None)
        return node.name if isinstance(node, Name) and not self.is_list else None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for node in self.columns.values() for name in names_in(node)))


@dataclass(eq=False)
class Variable:
    declaration: Declaration
    source: ValueSource | None = None
    value: Value | None = None
    layout: Integers | None = None
    """It holds each element's row in the table; it has the value's rank, and broadcasts to its shape."""
    coding: Coding | None = None
    origin: str = ""
    """It tells the report where a value with no source came from."""
    notes: list[str] = field(default_factory=list)
    is_per_group: bool = False
    index: str | None = None
    """It holds the variable that numbers those groups, unless the data are nested."""
    is_from_bounds: bool = False
    failed: bool = False

    @property
    def name(self) -> str:
        return self.declaration.name

    @property
    def held(self) -> Value:
        """Gives the value of a variable that is known to have one."""
        assert self.value is not None
        return self.value

    @property
    def sizes(self) -> list[str]:
        """Stan's JSON gives a complex number an axis of its own."""
        return [*self.declaration.sizes, *["2"] * (self.declaration.base == "complex")]

    @property
    def is_count(self) -> bool:
        return self.declaration.base == "int" and not self.sizes

    @property
    def declared(self) -> str:
        return f"The program declares `{self.declaration.text.rstrip(';')}`."

    @property
    def written(self) -> str:
        """Gives its source, as advice would spell it in an expression."""
        if self.source is None:
            return self.name
        return in_expression(self.source.sole_name) if self.source.sole_name else self.source.text

    @property
    def renumbering(self) -> str:
        return f"To number its groups 1, 2, 3…, write `{self.name}: factor({self.written})` under `data:`."

    @property
    def padding(self) -> np.ndarray:
        return np.broadcast_to(False if self.layout is None else self.layout < 0, self.held.data.shape)

    def indices_among(self, variables: list["Variable"]) -> list["Variable"]:
        """Gives the integers that have this variable as their upper bound."""
        return [each for each in variables if each.declaration.upper == self.name and each.declaration.base == "int"]

    def reshape(self, shape: tuple[int, ...]) -> None:
        """Adds or removes axes of length one."""
        value, old = self.held, self.held.data.shape
        long = iter([value.names_along(axis) for axis, size in enumerate(old) if size != 1])
        short = iter([value.names_along(axis) for axis, size in enumerate(old) if size == 1])
        names = [next(short if size == 1 else long, None) for size in shape]
        if self.layout is not None:
            self.layout = np.broadcast_to(self.layout, old).reshape(shape)
        self.value = replace(value, data=value.data.reshape(shape), names=names, rows=None)

    def subject(self, dataset: Dataset) -> str:
        """Gives what a message calls the value."""
        if self.source is None:
            return f"`{self.name}`"
        text = self.source.sole_name or self.source.text
        own = f"{'column ' * dataset.is_column(text)}`{text}`"
        return own if text == self.name else f"{own}, given for `{self.name}`,"


@dataclass(eq=False)
class Problems:
    """Gathers everything that is wrong, so that the user can mend it in one go."""

    dataset: Dataset
    found: list[str] = field(default_factory=list)

    def add(self, variable: Variable, what: str, advice: str = "") -> None:
        variable.failed = True
        sentence = what if what.endswith(("?", ".")) else f"{what}."
        said = f"{self.dataset.source}: {variable.subject(self.dataset)} {sentence}"
        self.found.append(" ".join(filter(None, [said, variable.declared, advice])))

    def cells(self, variable: Variable, bad: np.ndarray, show: bool = True) -> str:
        return self.dataset.cells(variable.held, bad, show, variable.layout)
