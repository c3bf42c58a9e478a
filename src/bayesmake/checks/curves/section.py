"""Shows each outcome's fitted curve along each of its predictors."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayesmake.base.wording import count, listed
from bayesmake.checks.curves.arithmetic import MASSES, Change, Curve, FittedCurves, OutcomeCurves, Ribbons
from bayesmake.checks.shared.predictive import panels
from bayesmake.checks.shared.predictive.panels import approximate, folded, paragraphs, point_name
from bayesmake.report import style
from bayesmake.report.blocks import Block, Figure, Paragraph, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import percent, plain_number, significant

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHADES = ("#5ba3d0", "#8fc1e1", "#b7d7ec", "#dbebf6")
"""These are opaque, so that the legend shows each band's true colour."""
_FEW_LEVELS = 6
_MEAN, _NEW = "Expected value", "New observations"


def section(result: FittedCurves, canvas: Canvas) -> Section:
    blocks: list[Block | None] = []
    for outcome in result.outcomes:
        blocks += [*_figures(outcome, canvas), _two_way_figure(outcome, canvas)]
        blocks += [*folded(f"The curves of `{outcome.name}` in numbers", [_table(outcome)])]
    return Section(
        lead=paragraphs(map(_finding, result.outcomes)),
        blocks=[*blocks, *(Paragraph(note, tone="note") for note in result.notes)],
    )


def _ends(curve: Curve, category: str) -> list[str]:
    """Returns the predictor's two values, and the expected outcome at each."""
    change, centre = curve.changes[category], curve.expected[category].centre
    points = (change.start, change.end)
    return [*(point_name(curve.axis, point) for point in points), *(_digits(centre[point], change) for point in points)]


def _difference(change: Change) -> tuple[str, str]:
    return _digits(change.mean, change), f"{_digits(change.lower, change)} to {_digits(change.upper, change)}"


def _digits(value: float, change: Change) -> str:
    # A chance that runs from next to 0 to next to 1 is known to more digits than anyone needs.
    return approximate(value, 0, max(change.upper - change.lower, abs(change.mean) / 50))


def _finding(outcome: OutcomeCurves) -> str:
    pairs = [(curve, category) for curve in outcome.curves for category in curve.changes]
    if not pairs:
        names = listed([curve.axis.name for curve in outcome.curves], code=True)
        return (
            f"The program gives no expected value of `{outcome.name}`, so only new observations are drawn by {names}."
        )
    # The extremes of many groups are far apart by chance alone, so other predictors lead if there are any.
    leading = [pair for pair in pairs if len(pair[0].axis.labels or []) <= _FEW_LEVELS] or pairs
    curve, category = max(leading, key=lambda pair: np.ptp(pair[0].expected[pair[1]].centre))
    start, end, before, after = _ends(curve, category)
    quantity = f"chance of `{outcome.name} = {category}`" if category else f"expected `{outcome.name}`"
    if outcome.support == "ordinal":
        quantity = f"expected category of `{outcome.name}`"
    if outcome.counts_successes or outcome.trials:
        quantity = f"chance of `{outcome.name}` in each trial"
    difference, interval = _difference(curve.changes[category])
    others = " in every row" if outcome.rows else " and the other predictors stay at typical values"
    return (
        f"As `{curve.axis.name}` goes from {start} to {end}{others}, the {quantity} goes from {before} to {after}: "
        f"a change of {difference} (95% interval {interval}).{_turn(curve, category)}"
        + (
            " That is the largest movement along any predictor."
            if len(outcome.curves) > 1 and leading == pairs and not outcome.left_out
            else ""
        )
    )


def _turn(curve: Curve, category: str) -> str:
    """Says where a curve turns, since its two ends alone would misdescribe it."""
    centre, change = np.array(curve.expected[category].centre), curve.changes[category]
    for point, sign, word in ((int(centre.argmax()), 1, "highest"), (int(centre.argmin()), -1, "lowest")):
        if curve.axis.labels is None and sign * centre[point] - max(sign * centre[[0, -1]]) > np.ptp(centre) / 10:
            value = _digits(centre[point], change)
            return f" On the way it is {word}, at {value}, near {point_name(curve.axis, point)}."
    return ""


