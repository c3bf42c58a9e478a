"""Gives the columns that `s(x)`, `mo(x)` and `mi(x)` have in the model matrix. The program adds the rest of each."""

import numpy as np

from bayesmake.base.wording import quoted
from bayesmake.data.expression import under_training
from bayesmake.data.value import BadValue, Floats, numbers
from bayesmake.formula.calls import Special
from bayesmake.formula.order import in_order
from bayesmake.formula.variables import Categories, Numbers, Variables, errors_in


def special_columns(variable: Special, variables: Variables) -> Numbers:
    if variable.function == "s":
        return _straight_lines(variable, variables)
    if variable.function == "mo":
        return Numbers(ranks(variable.x, variables).codes[:, None] * 1.0, [], is_estimated=True)
    values, filler = with_gaps(variable.x, variables)
    return Numbers(np.where(np.isnan(values), filler, values)[:, None], [], is_estimated=True)


def curve_multipliers(smooth: Special, variables: Variables) -> dict[str, Floats]:
    """Returns what each of a smooth's curves is multiplied by. A factor has a curve for each level, under its name."""
    by = variables.predictor(smooth.by) if smooth.by else Numbers(np.ones((variables.count, 1)), [])
    if isinstance(by, Categories):
        return {level: (by.codes == code) * 1.0 for code, level in enumerate(by.levels)}
    return {"": variables.vector(smooth.by) if smooth.by else by.columns[:, 0]}


def _straight_lines(smooth: Special, variables: Variables) -> Numbers:
    """As in mgcv, a curve has the mean 0 unless it multiplies a number."""
    x, multipliers = variables.vector(smooth.x), curve_multipliers(smooth, variables)
    centred = x - variables.remembered(f"s({smooth.x}) mean", lambda: numbers(x.mean())).data[0]
    columns = {"constant": multipliers[""]} if smooth.by and len(multipliers) == 1 else {}
    columns |= {f"{level}, linear" if level else "linear": centred * each for level, each in multipliers.items()}
    return Numbers(np.column_stack(list(columns.values())), list(columns))


def ranks(x: str, variables: Variables) -> Categories:
    levels = list(variables.remembered(f"mo({x}) levels", lambda: in_order(x, variables)).levels)
    with errors_in(f"mo({x})"):
        if len(levels) < 3:
            raise BadValue(f"it has only {quoted(levels)}, and a monotonic effect needs three levels. Write `{x}`")
        return Categories(under_training(variables.value(x), levels).data.astype(int) - 1, levels)


def with_gaps(x: str, variables: Variables) -> tuple[Floats, float]:
    """Returns the values, and the training rows' mean, which stands in for those that are missing."""
    value = variables.value(x, may_have_gaps=True)
    with errors_in(f"mi({x})"):
        if not (variables.memory.frozen or (value.is_coded and variables.dataset.doubt_about_text(value))):
            known = np.unique(value.data[~value.missing])
            if (value.kind != "number" and not value.behind) or len(known) < 3:
                raise BadValue(
                    "gaps are filled from a normal distribution, so it needs numbers with at least three values"
                )
        values = variables.vector(x, may_have_gaps=True)
        if np.isinf(values).any():
            raise BadValue(f"it is infinite in {variables.places(np.isinf(values))}")
    return values, variables.remembered(f"mi({x}) mean", lambda: numbers(np.nanmean(values))).data[0]
