"""Finds the columns that were made from others before the file was saved: powers, products, dummies and bases."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bayesmake.base.draws import Floats, evenly_spaced
from bayesmake.data.value import Integers

FEW_VALUES = 6
MOST_ROWS_LOOKED_AT = 500
_FEWEST_ROWS = 20
_MOST_IN_PAIRS = 40
_ROUNDING = 2e-5
"""A made column may differ from its recipe by this share of its variance."""
_CLOSE = 0.04
"""On a curve, a row's squared distance to its neighbour is under this share of what it would be by chance."""

type Form = Callable[..., list[Floats]]
_OF_ONE: list[Form] = [
    lambda x: [x],
    lambda x: [np.log(x)],
    lambda x: [np.log1p(x)],
    lambda x: [np.sqrt(x)],
    lambda x: [1 / x],
    lambda x: [x, x**2],
    lambda x: [x, x**2, x**3],
]


@dataclass(frozen=True)
class Recipe:
    """A made column is a constant plus these multiples of some functions of its sources."""

    sources: tuple[str, ...]
    form: Form
    slopes: Floats

    def __call__(self, *sources: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.slopes @ np.array(self.form(*sources))


def recipes(columns: Mapping[str, Floats], candidates: list[str]) -> dict[str, Recipe]:
    """Finds the candidates that follow from other columns, in the order in which they can be made."""
    if len(columns) < 2 or not candidates or len(next(iter(columns.values()))) < _FEWEST_ROWS:
        return {}
    rows = evenly_spaced(len(next(iter(columns.values()))), MOST_ROWS_LOOKED_AT)
    targets = np.column_stack([columns[name][rows] for name in candidates])
    targets = np.nan_to_num(targets - targets.mean(axis=0))
    found: dict[str, Recipe] = {}
    for sources, form in _forms(list(columns)):
        given = [columns[name][rows] for name in sources]
        with np.errstate(all="ignore"):
            design = np.column_stack(form(*given))
            spread = design.std(axis=0)
            design = (design - design.mean(axis=0)) / spread
        if not np.isfinite(design).all() or found.keys() & sources:
            continue
        slopes, _, rank, _ = np.linalg.lstsq(design, targets)
        is_close = (targets - design @ slopes).var(axis=0) < _ROUNDING * targets.var(axis=0)
        for at in np.flatnonzero(is_close)[::-1]:
            name, is_binary = candidates[at], all(len(np.unique(each)) == 2 for each in given)
            # As many distinct rows as slopes fit anything, and a source that others are made from must stay one.
            is_telling = is_binary or len(np.unique(np.column_stack(given), axis=0)) > rank + 1
            is_source = name in sources or any(name in each.sources for each in found.values())
            if is_telling and rank == len(spread) and name not in found and not is_source:
                recipe = Recipe(sources, form, slopes[:, at] / spread)
                if (columns[name] - recipe(*(columns[each] for each in sources))).var() < _ROUNDING * columns[
                    name
                ].var():
                    found[name] = recipe
    return found


def _forms(names: list[str]) -> Iterator[tuple[tuple[str, ...], Form]]:
    yield from (((name,), form) for name in names for form in _OF_ONE)
    yield from ((pair, lambda x, y: [x, y, x * y]) for pair in combinations(names[:_MOST_IN_PAIRS], 2))


def are_dummies_of_one_factor(first: Floats, second: Floats) -> bool:
    """Tells whether two columns of 0 and 1 are never both 1, where by chance they often would be."""
    is_binary = all(np.isin(each, (0, 1)).all() for each in (first, second))
    return bool(is_binary and not first @ second and first.sum() * second.mean() >= 5)


def along_a_curve(values: Floats, basis: list[int]) -> np.ndarray:
    """Tells which columns follow the curve that the rows of the basis columns lie on. None do if there is no curve."""
    if len(values) < _FEWEST_ROWS or not values.std(axis=0)[basis].all():
        return np.zeros(values.shape[1], bool)
    with np.errstate(all="ignore"):
        values = (values - values.mean(axis=0)) / values.std(axis=0)

    def to_nearest(points: Floats) -> tuple[Integers, float]:
        squares = (points**2).sum(axis=1)
        distances = squares[:, None] + squares - 2 * points @ points.T + np.diag(np.full(len(points), np.inf))
        return distances.argmin(axis=1), float(np.median(distances.min(axis=1)))

    nearest, usual = to_nearest(values[:, basis])
    _, by_chance = to_nearest(np.random.default_rng(0).permuted(values[:, basis], axis=0))
    is_smooth = np.median((values - values[nearest]) ** 2, axis=0) < _CLOSE / 2
    is_smooth &= np.array([len(np.unique(column)) > FEW_VALUES for column in values.T])
    is_smooth[basis] = True
    return is_smooth & (usual < _CLOSE * by_chance)
