"""Splits sums of log densities into their parts, and recognises the truncations that people write as a sum."""

from dataclasses import replace

from bayesmake.program.distributions import is_density, parts_of
from bayesmake.program.tree import INT, Body, Expanded, Expr, Increment, Statement, Tilde, binary, number


def summands(expr: Expr, sign: int = 1) -> list[tuple[int, Expr]]:
    """Returns the scalars that are added (1) or subtracted (−1)."""
    if expr.is_scalar and expr.op == "binary" and expr.text in ("+", "-"):
        return summands(expr.args[0], sign) + summands(expr.args[1], sign if expr.text == "+" else -sign)
    if expr.op == "prefix" and expr.text == "-":
        return summands(expr.args[0], -sign)
    return [(sign, expr)]


def signed(sign: int, expr: Expr) -> Expr:
    return expr if sign > 0 else Expr("prefix", "-", (expr,))


def weighted(expr: Expr) -> tuple[Expr | None, Expr] | None:
    """Returns the weight, if any, and the call, if the expression is a log density or a multiple of one."""
    if parts_of(expr):
        return None, expr
    if expr.op == "binary" and expr.text == "*" and expr.is_scalar:
        for weight, density in (expr.args, expr.args[::-1]):
            if parts_of(density):
                return weight, density
    return None


def interval_mass(expr: Expr) -> tuple[Expr | None, Expr, Expr] | None:
    """Reads the log of the mass between two values, as any weight, the lower `_lcdf` and the upper value."""
    orders = (expr.args, expr.args[::-1]) if expr.op == "binary" and expr.text == "*" else ((None, expr),)
    for weight, mass in orders:
        if mass.calls("log_diff_exp") and all(each.op == "call" and each.text.endswith("_lcdf") for each in mass.args):
            upper, lower = mass.args
            if (upper.text, upper.args[1:]) == (lower.text, lower.args[1:]):
                return weight, lower, upper.args[0]
    return None


def with_truncations(body: Body) -> Body:
    """A density less the log of its mass between two limits, in one statement or two, becomes `T[L, U]`."""
    result: list[Statement] = []
    position = 0
    while position < len(body):
        taken = body[position : position + 1]
        for group in (taken, body[position : position + 2]):
            parts = [part for statement in group for part in _added_by(statement)]
            if len(parts) == 2 and (truncated := _truncated(*parts)):
                place = group[0].place
                taken = group
                result.append(Expanded(group, (replace(truncated, place=place),), place=place))
                break
        else:
            result.extend(taken)
        position += len(taken)
    return tuple(result)


def _added_by(statement: Statement) -> list[tuple[int, Expr]]:
    if isinstance(statement, Tilde) and not (statement.lower or statement.upper):
        return [(1, statement.density)]
    return summands(statement.value) if isinstance(statement, Increment) else [(0, number(0))]


def _truncated(first: tuple[int, Expr], second: tuple[int, Expr]) -> Tilde | None:
    (added, density), (subtracted, mass) = first, second
    if (added, subtracted) != (1, -1) or not is_density(density) or not all(arg.is_scalar for arg in density.args):
        return None

    def limit(expr: Expr, function: str) -> Expr | None:
        matches = expr.calls(f"{density.distribution}_{function}") and expr.args[1:] == density.args[1:]
        return expr.args[0] if matches and expr.args[0].is_scalar else None

    lower, upper = limit(mass, "lccdf"), limit(mass, "lcdf")
    if mass.calls("log_diff_exp") and all(ends := [limit(end, "lcdf") for end in mass.args]):
        upper, lower = ends
    if lower and density.text.endswith("mf"):
        lower = binary(lower, "+", number(1), INT)
    return Tilde(density, lower, upper) if lower or upper else None
