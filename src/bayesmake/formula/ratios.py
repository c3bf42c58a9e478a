"""Says what the exponential of a coefficient is called, and what it means."""

from bayesmake.formula.additions import Additions
from bayesmake.formula.families import Auxiliary, Family
from bayesmake.formula.links import Link

type Ratio = tuple[str | None, str]
"""A ratio has a name, unless it means nothing, and a clause that says what it multiplies."""


def ratio_of_the_mean(
    family: Family, link: Link, additions: Additions, varied: list[str], levels: list[str], is_of_times: bool
) -> Ratio:
    """`varied` has the auxiliaries with a formula, and `levels` those of the outcome."""
    name, meaning = _plain_ratio(family, link, is_of_times, varied, levels)
    if family.zeros == "zi":
        meaning += " in the rows that are not extra zeros"
    elif family.zeros:
        meaning += " before its zeros are cut off" if family.is_discrete else " of the values above zero"
    return name, meaning + " before truncation, whereas effects and predictions are within the limits" * bool(
        additions.limits
    )


def _plain_ratio(family: Family, link: Link, is_of_times: bool, varied: list[str], levels: list[str]) -> Ratio:
    if family.name == "weibull" and not varied:
        return "time ratio", "the mean and every quantile of the time"
    if family.is_of_logs:
        return "time ratio" if is_of_times else "median ratio", "the median" if varied else "the median and the mean"
    if link.name == "log" and family.is_proportion:
        return "risk ratio", "the probability"
    if link.name == "log":
        return ("rate ratio", "the expected count") if family.is_discrete else ("mean ratio", "the mean")
    if link.name == "cloglog" and family.is_discrete:
        return "hazard ratio", "the rate of the event"
    odds = {
        "ordered": "the odds of a higher level, wherever the line between lower and higher is drawn",
        "unordered": f"the odds of the named level against `{''.join(levels[:1])}`",
        "proportion": "the mean divided by one minus the mean",
    }
    return "odds ratio" if link.name == "logit" else None, odds.get(family.values, "the odds of a success")


def ratio_of_an_auxiliary(auxiliary: Auxiliary) -> Ratio:
    if auxiliary.is_chance_of_zero:
        return "odds ratio", auxiliary.meaning.replace("chance", "odds")
    return "ratio" if auxiliary.link == "log" else None, f"`{auxiliary.name}`"
