"""Provides the panels and phrases that the sections on data, priors, posteriors and predictions share."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from bayesmake.checks.shared.figures import Axes
from bayesmake.checks.shared.predictive.scatter import Scatter
from bayesmake.checks.shared.predictive.shapes import Frequencies, Overlay
from bayesmake.checks.shared.predictive.statistics import GREATEST, LEAST, MEAN, SD, VALUE
from bayesmake.checks.shared.predictive.tails import Statistic
from bayesmake.checks.shared.predictive.types import MOST_LEVELS, Axis, Band
from bayesmake.report import style
from bayesmake.report.blocks import Block, Fold, Table
from bayesmake.report.numbers import fixed, plain_number, significant

OBSERVED, SIMULATED = "Observed", "Simulated"


def _rounded(value: float, unit: float) -> str:
    """Rounds to the decimal place of `unit`. Digits before the point are kept, unless the number is astronomical."""
    if not (np.isfinite(value) and 0 < unit < np.inf):
        return significant(value)
    decimals = -int(np.floor(np.log10(unit)))
    return fixed(value, decimals if unit >= 1000 else max(decimals, 0))


def _is_whole(*values: float) -> bool:
    return all(float(value).is_integer() and abs(value) < 1e9 for value in values)


def approximate(value: float, lower: float, upper: float) -> str:
    """Writes a simulated value to about the Monte Carlo error of the ends of its 95% interval."""
    if _is_whole(value, lower, upper):
        return fixed(value, 0)
    return _rounded(value, min((upper - lower) / 15, max(abs(value), 1)))


def measured(value: float, lowest: float, highest: float) -> str:
    """Writes a value of the data, which has no Monte Carlo error, to three digits, or more in a narrow range."""
    if _is_whole(value):
        return fixed(value, 0)
    text = _rounded(value, min((highest - lowest) / 15 or np.inf, max(abs(value), (highest - lowest) / 1e9) / 100))
    return min(text, plain_number(value), key=len) if float(f"{value:.3g}") == value else text


def between(lower: float, upper: float) -> str:
    return f"{approximate(lower, lower, upper)} to {approximate(upper, lower, upper)}"


def contrast(found: Statistic) -> str:
    """Words a statistic as `the sd is 7.1, against 2.0 to 2.4 in 95% of simulations`."""
    seen = measured(found.observed, found.lower, found.upper)
    return f"the {found.name} is {seen}, against {between(found.lower, found.upper)} in 95% of simulations"


def statistics_table(name: str, caption: str, found: list[Statistic], datasets: int) -> Table:
    def tail(share: float) -> str:
        decimals = 2 if datasets <= 100 or 0.01 <= share <= 0.99 else 3
        if share in (0, 1):
            return f"{'>' if share else '<'}{fixed(abs(share - 1 / datasets), decimals)}"
        return fixed(share, decimals)

    return Table(
        name=name,
        caption=caption,
        columns=["Statistic", "Observed", "Simulated median", "Simulated 95%", "Tail probability"],
        rows=[
            [
                each.name,
                measured(each.observed, each.lower, each.upper),
                approximate(each.median, each.lower, each.upper),
                between(each.lower, each.upper),
                tail(each.above),
            ]
            for each in found
        ],
        flagged=[row for row, each in enumerate(found) if each.flagged],
        note="The tail probability is the share of simulated datasets in which the statistic exceeds the observed one, "
        "with ties counted half. Values near 0 or 1 are surprising, but among many statistics one may well be: it is "
        "flagged only when it lies well beyond all the simulated values.",
    )


def folded(title: str, blocks: list[Block | None], is_open: bool = False) -> list[Block | None]:
    """Folds the blocks away unless `is_open`, as for tables that hold something flagged."""
    return blocks if is_open or not any(blocks) else [Fold(title=title, blocks=blocks)]


def paragraphs(findings: Iterable[str]) -> list[str]:
    """Separates findings with empty strings, which start new paragraphs in a section's lead."""
    return [part for finding in findings for part in ("", finding)][1:]


