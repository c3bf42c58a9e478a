"""Says what each predictor does to the outcome, in the outcome's units."""

from bayesmake.base.wording import count, listed
from bayesmake.checks.effects.result import Effect, Effects, EffectValue
from bayesmake.checks.shared.figures import Axes
from bayesmake.checks.shared.predictive.panels import folded, paragraphs
from bayesmake.report import style
from bayesmake.report.blocks import Block, Figure, Paragraph, Section, Table, unmarked
from bayesmake.report.canvas import Canvas, forest_height
from bayesmake.report.numbers import estimate, interval_name, probability, significant, span

_MOST_SENTENCES = 6
_MOST_LEVELS_IN_WORDS = 4
_MOST_LINES = 40
_GROUPS = {
    None: "",
    "observed": ", each with its own group's effects",
    "typical": ", with every group effect at zero",
    "new": " and over new groups",
}


def section(result: Effects, canvas: Canvas) -> Section | None:
    notes: list[Block | None] = [Paragraph(text, tone="note") for text in result.refusals if not result.were_asked_for]
    attention = result.refusals if result.were_asked_for else []
    if not result.effects:
        return Section(attention=attention, blocks=notes) if result.refusals else None
    # Of the default effects, the clearest come first.
    ranked = result.effects if result.were_asked_for else sorted(result.effects, key=_unclearness)
    sentences = [
        _sentence(effect, value, result.draws, canvas)
        for effect in ranked[:_MOST_SENTENCES]
        for value in _leading(effect)
    ]
    causal = "These are the model's predictions, and need not be causal effects."
    means = _table("level-means", "The expected outcome at each level of a factor.", result, ("mean",), canvas)
    figures = [_figure(outcome, result, canvas) for outcome in dict.fromkeys(each.outcome for each in result.effects)]
    caption = (
        f"Each effect on the expected outcome, from {count(result.draws, 'draw')}. Other predictors stay as observed."
    )
    table = _table("effects", caption, result, ("difference", "ratio"), canvas)
    return Section(
        lead=paragraphs([*sentences, causal]),
        answers=[
            _sentence(effect, _leading(effect)[0], result.draws, canvas, is_brief=True) + " It need not be causal."
            for effect in ranked[:_MOST_SENTENCES]
        ],
        attention=attention,
        blocks=[table, *figures, *folded("The mean at each level", [means]), *notes],
    )


def _differences(effect: Effect) -> list[EffectValue]:
    return [value for value in effect.values if value.scale == "difference"]


def _unclearness(effect: Effect) -> float:
    return min(value.sd / (abs(value.mean) or 1e-300) for value in _differences(effect))


def _leading(effect: Effect) -> list[EffectValue]:
    """Returns the first contrast, for the highest category, at each level of `by` or at its two extremes.

    A monotonic predictor leads with its whole effect.
    """
    first, last = _differences(effect)[0], _differences(effect)[-1]
    if effect.is_monotonic:
        first = [each for each in _differences(effect) if each.start == first.start][-1]
    found = [
        each
        for each in _differences(effect)
        if (each.start, each.end, each.category) == (first.start, first.end, last.category)
    ]
    levels = [each for each in found if not each.is_between_levels]
    if len(levels) > _MOST_LEVELS_IN_WORDS:
        return [pick(levels, key=lambda each: each.mean) for pick in (min, max)]
    return found if len(levels) < 3 else levels


def _quantity(effect: Effect, category: str) -> str:
    if category or effect.support == "binary":
        return f"probability of `{effect.outcome}" + (f" = {category}`" if category else f" = {effect.event}`")
    return f"expected count of `{effect.outcome}`" if effect.counts_successes else f"expected `{effect.outcome}`"


def _number(text: str) -> str:
    """Shortens a quartile, which the table of effects has in full."""
    digits = text.lstrip("-").replace(".", "", 1)
    return significant(float(text)) if digits.isdigit() and "." in text and len(digits.lstrip("0")) > 4 else text


def _rounded(value: EffectValue) -> tuple[str, str]:
    return estimate(value.mean, value.mcse, value.sd), span(value.lower, value.upper, value.mcse, value.sd)