def _table(outcome: OutcomeCurves) -> Table | None:
    rows = [
        [
            f"`{curve.axis.name}`" + (f" (for {category})" if len(curve.changes) > 1 else ""),
            *_ends(curve, category),
            *_difference(change),
        ]
        for curve in outcome.curves
        for category, change in curve.changes.items()
    ]
    if not rows:
        return None
    return Table(
        name=f"curves-{outcome.name}",
        caption=f"How the expected value of `{outcome.name}` changes across each predictor's range.",
        columns=["Predictor", "From", "To", "Expected before", "Expected after", "Change", "95% interval"],
        rows=rows,
        note="These are the model's predictions, and need not be causal effects."
        + (
            " Of three or more levels, the lowest and the highest are shown."
            if any(len(curve.axis.labels or []) > 2 for curve in outcome.curves)
            else ""
        ),
    )


def _figures(outcome: OutcomeCurves, canvas: Canvas) -> list[Figure | None]:
    curves = outcome.curves
    kinds = [kind for kind, there in ((_MEAN, curves[0].expected), (_NEW, curves[0].new)) if there]
    if len(kinds) == 2 and len(curves) <= 3:
        return [_figure(outcome, [(curve, kind) for curve in curves for kind in kinds], canvas)]
    return [_figure(outcome, [(curve, kind) for curve in curves], canvas) for kind in kinds]


def _figure(outcome: OutcomeCurves, plots: list[tuple[Curve, str]], canvas: Canvas) -> Figure | None:
    kinds = {kind for _, kind in plots}
    columns = min(len(plots), 2 if len(kinds) == 2 or len(plots) == 4 else 3)

    def draw(axes: list[Axes]) -> None:
        for position, (one, (curve, kind)) in enumerate(zip(axes, plots, strict=True)):
            _panel(one, curve, kind)
            if position % columns == 0:
                one.set_ylabel(_quantity(curve))
            if len(kinds) == 2 and position < 2:
                one.set_title(kind)
        for kind in kinds:
            alike = [one for one, (_, own) in zip(axes, plots, strict=True) if own == kind]
            limits = np.array([one.get_ylim() for one in alike])
            for one in alike:
                one.set_ylim(limits.min(), limits.max())

    sentences = [
        *(["The bands of the expected value show how well the curve itself is known."] if _MEAN in kinds else []),
        *(["Those of new observations add the outcome's own scatter."] if len(kinds) == 2 else []),
        *(["The bands show where new observations would fall."] if kinds == {_NEW} else []),
    ]
    if len(outcome.held) > 1:
        held = [f"{name} = {_held(value)}" for name, value in outcome.held.items()]
        sentences.append(
            f"The other predictors are held at typical values ({listed(held, most=8)}). The observed "
            "points are not adjusted for them, so they need not follow the curve."
        )
    elif outcome.rows:
        sentences.append(
            f"At each point, {_rows(outcome)} given that value and averaged, each with its own other predictors and "
            "groups. The observed points are not so adjusted, and can leave the curve where predictors go together."
        )
    sentences += [
        f"{listed(curve.companions, code=True)} moves with `{curve.axis.name}`, of which it is a function."
        for curve in outcome.curves
        if curve.companions
    ]
    if outcome.trials is not None and _NEW in kinds:
        sentences.append(f"A new observation has {count(outcome.trials, 'trial')}, the median.")
    if len(outcome.curves[0].expected) > 1:
        sentences.append("The points are observed shares, and the bands hold 50%, 80%, 89% and 95%.")
    if outcome.is_censored:
        sentences.append("The points take censored values as they were recorded, so they need not follow the curve.")
    if outcome.left_out:
        sentences.append(f"Not drawn, for want of room: {listed(outcome.left_out, code=True)}.")
    names = listed([curve.axis.name for curve in outcome.curves])
    return canvas.figure(
        f"curves-{outcome.name}" + ("-new" if kinds == {_NEW} else ""),
        f"The fitted `{outcome.name}` by {names}. {' '.join(sentences)}",
        f"Fitted curves of {outcome.name} by {names}, with bands and the observed data.",
        draw,
        panels=len(plots),
        columns=columns,
        height=2.5 if len(plots) <= 2 else 1.9,
        share_y=len(kinds) == 1,
    )