def titled(axes: Axes, title: str, flagged: bool = False) -> None:
    axes.set_title(f"{title}: misfit".lstrip(": ") if flagged else title)


def without_height(axes: Axes) -> None:
    """Hides the vertical scale, since a density's height has no meaning of its own."""
    axes.set_yticks([])
    axes.set_ylim(bottom=0)


def set_axis(axes: Axes, axis: Axis) -> None:
    axes.set_xlabel(axis.name)
    if axis.labels is not None:
        named = len(axis.labels) <= MOST_LEVELS
        axes.set_xticks(axis.at if named else [], axis.labels if named else [])
        axes.set_xlim(-0.6, len(axis.labels) - 0.4)
        axes.set_xlabel(axis.name if named else f"{axis.name} ({len(axis.labels):,} levels, in order of their means)")
    elif axis.is_date:
        axes.xaxis_date()
    elif len(axis.at) <= 6 and all(round(value, 3) == value for value in axis.at):
        margin = (axis.at[-1] - axis.at[0] or 1) / max(len(axis.at) - 1, 1) * 0.6
        axes.set_xticks(axis.at, [plain_number(value) for value in axis.at])
        axes.set_xlim(axis.at[0] - margin, axis.at[-1] + margin)


def _stretched(values: ArrayLike, log_unit: float | None) -> np.ndarray:
    return np.asarray(values) if log_unit is None else np.arcsinh(np.asarray(values) / log_unit)


def _label_stretched(axes: Axes, name: str, log_unit: float | None) -> None:
    axes.set_xlabel(name if log_unit is None else f"{name} (log-like scale)".strip())
    if log_unit is not None:
        low, high = axes.get_xlim()
        powers = log_unit * 10.0 ** np.arange(1, 200, max(round((high - low) / 9), 1))
        ticks = np.array([*-powers[::-1], 0, *powers])
        ticks = ticks[(low <= _stretched(ticks, log_unit)) & (_stretched(ticks, log_unit) <= high)]
        axes.set_xticks(_stretched(ticks, log_unit), [plain_number(tick) for tick in ticks])


def boxes(axes: Axes, at: ArrayLike, lower: ArrayLike, upper: ArrayLike, width: float, **look: object) -> None:
    """Draws an upright rectangle at each point, as one collection."""
    from matplotlib.collections import PolyCollection

    left, right = (np.asarray(at) + side * width / 2 for side in (-1, 1))
    corners = np.array([np.broadcast_arrays(left, right, right, left), np.broadcast_arrays(lower, lower, upper, upper)])
    axes.add_collection(PolyCollection(list(corners.T), linewidths=0, **look))  # type: ignore[arg-type]
    axes.autoscale_view()


def band(axes: Axes, at: ArrayLike, simulated: Band, color: str, width: float = 0, label: str = SIMULATED) -> None:
    """Draws the band as ribbons or, given a `width`, as a box at each point."""
    for lower, upper, alpha, name in (
        (simulated.lowest, simulated.highest, style.OUTER_BAND + 0.1, "95%"),
        (simulated.low, simulated.high, style.INNER_BAND + 0.2, "50%"),
    ):
        look = {"facecolor": color, "alpha": alpha, "label": f"{label}, {name}" if label else None}
        if width:
            boxes(axes, at, lower, upper, width, **look)
        else:
            axes.fill_between(at, lower, upper, linewidth=0, **look)  # type: ignore[arg-type]


