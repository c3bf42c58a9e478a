"""Shows what a formula model adds to its report: odds or rate ratios, and every prior that was used."""

import math

from bayesmake.base.wording import count, listed
from bayesmake.config.report import Interval
from bayesmake.formula.description import Regression
from bayesmake.page.estimates import Estimate, in_words
from bayesmake.report.blocks import Block, Paragraph, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import interval_name

MOST_IN_LEAD = 3
_LARGEST_EXPONENT = 700


def section(regression: Regression, estimates: list[Estimate], canvas: Canvas) -> Section:
    """Gives the priors even without estimates, as when sampling failed."""
    wanted = set(regression.ratios)
    ratios = [_exponentiated(row) for row in estimates if regression.ratio and row.variable in wanted]
    lead = [_ratio_sentence(regression, ratios, canvas)] if ratios else []
    blocks: list[Block | None] = [Paragraph(coding)] if (coding := _coding(regression)) else []
    if ratios:
        blocks.append(_ratio_table(regression, ratios, canvas.interval))
    return Section(
        id="formula",
        title=f"{str(regression.ratio).capitalize()}s and priors" if ratios else "Priors",
        lead=[*lead, _prior_sentence(regression)],
        blocks=[*blocks, _prior_table(regression)],
    )


def scale_note(regression: Regression) -> Paragraph:
    scale = regression.scale.removesuffix(" scale")
    return Paragraph(f"Coefficients are on the {scale} scale. {_references(regression)}".strip(), tone="note")


def _references(regression: Regression) -> str:
    levels = [f"`{level}` for `{factor}`" for factor, level in regression.references.items()]
    subject = "levels are" if len(levels) > 1 else "level is"
    return f"The reference {subject} {listed(levels, most=len(levels))}." if levels else ""


def _prior_sentence(regression: Regression) -> str:
    given = [each.parameter for each in regression.priors if not each.is_default]
    if not given:
        return "All priors are weakly informative defaults, scaled to the data."
    if len(given) == len(regression.priors):
        return "All priors are set in the config."
    return (
        f"The config sets the prior{'s' * (len(given) > 1)} of {listed(given, code=True)}; "
        "the others are weakly informative defaults, scaled to the data."
    )


def _exponentiated(row: Estimate) -> Estimate:
    mean, lower, upper = (math.exp(min(value, _LARGEST_EXPONENT)) for value in (row.mean, row.lower, row.upper))
    # The lower end sets the digits, so that a wide interval does not round it to 0.
    spread = {"sd": row.sd * lower, "mcse_mean": row.mcse_mean * lower}
    return row.model_copy(update={"mean": mean, "lower": lower, "upper": upper, "scale": "", **spread})


def _ratio_sentence(regression: Regression, ratios: list[Estimate], canvas: Canvas) -> str:
    focused = [row for row in ratios if {row.variable, row.variable.partition("[")[0]} & set(canvas.focus)]
    interval = f"{canvas.interval.mass * 100:g}% interval"
    return f"The {regression.ratio} is {in_words((focused or ratios)[:MOST_IN_LEAD], interval)}."


def _coding(regression: Regression) -> str:
    sentences = []
    if regression.success:
        sentences.append(f"The model gives the probability that `{regression.outcome}` is `{regression.success}`.")
    if regression.references:
        sentences.append(_references(regression))
    if regression.groups:
        groups = [f"the {count(levels, 'level')} of `{group}`" for group, levels in regression.groups.items()]
        sentences.append(f"Effects vary over {listed(groups, most=len(groups))}, normally distributed around 0.")
    return " ".join(sentences)


def _ratio_table(regression: Regression, ratios: list[Estimate], interval: Interval) -> Table:
    note = f"These are the exponentials of each coefficient's posterior mean and of its {interval_name(interval)}."
    if regression.has_interactions:
        note += (
            " For an interaction the figure is a ratio of ratios, and for one of its variables it holds"
            " where the others are 0 or at their reference level."
        )
    if regression.groups:
        note += " They compare rows whose group effects are the same, and are not averages over the groups."
    return Table(
        name="ratios",
        caption=(
            f"The {regression.ratio} for one unit more of each predictor, or for a level against the reference, "
            "with the other predictors held fixed. A ratio of 1 means no difference."
        ),
        columns=["Coefficient", str(regression.ratio).capitalize(), f"{interval.mass * 100:g}% interval", "P(> 1)"],
        rows=[[row.title, row.rounded(row.mean), row.span, row.chance] for row in ratios],
        note=note,
    )


def _prior_table(regression: Regression) -> Table:
    note = "To change one, write it under `priors:` with the name in the first column."
    if sum(each.is_default and each.prior.startswith("normal") and not each.note for each in regression.priors) > 1:
        note += (
            " The coefficients' defaults are the margins of one joint normal (Zellner's g-prior),"
            " which allows for correlation between the predictors."
        )
    return Table(
        name="priors",
        caption="Every prior in the model, in Stan's notation and on the scale of the estimates.",
        columns=["Parameter", "Prior", "Set by", "Note"],
        rows=[
            [f"`{each.parameter}`", f"`{each.prior}`", "default" if each.is_default else "config", each.note]
            for each in regression.priors
        ],
        note=note,
    )
