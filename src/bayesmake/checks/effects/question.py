"""Turns an entry under `effects:` into the values that its columns are set to, and the rows that it is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayesmake.base.errors import NotApplicable, UserError
from bayesmake.base.wording import quoted, suggestion
from bayesmake.checks.shared.predictive.averaging import require_rows_that_stand_alone
from bayesmake.checks.shared.predictive.groups import in_level_order, level_name, takes_only_its_own_values
from bayesmake.checks.shared.predictive.predictors import PredictorTable
from bayesmake.checks.shared.predictive.types import MOST_LEVELS
from bayesmake.config.questions import EffectSettings
from bayesmake.data.value import Integers
from bayesmake.program.description import Outcome

MOST_LEVELS_IN_PAIRS = 5


@dataclass(frozen=True)
class Question:
    name: str
    settings: EffectSettings
    column: str
    is_factor: bool
    values: list[str]
    """These are the values of the column, as text."""
    changes: list[dict[str, Any]]
    """For each of them, this has every column that is set."""
    pairs: list[tuple[int, int]]
    """These are the values that are compared, as positions: from the first to the second."""
    strata: dict[str, Integers]
    """This has the terms at each level of `by`, or all of them under an empty name."""
    companions: list[str]


def as_text(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.10g}" if isinstance(value, float) else level_name(value)


def require_effects(outcome: Outcome) -> None:
    require_rows_that_stand_alone(outcome)
    if not outcome.has_expected:
        raise NotApplicable(
            "Its expected value could not be derived. Compute it in `generated quantities`, and name it with "
            f"`outcomes: {{{outcome.name}: {{expected: …}}}}`."
        )


def asked_of(
    name: str, settings: EffectSettings, tables: Mapping[str, tuple[PredictorTable, str, Integers]]
) -> dict[str, Question]:
    """Returns the question for each outcome that reads the column. Each comes with its variable and its elements."""
    found, every = {}, [each for each, _, _ in tables.values()]
    for key, column in [("of", settings.of), *(("at", column) for column in settings.at)] if every else ():
        if not any(_spelt(column, each) in each.table for each in every):
            raise _no_predictor(f"effects.{name}.{key}", column, every)
    for outcome, (predictors, variable, index) in tables.items():
        if (column := _spelt(settings.of, predictors)) in predictors.table:
            found[outcome] = question(name, settings, column, predictors, variable, index)
    return found


def question(
    name: str, settings: EffectSettings, column: str, predictors: PredictorTable, variable: str, index: Integers
) -> Question:
    where, is_factor = f"effects.{name}", predictors.is_categorical(column)
    if column in predictors.group_columns and settings.groups != "observed":
        raise UserError(
            f"`{where}`: `groups: {settings.groups}` takes away the differences between the levels of `{column}`."
        )
    start, end = (
        None if value is None else _matched(value, column, predictors, f"{where}.{key}")
        for key, value in (("from", settings.start), ("to", settings.to))
    )
    values = _levels(column, predictors, start, end, where) if is_factor else _ends(column, predictors, start, end)
    if len({as_text(value) for value in values}) < max(len(values), 2):
        raise UserError(f"`{where}` goes from {as_text(values[0])} to the same value. Give another `from` and `to`.")
    fixed: dict[str, Any] = predictors.other_dummies(column)
    for other, value in settings.at.items():
        if (spelt := _spelt(other, predictors)) in predictors.table:
            fixed[spelt] = _matched(value, spelt, predictors, f"{where}.at.{other}")
    pairs = list(combinations(range(len(values)), 2))
    if start is None and end is not None:
        pairs = [(0, 1)]
    elif start is not None or len(values) > MOST_LEVELS_IN_PAIRS:
        pairs = pairs[: len(values) - 1]
    changes = [fixed | {column: value} for value in values]
    strata = _strata(settings.by, predictors, variable, index, where)
    return Question(
        name,
        settings,
        column,
        is_factor,
        list(map(as_text, values)),
        changes,
        pairs,
        strata,
        predictors.moving_with(column),
    )


def _spelt(name: str, predictors: PredictorTable) -> str:
    return name if name in predictors.table else predictors.columns.own.spelling(name)


def _no_predictor(where: str, name: str, tables: Sequence[PredictorTable]) -> UserError:
    dataset = tables[0].bound.dataset
    known = dict.fromkeys(column for each in tables for column in each.table)
    if dataset and (roots := dataset.history.roots.get(name)):
        return UserError(
            f"`{where}`: `{name}` is made under `columns:`. Name the file's own {quoted(roots)}, and it follows."
        )
    problem = "is not a predictor in the model" if dataset and name in dataset else "is not a column"
    return UserError(f"`{where}`: `{name}` {problem}. {suggestion(name, known)}".strip())


def _matched(value: bool | float | str, column: str, predictors: PredictorTable, where: str) -> Any:
    """Returns the config's value as the column holds it."""
    series = predictors.table[column]
    if predictors.is_categorical(column):
        levels = {as_text(level): level for level in predictors.levels(column)}
        # YAML reads `yes` and `no` as true and false.
        words = (
            (("true", "yes", "on", "1") if value else ("false", "no", "off", "0"))
            if isinstance(value, bool)
            else (as_text(value).casefold(),)
        )
        close = [text for text in levels if text == as_text(value)] or [
            text for text in levels if text.casefold() in words
        ]
        if len(close) != 1:
            hint = suggestion(as_text(value), levels)
            raise UserError(f"`{where}`: `{column}` has no level `{as_text(value)}` in the fitted rows. {hint}")
        return levels[close[0]]
    try:
        if series.dtype.kind != "M":
            return float(value)
        moment = pd.to_datetime(str(value), format="ISO8601")
        return moment.tz_convert(series.dt.tz) if series.dt.tz or moment.tz else moment
    except (ValueError, TypeError):
        kind = (
            "a number"
            if series.dtype.kind != "M"
            else "a time with an offset"
            if series.dt.tz
            else "a date, as `2024-01-31`"
        )
        raise UserError(f"`{where}`: `{value}` is no value of `{column}`. Write {kind}.") from None


