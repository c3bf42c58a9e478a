"""Splits a density of data merged with parameters into the likelihood of the one and the prior of the other.

Each such container gets three companions: its observed elements, its missing ones, and a mark of which is which.
"""

from dataclasses import replace
from typing import Literal

from bayesmake.program.distributions import family_of, is_density, plain_density, without_glm
from bayesmake.program.slicing import statements_behind
from bayesmake.program.tree import (
    INT,
    Assign,
    Block,
    Body,
    Declare,
    Expr,
    If,
    Statement,
    Tilde,
    Tree,
    as_parts_of,
    assigned,
    binary,
    call,
    calls_in,
    counted_loop,
    declared,
    edited,
    element,
    find,
    indexed,
    introduced_in,
    name,
    names_in,
    number,
    substituted,
    temporary,
    writes_in,
)


def with_missing_apart(tree: Tree) -> Body:
    """Returns the model block."""
    densities = (plain_density(each, tree.functions) for each in find(Statement, *tree.model))
    model = tree.model
    made = introduced_in(*tree.transformed_parameters, *model)
    lefts = dict.fromkeys(indexed(each.args[0])[0].text for each in densities if each)
    for text in (text for text in lefts if made.count(text) == 1):
        model = _MergedContainer(replace(tree, model=model), text).model()
    return model


class _MergedContainer:
    def __init__(self, tree: Tree, text: str) -> None:
        self._tree, self._text = tree, text
        self._observed, self._missing, self._mark = (f"${part}_{text}" for part in ("observed", "missing", "has"))

    def model(self) -> Body:
        tree, text = self._tree, self._text
        writes = [each for each in writes_in(*tree.transformed_parameters, *tree.model) if text in assigned(each)]
        copies = [copy for each in writes for copy in writes_in(*_plain_copies(each)) if copy.value]
        sources = {self._source(each) for each in copies}
        if sources != {"observed", "missing"}:
            return tree.model
        behind, renamed = statements_behind(tree.transformed_parameters, {text})
        renamed = {each: f"$merged_{text}_{each}" for each in renamed}
        body = (*(new for each in behind for new in as_parts_of(each, (substituted(each, renamed),))), *tree.model)
        with_companions = edited(body, lambda statement: self._companions(statement, renamed.get(text, text)))
        apart = edited(with_companions, self._apart)
        return tree.model if apart == with_companions else apart

    def _source(self, copy: Assign | Declare) -> Literal["observed", "missing"] | None:
        """A constant, or one element that is pinned to a datum, only identifies a vector of parameters."""
        tree, text = self._tree, indexed(copy.value)[0].text if copy.value and _is_a_copy(copy) else ""
        if parameter := declared(tree.parameters).get(text):
            # With any other bound it stands for a censored value, which is not missing at random.
            bounds = {each.text: each.args[0].text for each in parameter.shape.bounds}
            return "missing" if bounds in ({}, {"lower": "0"}, {"lower": "0", "upper": "1"}) else None
        containers = {name for name, each in declared(tree.data).items() if each.shape.axes}
        made_of = {text, *names_in(*statements_behind(tree.transformed_data, {text})[0])} & containers
        stated = names_in(*(each.args[0] for each in calls_in(*tree.model) if is_density(each)))
        is_pinned = copy.left.is_scalar and not names_in(*indexed(copy.left)[1])
        return "observed" if made_of and not (is_pinned or text in stated) else None

    def _companions(self, statement: Statement, text: str) -> Body | None:
        if assigned(statement) != [text] or not isinstance(statement, Assign | Declare):
            return None
        new: list[Statement] = []
        if isinstance(statement, Declare):
            new += [replace(statement, name=each, value=None) for each in (self._observed, self._missing, self._mark)]

        def copied(copy: Statement) -> Body | None:
            if not isinstance(copy, Assign):
                return None
            is_observed, kind = self._source(copy) == "observed", copy.left.type
            mark = name(f"{int(is_observed)}.0")
            if kind.rank:
                mark = call("rep_array" if kind.dims else f"rep_{kind.element}", mark, _size(copy.value), type_=kind)
            return tuple(
                Assign(substituted(copy.left, {text: holder}), "=", value)
                for holder, value in (
                    (self._observed if is_observed else self._missing, copy.value),
                    (self._mark, mark),
                )
            )

        return (statement, *as_parts_of(statement, (*new, *edited(_plain_copies(statement), copied))))

    def _apart(self, statement: Statement) -> Body | None:
        density = (found := plain_density(statement, self._tree.functions)) and without_glm(found)
        if density is None or indexed(density.args[0])[0].text != self._text or density.args[0].type.rank > 1:
            return None
        family, left, counter = family_of(density, ()), density.args[0], name("$element", INT)
        if (
            family.support != "continuous"
            or "$i" in names_in(density)
            or (left.is_scalar and any(each.type.rank for each in density.args))
        ):
            return None
        held = [temporary(f"$given_{place}", each) for place, each in enumerate(density.args[1:]) if each.type.rank]
        holders = iter(held)
        given = [element(next(holders).variable, counter) if each.type.rank else each for each in density.args[1:]]
        one = left if left.is_scalar else element(left, counter)
        observed, missing, mark = (
            substituted(one, {self._text: each}) for each in (self._observed, self._missing, self._mark)
        )
        likelihood, prior = (Tilde(replace(density, args=(each, *given))) for each in (observed, missing))
        either = If(binary(mark, ">", number(0), INT), (likelihood,), (prior,))
        return as_parts_of(
            statement, (either if left.is_scalar else Block((*held, counted_loop(counter.text, _size(left), either))),)
        )


def _size(value: Expr) -> Expr:
    return call("size", value, type_=INT)


def _is_a_copy(statement: Assign | Declare) -> bool:
    return (
        statement.operator == "="
        and statement.left.type.rank < 2
        and statement.value is not None
        and indexed(statement.value)[0].op == "name"
    )


def _plain_copies(statement: Assign | Declare) -> Body:
    """Writes out a choice between two sources, or a join of them, as an assignment from each."""
    left, value = statement.left, statement.value
    if value is None:
        return ()
    if value.op == "choice":
        yes, no = (_plain_copies(Assign(left, statement.operator, each)) for each in value.args[1:])
        return (If(value.args[0], yes, no),)
    if (
        value.calls("append_row", "append_array")
        and left.op == "name"
        and all(each.type.rank == 1 for each in value.args)
    ):
        first = _size(value.args[0])
        spans = (Expr("range", ":b", (first,), INT), Expr("range", "a:", (binary(first, "+", number(1), INT),), INT))
        parts = (Expr("index", "", (left, span), left.type) for span in spans)
        return tuple(Assign(part, statement.operator, each) for part, each in zip(parts, value.args, strict=True))
    return (Assign(left, statement.operator, value),)
