"""Rewrites the model block into plainer statements that add the same to the target, one density each.

Functions are inlined, running totals are unwound and sums are split. The user's statements stay beside the result.
"""

from dataclasses import replace
from itertools import count

from bayesmake.program.distributions import definition, parts_of
from bayesmake.program.hidden_markov import in_steps
from bayesmake.program.missing import with_missing_apart
from bayesmake.program.residuals import without_residuals
from bayesmake.program.slicing import statements_behind
from bayesmake.program.sums import signed, summands, weighted, with_truncations
from bayesmake.program.totals import total_in, without_running_totals
from bayesmake.program.tree import (
    INT,
    Assign,
    Block,
    Body,
    Command,
    Declare,
    Expanded,
    Expr,
    Function,
    Increment,
    Loop,
    Node,
    Statement,
    Tilde,
    Tree,
    binary,
    call,
    calls_in,
    counted_loop,
    declared,
    element,
    find,
    indexed,
    introduced_in,
    name,
    names_in,
    number,
    rewritten,
    substituted,
    temporary,
    walk,
    with_bodies,
)

_DEEPEST_CALL = 4


def adds_to_target(*nodes: Node) -> bool:
    return any(
        isinstance(node, Tilde | Increment) or (isinstance(node, Command) and node.name.endswith("_lp"))
        for node in walk(*nodes)
    ) or any(found.text.endswith("_lp") for found in calls_in(*nodes))


def expanded_model(tree: Tree) -> Body:
    """Sampling runs the user's own statements, however they are rewritten."""
    model = tree.model
    for rewrite in (with_missing_apart, in_steps, without_residuals):
        model = rewrite(replace(tree, model=model))
    plainer = _Expander(replace(tree, model=model)).body(model, 0)
    return plainer if model == tree.model else (Expanded(tree.model, plainer),)


