"""Draws vectors of the program as bands."""

from bayesmake.base.wording import listed
from bayesmake.checks.plots.arithmetic import Plot, Plots
from bayesmake.checks.shared.figures import Axes
from bayesmake.report import style
from bayesmake.report.blocks import Figure, Section
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import interval_name


def section(result: Plots, canvas: Canvas) -> Section:
    return Section(blocks=[_figure(plot, canvas) for plot in result.plots])


def _figure(plot: Plot, canvas: Canvas) -> Figure | None:
    names = list(plot.bands)

    def draw(axes: list[Axes]) -> None:
        for number, (name, band) in enumerate(plot.bands.items()):
            color = style.color(number)
            axes[0].fill_between(plot.at, band.lower, band.upper, color=color, alpha=style.OUTER_BAND, linewidth=0)
            axes[0].plot(plot.at, band.mean, color=color, label=name if len(names) > 1 else None)
        axes[0].set(xlabel=plot.along, ylabel=listed(names))

    caption = (
        f"The posterior mean of {listed(names, code=True)} along `{plot.along}`, with a "
        f"{interval_name(canvas.interval)} at each point."
    )
    return canvas.figure(f"plot-{names[0]}", caption, f"{listed(names)} along {plot.along}.", draw)
