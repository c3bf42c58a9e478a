"""Sets each predictor to two values in every fitted row, and averages the change in the expected outcome."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import xarray

from bayesmake.base.draws import Draws, Floats
from bayesmake.base.errors import NotApplicable
from bayesmake.base.wording import quoted
from bayesmake.checks.effects import DRAWS, TABLE, EffectInputs
from bayesmake.checks.effects.arithmetic import Contrast, contrasts, may_have_ratio
from bayesmake.checks.effects.question import Question, as_text, asked_of, question, require_effects
from bayesmake.checks.effects.result import Effect, Effects, EffectValue
from bayesmake.checks.shared.predictive.averaging import NEW_GROUPS, Averager, Averages, NoAverages, Scenario
from bayesmake.checks.shared.predictive.rows import Predictor
from bayesmake.checks.shared.summary import interval, mean_error
from bayesmake.config.questions import EffectSettings
from bayesmake.engine.cmdstan import StanError
from bayesmake.program.description import Outcome
from bayesmake.report.tables import write_csv
from bayesmake.steps.job import Job

COLUMNS = ["name", "outcome", "predictor", "from", "to", "by", "category", "scale", "mean", "sd", "lower", "upper"]
MOST_BY_DEFAULT = 100
_DRAWS, _CELLS = {False: 1000, True: 4000}, {False: 200_000, True: 1_000_000}
"""Effects that were asked for get more draws and rows than the default ones."""
_MOST_NEW_GROUP_VALUES, _FEWEST_DRAWS = 10_000_000, 400


def run(job: Job[EffectInputs]) -> None:
    predictor, asked = Predictor(job), job.settings.effects
    result, fit = Effects(were_asked_for=asked is not None), predictor.fit
    averagers = {}
    for outcome in fit.outcomes:
        try:
            if asked or outcome.predictors or outcome.conditions_on:
                averagers[outcome.name] = _averager(predictor, outcome)
        except NotApplicable as reason:
            result.refusals.append(f"No effect on `{fit.labels.of_outcome(outcome.name)}` is given. {reason}")
    if asked and not fit.outcomes:
        result.refusals.append("No effect is given, since the program has no outcome.")
    questions = _asked(asked, averagers) if asked else _by_default(averagers, result)
    draws = fit.draws.thinned(_most_draws(questions, averagers, predictor, result.were_asked_for))
    labelled: dict[str, Floats] = {}
    for name, averager in averagers.items():
        for groups in dict.fromkeys(each.settings.groups for each in questions[name]):
            own = [each for each in questions[name] if each.settings.groups == groups]
            for each, averages, rows in _answers(averager, own, draws, result):
                is_shared = sum(other.name == each.name for some in questions.values() for other in some) > 1
                result.effects += _effects(job, averager, each, averages, rows, is_shared, draws, labelled)
    order = list(asked or ())
    result.effects.sort(key=lambda effect: order.index(effect.name) if order else 0)
    result.draws = draws.count
    write_csv(_table(result), job.output(TABLE))
    if labelled:
        values = np.stack(list(labelled.values()), axis=-1)
        places = {
            "chain": np.arange(len(values)) + 1,
            "draw": fit.draws.kept_by_thinning(draws.count) + 1,
            "effect": list(labelled),
        }
        xarray.DataArray(values, places, name="effects").to_netcdf(job.output(DRAWS))
    job.save_details(result)


def _averager(predictor: Predictor, outcome: Outcome) -> Averager:
    require_effects(outcome)
    averager = Averager(predictor, outcome)
    if averager.terms.observed.circle:
        raise NotApplicable("Its values are angles, whose changes have no plain average.")
    return averager


def _asked(asked: dict[str, EffectSettings], averagers: dict[str, Averager]) -> dict[str, list[Question]]:
    tables = {name: (each.predictors, each.variable, each.terms.index) for name, each in averagers.items()}
    answered = [asked_of(name, settings, tables) for name, settings in asked.items()]
    return {outcome: [each[outcome] for each in answered if outcome in each] for outcome in averagers}


def _by_default(averagers: dict[str, Averager], result: Effects) -> dict[str, list[Question]]:
    questions = {}
    for outcome, each in averagers.items():
        names = each.predictors.leaders
        questions[outcome] = [
            question(name, EffectSettings(of=name), name, each.predictors, each.variable, each.terms.index)
            for name in names[:MOST_BY_DEFAULT]
        ]
        if bases := [name for name in each.predictors.table if name in each.predictors.bases]:
            result.refusals.append(
                f"No effect of {quoted(bases)} is given, since they move together as a spline's basis does."
            )
        if rest := names[MOST_BY_DEFAULT:]:
            result.refusals.append(
                f"Only {MOST_BY_DEFAULT} predictors get an effect unasked. Name {quoted(rest)} under `effects:`."
            )
    return questions


def _most_draws(
    questions: dict[str, list[Question]], averagers: dict[str, Averager], predictor: Predictor, is_asked: bool
) -> int:
    """Every new group's parameters are passed to Stan as text, which limits the draws of a model with many."""
    if not any(
        each.settings.groups == "new" and averagers[name].predictors.grouping.axes
        for name, own in questions.items()
        for each in own
    ):
        return _DRAWS[is_asked]
    width = len(predictor.fit.draws.only(predictor.fit.program.parameter_names).columns)
    return int(np.clip(_MOST_NEW_GROUP_VALUES // (width * NEW_GROUPS), _FEWEST_DRAWS, _DRAWS[False]))


def _answers(
    averager: Averager, questions: Sequence[Question], draws: Draws, result: Effects
) -> list[tuple[Question, list[Averages], int]]:
    """Answers the questions in one go or, if that is refused, each by itself. Each comes with its count of rows."""
    groups, count = questions[0].settings.groups, sum(len(each.strata) * len(each.values) for each in questions)
    most = averager.sampler.rows_within(_CELLS[result.were_asked_for] // (4 if groups == "new" else 1), count)
    samples = [
        [averager.sampler.sample(terms, list(each.changes[0]), most) for terms in each.strata.values()]
        for each in questions
    ]
    scenarios = [
        [Scenario(rows, changes) for rows in own for changes in each.changes]
        for each, own in zip(questions, samples, strict=True)
    ]
    try:
        averages = averager.averages(averager.stacks([each for own in scenarios for each in own]), draws, groups)
    except (NotApplicable, StanError) as reason:
        if len(questions) > 1 and not isinstance(reason, NoAverages):
            return [answer for each in questions for answer in _answers(averager, [each], draws, result)]
        names, outcome = quoted([each.name for each in questions]), averager.terms.observed.name
        result.refusals.append(f"No effect of {names} on `{outcome}` is given. {reason}")
        return []
    return [
        (each, [averages[scenario] for scenario in asked], sum(rows.size for rows in own))
        for each, own, asked in zip(questions, samples, scenarios, strict=True)
    ]


def _effects(
    job: Job[EffectInputs],
    averager: Averager,
    asked: Question,
    averages: list[Averages],
    rows: int,
    is_shared: bool,
    draws: Draws,
    labelled: dict[str, Floats],
) -> Iterator[Effect]:
    """Yields an effect for each component of the outcome, and adds the draws of its values to `labelled`."""
    predictors = averager.predictors
    shape = (2, *draws.values.shape[:2], len(asked.strata), len(asked.values), -1)
    means = np.stack([(each.values, each.exact_for_sample) for each in averages], axis=2).reshape(shape)
    for terms in averager.components:
        observed = terms.observed
        own = means if terms.component is None else means[..., [terms.component]]
        categories = observed.modelled_categories(own.shape[-1]) or [""]
        has_ratio = may_have_ratio(observed) and bool(own.min() > 0)
        part = observed.name * (is_shared or terms.component is not None)
        values = []
        for each in contrasts(asked, own, categories, has_ratio, part):
            values.append(_summarised(each, job))
            labelled[each.label] = each.draws[0]
        # A group-level predictor may belong to another outcome's groups.
        if job.settings.effects or any(value.sd for value in values if value.scale == "difference"):
            yield Effect(
                name=asked.name,
                outcome=observed.name,
                support=observed.support,
                event=observed.categories()[1] if observed.support == "binary" else "",
                counts_successes=observed.trials is not None,
                predictor=asked.column,
                companions=asked.companions,
                by=asked.settings.by,
                at={name: as_text(value) for name, value in asked.changes[0].items() if name != asked.column},
                groups=asked.settings.groups
                if predictors.grouping.axes and asked.column not in predictors.group_columns
                else None,
                rows=len(terms.index),
                rows_averaged=rows,
                is_monotonic=bool(predictors.regression and asked.column in predictors.regression.monotonic),
                is_weighted=bool(np.ptp(predictors.weights)),
                values=values,
            )


def _summarised(contrast: Contrast, job: Job[EffectInputs]) -> EffectValue:
    draws, exact_for_sample = contrast.draws
    lower, upper = interval(draws.ravel(), job.settings.interval)
    names = {name: value for name, value in vars(contrast).items() if name != "draws"}
    return EffectValue(
        **names,
        mean=exact_for_sample.mean(),
        sd=draws.std(ddof=1),
        lower=lower,
        upper=upper,
        p_positive=np.mean(draws > (contrast.scale == "ratio")) if np.ptp(draws) else np.nan,
        mcse=np.hypot(mean_error(exact_for_sample), np.std(draws - exact_for_sample)),
    )


def _table(result: Effects) -> pd.DataFrame:
    rows = [
        {
            **value.model_dump(),
            "from": value.start,
            "to": value.end,
            **effect.model_dump(include={"name", "outcome", "predictor"}),
        }
        for effect in result.effects
        for value in effect.values
    ]
    return pd.DataFrame(rows, columns=[*COLUMNS, "p_positive", "mcse", "label"])