def _levels(column: str, predictors: PredictorTable, start: Any, end: Any, where: str) -> list[Any]:
    levels = predictors.levels(column).tolist()
    first = next((level for level in levels if level != end), end) if start is None else start
    if end is not None:
        return [first, end]
    if len(levels) > MOST_LEVELS:
        raise UserError(
            f"`{where}`: `{column}` has {len(levels):,} levels, and the limit is {MOST_LEVELS}. Give `from` and `to`."
        )
    return [first, *(level for level in levels if level != first)]


def _ends(column: str, predictors: PredictorTable, start: Any, end: Any) -> list[Any]:
    """Returns the given values, or else the quartiles, or else the extremes if the quartiles are one value."""
    series = predictors.table[column].dropna().sort_values()
    must_occur = takes_only_its_own_values(series)
    usual = series.quantile(
        [0.25, 0.75], interpolation="nearest" if must_occur or series.nunique() <= 2 else "linear"
    ).tolist()
    usual = usual if usual[0] != usual[1] else series.iloc[[0, -1]].tolist()
    return [usual[0] if start is None else start, usual[1] if end is None else end]


def _strata(
    by: str | None, predictors: PredictorTable, variable: str, index: Integers, where: str
) -> dict[str, Integers]:
    if by is None:
        return {"": np.arange(len(index))}
    name = _spelt(by, predictors)
    if name in predictors.table:
        column, levels = predictors.table[name], predictors.levels(name)
    else:
        column = predictors.bound.along(by, variable, index)
        levels = in_level_order(column.dropna().drop_duplicates()).sort_values()
    if column.isna().any():
        raise UserError(
            f"`{where}.by`: `{by}` is missing in some fitted rows. Fill it in, or leave them out with `where:`."
        )
    if len(levels) > MOST_LEVELS:
        raise UserError(
            f"`{where}.by`: `{by}` has {len(levels):,} values, and the limit is {MOST_LEVELS}. Group them under "
            "`columns:`, or give one value under `at`."
        )
    return {as_text(level): np.flatnonzero(column == level) for level in levels}
