"""Shows the data, before any model."""

import numpy as np
from scipy.special import betaincinv

from bayesmake.base.wording import MISSING, count, listed
from bayesmake.checks.explore.arithmetic import MOST_PANELS, DataLook, Relations, VariableSummary
from bayesmake.checks.shared.figures import Axes, panel_each
from bayesmake.checks.shared.predictive import panels
from bayesmake.checks.shared.predictive.panels import measured, point_name
from bayesmake.checks.shared.predictive.scatter import Scatter
from bayesmake.checks.shared.predictive.types import MOST_LEVELS, Axis
from bayesmake.report import style
from bayesmake.report.blocks import Figure, Fold, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import fixed, significant


def section(result: DataLook, canvas: Canvas) -> Section:
    table = _table(result)
    lead = [_outcome_sentence(variable) for variable in result.variables if variable.is_outcome][:4]
    lead += filter(None, map(_strongest, result.relations))
    return Section(
        lead=[" ".join([*lead, _missing_sentence(result)])],
        blocks=[
            table if len(table.rows) <= MOST_PANELS else Fold(title="Each variable in numbers", blocks=[table]),
            _distributions(result, canvas),
            *(_relations_figure(relations, canvas) for relations in result.relations if relations.scatters),
        ],
    )


def _outcome_sentence(variable: VariableSummary) -> str:
    name, axis = f"`{variable.name}`", variable.axis
    if axis.labels:
        top = int(np.argmax(variable.counts))
        return (
            f"{name} is most often {axis.labels[top]}: {count(variable.counts[top])} of {count(variable.known)} times."
        )
    if variable.known == 1:
        return f"{name} is {point_name(axis, 0)}."
    return (
        f"{name} has {count(variable.known, 'value')} from {point_name(axis, 0)} to {point_name(axis, 2)}, "
        f"with mean {_mean(variable)} and standard deviation {significant(variable.sd)}."
    )


def _mean(variable: VariableSummary) -> str:
    return MISSING if variable.mean is None else measured(variable.mean, 0, variable.sd or 0)


def _strongest(relations: Relations) -> str | None:
    ranked = [seen for seen in relations.scatters if seen.correlation is not None]
    if not ranked:
        return None
    best = max(ranked, key=lambda seen: abs(seen.correlation or 0))
    size = fixed(best.correlation, 2)
    if len(ranked) == 1:
        return f"The rank correlation of `{relations.outcome}` with `{best.axis.name}` is {size}."
    return f"The strongest rank correlation of `{relations.outcome}` is with `{best.axis.name}`: {size}."


def _missing_sentence(result: DataLook) -> str:
    lacking = [f"{count(each.missing)} of `{each.name}`" for each in result.variables if each.missing]
    return f"Values were missing: {listed(lacking)}." if lacking else "No value that is used is missing."


def _table(result: DataLook) -> Table:
    def cells(variable: VariableSummary) -> list[str]:
        if variable.axis.labels is not None:
            return [MISSING] * 5
        moments = [MISSING] * 2 if variable.axis.is_date else [_mean(variable), significant(variable.sd)]
        return [*moments, *(point_name(variable.axis, point) for point in range(3))]

    columns = ["Variable", "Values", "Missing", "Distinct", "Mean", "SD", "Minimum", "Median", "Maximum"]
    width = len(columns) if any(each.axis.labels is None for each in result.variables) else columns.index("Mean")
    return Table(
        name="variables",
        caption="The variables that are used, outcomes first.",
        columns=columns[:width],
        rows=[
            [f"`{each.name}`", count(each.known), count(each.missing), count(each.distinct), *cells(each)][:width]
            for each in result.variables
        ],
        flagged=[row for row, each in enumerate(result.variables) if each.missing],
        note=f"{count(result.left_out)} more are not listed." if result.left_out else "",
    )


