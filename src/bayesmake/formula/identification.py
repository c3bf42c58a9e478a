"""Finds the coefficients that the data cannot settle: through dependent columns, or through separation."""

from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from bayesmake.base.errors import UserError
from bayesmake.base.wording import count, quoted
from bayesmake.data.value import Floats
from bayesmake.formula.approximation import LinearProblem
from bayesmake.formula.design import INTERCEPT, Design
from bayesmake.formula.links import LINKS

TOLERANCE = 1e-7
"""R's `lm` has the same tolerance."""
_EXACT = 1e-11
_MOST_NAMED = 5
_MOST_STEPS = 25


def full_rank_root(design: Design, what: str = "The design") -> Floats:
    """Returns the triangular R with R'R = X'X / n. Refuses columns that depend on those before them."""
    rows, width = design.matrix.shape
    if rows < width:
        widest = max(design.terms, key=design.terms.count)
        raise UserError(
            f"{what} is rank-deficient: it has {count(width, 'column')}, {design.terms.count(widest):,} of them for "
            f"`{widest}`, and only {count(rows, 'row')}. Remove terms, or write `(1 | group)` for a factor."
        )
    root = np.linalg.qr(design.matrix, mode="r") / np.sqrt(rows)
    sizes = np.linalg.norm(root, axis=0)
    kept, unit = list(range(width)), root / np.where(sizes > 0, sizes, 1)
    problems: list[str] = []
    while len(problems) < _MOST_NAMED:
        reduced = np.linalg.qr(unit[:, kept], mode="r")
        at = next(iter(np.flatnonzero(np.abs(reduced.diagonal()) < TOLERANCE)), None)
        if at is None:
            break
        weights = np.linalg.solve(reduced[:at, :at], reduced[:at, at])
        partners = [design.names[kept[each]] for each in np.flatnonzero(np.abs(weights) > 1e-5)]
        column = kept.pop(at)
        problems.append(
            f"{what} is rank-deficient: {_dependence(design.names[column], design.terms[column], partners)}"
        )
    if problems:
        raise UserError(*problems)
    return root


def check_variation(problem: LinearProblem, design: Design, outcome: str) -> None:
    """A continuous outcome that the columns give exactly has a posterior that piles up at no noise, without limit."""
    counts = problem.weights > 0
    y, matrix = problem.means[counts], design.matrix[counts]
    rows, width = matrix.shape
    if problem.family.is_discrete or not problem.has_dispersion:
        return
    if np.ptp(y) == 0:
        value = np.exp(y[0]) if problem.family.is_of_logs else y[0]
        where = "every row" + " that is not 0 or missing" * (not counts.all())
        raise UserError(f"The outcome `{outcome}` is {value:g} in {where}, so there is no variation to model.")
    if rows > width and problem.link.name == "identity":
        root = np.linalg.qr(np.column_stack([matrix, y - problem.offsets[counts]]), mode="r")
        if abs(root[-1, -1]) < _EXACT * np.linalg.norm(y - y.mean()):
            shares = np.linalg.solve(root[:-1, :-1], root[:-1, -1]) * np.linalg.norm(root[:, :-1], axis=0)
            names = [design.names[at] for at in np.flatnonzero(np.abs(shares) > TOLERANCE * np.linalg.norm(y))]
            raise UserError(
                f"The outcome `{outcome}` follows exactly from {quoted(names) or 'the offset'}, which leaves no "
                "variation to model. Remove the predictors that were computed from it."
            )


def _dependence(name: str, term: str, partners: list[str]) -> str:
    if not partners:
        advice = "No row has that combination: merge levels, or remove" if ":" in term else "Remove"
        return f"`{name}` is 0 in every row. {advice} `{term}`."
    if partners == [INTERCEPT]:
        return f"`{name}` is the same in every row, so it cannot be told from the intercept. Remove `{term}`."
    advice = "Remove one of them."
    if any(each.startswith("s(") for each in (name, *partners)):
        advice = "A smooth has its own straight line, so keep just one term in that variable: `s(x, by = g)` or `s(x)`."
    return f"`{name}` is a linear combination of {quoted(partners)}, so their effects cannot be told apart. {advice}"


