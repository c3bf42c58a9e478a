"""Shows whether data of this design can reveal the parameters."""

import numpy as np

from bayesmake.base.wording import count, listed
from bayesmake.checks.recovery.arithmetic import Recovered, RecoveredVariable, Recovery
from bayesmake.checks.shared.figures import Axes, panel_each
from bayesmake.report import style
from bayesmake.report.blocks import Paragraph, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import estimate, fixed, interval_name, span

_MOST_PANELS = 6
_MOST_ROWS = 20


def section(result: Recovery, canvas: Canvas) -> Section:
    scalars, name = result.scalars, interval_name(result.interval, short=True)
    members = {number for family in result.families for number in family.members}
    lone = [each for number, each in enumerate(scalars) if number not in members]
    covered = sum(each.covered for each in scalars)
    lead = [
        f"Fitted to data of the same design, simulated from known values, the model's {name}s hold the truth for "
        f"{count(covered)} of {count(len(scalars), 'estimate')}."
    ]
    if result.families:
        correlations = [f"{fixed(each.correlation, 2)} for `{each.name}`" for each in result.families]
        lead.append(f"True and estimated values correlate at {listed(correlations)}.")
    if result.violations:
        lead.append(
            f"Of {count(result.datasets, 'simulated dataset')}, {count(len(result.violations))} broke a declared bound "
            f"({result.violations[0]}); the one that did not was fitted."
        )
    drawn = _first(lone, _MOST_PANELS)
    lone_figure = drawn and canvas.figure(
        "recovery",
        f"The posterior mean and {name} from the simulated data, and the true value.",
        f"Intervals and true values of {count(len(drawn), 'estimate')}. {lead[0]}",
        panel_each(drawn, _draw_scalar),
        panels=len(drawn),
        height=0.95,
    )
    families = result.families[:_MOST_PANELS]
    family_figure = families and canvas.figure(
        "recovery-elements",
        f"Each element's posterior mean and {name} against its true value. Points along the diagonal are recovered; "
        "a flatter slope is shrinkage towards the group or the prior.",
        f"Estimates against true values for {listed([each.name for each in families])}.",
        panel_each(families, lambda ax, family: _draw_family(ax, family, scalars)),
        panels=len(families),
        height=2.4,
        width=3.6 if len(families) == 1 else None,
    )
    origin = Paragraph(_origin(result), tone="note")
    return Section(
        lead=lead,
        attention=_attention(result),
        blocks=[lone_figure or None, family_figure or None, _table(result, name), origin],
    )


def _first(scalars: list[Recovered], most: int) -> list[Recovered]:
    """Returns at most this many scalars in their own order, preferring those missed and then those given."""
    by_claim = sorted(range(len(scalars)), key=lambda number: (not scalars[number].missed, not scalars[number].given))
    return [scalars[number] for number in sorted(by_claim[:most])]


def _attention(result: Recovery) -> list[str]:
    sentences = []
    if missed := [each.variable for each in sorted(result.scalars, key=lambda each: -abs(each.z)) if each.missed]:
        sentences.append(
            f"The true value of {listed(missed, 3, code=True)} is not recovered from simulated data: see whether a "
            "prior rules it out, or the model cannot identify it."
        )
    if result.verdict == "fail":
        sentences.append("The fit to simulated data did not converge, so its recovery says little.")
    return sentences


def _origin(result: Recovery) -> str:
    given = [each.variable for each in result.scalars if each.given]
    redrawn = f"{listed(result.redrawn, code=True)} were drawn given these; " if result.redrawn else ""
    origin = (
        f"The config gives {listed(given, code=True)}; {redrawn}any other true values are a typical draw from "
        "the posterior."
        if given
        else "The true values are a typical draw from the posterior; `recovery: {truth: …}` sets your own."
    )
    left_out = f" Of the largest variables, {count(result.unexamined, 'element')} were not examined."
    return origin + left_out * bool(result.unexamined)


def _table(result: Recovery, interval: str) -> Table:
    tabled = _first(result.scalars, _MOST_ROWS)
    return Table(
        name="recovery",
        caption="True values, and their estimates from the simulated data.",
        columns=["Estimate", "Truth", "Mean", interval, "Error in sds", "Truth inside"],
        rows=[
            [
                *(f"`{each.variable}`", estimate(each.truth, None, each.sd), estimate(each.mean, None, each.sd)),
                *(span(each.lower, each.upper, sd=each.sd), fixed(each.z, 1), "yes" if each.covered else "no"),
            ]
            for each in tabled
        ],
        flagged=[number for number, each in enumerate(tabled) if each.missed],
        note=f"About one interval in {count(1 / (1 - result.interval.mass))} misses by chance."
        + (" `recovery.csv` has every estimate." if len(tabled) < len(result.scalars) else ""),
    )


def _draw_scalar(ax: Axes, scalar: Recovered) -> None:
    ax.plot([scalar.lower, scalar.upper], [0, 0], color=style.POSTERIOR, linewidth=1.8, label="Posterior")
    ax.plot([scalar.mean], [0], "o", color=style.POSTERIOR, markerfacecolor="white", ms=5, mew=1.2)
    ax.axvline(scalar.truth, color=style.OBSERVED, linewidth=1.2, label="Truth")
    ax.margins(x=0.15)
    ax.set(title=scalar.variable, yticks=[], ylim=(-1, 1))


def _draw_family(ax: Axes, family: RecoveredVariable, scalars: list[Recovered]) -> None:
    members = [scalars[number] for number in family.members]
    truth, mean, lower, upper = np.array([(each.truth, each.mean, each.lower, each.upper) for each in members]).T
    ends = [truth.min(), truth.max()]
    ax.plot(ends, ends, color=style.REFERENCE, linewidth=0.8)
    colors = [style.POSTERIOR if each.covered else style.WARNING for each in members]
    ax.vlines(truth, lower, upper, colors=colors, linewidth=0.9, alpha=style.INNER_BAND)
    ax.scatter(truth, mean, s=10, c=colors, linewidths=0)
    ax.set(title=family.name, xlabel="Truth", ylabel="Estimate")
