"""Finds which sizes, axes and loops of a program run along the rows of its data, as far as its text tells."""

from collections.abc import Callable
from typing import Literal

from bayesmake.program.distributions import parts_of
from bayesmake.program.expansion import expanded_model
from bayesmake.program.tree import (
    Assign,
    Declare,
    Expr,
    Increment,
    Loop,
    Statement,
    Tree,
    assigned,
    declared,
    find,
    indexed,
    names_in,
    sizes_of,
    writes_in,
)

Extent = frozenset[Literal["rows", "groups"]]
"""New data may have any number of `rows`. They may have other values for `groups`, whose number the fit has fixed."""

NEITHER: Extent = frozenset()
ROWS: Extent = frozenset(["rows"])
GROUPS: Extent = frozenset(["groups"])
SIZES = ("size", "rows", "cols", "num_elements")


class Extents:
    def __init__(self, tree: Tree) -> None:
        data, model = declared(tree.data), expanded_model(tree)
        statements = find(Statement, *tree.transformed_data, *tree.transformed_parameters, *model)
        writes = writes_in(*tree.transformed_data, *tree.transformed_parameters, *model, *tree.generated_quantities)
        self._assignments = [(text, step.value) for step in writes if step.value for text in assigned(step)]
        self.fixed = self._upstream(sizes_of(tree.parameters), _scalars_in)
        """These are the integers that the sizes of parameters are worked out from."""
        lefts = [found.args[0] for found in find(Expr, *statements) if parts_of(found)]
        lefts += [step.value for step in statements if isinstance(step, Increment)]
        self.of_parameters = self._downstream(set(declared(tree.parameters)))
        stated = self._upstream(set().union(*map(_values_stated, lefts)), _values_stated)
        outcomes = {text for text in stated & set(data) if data[text].shape.axes}
        self.of_outcomes = self._downstream(outcomes | (stated - set(data)))
        """These are the data that may be outcomes, and all that is computed from them."""

        shapes = [variable.shape for variable in data.values()]
        columns = names_in(*(axis for shape in shapes for axis in shape.axes[1:]))
        leading = names_in(*(axis for shape in shapes for axis in shape.axes[:1])) - columns
        leading |= names_in(*(axis for text in outcomes for axis in data[text].shape.axes[:1]))
        observed = names_in(*(axis for text in outcomes for axis in data[text].shape.axes))
        self.row_counts = {text for text in (leading | observed) - self.fixed if not data[text].shape.axes}
        self._counts = dict.fromkeys(leading & self.fixed, GROUPS) | dict.fromkeys(self.row_counts, ROWS)
        self._unexplained = set(data) - columns - leading - self.fixed
        self._axes: dict[str, list[Extent]] = {}
        for variable in data.values():
            self._axes[variable.name] = own = [self.of_count(axis) for axis in variable.shape.axes]
            if own and not own[0]:
                own[0] = GROUPS

    def _upstream(self, names: set[str], parts: Callable[[Expr], set[str]]) -> set[str]:
        while more := {part for text, value in self._assignments if text in names for part in parts(value)} - names:
            names = names | more
        return names

    def _downstream(self, names: set[str]) -> set[str]:
        while more := {text for text, value in self._assignments if text not in names and _values_read(value) & names}:
            names = names | more
        return names

    def note(self, statement: Statement, is_in_rows: bool) -> None:
        """Takes in a declaration, an assignment or the head of a loop. They must come in the order of the text."""
        if isinstance(statement, Loop) and statement.name:
            self._counts[statement.name], self._axes[statement.name] = self.of_loop(statement), []
        if isinstance(statement, Declare):
            # A size that no data or parameter has may well count rows, as that of a panel laid out in one vector does.
            self._axes[statement.name] = [
                self.of_count(axis) or (ROWS if _scalars_in(axis) & self._unexplained else NEITHER)
                for axis in statement.shape.axes
            ]
            self._counts[statement.name] = NEITHER
            if statement.value and statement.shape.axes and not names_in(statement.shape.axes[0]):
                self._axes[statement.name][0] = self.along(statement.value) & GROUPS
        if isinstance(statement, Assign | Declare) and statement.value:
            varies_by_row = is_in_rows and isinstance(statement, Assign)
            extent = self.of_count(statement.value) | (ROWS if varies_by_row else NEITHER)
            for text in assigned(statement):
                self._counts[text] = self._counts.get(text, NEITHER) | extent
                if text in self.fixed and self._counts[text]:
                    self._counts[text] = GROUPS

    def of_count(self, count: Expr) -> Extent:
        """Returns what an integer counts. One that is read from a container, such as `trials[i]`, counts rows."""
        if count.calls("rows", "cols", "size") and (axes := self.axes(count.args[0])):
            return axes[-count.calls("cols")]
        if count.op == "name" and not count.type.rank:
            return self._counts.get(count.text, NEITHER)
        if count.type.rank and count.op != "range":
            return ROWS if self.along(count) else NEITHER
        return NEITHER.union(*map(self.of_count, count.args))

    def of_loop(self, loop: Loop) -> Extent:
        if loop.name is None:
            return ROWS
        return self.of_count(loop.over) if loop.over.op == "range" else self.along(loop.over)

    def axes(self, expr: Expr) -> list[Extent]:
        """Returns the extent of each axis. A function's result is taken to run along whatever its arguments do."""
        if expr.op == "name":
            return self._axes.get(expr.text, [NEITHER] * expr.type.rank)
        if expr.op == "transpose":
            return self.axes(expr.args[0])[::-1]
        if expr.op == "index":
            base, indices = indexed(expr)
            axes = self.axes(base)
            kept = [
                own if index.op == "range" else self.along(index)
                for own, index in zip(axes, indices, strict=False)
                if not index.is_scalar
            ]
            return kept + axes[len(indices) :]
        if expr.calls("col", "row"):
            return [self.axes(expr.args[0])[expr.calls("row")]] if self.axes(expr.args[0]) else [NEITHER]
        parts = [self.along(part) if part.type.rank else NEITHER for part in expr.args]
        if expr.op == "call" and not any(parts):
            parts = [self.of_count(part) for part in expr.args if part.type == ("int", 0)]
        return [NEITHER.union(*parts)] * expr.type.rank

    def along(self, expr: Expr) -> Extent:
        return NEITHER.union(*self.axes(expr))


def _scalars_in(count: Expr) -> set[str]:
    return {part.text for part in find(Expr, count) if part.op == "name" and not part.type.rank}


def _values_read(expr: Expr) -> set[str]:
    """Returns the variables whose values are read, and not just their sizes."""
    if expr.op == "name":
        return {expr.text}
    return set() if expr.calls(*SIZES, "dims") else set().union(*map(_values_read, expr.args))


def _values_stated(expr: Expr) -> set[str]:
    """Returns the variables whose values are read, other than as an index or as an argument of a density."""
    if expr.op == "index" or parts_of(expr):
        return _values_stated(expr.args[0])
    if expr.op == "name" or expr.calls(*SIZES, "dims"):
        return _values_read(expr)
    return set().union(*map(_values_stated, expr.args))
