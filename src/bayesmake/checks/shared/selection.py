"""Chooses the scalars that a costly check looks at."""

from dataclasses import dataclass

from bayesmake.base.draws import Draws, Floats, evenly_spaced, variable_of
from bayesmake.data.labels import Labels
from bayesmake.program.description import Program
from bayesmake.steps.names import reported


@dataclass(frozen=True)
class Selection:
    columns: list[str]
    names: list[str]
    unexamined: int

    def of(self, draws: Draws) -> Floats:
        """Returns the chosen scalars as chain × draw × scalar."""
        return draws.values.take(draws.numbers_of(self.columns), axis=2)


def select(draws: Draws, program: Program, labels: Labels, most: int) -> Selection:
    """Chooses the reported scalars or, if they are too many, small variables whole and a spread of each large one."""
    names = reported(draws, program, labels)
    by_variable: dict[str, list[str]] = {}
    for column in names:
        by_variable.setdefault(variable_of(column), []).append(column)
    chosen: set[str] = set()
    for done, columns in enumerate(sorted(by_variable.values(), key=len)):
        share = min(max((most - len(chosen)) // (len(by_variable) - done), 1), len(columns))
        chosen.update(columns[place] for place in evenly_spaced(len(columns), share))
    kept = [column for column in names if column in chosen]
    return Selection(kept, [names[column] for column in kept], len(names) - len(kept))
