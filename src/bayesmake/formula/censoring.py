"""Reads `cens()` in brms's coding, and holds each row as the least and the greatest value that it could have been."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.base.wording import in_expression, quoted
from bayesmake.data.value import Floats, as_factor
from bayesmake.formula.variables import Variables, columns_in

CODES = {"left": -1, "none": 0, "right": 1, "interval": 2}
_NAMES_AN_EVENT = re.compile(r"[\w.]*(status|event|dea(d|th)|died|fail|relaps|observed|uncens)[\w.]*", re.IGNORECASE)


def spans_of(y: Floats, censoring: str, interval_end: str | None, variables: Variables) -> Floats:
    """Returns row × the two ends."""
    codes = _codes(censoring, interval_end, variables)
    ends = variables.vector(interval_end, may_have_gaps=True) if interval_end else y
    if (wrong := (codes == CODES["interval"]) & ~(ends >= y)).any():
        raise UserError(
            f"`{interval_end}` must be the upper end of each interval, but is missing or below the outcome in "
            f"{variables.places(wrong)}."
        )
    if not variables.memory.frozen and set(codes) in ({CODES["right"]}, {CODES["left"]}):
        raise UserError(f"`cens({censoring})` censors every row on the same side, so no value can be estimated.")
    return _spans(y, codes, ends)


def _spans(y: Floats, codes: np.ndarray, ends: Floats) -> Floats:
    upper = np.select([codes == CODES["right"], codes == CODES["interval"]], [np.inf, ends], y)
    return np.column_stack([np.where(codes == CODES["left"], -np.inf, y), upper])


def _codes(expression: str, interval_end: str | None, variables: Variables) -> np.ndarray:
    value = variables.value(expression)
    if value.is_coded and not value.behind:
        labels = as_factor(value)
        if unknown := [level for level in labels.levels if level.casefold() not in CODES]:
            raise UserError(
                f"`cens({expression})` holds {quoted(unknown)}, and takes {quoted(CODES)}. Or give the condition under "
                f'which a value is censored on the right, as in `cens({expression} == "{unknown[0]}")`.'
            )
        codes = labels.by_level(CODES[level.casefold()] for level in labels.levels)
    else:
        codes = variables.vector(expression)
        if not variables.memory.frozen:
            _refuse_a_status(expression, set(codes), interval_end, variables)
    if (wrong := ~np.isin(codes, list(CODES.values()))).any():
        raise UserError(
            f"`cens({expression})` takes 0 for a known value, 1 for right, -1 for left and 2 for interval censoring, "
            f"but is {variables.places(wrong, codes)}."
        )
    if not interval_end and (is_interval := codes == CODES["interval"]).any():
        raise UserError(
            f"`cens({expression})` marks an interval in {variables.places(is_interval)}. Give the column of upper ends "
            f"too: `cens({expression}, upper)`. If it is a status, give a condition, such as `cens({expression} != 2)`."
        )
    return codes


def _refuse_a_status(expression: str, codes: set[float], interval_end: str | None, variables: Variables) -> None:
    """R's survival package marks events where brms marks censoring, and the mistake would turn every effect round."""
    # Of such a status, `status == 0` gives only 0, and `1 - status` gives 0 and −1.
    is_suspect = codes <= {-1, 0} or (2 in codes and not interval_end)
    for column in columns_in(expression) if is_suspect else ():
        value = variables.dataset[column].unlabelled() if column in variables.dataset else None
        is_a_flag = value is not None and not value.is_coded and set(value.data[~value.missing]) == {1, 2}
        if is_a_flag and expression.replace(" ", "") not in (f"-({column}==1)", f"-({column}==2)"):
            name = in_expression(column)
            raise UserError(
                f"`{column}` holds 1 and 2, as a status does in R's survival package, where 1 is censored and 2 an "
                f"event. `cens()` takes 1 for censored and 0 for an event, so write `cens({name} == 1)`."
            )
    if -1 in codes and (reversed_ := re.fullmatch(r"1 ?- ?(.+)", expression)):
        raise UserError(
            f"`cens({expression})` is -1 where `{reversed_[1]}` is 2, which would mean censored on the left. Write the "
            f"condition under which a time is censored, such as `cens({reversed_[1]} != 2)`."
        )
    if codes <= {0, 1} and _NAMES_AN_EVENT.fullmatch(expression):
        raise UserError(
            f"`cens()` takes 1 for censored, but in a column named `{expression}`, 1 usually marks an event. If so, "
            f"write `cens({expression} == 0)`; if 1 is censored, `cens({expression} == 1)`."
        )


def as_data(spans: Floats, is_positive: bool = False) -> dict[str, np.ndarray]:
    """Returns the program's data. A positive value in an interval from 0 is censored on the left."""
    lower, upper = spans.T
    lower = np.where(is_positive & (lower <= 0) & (lower < upper) & np.isfinite(upper), -np.inf, lower)
    sides = {"none": lower == upper, "left": np.isinf(lower), "right": np.isinf(upper)}
    y = np.where(sides["left"], upper, lower)
    codes = np.select(list(sides.values()), [CODES[side] for side in sides], CODES["interval"])
    return {"y": y, "censoring": codes, "interval_end": np.where(codes == CODES["interval"], upper, y)}


def from_data(data: Mapping[str, Any]) -> Floats:
    return _spans(*(np.asarray(data[name]) for name in ("y", "censoring", "interval_end")))
