"""Draws the traces, densities, ranks and divergences of a fit."""

import numpy as np

from bayesmake.base.wording import count, listed
from bayesmake.checks.diagnose.evidence import Diagnosis
from bayesmake.checks.shared.figures import Axes
from bayesmake.report import style
from bayesmake.report.blocks import Figure
from bayesmake.report.canvas import Canvas


def trace_figure(result: Diagnosis, canvas: Canvas) -> Figure | None:
    traces = result.traces
    if not traces:
        return None
    columns = 2 if len(traces) <= 3 else 4

    def draw(axes: list[Axes]) -> None:
        from matplotlib.collections import LineCollection

        for number, trace in enumerate(traces):
            density, history = axes[2 * number : 2 * number + 2]
            colors = [style.color(chain) for chain in range(len(trace.values))]
            curves = [np.column_stack([trace.at, curve]) for curve in trace.densities]
            paths = [np.column_stack([result.iterations, chain]) for chain in trace.values]
            density.add_collection(LineCollection(curves, colors=colors, linewidths=1))
            history.add_collection(LineCollection(paths, colors=colors, linewidths=0.5, alpha=0.8))
            density.set(xlim=(trace.at[0], trace.at[-1]), ylim=(0, 1.05 * np.max(trace.densities) or 1), yticks=[])
            density.set_title(style.fitted_label(trace.name, 26))
            history.autoscale_view()
            history.set_xlim(0, result.iterations[-1])
            if 2 * number >= 2 * len(traces) - columns:
                history.set_xlabel("Draw")
        for chain, color in enumerate(colors, 1):
            axes[0].plot([], [], color=color, label=f"Chain {chain}")

    chains = result.diagnostics.attempts[-1].settings.chains
    left_out = ""
    if result.varying > len(traces):
        left_out = f" {len(traces)} of {count(result.varying)} scalars are shown: lone ones, and those that mix worst."
    if chains > len(traces[0].values):
        left_out += f" Only the first {len(traces[0].values)} of {chains} chains are drawn."
    return canvas.figure(
        "trace",
        "Each chain's density, and beside it the chain's trace (thinned). The densities should agree, and the traces "
        f"should overlap with no drift and no flat stretch.{left_out}",
        f"Density and trace plots of {listed([trace.name for trace in traces])}, by chain.",
        draw,
        columns=columns,
        panels=2 * len(traces),
        height=1.6 if len(traces) == 1 else 1.2,
    )


def rank_figure(result: Diagnosis, canvas: Canvas) -> Figure | None:
    if not result.ranks:
        return None

    def draw(axes: list[Axes]) -> None:
        for panel, ranked in zip(axes, result.ranks, strict=False):
            shares = np.array(ranked.shares)
            chains, bins = shares.shape
            scale = 0.9 / max(shares.max(), 1.5 / bins)
            floors = np.arange(chains)[::-1]
            for chain, floor in enumerate(floors):
                edges, heights = np.linspace(0, 1, bins + 1), floor + scale * shares[chain]
                panel.stairs(heights, edges, baseline=floor, fill=True, color=style.color(chain))
            panel.hlines(floors + scale / bins, 0, 1, color=style.INK, linewidth=0.6, linestyles="dashed")
            labels = [f"Chain {chain + 1}" if panel is axes[0] else "" for chain in range(chains)]
            panel.set_yticks(floors + 0.3, labels)
            panel.set(xlim=(0, 1), ylim=(0, chains), xlabel="Rank", title=style.fitted_label(ranked.name, 26))

    return canvas.figure(
        "ranks",
        "Where each chain's draws rank among those of all chains, for the worst variables. Every chain should be "
        "level with its dashed line; a heap shows where a chain stayed too long.",
        f"Rank histograms of {listed([ranked.name for ranked in result.ranks])}, by chain.",
        draw,
        columns=len(result.ranks),
        height=2.0,
    )


def cloud_figure(result: Diagnosis, canvas: Canvas) -> Figure | None:
    if not result.clouds:
        return None
    diverged = bool(result.clouds[0].divergent[0])

    def draw(axes: list[Axes]) -> None:
        for panel, cloud in zip(axes, result.clouds, strict=False):
            panel.plot(*cloud.ordinary, ".", color=style.POSTERIOR, alpha=0.4, markersize=3.5, mew=0)
            if diverged:
                panel.plot(*cloud.divergent, "x", color=style.WARNING, markersize=3.5, mew=0.9, label="Divergent draw")
            across, up = ("log" if logged else "linear" for logged in cloud.logged)
            panel.set(xscale=across, yscale=up, xlabel=cloud.names[0], ylabel=cloud.names[1])

    return canvas.figure(
        "divergences" if diverged else "pairs",
        "Where the draws diverged. Crosses that gather in one place mark a region that the sampler could not explore; "
        "scattered ones mean only that its steps were too long."
        if diverged
        else "The parameters concerned, in pairs. A thin line is a ridge, and a narrowing cloud is a funnel.",
        f"Scatter plots of {result.clouds[0].names[1]} against {listed([cloud.names[0] for cloud in result.clouds])}.",
        draw,
        columns=len(result.clouds),
    )
