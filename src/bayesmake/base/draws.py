"""Holds draws as CmdStan lays them out, with a column for each scalar."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

Floats = NDArray[np.float64]

_INDEX = re.compile(r"\.(\d+)")


def stan_json(values: Mapping[str, Any]) -> bytes:
    return to_json(values, inf_nan_mode="constants", fallback=lambda array: array.tolist())


def evenly_spaced(total: int, wanted: int, may_repeat: bool = False) -> NDArray[np.intp]:
    """Returns positions among `total`, from first to last. Unless they may repeat, there can be fewer than wanted."""
    return np.linspace(0, total - 1, wanted if may_repeat else min(total, wanted)).round().astype(np.intp)


def variable_of(column: str) -> str:
    """`beta.2.1` belongs to `beta`. A tuple's slots and a complex number's parts stand alone."""
    return _INDEX.sub("", column)


def index_of(column: str) -> tuple[int, ...]:
    """Returns the 1-based index in a column's name."""
    return tuple(map(int, _INDEX.findall(column)))


def declared_name(variable: str) -> str:
    """Returns the name under which the program declares `pair:1`, `z.real` or a column of either."""
    return re.split(r"[.:]", variable, maxsplit=1)[0]


@dataclass(frozen=True)
class Draws:
    columns: list[str]
    values: Floats
    """The axes are chain × draw × column."""
    stats: dict[str, Floats] = field(default_factory=dict)
    """These are the sampler's own columns, such as `divergent__`, each chain × draw."""

    @property
    def count(self) -> int:
        return int(self.values.shape[0] * self.values.shape[1])

    @property
    def pooled(self) -> Floats:
        """Returns the values as draw × column, chain after chain."""
        return self.values.reshape(self.count, len(self.columns))

    @cached_property
    def positions(self) -> dict[str, NDArray[np.intp]]:
        """Maps each variable to an array of its shape that holds the column of each element."""
        members: dict[str, list[int]] = {}
        for position, column in enumerate(self.columns):
            members.setdefault(variable_of(column), []).append(position)
        shaped = {}
        for variable, found in members.items():
            indices = np.array([index_of(self.columns[position]) for position in found], dtype=np.intp)
            grid = np.empty(tuple(indices.max(axis=0)), dtype=np.intp)
            grid[tuple(indices.T - 1)] = found if indices.size else found[0]
            shaped[variable] = grid
        return shaped

    def __getitem__(self, variable: str) -> Floats:
        """Returns a variable's draws as chain × draw × its own shape."""
        return self.values[:, :, self.positions[variable]]

    def numbers_of(self, columns: Iterable[str]) -> list[int]:
        numbers = {column: number for number, column in enumerate(self.columns)}
        return [numbers[column] for column in columns]

    def only(self, declared: Collection[str]) -> "Draws":
        kept = [i for i, column in enumerate(self.columns) if declared_name(column) in declared]
        return Draws([self.columns[i] for i in kept], self.values[:, :, kept], self.stats)

    def thinned(self, most: int) -> "Draws":
        """Keeps at most this many draws, evenly spaced along every chain, and at least one from each."""
        if self.count <= most:
            return self
        kept = self.kept_by_thinning(most)
        return Draws(self.columns, self.values[:, kept], {name: stat[:, kept] for name, stat in self.stats.items()})

    def kept_by_thinning(self, most: int) -> NDArray[np.intp]:
        chains, length = self.values.shape[:2]
        return np.linspace(length - 1, 0, min(max(most // chains, 1), length)).astype(np.intp)[::-1]