def separation(problem: LinearProblem, design: Design, what: str = "the outcome", has_rows: bool = True) -> str | None:
    """Says which columns predict some outcomes perfectly, so that the likelihood never stops rising along them.

    Without `has_rows`, the problem's rows are not the user's, and are not counted.
    """
    if not problem.family.is_discrete or problem.link.width is None:
        return None
    # Whether outcomes can be separated depends on neither the link nor the offsets.
    link = LINKS[problem.family.links[0]]
    problem = replace(problem, has_dispersion=False, link=link, offsets=np.zeros_like(problem.offsets))
    direction, perfect = _rising_direction(problem)
    if not perfect.any():
        return None
    is_complete = bool(perfect[problem.weights > 0].all())
    strength = np.abs(direction) * design.matrix.std(axis=0)
    strength[np.equal(design.terms, INTERCEPT)] = np.inf
    ranked = np.argsort(-strength, kind="stable")
    needed = ranked[strength[ranked] > 1e-4]
    if is_complete:
        # Once all rows are separated every coefficient runs off, so look for the few that suffice.
        for number in range(1, min(len(needed), _MOST_NAMED + 1) + 1):
            if _rising_direction(replace(problem, matrix=design.matrix[:, needed[:number]]))[1].sum() == perfect.sum():
                needed = needed[:number]
                break
    names = [design.names[at] for at in sorted(needed) if design.names[at] != INTERCEPT]
    terms = list(dict.fromkeys(design.terms[at] for at in sorted(needed) if design.terms[at] != INTERCEPT))
    if not names:
        return (
            f"{what[0].upper()}{what[1:]} is the same in every row, so the estimate of `Intercept` rests on its prior."
        )
    some = f"{perfect.sum():,} of {count(len(perfect), 'row')}" if has_rows else "some rows"
    where = "every row" if is_complete else some
    return (
        f"{'Complete' if is_complete else 'Quasi-complete'} separation: {what} is predicted perfectly by "
        f"{quoted(terms)} in {where}. The data put no limit on the size of {quoted(names)}, so only the prior does. "
        "Choose that prior with care under `priors:`, merge levels, or remove the term."
    )


def separation_of_levels(problem: LinearProblem, design: Design, codes: Floats) -> str | None:
    """An ordinal row lies above one threshold and below the next, which are two binary outcomes."""
    above, below = np.flatnonzero(codes > 1), np.flatnonzero(codes < codes.max())
    rows, cuts = np.append(above, below), np.append(codes[above] - 2, codes[below] - 1).astype(int)
    matrix = np.hstack([np.eye(cuts.max() + 1)[cuts], design.matrix[rows, 1:]])
    more = [INTERCEPT] * cuts.max()
    stacked = Design(matrix, more + design.names, more + design.terms, {})
    means, offsets = (np.arange(len(rows)) < len(above)) * 1.0, np.zeros(len(rows))
    binary = replace(problem, matrix=matrix, offsets=offsets, means=means, weights=problem.weights[rows])
    return separation(binary, stacked, has_rows=False)


def _rising_direction(problem: LinearProblem) -> tuple[Floats, NDArray[np.bool_]]:
    """Returns a direction in which the likelihood rises for ever, and the rows that gain by it, if there are any."""
    means, width = problem.means, problem.matrix.shape[1]
    counts = problem.weights > 0
    sides = ((means == 1) & problem.family.is_proportion) * 1.0 - (means == 0)
    beta = step = np.zeros(width)
    if sides.any():
        for better, _ in islice(problem.steps(np.empty((0, width)), np.empty(0), beta), _MOST_STEPS):
            step, beta = better - beta, better
            if (sides * (problem.matrix @ beta) > 1e-6)[counts].all():
                return beta, counts
            if np.abs(problem.matrix @ step).max() < 1e-3:
                break
    change = problem.matrix @ step
    harm = np.where(sides == 0, np.abs(change), -sides * change)
    return step, (sides * change > 0.1) & counts & (harm[counts].max(initial=0) < 1e-3)
