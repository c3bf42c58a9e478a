"""Finds the order of the levels of an ordinal outcome or a monotonic predictor, and never guesses it."""

import re

import numpy as np

from bayesmake.base.wording import quoted
from bayesmake.data.expression import matched
from bayesmake.data.functions import FUNCTIONS
from bayesmake.data.syntax import Call, names_in, walk
from bayesmake.data.value import BadValue, Value, alphabetical, as_factor
from bayesmake.formula.variables import Variables, columns_in, errors_in, tree

MOST_LEVELS = 100
_MAKE_FACTORS = ("factor", "ordered", "as.factor")


def in_order(expression: str, variables: Variables) -> Value:
    """Returns a factor whose levels rise, with any that lie unused between the lowest and the highest."""
    value = variables.value(expression)
    with errors_in(expression, variables.dataset):
        if value.data.ndim > 1:
            raise BadValue("it has several columns, where one is needed")
        if value.is_coded:
            variables.check_labels(expression, value)
            levels = _declared_levels(expression, value, variables)
            used = [levels.index(level) for level in value.used_levels()]
            levels = levels[min(used) : max(used) + 1]
        elif value.is_whole and value.kind == "number":
            steps = np.arange(min(np.ptp(value.data), MOST_LEVELS) + 1)
            levels = list(as_factor(Value(value.data.min() + steps)).levels)
        else:
            raise BadValue(
                f"it needs whole numbers or ordered levels. To rank its values, write `ordered({expression})`"
            )
        if len(levels) > MOST_LEVELS:
            raise BadValue(
                f"it spans more than {MOST_LEVELS} levels. To use only those that occur, write `ordered({expression})`"
            )
    return as_factor(value).recoded(levels)


def _declared_levels(expression: str, value: Value, variables: Variables) -> list[str]:
    levels = list(value.levels)
    if value.behind:
        return [levels[at] for at in np.argsort(value.behind)]
    makers = _factor_calls(expression, variables)
    is_spelled_out = any("levels" in matched(each, each.arguments, FUNCTIONS[each.function]) for each in makers)
    is_deliberate = is_spelled_out or (value.kind == "ordered" and not makers) or levels != alphabetical(levels)
    if value.kind != "text" and is_deliberate:
        return levels
    if all(re.fullmatch(r"-?\d+(\.\d+)?", level) for level in levels):
        return sorted(levels, key=float)
    column = columns_in(expression)[0]
    raise BadValue(
        f"only the alphabet orders its levels, {quoted(levels)}. Give them from lowest to highest, as in "
        f'`ordered({column}, levels = c("lowest", …, "highest"))`'
    )


def _factor_calls(expression: str, variables: Variables) -> list[Call]:
    """Returns the calls that make factors, in the expression and in the dataset's `columns` behind it."""
    dataset, trees = variables.dataset, [tree(expression)]
    waiting, definitions = columns_in(expression), dict(dataset.history.definitions)
    while waiting:
        if definition := definitions.pop(waiting.pop(), None):
            trees.append(dataset.parse(definition))
            waiting += names_in(trees[-1])
    return [node for each in trees for node in walk(each) if isinstance(node, Call) and node.function in _MAKE_FACTORS]
