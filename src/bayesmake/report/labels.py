"""Chooses the words around a panel so that they fit it. Matplotlib places them, and never wraps or thins any."""

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, Formatter, LogLocator, MaxNLocator, NullLocator, ScalarFormatter

from bayesmake.report.numbers import fixed, plain_number
from bayesmake.report.style import fitted_label

LETTERS_PER_INCH = 15
_LINES_PER_INCH = 8
_SLANTED: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}


def fit_side(axes: Axes, height: float) -> float:
    """Fits the words beside a panel in a row of this many inches, and returns the width that they take."""
    side = axes.yaxis
    _use_round_numbers(side, int(np.clip(height * 3.6 - 1.7, 3, 7)))
    if _is_named(side):
        side.set_ticks(side.get_majorticklocs(), [fitted_label(name) for name in _labels(side)])
    axes.set_ylabel(_fitted(axes.get_ylabel(), 8, height - 0.2))
    if not (labels := _labels(side)):
        axes.spines["left"].set_visible(False)
    longest = max(map(len, labels), default=0) * side.get_tick_params()["labelleft"]
    return 0.2 + longest / LETTERS_PER_INCH + len(axes.get_ylabel().splitlines()) / _LINES_PER_INCH


def fit_top_and_foot(axes: Axes, width: float) -> float:
    """Fits the words to a panel of this many inches, and returns the height that wrapping and slanting add."""
    letters, foot, added = width * LETTERS_PER_INCH, axes.xaxis, 0.0
    _use_round_numbers(foot, int(np.clip(width * 2.4, 3, 9)))
    if _is_named(foot):
        added = _fit_names(foot, letters)
    elif (longest := max(map(len, _labels(foot)), default=0) + 1) * (len(_labels(foot)) - 2) > letters:
        _use_round_numbers(foot, max(int(letters / (longest + 1)), 2))
    title, below = _fitted(axes.get_title("left"), 8.5, width), _fitted(axes.get_xlabel(), 8, width + 0.15)
    axes.set(title=title, xlabel=below)
    return added + (title + below).count("\n") / _LINES_PER_INCH


class _PlainNumbers(Formatter):
    """Writes each number in full. Matplotlib would move a common factor to a corner, where it is easily missed."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return plain_number(x)

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        steps = [abs(after - before) for before, after in itertools.pairwise(values)]
        if not steps or max(steps) > 1.01 * min(steps) or not 1e-4 < max(map(abs, values)) < 1e7:
            return [plain_number(value) for value in values]
        exact = (digits for digits in range(15) if all(abs(round(x, digits) - x) <= steps[0] / 1000 for x in values))
        decimals = next(exact, 15)
        return [fixed(value, decimals) for value in values]


def _is_named(axis: Axis) -> bool:
    return isinstance(axis.get_major_locator(), FixedLocator) or axis.have_units()


def _labels(axis: Axis) -> list[str]:
    return axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))


def _use_round_numbers(axis: Axis, most: int) -> None:
    if is_log := axis.get_scale() == "log":
        decades = abs(math.log10(np.divide(*axis.get_view_interval())))
        powers = LogLocator(numticks=max(most + 1, 4), subs=[1, 2, 5] if decades < most / 3 + 0.5 else [1])
        axis.set(major_locator=powers if decades >= 0.8 else MaxNLocator(), minor_locator=NullLocator())
    if is_log or isinstance(axis.get_major_formatter(), ScalarFormatter):
        axis.set_major_formatter(_PlainNumbers())
    if isinstance(locator := axis.get_major_locator(), MaxNLocator):
        locator.set_params(nbins=most, steps=[1, 2, 5, 10])


def _fit_names(foot: Axis, letters: float) -> float:
    """Wraps or slants the names along a panel's foot, and drops each that would run into the one before."""
    low, high = sorted(foot.get_view_interval())
    names = {
        at: name for at, name in sorted(zip(foot.get_majorticklocs(), _labels(foot), strict=True)) if low <= at <= high
    }
    letters_per_unit = letters / (high - low)
    room = min(np.diff(list(names)) * letters_per_unit, default=letters) - 1
    longest = max((len(word) for name in names.values() for word in name.split()), default=0)
    is_slanted = longest > max(room, 4)
    kept: list[float] = []
    for at in names:
        if not kept or (at - kept[-1]) * letters_per_unit >= (2.7 if is_slanted else longest + 1):
            kept.append(at)
    fitted = [fitted_label(names[at], 16) if is_slanted else _wrapped(names[at], max(room, longest), 3) for at in kept]
    foot.set_ticks(kept, fitted, **(_SLANTED if is_slanted else {}))
    return max((len(name) / 28 if is_slanted else name.count("\n") / _LINES_PER_INCH for name in fitted), default=0)


def _fitted(text: str, size: float, inches: float) -> str:
    if len(text) * size / 72 < inches:
        return text
    points = text_to_path.get_text_width_height_descent(text, FontProperties(size=size), ismath=False)[0]
    return text if points / 72 <= inches else _wrapped(text, len(text) * inches * 72 / points - 1)


def _wrapped(text: str, letters: float, lines: int = 2) -> str:
    width = max(int(letters), 4)
    return textwrap.fill(fitted_label(text, lines * width), width, max_lines=lines, placeholder="…")
