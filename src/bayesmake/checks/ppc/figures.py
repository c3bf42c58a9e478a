"""Draws the figures of a posterior predictive check."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayesmake.base.wording import count
from bayesmake.checks.ppc.arithmetic import Along, OutcomeCheck
from bayesmake.checks.ppc.pointwise import LARGEST_RESIDUAL, SKEW, Pit
from bayesmake.checks.ppc.reliability import Reliability
from bayesmake.checks.ppc.survival import Survival
from bayesmake.checks.shared.figures import Axes, panel_each
from bayesmake.checks.shared.predictive import panels
from bayesmake.checks.shared.predictive.statistics import GREATEST, LEAST, MEAN, SD, ZEROS
from bayesmake.checks.shared.predictive.tails import Statistic
from bayesmake.checks.shared.predictive.types import Band
from bayesmake.report import style
from bayesmake.report.blocks import Figure
from bayesmake.report.canvas import Canvas

_MOST_PANELS = 6
_SHAPES = {
    "density": ("Distribution", "the density of the data over those of simulated datasets"),
    "ecdf": ("Distribution", "the cumulative distribution of the data over those of simulated datasets"),
    "rootogram": ("Rootogram", "how often each count occurs, beside the simulated range; the end bins are open"),
    "shares": ("Categories", "the share of each category, beside the simulated range"),
}


def overview(check: OutcomeCheck, canvas: Canvas) -> Figure | None:
    drawers: list[Callable[[Axes], None]] = []
    caption = []
    if check.survival:
        drawers.append(partial(_survival, check.name, check.survival))
        caption.append(
            "Survival: the Kaplan–Meier curve of the data, over the middle 50% and 95% of the simulated ones. "
            "In every panel, simulated values are censored as the real ones were."
        )
    if check.size > 1:
        title, text = _SHAPES[check.shape.kind]
        drawers.append(partial(_shape, check, title))
        caption.append(f"{title}: {text}.")
    if check.pit:
        drawers.append(partial(_pit, check.pit))
        caption.append(
            "LOO-PIT: where each observation falls in its prediction from the others. A right model keeps the line "
            "in the band; a fall and then a rise means predictions too wide, and the reverse too narrow."
            if check.pit.left_out
            else "PIT: where each observation falls in a prediction that it helped to make, so a fall and then a "
            "rise is to be expected."
        )
    if check.calibration and check.is_numeric:
        drawers.append(partial(_residuals, check.name, check.calibration[0]))
        caption.append("Residuals: their mean in bins of the predicted value should stay near zero.")
    elif check.calibration:
        drawers += [partial(_reliability, curve) for curve in check.calibration]
        caption.append("Calibration: how often an event happened, by its predicted probability; look for the diagonal.")
    drawers.append(partial(_single, check))
    caption.append(
        f"{_single_title(check)}: the prediction of the least expected observation, so some surprise is normal."
        if check.size > 1
        else "The observed value should lie among the simulated ones."
    )
    if chosen := _statistics_to_draw(check, max(_MOST_PANELS - len(drawers), 0)):
        draw_statistic = partial(panels.statistic_panel, name=check.name, color=style.REPLICATE)
        drawers += [partial(draw_statistic, found=found) for found in chosen]
        caption.append("The rest: the observed statistic should lie among the simulated ones.")
    return canvas.figure(
        f"posterior-{check.name}",
        f"`{check.name}` against {count(check.draws, 'dataset')} simulated from the posterior. {' '.join(caption)}",
        f"Observed {check.name} beside simulated data: {'they differ' if check.flagged else 'they look alike'}.",
        panel_each(drawers, lambda axes, draw: draw(axes)),
        panels=len(drawers),
    )


def _statistics_to_draw(check: OutcomeCheck, room: int) -> list[Statistic]:
    """Chooses flagged statistics first, and no shares of categories, which the first panel has already."""
    order = [SD, ZEROS, GREATEST, LEAST, MEAN, LARGEST_RESIDUAL, SKEW]
    numeric = [found for found in check.statistics if found.name in order]
    chosen = sorted(numeric, key=lambda found: (not found.flagged, order.index(found.name)))[:room]
    return sorted(chosen, key=lambda found: order.index(found.name))


def _shape(check: OutcomeCheck, title: str, axes: Axes) -> None:
    panels.shape_panel(axes, check.name, check.shape, style.REPLICATE)
    panels.titled(axes, title, check.shape_flagged)


def _survival(name: str, survival: Survival, axes: Axes) -> None:
    band = survival.simulated
    for lower, upper, alpha in ((band.lowest, band.highest, style.OUTER_BAND), (band.low, band.high, style.INNER_BAND)):
        axes.fill_between(survival.at, lower, upper, color=style.REPLICATE, alpha=alpha, linewidth=0)
    axes.step(survival.at, survival.observed, where="post", color=style.OBSERVED)
    axes.set(xlabel=name, ylabel="Share that lasts longer", ylim=(0, 1.02))
    panels.titled(axes, "Survival", survival.flagged)


def _pit(pit: Pit, axes: Axes) -> None:
    if pit.left_out:
        axes.fill_between(pit.at, pit.lower, pit.upper, color=style.REPLICATE, alpha=style.OUTER_BAND, linewidth=0)
    axes.axhline(0, color=style.REFERENCE, linewidth=0.6)
    axes.plot(pit.at, pit.excess, color=style.OBSERVED)
    axes.set(xlabel="Predictive quantile", ylabel="ECDF − uniform", xlim=(0, 1))
    panels.titled(axes, "LOO-PIT" if pit.left_out else "PIT", pit.flagged)


def _reliability(curve: Reliability, axes: Axes) -> None:
    panels.band(axes, curve.predicted, curve.simulated, style.REPLICATE, width=0.04 * (len(curve.predicted) == 1))
    axes.plot(curve.predicted, curve.observed, "o-", color=style.OBSERVED, markersize=3, linewidth=1, clip_on=False)
    top = min(1.15 * max(*curve.predicted, *curve.observed, *curve.simulated.highest, 1e-3), 1)
    axes.plot([0, top], [0, top], color=style.REFERENCE, linewidth=0.6, zorder=1)
    axes.set(xlabel=f"Predicted chance of {curve.event}", ylabel="Observed share", xlim=(0, top), ylim=(0, top))
    panels.titled(axes, "Calibration", curve.flagged)


def _residuals(name: str, curve: Reliability, axes: Axes) -> None:
    at = np.array(curve.predicted)
    scatter = Band(**{part: values - at for part, values in curve.simulated})
    width = 0 if len(at) > 3 else (min(np.diff(at), default=abs(at[0])) or 1) / 2
    panels.band(axes, at, scatter, style.REPLICATE, width)
    axes.axhline(0, color=style.REFERENCE, linewidth=0.6)
    axes.plot(at, curve.observed - at, "o" if width else "o-", color=style.OBSERVED, markersize=3, linewidth=1)
    axes.set(xlabel=f"Predicted {name}", ylabel="Observed − predicted")
    panels.titled(axes, "Residuals", curve.flagged)


def _single_title(check: OutcomeCheck) -> str:
    place = check.single.place
    return place.capitalize() if place.startswith(("row ", "observation ")) else place


def _single(check: OutcomeCheck, axes: Axes) -> None:
    one = check.single
    if one.bars is None:
        axes.fill_between(one.at, one.density, color=style.REPLICATE, alpha=0.8, linewidth=0)
        panels.without_height(axes)
    else:
        edges = np.array(one.bars.edges)
        at, width = (edges[1:] + edges[:-1]) / 2, (edges[1] - edges[0]) * (0.5 if one.labels else 0.9)
        label = panels.SIMULATED if check.size == 1 else None
        panels.boxes(axes, at, 0, one.bars.shares, width, facecolor=style.REPLICATE, alpha=0.8, label=label)
        axes.set(ylabel="Probability", ylim=(0, None))
        axes.locator_params(axis="x", integer=True)
        if one.labels:
            axes.set_xticks(at, one.labels)
            axes.set_xlim(at[0] - 0.6, at[-1] + 0.6)
    axes.axvline(one.observed, color=style.OBSERVED, label=panels.OBSERVED)
    axes.set_xlabel(check.name)
    axes.set_title(_single_title(check) if check.size > 1 else "")


def trends(check: OutcomeCheck, canvas: Canvas) -> Figure | None:
    if not check.along:
        return None
    names = " and ".join(along.axis.name for along in check.along)
    return canvas.figure(
        f"posterior-{check.name}-by",
        f"The mean of `{check.name}` by {names}, over the range of the same means in simulated datasets. About one "
        "point in twenty may lie outside the 95% band; a run of them on one side is a pattern that the model misses."
        + (" Near values are pooled in bins of equal size." if any(along.binned for along in check.along) else ""),
        f"Observed means of {check.name} by {names}, with predictive bands.",
        panel_each(check.along, _along),
        columns=2 if len(check.along) in (2, 4) else 3,
        panels=len(check.along),
    )


def _along(axes: Axes, along: Along) -> None:
    axis, several = along.axis, len(along.trends) > 1
    apart = axis.labels is not None or len(axis.at) <= 4
    slot = min(np.diff(axis.at), default=1) * (0.5 if len(axis.at) <= 6 else 0.8) / len(along.trends)
    for number, trend in enumerate(along.trends):
        at = np.add(axis.at, (number - (len(along.trends) - 1) / 2) * slot * apart)
        simulated = trend.simulated.model_copy()
        color, label = (style.color(number), trend.category) if several else (style.OBSERVED, panels.OBSERVED)
        if several:
            simulated.low = simulated.high = simulated.median
        width = slot if apart and len(at) <= 100 else 0
        panels.band(axes, at, simulated, color if several else style.REPLICATE, width, "" if several else "Simulated")
        axes.plot(
            at,
            trend.observed,
            color=color,
            label=label,
            linestyle="none" if apart else "-",
            linewidth=0.9,
            marker=style.MARKERS[number],
            markersize=3.5 if len(at) <= 30 else 1.6,
        )
    panels.set_axis(axes, axis)
    axes.set_ylabel(along.label)
    panels.titled(axes, f"By {axis.name}", along.flagged)