def _distributions(result: DataLook, canvas: Canvas) -> Figure | None:
    drawable = [each for each in result.variables if each.known > 1 and (each.histogram or each.counts)]
    plotted = drawable[:MOST_PANELS]
    if not plotted:
        return None
    return canvas.figure(
        "data-distributions",
        "How often each value occurs, with outcomes in blue. Look for impossible values, heaps and long tails."
        + (f" {count(len(drawable) - len(plotted))} more variables are not drawn." if drawable != plotted else ""),
        f"Histograms of {listed([each.name for each in plotted])}. {_outcome_sentence(plotted[0])}".replace("`", ""),
        panel_each(plotted, _distribution),
        panels=len(plotted),
        columns=4 if len(plotted) in (4, 7, 8) or len(plotted) > 9 else 3,
        height=1.6,
        width=3.6 if len(plotted) == 1 else None,
    )


def _distribution(axes: Axes, variable: VariableSummary) -> None:
    color, axis = style.POSTERIOR if variable.is_outcome else style.MUTED, variable.axis
    if variable.histogram:
        edges = np.array(variable.histogram.edges)
        width, total = edges[1] - edges[0], variable.distinct if axis.labels else variable.known
        at, counts = edges[1:] - width / 2, np.multiply(variable.histogram.shares, total)
        panels.boxes(axes, at, 0, counts, width * (0.9 if len(at) > 6 else 0.6), facecolor=color, alpha=0.8)
        axis = Axis(name=f"Size of each {axis.name}" if axis.labels else axis.name, at=at, is_date=axis.is_date)
    else:
        panels.boxes(axes, axis.at, 0, variable.counts, 0.6, facecolor=color, alpha=0.8)
    panels.set_axis(axes, axis)
    axes.set(ylabel="Count", ylim=(0, None))
    axes.locator_params(axis="y", integer=True)


def _relations_figure(relations: Relations, canvas: Canvas) -> Figure | None:
    def draw(axes: list[Axes]) -> None:
        for one, seen in zip(axes, relations.scatters, strict=True):
            _relation(one, seen)
            one.set_ylabel(seen.label if one in axes[::columns] else "")

    size = len(relations.scatters)
    columns = size if size < 3 else 2 if size == 4 else 3
    names = listed([seen.axis.name for seen in relations.scatters])
    points = max(len(seen.x) for seen in relations.scatters)
    return canvas.figure(
        f"data-{relations.outcome}",
        f"`{relations.outcome}` against {'each' if size > 1 else 'its'} predictor, with its mean at each value or in "
        "bins of equal size. Look for bends, a changing spread and stray points."
        + (" Bars are 95% intervals of the shares." if relations.scatters[0].sizes else "")
        + (f" A sample of about {count(round(points, -2))} points is drawn." if 0 < 2 * points < relations.size else "")
        + (f" {count(relations.left_out)} less correlated predictors are left out." if relations.left_out else ""),
        f"Plots of {relations.outcome} against {names}. {_strongest(relations) or ''}".replace("`", "").strip(),
        draw,
        panels=size,
        columns=columns,
        share_y=True,
    )


def _share_interval(shares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns the central 95% interval of each share under Jeffreys' prior."""
    return betaincinv(shares * sizes + 0.5, (1 - shares) * sizes + 0.5, np.array([[0.025], [0.975]]))


def _relation(axes: Axes, seen: Scatter) -> None:
    if seen.x:
        panels.observed_points(axes, seen, style.MUTED, label="Observations")
    joined = seen.axis.labels is None and len(seen.axis.at) > 2
    for number, (category, means) in enumerate(seen.means.items()):
        if seen.sizes and len(means) <= MOST_LEVELS:
            lower, upper = _share_interval(np.array(means), np.array(seen.sizes))
            axes.vlines(seen.axis.at, lower, upper, color=style.color(number), alpha=0.45, linewidth=1)
        axes.plot(
            seen.axis.at,
            means,
            color=style.color(number),
            marker=style.MARKERS[number],
            markersize=4 if len(means) <= 30 else 2,
            linestyle="-" if joined else "none",
            linewidth=1,
            label=category if len(seen.means) > 1 else "Mean" if seen.x else None,
        )
    panels.set_axis(axes, seen.axis)
