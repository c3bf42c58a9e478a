"""Adds up each term of a likelihood over the values that its observation could have had, to see if that makes 1.

A program does not say where a hand-written density is meant to hold, so each natural support is tried. A wrong term
does not come to 1 by chance, for every observation and at several values of the parameters.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import combinations, pairwise, product

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.checks.shared.moment_matching import bounded, log_slope, unbounded
from bayesmake.engine.observations import Flags
from bayesmake.engine.search import LogTerms

TOLERANCE = 1e-3
_WIDEST_TOLERANCE = 0.02
_FIRST_STEP, _HALVINGS = 0.5, 4
_NEGLIGIBLE, _ABSURD = 1e-6, 1e6
_FARTHEST, _MOST_STRIDES = 500.0, 30
_ENUMERATED = 40
_EDGES_A_SIDE = 4


@dataclass(frozen=True)
class Masses:
    total: Floats
    """It is taken at the first draw, and over the widest support if it is not 1 and the search was thorough."""
    is_one: Flags
    is_probability: Flags
    """This tells whether the observed value has a probability, and not a density."""


@dataclass(frozen=True)
class _Sum:
    value: Floats
    error: Floats | float = 0.0

    def __add__(self, other: "_Sum") -> "_Sum":
        return _Sum(self.value + other.value, self.error + other.error)

    @property
    def _margin(self) -> Floats:
        return TOLERANCE + np.fmin(self.error, _WIDEST_TOLERANCE)

    @property
    def is_one(self) -> Flags:
        return np.all(np.abs(self.value - 1) <= self._margin, axis=0)

    @property
    def is_over(self) -> Flags:
        return np.any(self.value - 1 > self._margin, axis=0)


@np.errstate(all="ignore")
def of_densities(terms: LogTerms, values: Floats, sample: Floats, edges: Iterable[float], is_thorough: bool) -> Masses:
    """Integrates each term. `sample` is the whole outcome, and `edges` are the numbers at which its support may end.

    Zero and the ends of the support may hold a probability of their own, as with a hurdle or a detection limit.
    """
    lows, highs = _ends(sample, edges)
    inner = sample[(sample > lows[0]) & (sample < highs[0])]
    if not inner.size:
        inner, lows, highs = sample, lows[1:] or lows, highs[1:] or highs
    starts = np.where((values > lows[0]) & (values < highs[0]), values, np.median(inner))
    spread = float(np.std(sample)) or 1.0

    @cache
    def outer(low: float, high: float) -> _Sum:
        start = (low + high) / 2 if np.isfinite(high - low) else low + spread if np.isfinite(low) else high - spread
        return _integral(terms, np.full(len(values), start), low, high)

    @cache
    def atom(at: float) -> _Sum:
        return _Sum(np.exp(terms(np.full(len(values), at))))

    central = _integral(terms, starts, lows[0], highs[0], inner, is_thorough)

    def between(below: int, above: int) -> _Sum:
        return sum((outer(*piece) for piece in [*pairwise(lows[below::-1]), *pairwise(highs[: above + 1])]), central)

    is_one, is_probability = np.zeros((2, len(values)), bool)
    supports = sorted(product(range(len(lows)), range(len(highs))), key=sum)
    for has_atoms, (below, above) in product((False, True), supports):
        if is_one.all() or (central.is_over & ~is_one).any():
            break
        total = between(below, above)
        places = {
            at for at in (lows[below], 0.0, highs[above]) if np.isfinite(at) and lows[below] <= at <= highs[above]
        }
        for size in (1, 2, 3) if has_atoms else (0,):
            for atoms in combinations(places, size):
                fits = sum(map(atom, atoms), total).is_one & ~is_one
                is_one, is_probability = is_one | fits, is_probability | (fits & np.isin(values, atoms))
    widest = between(len(lows) - 1, len(highs) - 1) if is_thorough and not is_one.all() else central
    return Masses(widest.value[0], is_one, is_probability)


def _ends(sample: Floats, edges: Iterable[float]) -> tuple[list[float], list[float]]:
    """Returns the support's possible ends below and above the data, nearest first. Ties at an end suggest censoring."""
    least, greatest = sample.min(), sample.max()
    piles = [end for end in (least, greatest) if (sample == end).sum() > 1]
    circle = [-np.pi, np.pi, 2 * np.pi] if -np.pi <= least and greatest <= 2 * np.pi else []
    found = sorted({float(edge) for edge in (*edges, *piles) if np.isfinite(edge)})
    natural = [0.0, 1.0, *circle] if greatest <= 1 else [0.0, *circle]
    lows = [edge for edge in found if edge <= least][-_EDGES_A_SIDE:] + [edge for edge in natural if edge <= least]
    highs = [edge for edge in found if edge >= greatest][:_EDGES_A_SIDE] + [e for e in natural if e >= greatest]
    return sorted({*lows, -np.inf}, reverse=True), sorted({*highs, np.inf})


