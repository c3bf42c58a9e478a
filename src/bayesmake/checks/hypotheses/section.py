"""Gives the posterior probability of each hypothesis."""

from bayesmake.base.wording import MISSING, listed
from bayesmake.checks.hypotheses.arithmetic import Hypotheses, Hypothesis
from bayesmake.report.blocks import Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import estimate, interval_name, probability, significant, span


def section(result: Hypotheses, canvas: Canvas) -> Section:
    sentences = [
        f"The probability of {_code(each)} ({each.name}) is {probability(each.probability, each.draws)}."
        for each in result.hypotheses
    ]
    table = Table(
        name="hypotheses",
        caption="The posterior probability of each hypothesis and, for a comparison, its left side minus its right.",
        columns=[
            "Name",
            "Hypothesis",
            "Probability",
            "Its error",
            "Left − right",
            interval_name(canvas.interval, short=True),
        ],
        rows=[
            [each.name, _code(each), probability(each.probability, each.draws), significant(each.mcse, 1), *_gap(each)]
            for each in result.hypotheses
        ],
        note="The error is the Monte Carlo standard error, which more draws would shrink.",
    )
    if twins := list(dict.fromkeys(result.estimates_meant)):
        table.note += (
            f" Here {listed(twins, code=True)} means the estimate, not the effect of that name. To weigh an effect, "
            "name it under `effects:`."
        )
    return Section(lead=sentences, answers=sentences, attention=result.refusals, blocks=[table] * bool(sentences))


def _code(hypothesis: Hypothesis) -> str:
    return f"`{hypothesis.expression.replace('`', '')}`"


def _gap(hypothesis: Hypothesis) -> list[str]:
    if hypothesis.lower is None or hypothesis.upper is None:
        return [MISSING, MISSING]
    return [
        estimate(hypothesis.mean, None, hypothesis.sd),
        span(hypothesis.lower, hypothesis.upper, None, hypothesis.sd),
    ]
