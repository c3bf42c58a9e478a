"""Reads the normal distribution of each group's parameters from the slope of the program's own log prior.

The slope of a normal log density is linear, so a few evaluations give its centre and precision, however the program
spells it: centred or not, with group-level predictors, correlated, or with an offset and a multiplier.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesmake.base.draws import Draws, Floats, evenly_spaced
from bayesmake.base.errors import NotApplicable
from bayesmake.base.wording import quoted
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.model import Model
from bayesmake.engine.observations import Ints
from bayesmake.engine.starts import unconstrained_size

type Scores = Mapping[str, Floats]
"""For each variable, these are draw × group × effect values that are standard normal under its prior."""

_TRIALS = 20


@dataclass(frozen=True)
class _Variable:
    columns: Ints
    """These place each group × effect among the columns of the draws."""
    slopes: Ints
    """These place them in Stan's gradient, which has another order."""
    is_positive: bool
    has_multiplier: bool

    def unbounded(self, values: Floats) -> Floats:
        return np.log(values[:, self.columns]) if self.is_positive else values[:, self.columns]


class GroupPrior:
    def __init__(self, model: Model, draws: Draws, group_axes: Mapping[str, int]) -> None:
        """`group_axes` has each parameter that varies by group, with the axis that runs along the groups."""
        self._model, self._draws = model, draws.only(model.program.parameter_names)
        # The slope would include a child's density, and so describe the fitted groups and not new ones.
        if parents := [name for own in model.program.prior_parents.values() for name in own if name in group_axes]:
            raise _not_normal(parents[:1])
        self._variables = {name: self._variable(name, axis) for name, axis in group_axes.items()}
        self._fitted = {name: each.unbounded(self._draws.pooled) for name, each in self._variables.items()}
        self._centres: dict[str, Floats] = {}
        self._roots: dict[str, Floats] = {}
        """Each is the lower Cholesky factor of a precision, for every draw and group."""
        try:
            with np.errstate(all="ignore"):
                is_normal = self._learn()
        except (StanError, np.linalg.LinAlgError):
            is_normal = False
        if not is_normal:
            raise _not_normal(list(group_axes))

    @property
    def fitted_scores(self) -> Scores:
        return {
            name: np.vecmat(values - self._centres[name], self._roots[name]) for name, values in self._fitted.items()
        }

    def at(self, scores: Scores) -> Draws:
        """Returns the draws of the parameters, with the groups' own put at these scores."""
        moves = {name: np.linalg.solve(root.mT, scores[name][..., None])[..., 0] for name, root in self._roots.items()}
        return self._with({name: self._centres[name] + move for name, move in moves.items()})

    def _variable(self, name: str, axis: int) -> _Variable:
        program, grid = self._model.program, self._draws.positions[name]
        names = [each.name for each in program.parameters]
        declared = program.parameters[names.index(name)]
        if not declared.is_elementwise or declared.upper or declared.lower not in (None, "0"):
            raise _not_normal([name])
        order = unconstrained_size(self._draws.only(names[: names.index(name)]), program) + np.arange(grid.size)
        order = order.reshape(grid.mT.shape).mT if declared.kind == "matrix" else order.reshape(grid.shape)
        columns, slopes = (np.moveaxis(each, axis, 0).reshape(grid.shape[axis], -1) for each in (grid, order))
        return _Variable(columns, slopes, declared.lower == "0", "multiplier=" in declared.text)

    def _with(self, unbounded: Mapping[str, Floats]) -> Draws:
        values = self._draws.pooled.copy()
        for name, new in unbounded.items():
            values[:, self._variables[name].columns] = np.exp(new) if self._variables[name].is_positive else new
        return Draws(self._draws.columns, values.reshape(self._draws.values.shape))

    def _learn(self) -> bool:
        """Finds the centres and precisions, and tells whether they give the program's own density elsewhere."""
        fitted, prior_slope = self._fitted, self._model.prior_slope
        height, slope = prior_slope(self._draws)
        steps = {name: (np.ptp(values) or 1) / 10 for name, values in fitted.items()}
        falls = []
        for effect in range(max(values.shape[2] for values in fitted.values())):
            moved = {name: each + steps[name] * (np.arange(each.shape[2]) == effect) for name, each in fitted.items()}
            falls.append(slope - prior_slope(self._with(moved))[1])
        for name, variable in self._variables.items():
            own, width = slope[:, variable.slopes], fitted[name].shape[2]
            precision = np.stack([fall[:, variable.slopes] for fall in falls[:width]], axis=-1) / steps[name]
            to_centre = np.linalg.solve(precision, own[..., None])[..., 0]
            self._centres[name] = fitted[name] + to_centre
            if variable.has_multiplier:
                # A multiplier scales the slope, but not the rise from the fitted values to the centre.
                rise = prior_slope(self._with({name: self._centres[name]}))[0] - height
                precision *= (2 * rise / (own * to_centre).sum(axis=(1, 2)))[:, None, None, None]
            self._roots[name] = np.linalg.cholesky(precision)
        random, before, few = np.random.default_rng(0), self.fitted_scores, evenly_spaced(len(height), _TRIALS)
        trial = {name: random.standard_normal(each.shape) for name, each in before.items()}
        expected = height + sum((before[name] ** 2 - trial[name] ** 2).sum(axis=(1, 2)) / 2 for name in trial)
        found = prior_slope(Draws(self._draws.columns, self.at(trial).pooled[None, few]))[0]
        return bool(np.allclose(found, expected[few], rtol=1e-7, atol=1e-4))


def _not_normal(names: list[str]) -> NotApplicable:
    return NotApplicable(
        f"Other groups than the fitted ones cannot be drawn, since the prior of {quoted(names)} is not one normal, "
        "lognormal or multivariate normal for each group."
    )