class _Expander:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._numbers = count(1)
        self._taken = set(introduced_in(replace(tree, functions=())))
        self._parameters = {*declared(tree.parameters), *declared(tree.transformed_parameters)}
        self._varying = self._parameters | {local.name for local in find(Declare, *tree.model)}

    def body(self, body: Body, depth: int) -> Body:
        body = with_truncations(without_running_totals(body))
        return tuple(new for statement in body for new in self._statement(statement, depth))

    def _statement(self, statement: Statement, depth: int) -> Body:
        if not adds_to_target(statement):
            return (statement,)
        if isinstance(statement, Declare) and statement.value:
            assignment = Assign(statement.left, "=", statement.value, place=statement.place)
            return (replace(statement, value=None), *self._statement(assignment, depth))
        plainer = self._plainer(statement, depth) if depth <= _DEEPEST_CALL else None
        if plainer is None:
            return (with_bodies(statement, lambda inner: self.body(inner, depth)),)
        return (Expanded((statement,), plainer, place=statement.place),)

    def _plainer(self, statement: Statement, depth: int) -> Body | None:
        match statement:
            case Loop(str(item), container) if container.op != "range":
                items = call("to_vector", container) if container.type == ("matrix", 0) else container
                position = name(f"$index_{next(self._numbers)}", INT)
                inner = self.body(substituted(statement, {item: element(items, position)}).body, depth)
                return (counted_loop(position.text, call("size", items, type_=INT), *inner),)
            case Command(function, args):
                return self._inlined(function, args, None, depth)
            case Assign(value=Expr("call", function, args)) if function.endswith("_lp"):
                return self._inlined(function, args, statement, depth)
            case Tilde(density, None, None):
                return self._inlined_if_plainer(density, depth)
            case Increment(Expr("call", "log_mix", (weights, rows)) as value) if rows.type.dims and rows.type.rank == 2:
                position = name(f"$index_{next(self._numbers)}", INT)
                one = Increment(replace(value, args=(weights, element(rows, position))), place=statement.place)
                return (counted_loop(position.text, call("size", rows, type_=INT), one),)
            case Increment(value):
                if parts := self._split(value):
                    return self.body(tuple(Increment(part, place=statement.place) for part in parts), depth)
                if (total := total_in(value)) in declared(self._tree.transformed_parameters):
                    return self._recomputed(total, statement, depth)
                return self._inlined_if_plainer(value, depth) if value.op == "call" else None
        return None

    def _split(self, value: Expr) -> list[Expr] | None:
        """Splits a sum of densities. Only a Jacobian or a constant may stand apart: all else is part of one term."""
        parts = summands(value)
        densities = [found[1] for sign, part in parts if sign > 0 and (found := weighted(part))]
        lefts = names_in(*(density.args[0] for density in densities))
        # Beside the density of one observation, a constant may be its weight in a mixture.
        is_no_weight = lefts & self._parameters or any(density.args[0].type.rank for density in densities)

        def stands_apart(sign: int, part: Expr) -> bool:
            if sign > 0 and (weighted(part) or part.calls("reduce_sum", "reduce_sum_static")):
                return True
            mentioned = names_in(part)
            return not mentioned & (self._varying - lefts) and bool(mentioned & lefts or is_no_weight)

        if len(parts) < 2 or not all(stands_apart(*part) for part in parts):
            return None
        return [signed(*part) for part in parts]

    def _recomputed(self, total: str, statement: Increment, depth: int) -> Body | None:
        """Adds up a total from `transformed parameters` again, in the model block, where its terms can be seen."""
        behind, renamed = statements_behind(self._tree.transformed_parameters, {total})
        body = tuple(substituted(step, renamed) for step in (*behind, statement))
        unwound = without_running_totals(body)
        return None if unwound == body or adds_to_target(*behind) else (Block(self.body(unwound, depth + 1)),)

    def _inlined_if_plainer(self, value: Expr, depth: int) -> Body | None:
        """Inlines a function whose value goes to the target, if its body shows more than the call does."""
        target = Increment(value)
        if value.calls("reduce_sum", "reduce_sum_static"):
            partial, sliced, _, *shared = value.args
            whole = (sliced, number(1), call("size", sliced, type_=INT), *shared)
            return self._inlined(partial.text, whole, target, depth)
        if value.text.endswith("_lp"):
            return self._inlined(value.text, value.args, target, depth)
        if parts := parts_of(value):
            can_draw = definition(self._tree.functions, f"{parts[0]}_rng", value.args[1:])
            if can_draw or names_in(value.args[0]) & self._parameters:
                return None
        body = self._inlined(value.text, value.args, target, depth)
        increments = find(Increment, *body or ())
        has_many_terms = bool(value.args) and value.args[0].type.rank > 0 and bool(find(Loop, *body or ()))
        if all(weighted(increment.value) for increment in increments):
            return body
        # A loop over the observations gives a term for each, even if its terms are bare.
        return body if has_many_terms and any(find(Increment, loop) for loop in find(Loop, *body or ())) else None

    def _inlined(
        self, function: str, args: tuple[Expr, ...], use: Assign | Increment | None, depth: int
    ) -> Body | None:
        found = definition(self._tree.functions, function, args)
        if found is None or not found.body or adds_to_target(*args):
            return None
        body, last = found.body, found.body[-1]
        if isinstance(last, Command) and last.name == "return":
            body = body[:-1] + ((replace(use, value=last.args[0], place=last.place),) if use else ())
        if any(command.name == "return" for command in find(Command, *body)):
            return None
        # The caller's left side must not be renamed with the function's own variables.
        left = use.left if isinstance(use, Assign) else None
        if left:
            body = (*body[:-1], replace(body[-1], left=name("$result")))  # type: ignore[call-arg]
        temporaries, names = self._passed_arguments(found, args)
        names |= {"$result": left} if left else {}
        body = tuple(substituted(step, names) for step in body)
        return (Block(self.body((*temporaries, *body), depth + 1)),)

    def _passed_arguments(self, function: Function, args: tuple[Expr, ...]) -> tuple[Body, dict[str, str | Expr]]:
        def fresh(text: str) -> str:
            new = f"$local_{text}_{next(self._numbers)}" if text in self._taken else text
            self._taken.add(new)
            return new

        names: dict[str, str | Expr] = {text: fresh(text) for text in dict.fromkeys(introduced_in(function))}
        self._varying |= {str(names[local.name]) for local in find(Declare, function)}
        temporaries = []
        for wanted, given in zip(function.arguments, args, strict=True):
            base, indices = indexed(given)
            is_cheap = base.op in ("name", "literal") and all(index.is_scalar for index in indices)
            if wanted.data_only or (wanted.type == given.type and is_cheap):
                names[wanted.name] = given
            else:
                temporaries.append(temporary(fresh(wanted.name), replace(given, type=wanted.type)))
                names[wanted.name] = temporaries[-1].name
                self._varying.add(temporaries[-1].name)
        return tuple(temporaries), names


def with_fixed_grains(tree: Tree) -> Tree:
    """Makes each `reduce_sum` static. Its order of adding varies, so the same seed would give other draws."""

    def fixed(node: Node) -> Node:
        if not (isinstance(node, Expr) and node.calls("reduce_sum")):
            return node
        partial, sliced, grain, *shared = node.args
        share = binary(call("size", sliced, type_=INT), "%/%", number(32), INT)
        return call("reduce_sum_static", partial, sliced, binary(grain, "+", share, INT), *shared)

    return rewritten(tree, fixed)
