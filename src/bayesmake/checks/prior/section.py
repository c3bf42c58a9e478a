"""Shows the prior predictive check, and each parameter's prior against its posterior."""

import numpy as np

from bayesmake.base.wording import count, listed
from bayesmake.checks.prior.arithmetic import PriorCheck, PriorOutcome, Update
from bayesmake.checks.shared.figures import Axes, panel_each
from bayesmake.checks.shared.predictive import panels
from bayesmake.checks.shared.predictive.panels import approximate, between, contrast, folded, measured, paragraphs
from bayesmake.checks.shared.predictive.statistics import MEAN, SD, VALUE
from bayesmake.checks.shared.predictive.types import Spread
from bayesmake.report import style
from bayesmake.report.blocks import Block, Figure, Paragraph, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import percent

_VAGUE = 20
"""The prior's range deserves a remark if it is this many times the data's."""
_LITTLE_LEARNT = 0.9
_ZOOM = 12
"""A panel is at most this many times as wide as the posterior, so that it can still be seen."""


def section(result: PriorCheck, canvas: Canvas) -> Section:
    blocks: list[Block | None] = [Paragraph(text, tone="warning") for text in result.trouble]
    for outcome in result.outcomes:
        caption = f"Statistics of `{outcome.name}`, observed and in {count(outcome.datasets)} datasets from the prior."
        table = panels.statistics_table(f"prior-{outcome.name}", caption, outcome.statistics, outcome.datasets)
        blocks.append(_simulated_figure(outcome, canvas))
        blocks += folded(f"Prior statistics of `{outcome.name}`", [table], outcome.flagged)
    if result.parameters:
        table = _updates_table(result)
        blocks.append(_updates_figure(result, canvas))
        blocks += folded("Priors and posteriors in numbers", [table], bool(table.flagged))
    blocks += [Paragraph(note, tone="note") for note in result.notes]
    return Section(lead=_lead(result), attention=_alarms(result), blocks=blocks)


def _lead(result: PriorCheck) -> list[str]:
    findings = []
    if result.scaled_by:
        findings.append(
            f"These priors take their centre or scale from the observed {listed(result.scaled_by, code=True)}, so they "
            "are not what was known before the data, and their agreement with the data is no evidence for them."
        )
    findings += map(_finding, result.outcomes)
    for broken in result.violations:
        findings.append(
            f"In {count(broken.datasets)} of {count(result.datasets)} simulated datasets, "
            f"{count(broken.values, 'value')} of `{broken.variable}` in all would break the declaration "
            f"`{broken.declaration}`. They are kept in what is shown here."
        )
    if result.unsimulated:
        said = f" Stan said: `{result.unsimulated_reason}`" if result.unsimulated_reason else ""
        findings.append(
            f"The priors allow values so extreme that {count(result.unsimulated)} of {count(result.datasets)} datasets "
            f"could not be simulated; the rest are shown.{said}"
        )
    if result.parameters:
        findings.append(_learning(result))
    return paragraphs(findings)


def _finding(outcome: PriorOutcome) -> str:
    name = f"`{outcome.name}`"
    if outcome.flagged:
        missed = "; ".join([contrast(found) for found in outcome.statistics if found.flagged][:1])
        return f"Datasets simulated from the priors alone do not reach the observed {name}: {missed}."
    if outcome.support not in ("continuous", "count") or outcome.size == 1:
        return f"The priors allow the observed {name}: {contrast(outcome.statistics[0])}."
    least, greatest = (measured(value, *outcome.observed_range) for value in outcome.observed_range)
    vague = np.ptp(outcome.simulated_range) > _VAGUE * np.ptp(outcome.observed_range) > 0
    return (
        f"The priors allow the observed {name}: 95% of the values simulated from them are "
        f"{between(*outcome.simulated_range)}, and the data run from {least} to {greatest}."
        + (" That is far wider than the data; tighten the priors if such values are absurd." if vague else "")
    )


def _learning(result: PriorCheck) -> str:
    judged = [update for update in result.parameters if update.name not in result.of_groups] or result.parameters
    least = max(judged, key=lambda update: update.narrowing)
    width = f"{percent(least.narrowing, 0 if least.narrowing >= 0.01 else 1)} as wide as its prior"
    if len(judged) == 1:
        return f"The posterior of `{least.name}` is {width}."
    if unmoved := [update.name for update in judged if update.narrowing > _LITTLE_LEARNT]:
        return f"The data hardly narrow the prior of {listed(unmoved, code=True)}: `{least.name}` is {width}."
    which = "parameter" if len(result.parameters) == result.parameter_count else "parameter shown"
    aside = " (effects of single groups aside)" if len(judged) < len(result.parameters) else ""
    return f"The posterior of every {which}{aside} is at most about {width}."


