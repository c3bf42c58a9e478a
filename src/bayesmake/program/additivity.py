"""Tells whether a user's density of a vector is a sum with one part for each element."""

from bayesmake.program.tree import Command, Declare, Expr, Function

_SUMS = ("sum", "dot_self", "dot_product", "squared_distance", "size", "rows", "num_elements")
_ACROSS_ELEMENTS = ("cumulative_sum", "softmax", "log_softmax", "reverse", "sort_asc", "sort_desc", "append_row")


def is_additive(function: Function) -> bool:
    """The body may only declare values and return one. The self-check has the last word."""
    *steps, last = function.body or (None,)
    degrees: dict[str, int | None] = {each.name: 0 if each.type.rank < 2 else None for each in function.arguments}
    for step in steps:
        if not (isinstance(step, Declare) and step.value):
            return False
        degrees[step.name] = _degree(step.value, degrees)
    return isinstance(last, Command) and last.name == "return" and _degree(last.args[0], degrees) == 1


def _degree(expr: Expr, degrees: dict[str, int | None]) -> int | None:
    """It is 0 if each element is worked out by itself, 1 for a sum of such elements, and otherwise None."""
    if expr.op in ("name", "literal"):
        return degrees.get(expr.text) if expr.op == "name" else 0
    parts = [_degree(arg, degrees) for arg in expr.args]
    if (
        None in parts
        or expr.op not in ("call", "binary", "prefix")
        or expr.type.rank > 1
        or expr.calls(*_ACROSS_ELEMENTS)
    ):
        return None
    if expr.is_scalar and any(arg.type.rank for arg in expr.args):
        is_a_sum = expr.calls(*_SUMS) or expr.text.endswith(("_lpdf", "_lpmf", "_lupdf", "_lupmf", "_lcdf", "_lccdf"))
        return 1 if is_a_sum and not any(parts) else None
    if not any(parts):
        return 0
    is_linear = {"+": all(parts), "-": all(parts), "*": not all(parts), "/": not parts[-1]}.get(expr.text)
    return 1 if expr.is_scalar and is_linear else None