def _rows(outcome: OutcomeCurves) -> str:
    if outcome.rows_averaged < outcome.rows:
        return f"a sample of the {count(outcome.rows, 'row')}, whose error is in the bands, is"
    return f"all {count(outcome.rows, 'row')} are"


def _two_way_figure(outcome: OutcomeCurves, canvas: Canvas) -> Figure | None:
    if not outcome.two_way:
        return None

    def draw(axes: list[Axes]) -> None:
        colors: dict[str, str] = {}
        for one, pair in zip(axes, outcome.two_way, strict=True):
            slot = min(np.diff(pair.axis.at), default=1) * 0.4 / len(pair.expected) if pair.is_discrete else 0
            for number, (level, bands) in enumerate(pair.expected.items()):
                label = f"{pair.by} = {level}"
                color = colors.setdefault(label, style.color(len(colors)))
                at = np.add(pair.axis.at, (number - (len(pair.expected) - 1) / 2) * slot)
                if pair.is_discrete:
                    one.vlines(at, bands.lower[-1], bands.upper[-1], color)
                else:
                    one.fill_between(at, bands.lower[-1], bands.upper[-1], color=color, alpha=0.18, linewidth=0)
                marker = style.MARKERS[number] if pair.is_discrete else "-"
                one.plot(at, bands.centre, marker, color=color, label=label, markersize=4)
            panels.set_axis(one, pair.axis)
        axes[0].set_ylabel(_quantity(outcome.curves[0]))

    names = listed([f"{pair.axis.name} with {pair.by}" for pair in outcome.two_way])
    caption = (
        f"The expected `{outcome.name}` for each interaction ({names}), with 95% intervals. Both predictors are set in "
        "every row, and the rows are averaged."
    )
    alt = f"Two-way curves of {outcome.name}: {names}."
    return canvas.figure(
        f"interactions-{outcome.name}",
        caption,
        alt,
        draw,
        panels=len(outcome.two_way),
        columns=min(len(outcome.two_way), 2),
        share_y=True,
    )


def _quantity(curve: Curve) -> str:
    return curve.observed.label.replace("Share with", "Chance of").replace("Share of", "Chance of")


def _held(value: str | float) -> str:
    return value if isinstance(value, str) else plain_number(value) if value % 1 == 0 else significant(value)


def _panel(axes: Axes, curve: Curve, kind: str) -> None:
    series = {"": curve.new} if kind == _NEW and curve.new else curve.expected
    seen, several = curve.observed, len(series) > 1
    slot = min(np.diff(curve.axis.at), default=1) * 0.5 / len(series) if curve.is_discrete else 0
    for number, (category, ribbons) in enumerate(series.items()):
        shift, color = (number - (len(series) - 1) / 2) * slot, style.color(number)
        at = np.add(curve.axis.at, shift)
        _bands(axes, at, ribbons, slot, color if several else None)
        label = category if several else _MEAN if curve.expected else "Median"
        if curve.is_discrete:
            axes.hlines(ribbons.centre, at - slot / 2, at + slot / 2, color=color, zorder=3)
            axes.plot([], [], color=color, label=label)
        else:
            axes.plot(at, ribbons.centre, color=color, label=label, linewidth=1, zorder=3)
        if kind == _MEAN:
            axes.plot(
                np.add(seen.axis.at, shift),
                seen.means[category],
                style.MARKERS[number],
                color=color if several else style.OBSERVED,
                markersize=3 if len(seen.axis.at) <= 30 else 1.6,
                label=None if several else "Observed means",
                zorder=4,
            )
    if kind == _NEW:
        panels.observed_points(axes, seen, style.OBSERVED, 0.8, "Observations")
    panels.set_axis(axes, curve.axis)


def _bands(axes: Axes, at: np.ndarray, ribbons: Ribbons, width: float, tint: str | None) -> None:
    # Several categories in one panel overlap, so each has translucent bands of its own tint.
    for rank in reversed(range(len(MASSES))):
        look = (
            {"facecolor": tint, "alpha": 0.12} if tint else {"facecolor": _SHADES[rank], "label": percent(MASSES[rank])}
        )
        if width:
            panels.boxes(axes, at, ribbons.lower[rank], ribbons.upper[rank], width, **look)
        else:
            axes.fill_between(at, ribbons.lower[rank], ribbons.upper[rank], linewidth=0, **look)
