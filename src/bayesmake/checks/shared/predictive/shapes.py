"""Sets an outcome's distribution beside those of simulated datasets, as densities, ECDFs, rootograms or shares."""

from typing import Literal

import numpy as np

from bayesmake.base.draws import Floats, evenly_spaced
from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.types import Band, Numbers, Observations

_GRID = 120
_LINES = 30
_BARS = 24
_MOST_COUNTS = 40
_FEWEST_FOR_A_DENSITY = 30


class Histogram(Result):
    edges: Numbers
    shares: Numbers
    log_unit: float | None = None
    """If it is given, the bars are even on a scale that is linear below this and logarithmic above."""


class Overlay(Result):
    kind: Literal["density", "ecdf"]
    at: Numbers
    observed: Numbers
    simulated: list[Numbers]
    log_unit: float | None = None


class Frequencies(Result):
    kind: Literal["rootogram", "shares"]
    at: Numbers
    """This is the lowest count in each bin, or the code of each category."""
    labels: list[str] | None = None
    observed: Numbers
    simulated: Band


def histogram(values: Floats, step: float = 0, trimmed: float = 0.01) -> Histogram:
    """Bins values without far tails that would squeeze the rest. A lattice of this `step` gets bars that fit it."""
    lowest, highest = float(values.min()), float(values.max())
    low, high = np.quantile(values, [trimmed, 1 - trimmed], method="nearest")
    if high > low and highest - lowest > 2 * (high - low):
        lowest, highest = low, high
    if step:
        width = step * np.ceil((highest - lowest + step) / step / _BARS - 1e-6)
        edges = lowest - step / 2 + width * np.arange(np.ceil((highest - lowest + step / 2) / width) + 1)
    else:
        edges = grid(lowest, highest, _BARS + 1)
    return Histogram(edges=edges, shares=np.histogram(values, edges)[0] / len(values))


def log_unit(values: Floats, step: float = 0) -> float | None:
    """Returns the size below which all values are alike, if they span orders of magnitude as from vague priors."""
    sizes = np.abs(values[values != 0])
    if len(sizes) < 10:
        return None
    small, usual, large = np.quantile(sizes, [0.05, 0.5, 0.975])
    return float(10 ** np.floor(np.log10(max(small, usual / 100, step)))) if large > 30 * usual else None


def wide_histogram(values: Floats, step: float = 0) -> Histogram:
    if (unit := log_unit(values, step)) is None:
        return histogram(values, step)
    even = histogram(np.arcsinh(values / unit), trimmed=0.025)
    return Histogram(edges=np.sinh(even.edges) * unit, shares=even.shares, log_unit=unit)


def bin_counts(rows: Floats, cuts: Floats) -> Floats:
    """Counts, in each row, the values up to the first cut, those above it and up to the second, and so on."""
    return np.array([np.bincount(cuts.searchsorted(row), minlength=len(cuts) + 1) for row in rows], dtype=float)


def bandwidth(values: Floats) -> float:
    """Returns the bandwidth by Silverman's rule."""
    low, high = np.quantile(values, [0.25, 0.75])
    return float(0.9 * min(values.std(), (high - low) / 1.34 or np.inf) * len(values) ** -0.2)


def densities(rows: Floats, at: Floats, width: float) -> Floats:
    """Returns kernel densities on an even grid, all with one bandwidth so that they can be compared."""
    step = at[1] - at[0]
    kernel = np.exp(-0.5 * ((at[:, None] - at) / max(width, step / 2)) ** 2)
    counts = bin_counts(rows, np.append(at - step / 2, at[-1] + step / 2))[:, 1:-1]
    # Each point is divided by the weight that reaches it, so that a density does not sag at a bound.
    return counts @ (kernel / kernel.sum(axis=0)) / (rows.shape[1] * step)


def grid(lowest: float, highest: float, points: int = _GRID) -> Floats:
    margin = 0 if highest - lowest > 1e-9 * abs(lowest) else abs(lowest) / 100 or 0.5
    return np.linspace(lowest - margin, highest + margin, points)


