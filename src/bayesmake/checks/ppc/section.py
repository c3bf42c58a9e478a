"""Shows the posterior predictive checks."""

from bayesmake.base.wording import count, listed
from bayesmake.checks.ppc.arithmetic import OutcomeCheck, PosteriorCheck
from bayesmake.checks.ppc.figures import overview, trends
from bayesmake.checks.ppc.pointwise import COVERAGE_MASSES, LARGEST_RESIDUAL
from bayesmake.checks.shared.predictive.panels import between, contrast, folded, measured, paragraphs, statistics_table
from bayesmake.checks.shared.predictive.statistics import SD, ZEROS
from bayesmake.checks.shared.predictive.tails import FALSE_ALARM_RATE
from bayesmake.report.blocks import Block, Paragraph, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import fixed, percent


def section(result: PosteriorCheck, canvas: Canvas) -> Section:
    blocks: list[Block | None] = []
    for check in result.outcomes:
        caption = f"Statistics of `{check.name}`, observed and in {count(check.draws)} datasets from the posterior."
        tables = [statistics_table(f"posterior-{check.name}", caption, check.statistics, check.draws), _patterns(check)]
        blocks += [overview(check, canvas), trends(check, canvas)]
        blocks += folded(f"The checks of `{check.name}` in numbers", [*tables, _allowance(check)], check.flagged)
    blocks += [Paragraph(note, tone="note") for note in result.notes]
    return Section(
        lead=paragraphs(" ".join(_findings(check)) for check in result.outcomes),
        attention=[*(_alarm(check) for check in result.outcomes if check.flagged), *result.failures],
        blocks=blocks,
    )


def _findings(check: OutcomeCheck) -> list[str]:
    name, one = f"`{check.name}`", check.single
    if check.size == 1 and one.labels is None:
        seen = measured(one.observed, one.lower, one.upper)
        return [f"The observed {name} is {seen}, and 95% of simulated values are {between(one.lower, one.upper)}."]
    if check.flagged:
        sentences = [f"Data simulated from the fit differ from the observed {name}: {'; '.join(_differences(check))}."]
    else:
        sentences = [f"Data simulated from the fit resemble the observed {name}: no check finds a clear misfit."]
    if check.survival:
        sentences.append(f"Of the {count(check.size, 'value')}, {count(check.survival.censored)} are censored.")
    if check.filled_in:
        sentences.append(
            f"Of the {count(check.size, 'value')}, {count(check.filled_in)} are censored, and are filled in from the "
            "model within their limits, which makes a misfit harder to see."
        )
    if check.pit:
        masses, shares = (listed([percent(share) for share in each]) for each in (COVERAGE_MASSES, check.pit.coverage))
        kind = "leave-one-out predictive" if check.pit.left_out else "predictive"
        sentences.append(f"The {masses} {kind} intervals hold {shares} of the {count(check.size, 'observation')}.")
    if explained := check.r_squared:
        low, middle, high = (fixed(share, 2) for share in (explained.lower, explained.median, explained.upper))
        sentences.append(f"Bayesian R² is {middle} (95% interval {low} to {high}).")
    return sentences


def _differences(check: OutcomeCheck) -> list[str]:
    """Words the three plainest misfits. The tables have the rest."""
    found = [contrast(each) for each in check.statistics if each.flagged and each.name != LARGEST_RESIDUAL][:1]
    found += [
        f"by `{along.axis.name}`, {count(along.outside)} of "
        f"{count(len(along.axis.at) * len(along.trends), 'mean')} lie outside their 95% band"
        for along in check.along
        if along.flagged
    ]
    found += ["the Kaplan–Meier curve leaves its band"] * bool(check.survival and check.survival.flagged)
    one = check.single
    if any(each.flagged and each.name == LARGEST_RESIDUAL for each in check.statistics):
        seen = measured(one.observed, one.lower, one.upper)
        found.append(f"{one.place} is {seen}, where {between(one.lower, one.upper)} is predicted")
    if check.is_numeric and any(curve.flagged for curve in check.calibration):
        found.append("the residuals drift with the predicted value")
    elif events := [curve.event for curve in check.calibration if curve.flagged]:
        found.append(f"the predicted chances of {listed(events, code=True)} are not calibrated")
    if check.shape_flagged and not found:
        found.append("the distribution has another shape")
    return found[:3] or ["observations do not fall evenly in their predictive distributions"]


def _alarm(check: OutcomeCheck) -> str:
    flagged = {each.name: each for each in check.statistics if each.flagged}
    name = f"`{check.name}`"
    too_large = {key for key, each in flagged.items() if each.observed > each.median}
    if check.survival and check.survival.flagged:
        return f"The model does not reproduce the survival curve of {name}: try a family with another shape of hazard."
    if check.support == "count" and SD in too_large:
        return (
            f"{name} varies more than the model allows: try an overdispersed family, such as the negative binomial, "
            "or the beta-binomial for successes out of trials."
        )
    if ZEROS in too_large:
        return f"{name} has more zeros than the model predicts: try an overdispersed, zero-inflated or hurdle model."
    if missed := [along.axis.name for along in check.along if along.flagged]:
        return f"The model misses how {name} changes with {listed(missed, code=True)}: add a term, or change its form."
    is_bent = any(curve.flagged for curve in check.calibration)
    if is_bent and check.is_numeric:
        return f"The mean of {name} does not follow the fitted curve: try a non-linear term, or transform a predictor."
    if LARGEST_RESIDUAL in flagged:
        return (
            f"{name} has more extreme values than the model allows, most of all at {check.single.place}: check "
            "them, or use a distribution with heavier tails."
        )
    if is_bent:
        return f"The probabilities predicted for {name} are off: try another link, or a non-linear term."
    return f"The model does not reproduce the distribution of {name}: reconsider its family, or add a predictor."


def _patterns(check: OutcomeCheck) -> Table | None:
    tests = [("shape of the distribution", check.shape_p_value, check.shape_flagged)]
    if check.pit:
        tests.append(("uniformity of LOO-PIT", check.pit.p_value, check.pit.flagged))
    if check.survival:
        tests.append(("Kaplan–Meier curve", check.survival.p_value, check.survival.flagged))
    for curve in check.calibration:
        name = f"calibration of {curve.event}" if curve.event else "residuals by predicted value"
        tests.append((name, curve.p_value, curve.flagged))
    tests += [(f"means by {along.axis.name}", along.p_value, along.flagged) for along in check.along]
    made = [(name, p_value, flagged) for name, p_value, flagged in tests if p_value is not None]
    if not made:
        return None
    return Table(
        name=f"posterior-{check.name}-patterns",
        caption=f"Checks of whole patterns in `{check.name}`.",
        columns=["Pattern", "p-value", "Finding"],
        rows=[
            [name, "<0.001" if p < 0.001 else fixed(p, 3 if p < 0.01 else 2), "misfit" if flagged else "passes"]
            for name, p, flagged in made
        ],
        flagged=[row for row, (_, _, flagged) in enumerate(made) if flagged],
    )


def _allowance(check: OutcomeCheck) -> Paragraph:
    return Paragraph(
        f"A false-alarm rate of {percent(FALSE_ALARM_RATE)} is shared among {count(check.tests, 'check')}, so one is "
        f"flagged when its p-value is below {fixed(check.level, 4)}. Passing shows that the model can reproduce these "
        "features of the data, and no more.",
        tone="note",
    )
