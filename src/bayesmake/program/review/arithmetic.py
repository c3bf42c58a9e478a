"""Finds values that are read before they are set, and divisions that drop their remainder."""

from collections.abc import Iterator

from bayesmake.program.extents import SIZES
from bayesmake.program.notes import Slip
from bayesmake.program.printing import atom, show
from bayesmake.program.slicing import has_jump, written_in
from bayesmake.program.tree import (
    INT,
    Assign,
    Block,
    Body,
    Command,
    Declare,
    Expr,
    Function,
    If,
    Increment,
    Loop,
    Statement,
    Tilde,
    Tree,
    assigned,
    calls_in,
    declared,
    find,
    indexed,
    number,
    writes_in,
)


def reads_before_setting(tree: Tree) -> Iterator[Slip]:
    own = ["map_rect", *(each.name for each in find(Function, *tree.functions))]
    # A function may be handed a container only to fill it, or because its signature demands one.
    passed = {arg.text for each in calls_in(tree) if each.calls(*own) for arg in each.args if arg.type.rank}
    for block in (tree.transformed_data, tree.transformed_parameters, tree.model, tree.generated_quantities):
        yield from (slip for name, slip in _unset_reads(block, set(), set()) if name not in passed)
    for name, each in declared(tree.transformed_parameters).items():
        is_set = any(step.value and name in assigned(step) for step in writes_in(*tree.transformed_parameters))
        if not is_set and number(0) not in each.shape.axes:
            problem = f"The transformed parameter `{name}` is never set, so it is not a number."
            yield Slip(kind="unset", place=each.place, problem=problem, advice="Give it a value, or remove it.")


def _unset_reads(body: Body, unset: set[str], set_later: set[str]) -> Iterator[tuple[str, Slip]]:
    """`set_later` has what the loops around set further on, which a read that the first pass skips may rely on."""
    for statement in body:
        for name in sorted(_read_by(statement) & unset):
            unset.remove(name)
            yield (
                name,
                Slip(
                    kind="unset",
                    place=statement.place,
                    problem=f"`{name}` is read before it is set, when it is not a number.",
                    advice="Set it first. A running total starts at 0.",
                ),
            )
        if isinstance(statement, Declare) and statement.value is None and number(0) not in statement.shape.axes:
            unset.add(statement.name)
        unset.difference_update(assigned(statement) if not isinstance(statement, Declare) or statement.value else ())
        if isinstance(statement, If | Loop) or has_jump(statement):
            unset -= set_later
        if isinstance(statement, If):
            yield from _unset_reads(statement.body + statement.otherwise, unset, set_later)
        elif isinstance(statement, Loop):
            set_afresh = written_in(*(step for step in writes_in(statement) if step.operator == "="))
            yield from _unset_reads(statement.body, unset, set_later | set_afresh)
        elif isinstance(statement, Block):
            yield from _unset_reads(statement.body, unset, set_later)


def _read_by(statement: Statement) -> set[str]:
    def sure_reads(expr: Expr) -> set[str]:
        if expr.calls(*SIZES, "dims"):
            return set()
        skips = expr.op == "choice" or (expr.op == "binary" and expr.text in ("&&", "||"))
        return {expr.text} if expr.op == "name" else set().union(*map(sure_reads, expr.args[: 1 if skips else None]))

    match statement:
        case Assign(left, operator, value):
            exprs = [value, *indexed(left)[1], *[left] * (operator != "=")]
        case Declare(value=Expr() as value) | Tilde(density=value) | Increment(value) | If(value) | Loop(over=value):
            exprs = [value]
        case Command(name, args) if name != "print":
            exprs = list(args)
        case _:
            exprs = []
    return set().union(*map(sure_reads, exprs))


def integer_divisions(tree: Tree) -> Iterator[Slip]:
    for statement in find(Statement, tree):
        if not isinstance(statement, Assign | Declare | Tilde | Increment):
            continue
        reals = [
            arg
            for each in find(Expr, statement)
            if each.op == "binary" and each.type.element != "int"
            for arg in each.args
        ]
        reals += [
            arg
            for each in calls_in(statement)
            if each.text.endswith("df") or each.calls(*_OF_REALS)
            for arg in each.args
        ]
        if isinstance(statement, Assign | Declare) and statement.value and statement.left.type.element != "int":
            reals.append(statement.value)
        for division in (each for value in reals for each in _rounded_parts(value)):
            top, bottom = map(atom, division.args)
            yield Slip(
                kind="integer_division",
                place=statement.place,
                problem=f"`{show(division)}` divides two integers, so Stan drops the remainder.",
                advice=f"Write `{top} / (1.0 * {bottom})`, or `%/%` if that is meant.",
            )


_OF_REALS = ("sqrt", "log", "exp", "pow", "logit", "inv_logit", "lgamma", "tgamma", "ceil", "round")


def _rounded_parts(value: Expr) -> Iterator[Expr]:
    if value.type != INT or value.op not in ("binary", "prefix"):
        return
    if value.op == "binary" and value.text == "/":
        top, bottom = value.args
        is_exact = top.op == bottom.op == "literal" and not int(top.text) % (int(bottom.text) or 1)
        # Half of a product such as `n * (n - 1)` is whole.
        if not is_exact and not (bottom.text == "2" and top.op == "binary" and top.text == "*"):
            yield value
    elif value.text in ("+", "-", "*"):
        yield from (each for part in value.args for each in _rounded_parts(part))
