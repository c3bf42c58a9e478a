"""Unwinds running totals that end up in the target, so that each of their terms can be seen."""

from bayesmake.program.distributions import parts_of
from bayesmake.program.sums import signed, summands, weighted
from bayesmake.program.tree import (
    Assign,
    Block,
    Body,
    Declare,
    Expanded,
    Expr,
    Increment,
    Loop,
    Statement,
    assigned,
    binary,
    calls_in,
    declared,
    edited,
    find,
    names_in,
)


def total_in(value: Expr) -> str:
    inner = value.args[0] if value.calls("sum") else value
    return inner.text if inner.op == "name" else ""


def without_running_totals(body: Body) -> Body:
    """`lp += a; lp += b; target += lp` becomes `target += a; target += b`."""
    for position, statement in enumerate(body):
        total = total_in(statement.value) if isinstance(statement, Increment) else ""
        if total in declared(body) and total not in names_in(*body[position + 1 :]):
            start = body.index(declared(body)[total])
            unwound = _unwound(body[start:position], declared(body)[total])
            between = body[start : position + 1]
            # What is declared in between stays in scope for the statements that follow.
            if unwound is not None and not set(declared(between)) & names_in(*body[position + 1 :]):
                both = Expanded((Block(between),), (Block(unwound),), place=statement.place)
                return without_running_totals((*body[:start], both, *body[position + 1 :]))
    return body


def _unwound(body: Body, total: Declare) -> Body | None:
    is_scalar, has_loop = total.variable.is_scalar, bool(find(Loop, *body))
    top = set(map(id, body))
    settings: list[Statement] = []
    additions: list[Statement] = []

    def to_target(statement: Statement) -> Body | None:
        if assigned(statement) != [total.name] or not isinstance(statement, Assign | Declare):
            return None
        left, operator, value = statement.left, statement.operator, statement.value
        if value is None or _is_zero(value):
            return () if operator != "=" or left.op != "name" or not settings + additions else None
        if operator == "=" and (1, left) in (parts := summands(value)) and len(parts) > 1:
            parts.remove((1, left))
            operator, value = "+=", _sum(parts)
        if operator not in ("=", "+=", "-=") or (operator == "=" and is_scalar and additions):
            return None
        if operator == "=" and is_scalar and id(statement) not in top and has_loop:
            return None
        (settings if operator == "=" else additions).append(statement)
        return (Increment(signed(-1 if operator == "-=" else 1, value), place=statement.place),)

    unwound = edited(body, to_target)
    has_densities = any(map(parts_of, calls_in(*settings, *additions)))
    # One observation's term may be built up in several steps, and those must stay together.
    is_built_up = len(settings + additions) > 1 and not is_scalar and bool(additions)
    has_bare_steps = is_scalar and not has_loop and not all(weighted(s.value) for s in find(Increment, *unwound))
    is_set_twice = len([setting for setting in settings if id(setting) in top]) > 1 and is_scalar
    if total.name in names_in(*unwound) or is_built_up or is_set_twice:
        return None
    if has_bare_steps and not total.name.endswith("lprior"):
        return None
    return unwound if has_densities or has_loop else None


def _is_zero(value: Expr) -> bool:
    inner = value.args[0] if value.calls("rep_vector", "rep_array", "rep_matrix", "rep_row_vector") else value
    return (inner.op == "literal" and not inner.text.strip("0.")) or value.calls("zeros_vector", "zeros_array")


def _sum(parts: list[tuple[int, Expr]]) -> Expr:
    total = signed(*parts[0])
    for sign, part in parts[1:]:
        total = binary(total, "+" if sign > 0 else "-", part)
    return total