def shape_panel(axes: Axes, name: str, shape: Overlay | Frequencies, color: str) -> None:
    axes.set_xlabel(name)
    if isinstance(shape, Overlay):
        _overlay(axes, shape, color)
        _label_stretched(axes, name, shape.log_unit)
        return
    step = shape.at[1] - shape.at[0] if len(shape.at) > 1 else 1
    at = np.add(shape.at, (step - 1) / 2)
    scale = np.sqrt if shape.kind == "rootogram" else np.asarray
    scaled = Band(**{part: scale(values) for part, values in shape.simulated})
    band(axes, at, scaled, color, width=step * (0.85 if shape.kind == "rootogram" else 0.5))
    axes.plot(
        at, scale(shape.observed), "o", color=style.OBSERVED, markersize=min(4, 13 / len(at) ** 0.5), clip_on=False
    )
    axes.plot([], [], color=style.OBSERVED, label=OBSERVED)
    axes.set_ylim(bottom=0)
    if shape.labels is not None:
        axes.set_xticks(shape.at, shape.labels)
        axes.set_xlim(shape.at[0] - 0.6, shape.at[-1] + 0.6)
        axes.set_ylabel("Share")
    else:
        roots = _round_roots(axes.get_ylim()[1])
        axes.set_yticks(roots, [plain_number(round(root**2)) for root in roots])
        axes.locator_params(axis="x", integer=True)
        axes.set_ylabel("Frequency (root scale)")


def _round_roots(top: float) -> list[float]:
    """Returns ticks at round frequencies that are well apart on a square-root scale."""
    roots = [0.0]
    for frequency in (first * 10**power for power in range(9) for first in (1, 2, 5)):
        if roots[-1] + top / 7 <= frequency**0.5 <= top:
            roots.append(frequency**0.5)
    return roots


def _overlay(axes: Axes, shape: Overlay, color: str) -> None:
    from matplotlib.collections import LineCollection

    at, curves = _stretched(shape.at, shape.log_unit), np.array([shape.observed, *shape.simulated])
    if shape.kind == "ecdf":
        at, curves = at.repeat(2)[1:], curves.repeat(2, axis=1)[:, :-1]
    lines = [np.column_stack([at, curve]) for curve in curves[1:]]
    axes.add_collection(LineCollection(lines, colors=color, linewidths=0.6, alpha=0.45 if len(lines) > 1 else 1))
    axes.plot(at, curves[0], color=style.OBSERVED, label=OBSERVED)
    axes.plot([], [], color=color, label=SIMULATED)
    if shape.kind == "ecdf":
        axes.set_ylabel("Share at or below")
    else:
        without_height(axes)


def statistic_panel(axes: Axes, name: str, found: Statistic, color: str) -> None:
    bars = found.histogram
    edges, shares = _stretched(bars.edges, bars.log_unit), [*bars.shares, bars.shares[-1]]
    axes.fill_between(edges, shares, step="post", color=color, alpha=0.8, linewidth=0)
    axes.axvline(float(_stretched(found.observed, bars.log_unit)), color=style.OBSERVED)
    titled(axes, "" if found.name == VALUE else found.name[0].upper() + found.name[1:], found.flagged)
    of_outcome = found.name in (MEAN, SD, LEAST, GREATEST)
    label = f"{found.name} of {name}" if of_outcome else name if found.name == VALUE else found.name
    _label_stretched(axes, label.replace(SD, "SD"), bars.log_unit)
    without_height(axes)


def point_name(axis: Axis, point: int) -> str:
    if axis.labels is not None:
        return axis.labels[point]
    value = axis.at[point]
    if axis.is_date and np.isfinite(value):
        return str(np.datetime64(int(np.floor(value)), "D"))
    return measured(value, axis.at[0], axis.at[-1])


def observed_points(axes: Axes, seen: Scatter, color: str, alpha: float = 1, label: str | None = None) -> None:
    """Plots the observations, spreading sideways those that share a level."""
    x, at = np.array(seen.x), seen.axis.at
    if seen.axis.labels is not None or (len(at) <= 6 and set(seen.x) <= set(at)):
        x += np.random.default_rng(0).uniform(-0.17, 0.17, len(x)) * min(np.diff(at), default=1)
    size, opacity = (3.2, 0.8) if len(x) <= 60 else (2.4, 0.5) if len(x) <= 400 else (2, 0.4)
    axes.plot(x, seen.y, "o", color=color, markersize=size, markeredgewidth=0, alpha=alpha * opacity, label=label)
