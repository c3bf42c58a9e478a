"""Shows which of a dataset's models predicts best."""

import numpy as np

from bayesmake.base.wording import MISSING, count, listed
from bayesmake.checks.compare.ranking import ALIKE_WITHIN, CLEAR_BEYOND_SE, Comparison, Group, Ranked
from bayesmake.checks.loo.section import one_unit, units
from bayesmake.checks.shared.figures import Axes
from bayesmake.report import style
from bayesmake.report.blocks import Block, Paragraph, Section, Table
from bayesmake.report.canvas import Canvas, forest_height
from bayesmake.report.numbers import fixed

_STANDINGS = {"best": "highest elpd", "alike": "predicts alike", "unclear": "not clearly worse", "worse": "worse"}
_MOST_DRAWN = 30
_FEWEST_UNITS_FOR_SE = 100


def section(result: Comparison, canvas: Canvas) -> Section:
    groups = [(each.outcome, group) for each in result.outcomes for group in each.groups]
    ranked = [(outcome, group) for outcome, group in groups if len(group.models) > 1]
    lead = [_verdict(*pair) for pair in ranked] or [_no_ranking(result)]
    lead += [
        f"{_names(group.models)} cannot be ranked with {_names(each.groups[0].models)} on `{each.outcome}`: "
        f"{group.apart_because}."
        for each in result.outcomes
        for group in each.groups[1:]
    ]
    compared = {model.model for _, group in ranked for model in group.models}
    sole = [
        f"`{only.model}` (`{each.outcome}`)"
        for each in result.outcomes
        if len(each.groups) == len(each.groups[0].models) == 1
        if (only := each.groups[0].models[0]).model not in compared
    ]
    if ranked and sole:
        lead.append(
            f"No other model predicts the outcome of {listed(sole)}, and an elpd for one outcome says nothing beside "
            "that for another, even its logarithm."
        )
    lead += [f"`{each.model}` is not ranked: {each.reason}." for each in result.unranked]
    blocks = [block for pair in ranked for block in _ranking(*pair, canvas)]
    if alone := [(outcome, group) for outcome, group in groups if len(group.models) == 1]:
        blocks.append(_alone(alone))
    attention = [
        f"The ranking for `{outcome}` rests on an unreliable elpd for {_names(doubtful)}, which is probably too high."
        for outcome, group in ranked
        if (doubtful := [model for model in group.models if not model.reliable])
    ]
    return Section(lead=lead, attention=attention, blocks=blocks)


def _names(models: list[Ranked]) -> str:
    return listed([model.model for model in models], code=True)


def _gap(model: Ranked) -> str:
    return f"{fixed(-model.elpd_diff, 1)}, SE {fixed(model.se_diff, 1)}"


def _verdict(outcome: str, group: Group) -> str:
    best, *others = group.models
    alike, unclear, worse = ([each for each in others if each.standing == s] for s in ("alike", "unclear", "worse"))
    if alike:
        size = "difference" if len(alike) == 1 else "differences up to"
        clauses = [f"{_names([best, *alike])} predict alike for `{outcome}` (elpd {size} {_gap(alike[-1])})"]
    else:
        claim = f"has the highest elpd for `{outcome}`" if unclear else f"predicts `{outcome}` best"
        clauses = [f"`{best.model}` {claim}"]
    for models, singular, plural in [
        (unclear, "is not clearly worse", "are not clearly worse"),
        (worse, "predicts worse", "predict worse"),
    ]:
        if len(models) == 1:
            clauses.append(f"{_names(models)} {singular} (elpd lower by {_gap(models[0])})")
        elif models:
            clauses.append(f"{_names(models)} {plural} (elpd lower by at least {_gap(models[0])})")
    return f"In cross-validation, {'; '.join(clauses)}."


def _no_ranking(result: Comparison) -> str:
    models = {model.model for each in result.outcomes for group in each.groups for model in group.models}
    if len(models) < 2:
        return "Fewer than two models have a usable elpd, so there is no ranking."
    if len(result.outcomes) > 1:
        outcomes = listed([each.outcome for each in result.outcomes], code=True)
        return f"No two models predict the same observations ({outcomes}), so there is no ranking."
    return "No two models predict the very same observations on the same scale, so there is no ranking."


def _ranking(outcome: str, group: Group, canvas: Canvas) -> list[Block | None]:
    drawn = group.models[:_MOST_DRAWN]
    figure = canvas.figure(
        f"compare-{outcome}",
        f"Each model's elpd for `{outcome}` less the highest, with one and two standard errors of the difference. "
        f"Within the shaded strip ({ALIKE_WITHIN:g} units) models predict alike.",
        f"Differences in elpd between models. {_verdict(outcome, group)}",
        lambda axes: _draw(axes[0], drawn),
        height=forest_height(len(drawn) + 2),
    )
    table = Table(
        name=f"compare-{outcome}",
        caption=f"Models of `{outcome}`, best first, leaving out each of {units(group.n, group.unit)} in turn.",
        columns=["Model", "elpd", "SE", "p_loo", "Difference", "SE of difference", "Stacking weight", "Verdict"],
        rows=[
            [
                *(f"`{each.model}`", fixed(each.elpd, 1), fixed(each.se, 1), fixed(each.p_loo, 1)),
                *(fixed(each.elpd_diff, 1), MISSING if each.standing == "best" else fixed(each.se_diff, 1)),
                *(fixed(each.weight, 2), _STANDINGS[each.standing]),
            ]
            for each in group.models
        ],
        flagged=[number for number, each in enumerate(group.models) if not each.reliable],
        note=f"A model is worse if it is behind by {ALIKE_WITHIN:g} or more and by over {CLEAR_BEYOND_SE:g} standard "
        "errors. Stacking weights give the mixture that predicts best; they are not the models' probabilities.",
    )
    caution = Paragraph(
        f"With only {units(group.n, group.unit)}, the standard errors of the differences tend to be too small.",
        tone="note",
    )
    return [figure, table, caution if group.n < _FEWEST_UNITS_FOR_SE else None]


def _alone(groups: list[tuple[str, Group]]) -> Table:
    rows = []
    for outcome, group in groups:
        (only,) = group.models
        numbers = [count(group.n), fixed(only.elpd, 1), fixed(only.se, 1)]
        rows.append([f"`{only.model}`", f"`{outcome}`", one_unit(group.unit), *numbers])
    return Table(
        name="compare-alone",
        caption="Results that have no counterpart. These elpd cannot be compared with any other here.",
        columns=["Model", "Outcome", "Unit", "n", "elpd", "SE"],
        rows=rows,
    )


def _draw(ax: Axes, models: list[Ranked]) -> None:
    lines = np.arange(len(models))
    difference, se = np.array([(each.elpd_diff, each.se_diff) for each in models]).T
    ax.axvspan(-ALIKE_WITHIN, 0, color=style.FAINT, alpha=0.6)
    ax.axvline(0, color=style.REFERENCE, linewidth=0.8)
    for reach, width in ((2, 1), (1, 2.6)):
        ax.hlines(lines, difference - reach * se, difference + reach * se, color=style.POSTERIOR, linewidth=width)
    ax.plot(difference, lines, "o", color=style.POSTERIOR, markerfacecolor="white", ms=5, mew=1.2)
    ax.set_yticks(lines, [each.model for each in models])
    ax.set(ylim=(len(models) - 0.4, -0.6), xlabel="Difference in elpd from the best model")