def density(draws: Floats, lowest: float, highest: float, *, may_have_gaps: bool = False) -> tuple[Floats, Floats]:
    """Returns a grid and the density on it. Where the draws thin out, the grid goes on until the density dies away."""
    width = 1.4 * bandwidth(draws)
    if may_have_gaps and (quarter := len(draws) // 4):
        # The closest quarter of the draws gives the width of one peak, where their spread is that of all the peaks.
        ordered = np.sort(draws)
        width = np.clip(0.75 * (ordered[quarter:] - ordered[:-quarter]).min(), width / 5, width)
    near = [np.count_nonzero(np.abs(draws - point) <= width) for point in (lowest, highest, np.median(draws))]
    is_open = [count < near[-1] / 5 for count in near[:-1]]
    at = grid(_not_past_zero(lowest - 2.5 * width * is_open[0], draws), highest + 2.5 * width * is_open[1])
    return at, densities(draws[None], at, width)[0]


def _not_past_zero(end: float, values: Floats) -> float:
    return max(end, 0) if values.min() >= 0 else end


def shape(observed: Observations, simulated: Floats) -> Overlay | Frequencies:
    """Returns the comparison that suits the outcome, for simulated data that are meant to resemble it."""
    if not observed.is_numeric:
        return category_shares(observed, simulated)
    if observed.support == "count":
        return _rootogram(observed.values, simulated)
    if not _is_smooth(observed.values):
        return ecdf_overlay(observed.values, simulated)
    lines = _some_of(simulated)
    both, width = np.vstack([observed.values, lines]), bandwidth(observed.values)
    lowest, highest = _covering(observed.values, lines, 0.002)[[0, -1]]
    at = grid(_not_past_zero(lowest - 2 * width, both), highest + 2 * width)
    curves = densities(both, at, width)
    return Overlay(kind="density", at=at, observed=curves[0], simulated=list(curves[1:]))


def ecdf_overlay(values: Floats, simulated: Floats, trimmed: float = 0.005) -> Overlay:
    lines = _some_of(simulated) if len(values) > 1 else simulated.T
    even = _covering(values, lines, trimmed)
    if unit := log_unit(lines, float(np.all(values % 1 == 0))):
        even = np.sinh(grid(*np.arcsinh(even[[0, -1]] / unit))) * unit
    at = np.union1d(even, np.quantile(values, np.linspace(0, 1, 60), method="nearest"))
    shares = [bin_counts(rows, at)[:, :-1].cumsum(axis=1) / rows.shape[1] for rows in (values[None], lines)]
    return Overlay(kind="ecdf", at=at, observed=shares[0][0], simulated=list(shares[1]), log_unit=unit)


def category_shares(observed: Observations, simulated: Floats) -> Frequencies:
    labels = observed.categories(simulated)
    codes = observed.first_code + np.arange(len(labels), dtype=float)
    seen, drawn = (bin_counts(rows, codes[:-1]) / rows.shape[1] for rows in (observed.values[None], simulated))
    return Frequencies(kind="shares", at=codes, labels=labels, observed=seen[0], simulated=Band.of(drawn))


def _rootogram(values: Floats, simulated: Floats) -> Frequencies:
    """Counts the values in bins, of which the first and last also hold whatever lies beyond them."""
    low, high = np.quantile(_some_of(simulated) if len(values) > 30 else simulated, [0.002, 0.998], method="nearest")
    lowest = min(low, np.quantile(values, 0.002, method="lower"))
    highest = max(high, np.quantile(values, 0.99, method="higher"), lowest + 1)
    at = np.arange(lowest, highest + 1, np.ceil((highest - lowest + 1) / _MOST_COUNTS))
    seen, drawn = (bin_counts(rows, at[1:] - 0.5) for rows in (values[None], simulated))
    return Frequencies(kind="rootogram", at=at, observed=seen[0], simulated=Band.of(drawn))


def _is_smooth(values: Floats) -> bool:
    """Tells whether a kernel density suits the values. It misleads if they are few, heaped, or piled on a bound."""
    if len(values) < _FEWEST_FOR_A_DENSITY or len(np.unique(values)) < _FEWEST_FOR_A_DENSITY / 2:
        return False
    rim = np.ptp(values) / 10
    return bool(max(np.mean(values <= values.min() + rim), np.mean(values >= values.max() - rim)) < 0.15)


def _some_of(simulated: Floats) -> Floats:
    return np.asarray(simulated[evenly_spaced(len(simulated), _LINES)])


def _covering(values: Floats, simulated: Floats, trimmed: float) -> Floats:
    low, high = np.quantile(simulated, [trimmed, 1 - trimmed])
    return grid(min(low, values.min()), max(high, values.max()))
