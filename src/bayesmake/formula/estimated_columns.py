"""Lays out `mo(x)` and `mi(x)`, whose columns of the model matrix the program corrects by what it estimates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayesmake.data.value import Floats, Integers
from bayesmake.formula.calls import special_of
from bayesmake.formula.design import Design
from bayesmake.formula.notation import as_data
from bayesmake.formula.parts import Part, Parts
from bayesmake.formula.priors import FormulaPriors, three_digits
from bayesmake.formula.scales import outcome_sd
from bayesmake.formula.special_columns import ranks, with_gaps
from bayesmake.formula.variables import Variables, label

FITTED_ROW = "(fitted row)"
"""This column goes with each copy of a fitted row, so that its gaps keep their estimates."""


@dataclass(frozen=True)
class _Column:
    part: Part
    position: int
    """This is its place in the part's design."""
    x: str


def _columns(function: str, parts: Parts) -> Iterator[_Column]:
    for part in parts.all:
        for position, (variable, _) in part.design.estimated.items():
            if found := special_of(function, variable):
                yield _Column(part, position, found.x)


def _laid_out(
    function: str, columns: list[_Column], parts: Parts, designs: list[Design], places: list[Integers]
) -> dict[str, np.ndarray]:
    """`places` says, for each column and row, where the program finds the correction, counting from 0."""
    numbers = np.array([parts.all.index(each.part) for each in columns])
    values = {
        "columns": len(columns),
        "part": numbers + 1,
        "column": parts.starts[numbers] + [each.position + 1 - each.part.has_thresholds for each in columns],
        "times": [designs[at].estimated[each.position][1] for at, each in zip(numbers, columns, strict=True)],
        "at": np.add(places, 1),
    }
    return {f"{function}_{name}": np.array(value) for name, value in values.items()}


class MonotonicEffects:
    """As in brms, a coefficient is the mean step between levels, and each has shares of its own."""

    def __init__(self, parts: Parts, variables: Variables) -> None:
        self._parts, self._columns = parts, list(_columns("mo", parts))
        self._levels = [ranks(each.x, variables).levels for each in self._columns]

    def names(self) -> dict[str, list[str]]:
        pairs = zip(self._columns, self._levels, strict=True)
        return {"shares": [f"{_keys(each)[0]}[{level}]" for each, levels in pairs for level in levels[1:]]}

    def prior_values(self, priors: FormulaPriors) -> dict[str, np.ndarray]:
        """Under a Dirichlet prior, the shares of what the earlier steps have left are independent betas."""
        steps = [len(levels) - 1 for levels in self._levels]
        alphas = [priors.shares(_keys(each), count) for each, count in zip(self._columns, steps, strict=True)]
        return {
            "steps": np.array(steps),
            "all_steps": np.array(sum(steps)),
            "piece_shape": np.concatenate([each[:-1] for each in alphas]),
            "rest_shape": np.concatenate([each.sum() - each.cumsum()[:-1] for each in alphas]),
        }

    def row_values(self, variables: Variables, designs: list[Design]) -> dict[str, np.ndarray]:
        starts = np.cumsum([0, *map(len, self._levels)])
        places = [start + ranks(each.x, variables).codes for each, start in zip(self._columns, starts, strict=False)]
        return _laid_out("mo", self._columns, self._parts, designs, places)


def _keys(column: _Column) -> list[str]:
    keys, name = column.part.keys, column.part.design.names[column.position]
    return [f"share({keys.prefix}{name})", *keys.of(f"share({name})", "share")]


class EstimatedGaps:
    """Each missing value is a parameter, with the normal distribution that its predictor's own formula gives it."""

    def __init__(self, parts: Parts, variables: Variables) -> None:
        self._parts, self._columns, self._rows = parts, list(_columns("mi", parts)), variables.dataset.row_numbers
        values, self._fillers = zip(*(with_gaps(x, variables) for x in parts.of_gaps), strict=True)
        self._values: Floats = np.array(values)
        """The axes are predictor × fitted row."""
        self._is_gap = np.isnan(self._values)
        self._sds = np.array([outcome_sd(part.problem) for part in parts.of_gaps.values()])

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(map(label, self._parts.of_gaps), self._is_gap.sum(axis=1).tolist(), strict=True))

    def names(self) -> dict[str, list[str]]:
        names = list(self.counts)
        return {
            "gap_sds": [f"sigma({name})" for name in names],
            "imputed": [f"missing({names[at]})[row {self._rows[row]}]" for at, row in np.argwhere(self._is_gap)],
        }

    def prior_values(self, priors: FormulaPriors) -> dict[str, np.ndarray]:
        chosen = [
            priors.positive([name], f"normal(0, {three_digits(part.scale.width)})", f"residual sd of {label(x)}")
            for name, (x, part) in zip(self.names()["gap_sds"], self._parts.of_gaps.items(), strict=True)
        ]
        return as_data("gap_sds", chosen)

    def row_values(self, variables: Variables, designs: list[Design]) -> dict[str, np.ndarray]:
        is_new, is_gap = variables.memory.frozen, self._is_gap
        fitted = np.arange(variables.count) * (not is_new)
        if FITTED_ROW in variables.dataset:
            fitted = variables.dataset[FITTED_ROW].data.astype(int)
        numbers = dict(zip(self._parts.of_gaps, is_gap.cumsum().reshape(is_gap.shape)[:, fitted], strict=True))
        places = [numbers[each.x] * np.isnan(with_gaps(each.x, variables)[0]) for each in self._columns]
        owners = np.nonzero(is_gap)[0]
        values = {
            "I": len(is_gap),
            "N_known": (~is_gap).sum(),
            "N_gaps": is_gap.sum(),
            "known": self._values[~is_gap],
            "known_of": np.nonzero(~is_gap)[0] + 1,
            "gap_of": owners + 1,
            # With other rows than the fitted ones, the predictors' own model is never evaluated.
            "known_at": np.flatnonzero(~is_gap) * (not is_new) + 1,
            "gap_at": np.flatnonzero(is_gap) * (not is_new) + 1,
            "filler": np.array(self._fillers)[owners],
            "gap_unit": self._sds[owners],
        }
        laid_out = _laid_out("mi", self._columns, self._parts, designs, places)
        return laid_out | {name: np.array(value) for name, value in values.items()}