def _sentence(effect: Effect, value: EffectValue, draws: int, canvas: Canvas, is_brief: bool = False) -> str:
    mean, interval = _rounded(value)
    amount = f"{mean} ({'' if is_brief else interval_name(canvas.interval, short=True) + ' '}{interval})"
    chance = (
        ""
        if is_brief or not value.sd
        else f" The probability that this is positive is {probability(value.p_positive, draws)}."
    )
    if value.is_between_levels and not value.sd:
        return f"The model makes that effect the same at each level of `{effect.by}`."
    if value.is_between_levels:
        return f"Between the levels of `{effect.by}` ({value.by}), that effect differs by {amount}.{chance}"
    rows = f"the rows where `{effect.by}` is {value.by}" if value.by else f"the {count(effect.rows, 'row')}"
    if effect.rows_averaged < effect.rows:
        rows = f"a sample of {rows}" if value.by else f"{count(effect.rows_averaged)} of {rows}"
    fixed = [f"`{name}` at {level}" for name, level in effect.at.items()]
    fixed += [f"{listed(effect.companions, code=True)} moving with it"] if effect.companions else []
    return (
        f"Changing `{effect.predictor}` from {_number(value.start)} to {_number(value.end)}"
        f"{f', with {listed(fixed)},' if fixed else ''} changes the {_quantity(effect, value.category)} by {amount}, "
        f"averaged over {rows}{' by their weights' * effect.is_weighted}{_GROUPS[effect.groups]}.{chance}"
    )


def _contrast(effect: Effect, value: EffectValue) -> str:
    ends = " → ".join(dict.fromkeys(map(_number, (value.start, value.end))))
    parts = [
        f"`{effect.predictor}`: {ends}",
        value.by and f"{effect.by} {value.by}",
        value.category and f"{effect.outcome} = {value.category}",
    ]
    return ", ".join(filter(None, parts))


def _table(name: str, caption: str, result: Effects, scales: tuple[str, ...], canvas: Canvas) -> Table | None:
    chosen = [(effect, value) for effect in result.effects for value in effect.values if value.scale in scales]
    is_mean = scales == ("mean",)
    rows = [
        [f"`{value.label}`", f"`{effect.outcome}`", _contrast(effect, value), *_rounded(value)]
        + [probability(value.p_positive, result.draws)] * (not is_mean)
        for effect, value in chosen
    ]
    columns = ["Name", "Outcome", "Level" if is_mean else "Change", "Mean", interval_name(canvas.interval, short=True)]
    has_ratio = any(value.scale == "ratio" for _, value in chosen)
    note = (
        "A name with `.ratio` is the second mean over the first, and its probability is that of being above 1."
        * has_ratio
    )
    return (
        Table(name=name, caption=caption, columns=columns + ["P(> 0)"] * (not is_mean), rows=rows, note=note)
        if rows
        else None
    )


def _figure(outcome: str, result: Effects, canvas: Canvas) -> Figure | None:
    effects = [effect for effect in result.effects if effect.outcome == outcome]
    lines = [(effect, value) for effect in effects for value in _differences(effect)][:_MOST_LINES]
    if len(lines) < 3:
        return None
    is_chance = effects[0].support in ("binary", "ordinal", "categorical")
    quantity = "Change in probability" if is_chance else f"Change in the expected {outcome}"

    def draw(axes: list[Axes]) -> None:
        places, values = range(len(lines)), [value for _, value in lines]
        axes[0].hlines(places, [each.lower for each in values], [each.upper for each in values], style.POSTERIOR)
        axes[0].plot([each.mean for each in values], places, "o", color=style.POSTERIOR)
        axes[0].axvline(0, color=style.REFERENCE, lw=0.7, ls=(0, (3, 3)), zorder=0)
        names = [
            value.label if result.were_asked_for else unmarked(_contrast(effect, value)) for effect, value in lines
        ]
        axes[0].set_yticks(places, names)
        axes[0].set(xlabel=quantity, ylim=(len(lines) - 0.3, -0.7))

    caption = f"The effects on `{outcome}`: posterior means and {interval_name(canvas.interval)}s."
    return canvas.figure(
        f"effects-{outcome}", caption, f"{quantity}, for each effect.", draw, height=forest_height(len(lines))
    )