def _alarms(result: PriorCheck) -> list[str]:
    """Returns one sentence, since both symptoms have one cause, or none if the prior draws cannot be trusted."""
    outcomes = [outcome.name for outcome in result.outcomes if outcome.flagged]
    parameters = [update.name for update in result.parameters if update.flagged]
    symptoms = [
        *([f"they cannot produce the observed {listed(outcomes, code=True)}"] if outcomes else []),
        *([f"the posterior of {listed(parameters, code=True)} lies far out in their tails"] if parameters else []),
    ]
    if not symptoms or result.trouble:
        return []
    return [f"The priors conflict with the data: {', and '.join(symptoms)}. Check their centres, widths and units."]


def _simulated_figure(outcome: PriorOutcome, canvas: Canvas) -> Figure | None:
    plotted = [found for found in outcome.statistics if found.name in (MEAN, SD, VALUE) or len(outcome.statistics) == 1]
    has_shape = outcome.size > 1

    def draw(axes: list[Axes]) -> None:
        if has_shape:
            panels.shape_panel(axes[0], outcome.name, outcome.shape, style.PRIOR)
            axes[0].set_title("Distribution" if outcome.shape.kind == "ecdf" else "Categories")
        for one, found in zip(axes[has_shape:], plotted, strict=True):
            panels.statistic_panel(one, outcome.name, found, style.PRIOR)

    return canvas.figure(
        f"prior-{outcome.name}",
        f"The observed `{outcome.name}` (black) beside datasets simulated from the priors alone (orange). The "
        "simulations should cover the data, and vary more, but should rarely be absurd.",
        f"Observed {outcome.name} {'outside' if outcome.flagged else 'among'} datasets simulated from the priors.",
        draw,
        panels=has_shape + len(plotted),
        height=2.1,
    )


def _updates_figure(result: PriorCheck, canvas: Canvas) -> Figure | None:
    plotted = [update for update in result.parameters if update.densities]
    left_out = result.parameter_count - len(plotted)
    return canvas.figure(
        "prior-and-posterior",
        "Each parameter before and after seeing the data. A posterior much like its prior was not informed by the "
        "data; one in the prior's far tail conflicts with it. Each curve is scaled to its own peak, and a wide prior "
        "is shown only near the posterior." + (f" {count(left_out)} more are not drawn." if left_out else ""),
        f"Prior and posterior densities of {listed([update.name for update in plotted])}.",
        panel_each(plotted, _update_panel),
        panels=len(plotted),
        columns=2 if len(plotted) == 4 else 3,
        height=1.9 if len(plotted) <= 3 else 1.4,
        width=3.6 if len(plotted) == 1 else None,
    )


def _update_panel(axes: Axes, update: Update) -> None:
    assert update.densities
    at = update.densities.at
    for density, color, label in (
        (update.densities.prior, style.PRIOR, "Prior"),
        (update.densities.posterior, style.POSTERIOR, "Posterior"),
    ):
        height = np.divide(density, np.nanmax(density))
        axes.fill_between(at, height, color=color, alpha=0.12 if label == "Prior" else 0.35, linewidth=0)
        axes.plot(at, height, color=color, label=label, linestyle="--" if label == "Prior" else "-", linewidth=1.1)
    prior, posterior = update.prior, update.posterior
    reach = _ZOOM / 2 * (posterior.upper - posterior.lower)
    if prior.lower < posterior.median < prior.upper:
        axes.set_xlim(max(posterior.median - reach, at[0]), min(posterior.median + reach, at[-1]))
    axes.set_title(f"{update.name}: conflict" if update.flagged else update.name)
    panels.without_height(axes)


def _updates_table(result: PriorCheck) -> Table:
    def cells(spread: Spread) -> list[str]:
        return [approximate(spread.median, spread.lower, spread.upper), between(spread.lower, spread.upper)]

    left_out = result.parameter_count - len(result.parameters)
    return Table(
        name="prior-and-posterior",
        caption="Each parameter's median and central 95%, before and after the data.",
        columns=["Parameter", "Prior median", "Prior 95%", "Posterior median", "Posterior 95%", "Width kept"],
        rows=[
            [f"`{update.name}`", *cells(update.prior), *cells(update.posterior), percent(update.narrowing, 1)]
            for update in result.parameters
        ],
        flagged=[row for row, update in enumerate(result.parameters) if update.flagged],
        note=f"The priors are summarised from {count(result.draws, 'draw')}."
        + (f" {count(left_out)} more parameters were checked, and are not listed." if left_out else ""),
    )