def _integral(
    terms: LogTerms, starts: Floats, low: float, high: float, sample: Floats | None = None, is_thorough: bool = False
) -> _Sum:
    """Integrates by the trapezium rule, on nodes that lie thickly around each start and thin out exponentially.

    The nodes span the whole `sample`, since a mixture can vanish between its components.
    """
    centres = unbounded(starts, low, high)
    log_width = np.log(high - low) if np.isfinite(high - low) else 0
    reach = np.inf if np.isinf([low, high]).all() else _FARTHEST

    def log_integrand(free: Floats) -> Floats:
        at = bounded(free.clip(-reach, reach), low, high)
        return np.where((at > low) & (at < high), terms(at) + log_slope(free, low, high) + log_width, -np.inf)

    seen = centres if sample is None else unbounded(sample, low, high)
    widths = np.ones(len(starts))
    if sample is not None:
        centres, widths = _peaks(log_integrand, centres, float(seen.std()) or 1.0)

    def height(node: float) -> Floats:
        return np.exp(log_integrand(centres + widths * np.sinh(node))) * widths * np.cosh(node)

    step, heights, ends = _FIRST_STEP, height(0), []
    for sign in (-1, 1):
        for node in sign * step * np.arange(1, 80):
            heights = heights + (last := height(node))
            is_past = (sign * (centres + widths * np.sinh(node)) > (sign * seen).max()).all()
            if is_past and ((last < _NEGLIGIBLE) | (heights > _ABSURD)).all():
                break
        ends.append(node)
    total = _Sum(heights * step)
    for _ in range(_HALVINGS):
        heights = heights + sum(map(height, np.arange(ends[0] + step / 2, ends[1], step)))
        step /= 2
        total = _Sum(heights * step, np.abs(heights * step - total.value))
        is_settled = not (total.error > TOLERANCE * np.maximum(total.value, 1)).any()
        # A narrow component far away can slip between the nodes twice.
        if is_settled and (not is_thorough or (total.is_one | total.is_over).all()):
            break
    return total


def _peaks(log_integrand: LogTerms, centres: Floats, widest: float) -> tuple[Floats, Floats]:
    """Climbs from each centre to about the nearest peak at the first draw, and finds how wide that is."""
    here, widths = log_integrand(centres)[0], np.full(len(centres), widest)
    for _ in range(_MOST_STRIDES):
        left, right = (log_integrand(centres + sign * widths)[0] for sign in (-1, 1))
        climbs = np.maximum(left, right) > here + 0.1
        is_wide = ~climbs & (np.minimum(left, right) < here - 1.5) & (widths > widest * 1e-7)
        if not (climbs | is_wide).any():
            break
        centres = centres + climbs * np.where(right > left, widths, -widths)
        here, widths = np.where(climbs, np.maximum(left, right), here), np.where(is_wide, widths / 3, widths)
    return centres, widths


@np.errstate(all="ignore")
def of_counts(terms: LogTerms, values: Floats, sample: Floats, is_thorough: bool) -> Masses:
    """Sums each term over a run of whole numbers that holds the observation."""

    @cache
    def chance(count: int) -> Floats:
        return np.exp(terms(np.full(len(values), float(count))))

    def tail(sign: int, last: int) -> _Sum:
        """Returns the sum beyond `last`, as the area under straight lines between the counts."""

        def between(at: Floats) -> Floats:
            share, whole = np.modf(at.clip(max=2e9))
            return np.logaddexp(terms(sign * whole) + np.log1p(-share), terms(sign * (whole + 1)) + np.log(share))

        starts, beyond = np.maximum(sign * values, last + 5), np.append((sign * sample).clip(last + 1), last + 9)
        area = _integral(between, starts, last, np.inf, beyond, is_thorough)
        # The corners of those lines hide some of the error.
        return _Sum(area.value - chance(sign * last) / 2, area.error + 2 * TOLERANCE)

    least, last, is_one = int(sample.min()), _ENUMERATED, np.zeros(len(values), bool)
    first = max(least, -last) if least < 0 else 0
    sums: dict[int, Floats] = {}
    for count in range(first, last + 1):
        sums = {start: total + chance(count) for start, total in sums.items()}
        sums |= {count: chance(count)} if count <= max(least, first) else {}
        # Among so many runs, one could come near 1 by chance, but not this near.
        is_exact = [np.all(np.abs(total - 1) < _NEGLIGIBLE, axis=0) for total in sums.values()]
        is_one |= np.any(is_exact, axis=0) & (values <= count)
        if is_one.all():
            return Masses(sums[first][0], is_one, is_one)
    rest = tail(1, last)
    totals = [_Sum(sums[start]) + rest for start in (first, 1) if start in sums]
    if least < 0:
        totals.insert(0, sum((_Sum(chance(count)) for count in range(-last, first)), totals[0]) + tail(-1, last))
    is_one |= np.any([total.is_one for total in totals], axis=0)
    return Masses(totals[0].value[0], is_one, is_one)


@np.errstate(all="ignore")
def tails(terms: LogTerms, values: Floats, edges: Iterable[float]) -> Flags:
    """Tells whether each term is the probability of a censored value, which rises to 1 at an end of the support."""
    here, found = terms(values), np.zeros(len(values), bool)
    lows, highs = _ends(values, edges)
    far = 1e12 * (np.abs(values).max() or 1)
    for end in np.clip([1e-200, *lows, *highs], -far, far):
        is_certain = np.abs(terms(np.full(len(values), end))) < 1e-9
        if is_certain.any():
            halfway = terms((values + end) / 2)
            found |= np.all(is_certain & (here < 0) & (here <= halfway) & (halfway <= 0), axis=0)
    return found
