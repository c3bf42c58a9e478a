"""Shows how well the model predicts what it has not seen, and which observations sway it."""

import numpy as np

from bayesmake.base.wording import count, listed
from bayesmake.checks.loo.result import LooResult, OutcomeLoo, ParetoPlot
from bayesmake.checks.loo.units import OBSERVATION
from bayesmake.checks.shared.figures import Axes, panel_each
from bayesmake.report import style
from bayesmake.report.blocks import Block, Fold, Paragraph, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import fixed, significant

_METHODS = {"psis": "importance sampling", "refit": "exact refit", "k-fold": "K-fold"}
_HIGHEST_DRAWN = 2.0
_MOST_PANELS = 6
_NOTICEABLE_ERROR = 1.0
_SWAYS = 0.2
"""A unit that takes up less than this much of an effective parameter is no outlier, whatever its Pareto k."""


def section(result: LooResult, canvas: Canvas) -> Section:
    outcomes, skipped = result.outcomes, result.skipped
    plotted = list(zip(outcomes, result.plots, strict=True))[:_MOST_PANELS]
    figure = canvas.figure(
        "loo",
        "Pareto k, which grows with the influence that each unit has on the posterior. Above the dashed line, "
        "importance sampling cannot stand in for a fit without that unit.",
        f"Pareto k against position in the data. The largest is "
        f"{fixed(max(each.pareto_k.largest for each in outcomes), 2)}.",
        panel_each(plotted, lambda ax, pair: _draw(ax, *pair)),
        panels=len(plotted),
        columns=2,
        height=2.2,
    )
    blocks: list[Block | None] = [Paragraph(note) for each in outcomes for note in _notes(each)]
    blocks += [Paragraph(f"`{name}` was not cross-validated. {why}", tone="note") for name, why in skipped.items()]
    troubled = [_influential(each) for each in outcomes if each.pareto_k.good < each.n]
    sound = [_influential(each) for each in outcomes if each.pareto_k.good == each.n]
    blocks += [figure, *troubled, Fold(title="Cross-validation in numbers", blocks=[_totals(outcomes), *sound])]
    lead = [part for each in outcomes for part in (_estimate(each, each is outcomes[0]), _reliability(each))]
    attention = [sentence for each in outcomes for sentence in _attention(each)]
    return Section(lead=lead, attention=attention, blocks=blocks)


def units(number: int, unit: str) -> str:
    """Counts units in words, as `352 observations` or ``20 levels of `subjID` ``."""
    return count(number, unit) if unit == OBSERVATION else f"{count(number, 'level')} of `{unit}`"


def one_unit(unit: str) -> str:
    return unit if unit == OBSERVATION else f"`{unit}`"


def _estimate(loo: OutcomeLoo, is_first: bool) -> str:
    numbers = f"{fixed(loo.elpd, 1)} (SE {fixed(loo.se, 1)}), with {fixed(loo.p_loo, 1)} effective parameters"
    if not is_first:
        return f"For `{loo.outcome}`, over {units(loo.n, loo.unit)}, it is {numbers}."
    return (
        f"Leaving out each of {units(loo.n, loo.unit)} in turn, the expected log predictive density (elpd) of "
        f"`{loo.outcome}` is {numbers}."
    )


def _reliability(loo: OutcomeLoo) -> str:
    limit, high = fixed(loo.pareto_k.threshold, 2), loo.n - loo.pareto_k.good
    if loo.all_refitted:
        how = f"{loo.refits}-fold cross-validation" if loo.method == "k-fold" else "an exact refit without each"
        return f"Importance sampling would flatter this model, so the elpd comes from {how}."
    if not high:
        return f"Every Pareto k is below {limit}{'' if loo.own_parameters else ', so the estimate is reliable'}."
    found = f"Pareto k is above {limit} for {units(high, loo.unit)}"
    if not loo.repaired:
        return f"{found}."
    which = "it was" if high == 1 else "they were" if loo.repaired == high else f"{count(loo.repaired)} of these were"
    if loo.method == "k-fold":
        return f"{found}, so {which} recomputed by {loo.refits}-fold cross-validation."
    return f"{found}, so {which} recomputed by {'an exact refit' if loo.repaired == 1 else 'exact refits'}."


def _attention(loo: OutcomeLoo) -> list[str]:
    sentences = []
    if loo.unrepaired:
        sentences.append(
            f"The elpd of `{loo.outcome}` is unreliable and probably too high: Pareto k is too high for "
            f"{units(loo.unrepaired, loo.unit)}, and {loo.why_unrepaired}."
        )
    swaying = [each for each in loo.influential if each.pareto_k > loo.pareto_k.threshold and each.p_loo > _SWAYS]
    if swaying and not loo.own_parameters and not loo.all_refitted:
        places = listed([each.place for each in swaying[:3]] + ["others"] * (len(swaying) > 3))
        sentences.append(
            f"`{loo.outcome}` at {places} sways the posterior strongly (Pareto k {'up to ' * (len(swaying) > 1)}"
            f"{fixed(swaying[0].pareto_k, 2)}): look for an error in the data, or for what the model leaves out."
        )
    if loo.overfits:
        sentences.append(
            f"`{loo.outcome}` has {fixed(loo.p_loo, 1)} effective parameters in a model with "
            f"{count(loo.parameters)}, so the data vary more than the model allows: try a likelihood with a wider "
            "spread or heavier tails."
        )
    return sentences


