"""Shows what a formula model adds to its report: odds or rate ratios, and every prior that was used."""

import math

from bayesmake.base.wording import count, listed
from bayesmake.config.report import Interval
from bayesmake.formula.description import FurtherPart, Regression
from bayesmake.page.estimates import Estimate, in_words
from bayesmake.report.blocks import Block, Paragraph, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import interval_name

MOST_IN_LEAD = 3
_LARGEST_EXPONENT = 700


def section(regression: Regression, estimates: list[Estimate], canvas: Canvas) -> Section:
    """Gives the priors even without estimates, as when sampling failed."""
    wanted = set(regression.ratios)
    rows = [_exponentiated(row) for row in estimates if row.variable in wanted]
    own = {part.name: [row for row in rows if regression.part_of(row.variable) is part] for part in regression.further}
    ratios = [row for row in rows if regression.ratio and regression.part_of(row.variable) is None]
    lead = [_ratio_sentence(regression, ratios, canvas)] if ratios else []
    blocks: list[Block | None] = [Paragraph(coding)] if (coding := _coding(regression)) else []
    if ratios:
        blocks.append(_ratio_table(regression, None, ratios, canvas.interval))
    blocks += [
        _ratio_table(regression, part, own[part.name], canvas.interval)
        for part in regression.further
        if part.ratio and own[part.name]
    ]
    return Section(
        id="formula",
        title=f"{str(regression.ratio).capitalize()}s and priors" if ratios else "Priors",
        lead=[*lead, _prior_sentence(regression)],
        blocks=[*blocks, _prior_table(regression)],
    )


def scale_notes(regression: Regression) -> list[Block]:
    scales = {"Coefficients": regression.scale}
    scales |= {f"Those of `{each.name}`": regression.scale_of(f"{each.name} ~ ") for each in regression.further}
    if not any(scales.values()):
        return []
    sentences = [f"{of} are on the {scale.removesuffix(' scale') or 'original'} scale." for of, scale in scales.items()]
    return [Paragraph(" ".join([*sentences, _references(regression)]).strip(), tone="note")]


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
    meaning = f" It multiplies {regression.meaning}." * bool(regression.meaning)
    return f"The {regression.ratio} is {in_words((focused or ratios)[:MOST_IN_LEAD], interval)}.{meaning}"


def _coding(regression: Regression) -> str:
    sentences = []
    if regression.success:
        sentences.append(f"The model gives the probability that `{regression.outcome}` is `{regression.success}`.")
    if regression.censored:
        where = {"left": "on the left", "right": "on the right", "interval": "to an interval"}
        sides = [f"{count(rows)} {where[side]}" for side, rows in regression.censored.items()]
        sentences.append(f"Values of `{regression.outcome}` are censored: {listed(sides)}.")
    if regression.cases:
        sentences.append(f"The weights are taken as counts, of {count(regression.cases, 'case')} in all.")
    sentences += [
        f"`{each.name}` has {count(each.gaps, 'gap')}, taken as missing at random and estimated with the rest."
        for each in regression.further
        if each.gaps
    ]
    if regression.references:
        sentences.append(_references(regression))
    if regression.groups:
        groups = [f"the {count(levels, 'level')} of `{group}`" for group, levels in regression.groups.items()]
        sentences.append(f"Effects vary over {listed(groups, most=len(groups))}, normally distributed around 0.")
    return " ".join(sentences)


def _ratio_table(regression: Regression, part: FurtherPart | None, ratios: list[Estimate], interval: Interval) -> Table:
    """Tables the ratios of a further part or, with none, those of the mean."""
    ratio, meaning = (part or regression).ratio, (part or regression).meaning
    note = f"These are the exponentials of each coefficient's posterior mean and of its {interval_name(interval)}."
    if any("mo(" in row.variable for row in ratios):
        note += " For `mo()` the figure is that of an average step from one level to the next."
    if regression.family == "weibull" and ratio == "time ratio":
        note += " A hazard ratio is the time ratio to the power of minus `shape`."
    if regression.has_interactions:
        note += (
            " For an interaction the figure is a ratio of ratios, and for one of its variables it holds"
            " where the others are 0 or at their reference level."
        )
    if regression.groups:
        note += " They compare rows whose group effects are the same, and are not averages over the groups."
    return Table(
        name=f"ratios-{part.name}" if part else "ratios",
        caption=(
            f"The {ratio} for one unit more of each predictor, or for a level against the reference, with the other "
            f"predictors held fixed.{f' It multiplies {meaning}.' * bool(meaning)} A ratio of 1 means no difference."
        ),
        columns=["Coefficient", str(ratio).capitalize(), f"{interval.mass * 100:g}% interval", "P(> 1)"],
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
