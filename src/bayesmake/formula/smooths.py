"""Lays out the penalised part of `s(x)`: a thin plate spline, written as normal effects with an unknown sd."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import block_diag, null_space

from bayesmake.base.draws import evenly_spaced
from bayesmake.data.value import BadValue, Floats
from bayesmake.formula.calls import USUAL_BASIS, Special, special_of
from bayesmake.formula.notation import as_data
from bayesmake.formula.parts import Part
from bayesmake.formula.priors import FormulaPriors, three_digits
from bayesmake.formula.special_columns import curve_multipliers
from bayesmake.formula.variables import Variables, errors_in

_MOST_KNOTS = 500
_NEGLIGIBLE = 1e-13


class ThinPlate:
    """This is Wood's (2003) basis of low rank, less its straight line.

    The penalty is the sum of the squared coefficients. Standard normal ones give a curve whose mean square is 1.
    """

    def __init__(self, x: Floats, size: int) -> None:
        distinct = np.unique(x)
        self._ends = distinct[0], distinct[-1]
        knots = np.unique(self._scaled(distinct[evenly_spaced(len(distinct), _MOST_KNOTS)]).round(7))
        kernel = np.abs(knots[:, None] - knots) ** 3
        values, vectors = np.linalg.eigh(kernel)
        leading = vectors[:, np.argsort(-np.abs(values))[:size]]
        bent = leading @ null_space(np.vander(knots, 2).T @ leading)
        penalties, turn = np.linalg.eigh(bent.T @ kernel @ bent)
        kept = penalties > _NEGLIGIBLE * penalties.max()
        heights = kernel @ bent @ turn[:, kept] / np.sqrt(penalties[kept])
        # In one dimension such a function is the natural cubic spline through its heights at the knots.
        at_rows, line = CubicSpline(knots, heights, bc_type="natural")(self._scaled(x)), np.vander(self._scaled(x), 2)
        slopes = np.linalg.lstsq(line, at_rows)[0]
        size_of_curve = np.linalg.norm(at_rows - line @ slopes) / np.sqrt(len(x))
        self._spline = CubicSpline(knots, (heights - np.vander(knots, 2) @ slopes) / size_of_curve, bc_type="natural")

    def _scaled(self, x: Floats) -> Floats:
        return (x - self._ends[0]) / (self._ends[1] - self._ends[0])

    def __call__(self, x: Floats) -> Floats:
        """Beyond the training rows, each function goes on as a straight line."""
        within = self._scaled(x).clip(self._spline.x[0], self._spline.x[-1])
        return self._spline(within) + self._spline(within, 1) * (self._scaled(x) - within)[:, None]


@dataclass(frozen=True)
class _Curve:
    part: Part
    term: str
    smooth: Special
    level: str
    basis: ThinPlate
    width: float
    turn: Floats
    """This rotates the basis so that the data speak of each coefficient apart. It leaves the prior as it is."""
    information: Floats

    @property
    def name(self) -> str:
        return f"sd({self.part.keys.prefix}{self.term}{f'[{self.level}]' * bool(self.level)})"

    def columns(self, variables: Variables) -> Floats:
        multiplier = curve_multipliers(self.smooth, variables)[self.level]
        return self.basis(variables.vector(self.smooth.x)) @ self.turn * multiplier[:, None]


class Smooths:
    def __init__(self, parts: list[Part], variables: Variables) -> None:
        self._parts = parts
        self._curves = [curve for part in parts for curve in _turned(_curves_of(part, variables), variables)]

    def names(self) -> dict[str, list[str]]:
        return {"wiggle_sds": [each.name for each in self._curves]}

    def prior_values(self, priors: FormulaPriors) -> dict[str, np.ndarray]:
        chosen = [
            priors.positive(
                [each.name, f"sd({each.part.keys.prefix}{each.term})", *each.part.keys.of(f"sd({each.term})", "sds")],
                f"student_t(3, 0, {three_digits(each.width)})",
                "how far the curve strays from a straight line",
            )
            for each in self._curves
        ]
        return as_data("wiggle_sds", chosen)

    def row_values(self, variables: Variables) -> dict[str, np.ndarray]:
        sizes = np.array([len(each.turn) for each in self._curves])
        values = {
            "S": len(sizes),
            "B": sizes.sum(),
            "basis": np.hstack([each.columns(variables) for each in self._curves]),
            "smooth": np.repeat(np.arange(len(sizes)) + 1, sizes),
            "smooth_part": [self._parts.index(each.part) + 1 for each in self._curves],
            "first_wiggle": sizes.cumsum() - sizes + 1,
            "last_wiggle": sizes.cumsum(),
            "wiggle_information": np.concatenate([each.information for each in self._curves]),
        }
        return {name: np.array(value) for name, value in values.items()}


def _curves_of(part: Part, variables: Variables) -> list[_Curve]:
    smooths = {term[0]: found for term in part.predictors.terms if term and (found := special_of("s", term[0]))}
    curves = []
    for term, smooth in smooths.items():
        x = variables.vector(smooth.x)
        if (distinct := len(np.unique(x))) < (smooth.size or 3):
            with errors_in(term):
                raise BadValue(f"it needs {smooth.size or 3} distinct values, and `{smooth.x}` has {distinct}")
        basis = ThinPlate(x, smooth.size or USUAL_BASIS)
        size = basis(x[:1]).shape[1]
        for level, multiplier in curve_multipliers(smooth, variables).items():
            width = part.scale.each_of(len(smooths)) / np.sqrt(np.mean(multiplier[multiplier != 0] ** 2))
            curves.append(_Curve(part, term, smooth, level, basis, width, np.eye(size), np.zeros(size)))
    return curves


def _turned(curves: list[_Curve], variables: Variables) -> list[_Curve]:
    """Fits one part's curves roughly, to learn how much the data say of each direction."""
    if not curves:
        return []
    part, fixed = curves[0].part, curves[0].part.design.matrix
    whole = replace(part.problem, matrix=np.hstack([fixed, *(each.columns(variables) for each in curves)]))
    weak = np.linalg.qr(fixed, mode="r") / np.sqrt(len(fixed)) / part.scale.width
    prior_rows = block_diag(weak, *(each.turn / each.width for each in curves))
    centres = np.linalg.lstsq(fixed, np.full(len(fixed), part.scale.centre))[0]
    _, root = whole.fitted(prior_rows, prior_rows[:, : len(centres)] @ centres)
    precision, start, turned = root.T @ root - prior_rows.T @ prior_rows, len(centres), []
    for curve in curves:
        own = slice(start, start := start + len(curve.turn))
        information, turn = np.linalg.eigh(precision[own, own])
        turned.append(replace(curve, turn=turn, information=information.clip(0)))
    return turned