def _notes(loo: OutcomeLoo) -> list[str]:
    notes, unit = [], one_unit(loo.unit)
    if loo.own_parameters:
        names = listed(loo.own_parameters, code=True)
        notes.append(
            f"Each {unit} has its own parameter{'s' * (len(loo.own_parameters) > 1)} ({names}). "
            f"The elpd is that of a new {unit}, of which nothing is known but the population it comes from, and high "
            "Pareto k are to be expected."
        )
    if loo.with_gaps:
        notes.append(
            f"A missing predictor is a parameter of its own, so high Pareto k are to be expected for the "
            f"{units(loo.with_gaps, loo.unit)} with one. Refits give that part of the elpd."
        )
    if loo.method == "k-fold":
        notes.append(f"A fold leaves out more than one {unit}, which makes the elpd a little pessimistic.")
    if loo.mcse > _NOTICEABLE_ERROR:
        notes.append(
            f"The Monte Carlo error of this elpd is about {significant(loo.mcse, 2)}: differences from other models "
            "that are no larger than twice that mean nothing."
        )
    return notes


def _totals(outcomes: list[OutcomeLoo]) -> Table:
    rows = [
        [
            *(f"`{each.outcome}`", one_unit(each.unit), count(each.n), fixed(each.elpd, 1), fixed(each.se, 1)),
            *(fixed(each.p_loo, 1), fixed(each.mcse, 2), count(each.n - each.pareto_k.good), count(each.repaired)),
        ]
        for each in outcomes
    ]
    return Table(
        name="loo",
        caption="Leave-one-out cross-validation. A higher elpd is better, but it has meaning only beside another's.",
        columns=["Outcome", "Unit", "n", "elpd", "SE", "p_loo", "MC error", "High k", "Repaired"],
        rows=rows,
        flagged=[number for number, each in enumerate(outcomes) if not each.reliable],
        note="p_loo is the effective number of parameters. WAIC estimates the same elpd, with no such diagnostic.",
    )


def _influential(loo: OutcomeLoo) -> Table:
    high = min(loo.n - loo.pareto_k.good, len(loo.influential))
    return Table(
        name=f"loo-influential-{loo.outcome}",
        caption=f"The highest Pareto k for `{loo.outcome}`. The units' mean elpd is {fixed(loo.elpd / loo.n, 2)}.",
        columns=["Place in the data", "Pareto k", "elpd", "Computed by"],
        rows=[
            [each.place, fixed(each.pareto_k, 2), fixed(each.elpd, 2), _METHODS[each.method]]
            for each in loo.influential[: max(high, 5)]
        ],
        flagged=list(range(high)),
    )


def _draw(ax: Axes, loo: OutcomeLoo, plot: ParetoPlot) -> None:
    positions, k = np.array(plot.positions), np.array(plot.pareto_k)
    threshold, size = loo.pareto_k.threshold, 4 if len(k) < 60 else 2.5
    ax.axhline(threshold, color=style.REFERENCE, linestyle="--", linewidth=0.8)
    ax.plot(positions[k <= threshold], k[k <= threshold], "o", color=style.POSTERIOR, ms=size, mew=0, alpha=0.7)
    off_scale = k > _HIGHEST_DRAWN
    kinds = [((k > threshold) & ~off_scale, "o", "Too high"), (off_scale, "^", f"Above {_HIGHEST_DRAWN:g}")]
    for chosen, marker, label in kinds:
        if chosen.any():
            heights = np.minimum(k[chosen], _HIGHEST_DRAWN)
            ax.plot(positions[chosen], heights, marker, color=style.WARNING, ms=4.5, mew=0, label=label)
    if k.max() > threshold:
        worst = np.argmax(k)
        on_right = positions[worst] > np.mean([positions.min(), positions.max()])
        ax.annotate(
            style.fitted_label(loo.influential[0].place),
            (positions[worst], min(k[worst], _HIGHEST_DRAWN)),
            xytext=(-5 if on_right else 5, 2),
            textcoords="offset points",
            ha="right" if on_right else "left",
        )
    ax.set_ylim(top=1.12 * np.clip(k.max(), threshold, _HIGHEST_DRAWN))
    ax.locator_params(axis="x", integer=True)
    ax.set(title=loo.outcome, xlabel=plot.axis, ylabel="Pareto k")
