"""Finds the summaries that a program computes from its rows as a whole, which new or simulated data must not change.

A mean is one, and so are a first element, a total added up in a loop, and the number of rows in `total / N`. Each gets
a variable of its own in `transformed data`, whose value the engine can read out and hand back in.
"""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import reduce
from itertools import count

from bayesmake.program.distributions import definition, parts_of
from bayesmake.program.extents import GROUPS, NEITHER, ROWS, SIZES, Extents
from bayesmake.program.printing import show
from bayesmake.program.slicing import has_jump, written_in
from bayesmake.program.tree import (
    INT,
    REAL,
    Assign,
    Body,
    Code,
    Command,
    Declare,
    Expr,
    Function,
    If,
    Increment,
    Loop,
    Shape,
    Statement,
    Tilde,
    Tree,
    binary,
    call,
    calls_in,
    choice,
    counted_loop,
    edited,
    find,
    indexed,
    introduced_in,
    name,
    names_in,
    negated,
    number,
    substituted,
    temporary,
    with_bodies,
)

SUMMARY = "$summary_"

_KEEPS = name("$keeps_summaries", INT)
_SCALES = ("mean", "sd", "variance", "min", "max", "sum", "quantile", "norm1", "norm2")
"""Of an outcome, only these are kept. Its first value or its sum of squares is an observation, and not a scale."""
_MIXING = ("cumulative_sum", "sort_", "rank", "reverse", "qr", "svd", "softmax", "linspaced_")
"""A function whose name starts so gives each row a value that depends on the others."""


class _Use(IntEnum):
    """An integer's use decides if it is kept: `N` must follow the new rows in `1:N`, and must not in `total / N`."""

    STRUCTURE = 0
    BESIDE_A_ROW = 1
    """It is in integer arithmetic with a row's value, as in `year[n] - min(year)`. A size there is still structure."""
    NUMBER = 2


@dataclass(frozen=True)
class _Where:
    """This says where an expression stands, as seen from the place where its summaries are declared."""

    summaries: list[Statement] = field(default_factory=list)
    is_hoisted: bool = False
    """If true, that place is outside the statement's own block, as it is for the model block or a loop over rows."""
    hidden: frozenset[str] = frozenset()
    """These variables do not have their values at that place."""
    conditions: tuple[Expr, ...] = ()
    entered: tuple[Expr, ...] = ()
    """The loops around the expression run only if these conditions hold."""
    is_sure: bool = True
    """If true, the expression is evaluated whenever those conditions hold."""
    by_row: frozenset[str] = frozenset()
    """These variables change from row to row."""
    counters: frozenset[str] = frozenset()
    """These are the ones among them that count the rows."""
    by_group: frozenset[str] = frozenset()
    by_pass: frozenset[str] = frozenset()
    """These variables change in some loop around the expression, such as one over columns."""
    is_about_one: bool = False
    """If true, it is about one row, so that `x[1]` is that row's own value, as at the start of a series."""
    is_total: bool = False
    """If true, it is a term about all rows at once, whose `N` counts the rows that it is about."""
    is_generated: bool = False

    def given(self, condition: Expr) -> "_Where":
        inner = replace(self, is_about_one=self.is_about_one or bool(_outside_indices(condition) & self.counters))
        if names_in(condition) & self.hidden or _has_effects(condition):
            return replace(inner, is_sure=False)
        return replace(inner, conditions=(*self.conditions, condition)) if self.is_sure else inner


class _SummaryFinder:
    def __init__(self, tree: Tree) -> None:
        self._extents, self._functions = Extents(tree), tree.functions
        self._own_functions = {function.name for function in find(Function, *tree.functions)}
        self._numbers = count(1)
        self._sizes = set(self._extents.row_counts)
        self._aggregates = set(self._sizes)
        """These variables hold something of all the rows, and are kept where they are read."""
        self._reassigned = written_in(*find(Assign, tree))
        self._running = written_in(*find(Assign, *find(Loop, tree)))
        self._aliases: dict[str, Expr] = {}
        """These variables of the later blocks are only names for data."""
        self._hoisted: dict[tuple[Expr, tuple[Expr, ...]], Expr] = {}
        self.pools_rows = False

        prepared = self._body(tree.transformed_data, _Where())
        later = (*tree.parameters, *tree.transformed_parameters, *tree.model, *tree.generated_quantities)
        outside = _Where(is_hoisted=True, hidden=frozenset(introduced_in(*later)))
        self._hoisted = {}
        transformed, model = self._body(tree.transformed_parameters, outside), self._body(tree.model, outside)
        # A slip in generated quantities must not stop the sampling.
        generated = self._body(tree.generated_quantities, replace(outside, is_sure=False, is_generated=True))
        self.tree = replace(
            tree,
            transformed_data=(*prepared, *outside.summaries),
            transformed_parameters=transformed,
            model=model,
            generated_quantities=generated,
        )

    def _body(self, body: Body, where: _Where) -> Body:
        result: list[Statement] = []
        for statement in body:
            if not where.is_hoisted:
                where, self._hoisted = replace(where, summaries=[]), {}
            before = len(where.summaries)
            changed = self._statement(statement, where)
            for position in range(before, len(where.summaries)):
                summary = where.summaries[position]
                where.summaries[position] = replace(summary, place=summary.place or statement.place)
            result += [changed] if where.is_hoisted else [*where.summaries, changed]
            if has_jump(statement):
                where = replace(where, is_sure=where.is_sure and not where.is_hoisted)
        return tuple(result)

    def _statement(self, statement: Statement, where: _Where) -> Statement:
        match statement:
            case Declare(text) if text.startswith(SUMMARY):
                self._extents.note(replace(statement, value=None), False)
                return statement
            case Declare() | Assign():
                return self._assignment(statement, where)
            case Tilde(density, lower, upper):
                lower, upper = (limit and self._expr(limit, where, _Use.NUMBER) for limit in (lower, upper))
                return replace(statement, density=self._expr(density, where, _Use.NUMBER), lower=lower, upper=upper)
            case Increment(value):
                return replace(statement, value=self._expr(value, replace(where, is_total=True), _Use.NUMBER))
            case Command(function, args) if function.endswith("_lp"):
                return replace(statement, args=self._expr(call(function, *args), where, _Use.NUMBER).args)
            case If(condition, body, otherwise):
                tested = self._expr(condition, where, _Use.STRUCTURE)
                yes, no = (where.given(test) if where.is_hoisted else where for test in (condition, negated(condition)))
                return If(tested, self._body(body, yes), self._body(otherwise, no), place=statement.place)
            case Loop():
                return self._loop(statement, where)
        return with_bodies(statement, lambda body: self._body(body, where))

    def _loop(self, loop: Loop, where: _Where) -> Statement:
        extent, counter = self._extents.of_loop(loop), frozenset([loop.name] if loop.name else [])
        written = written_in(loop).union(introduced_in(loop))
        self._extents.note(loop, bool(where.by_row))
        self._forget(loop.name or "")
        inner = replace(where, by_pass=where.by_pass | written)
        inner = replace(inner, by_group=where.by_group | written) if extent >= GROUPS else inner
        if extent >= ROWS:
            inner = replace(inner, is_hoisted=True, hidden=where.hidden | written, by_row=where.by_row | written)
            inner = replace(inner, counters=where.counters | counter) if loop.over.op == "range" else inner
        if inner.is_hoisted and loop.over.op == "range" and not names_in(loop.over) & inner.hidden:
            first, last = loop.over.args
            is_indexed = any(part.op == "index" for part in find(Expr, loop.over))
            is_plain = not calls_in(loop.over) and (where.is_sure or not is_indexed)
            inner = replace(inner, entered=(*where.entered, binary(first, "<=", last, INT))) if is_plain else inner
        changed = with_bodies(loop, lambda body: self._body(body, inner))
        if extent >= ROWS:
            steps = find(Assign, loop)
            read = names_in(*(step.value for step in steps), *(test.condition for test in find(If, loop)))
            for step in steps:
                total = indexed(step.left)[0]
                # What is only stored, as in `female[group[n]] = sex[n]`, is still the row's own value.
                is_gathered = step.operator != "=" or total.text in read or not total.type.rank
                if total.op == "name" and is_gathered and not self._extents.along(total) >= ROWS:
                    self._aggregates.add(total.text)
                    self._sizes.discard(total.text)
        return changed

    def _forget(self, variable: str) -> None:
        """Drops what is known of a name, which another scope may have used."""
        self._aggregates.discard(variable)
        self._sizes.discard(variable)
        self._aliases.pop(variable, None)

    def _assignment(self, statement: Declare | Assign, where: _Where) -> Statement:
        extents, left = self._extents, statement.left
        target, indices = indexed(left)
        if isinstance(statement, Declare):
            self._forget(target.text)
        extents.note(statement, bool(where.by_row))
        if (value := statement.value) is None:
            return statement
        is_first_row = bool(indices) and extents.along(target) >= ROWS and not extents.along(left) >= ROWS
        is_first_state = not indices and target.text in self._running and not extents.along(target) >= ROWS
        if (is_first_row and not names_in(*indices) & where.by_row) or (is_first_state and not where.by_row):
            where = replace(where, is_about_one=True)
        is_structure = left.type.element == "int" and target.text not in extents.fixed
        is_gathered = bool(left.type.rank) and extents.along(value) >= ROWS and not extents.along(target) >= ROWS
        is_copy = not indices and value.type == left.type and statement.operator == "="
        is_plain = not (is_structure or where.is_hoisted or value.op == "choice")
        if is_gathered and is_copy and is_plain and self._can_keep(value, where):
            shape = statement.shape if isinstance(statement, Declare) else temporary("", left).shape
            return replace(statement, value=self._summary(value, where, shape.unconstrained()))
        changed = self._expr(value, where, _Use.STRUCTURE if is_structure else _Use.NUMBER)
        parts = [part for part in find(Expr, changed) if self._is_aggregate(part, where)]
        if (is_gathered or (is_structure and parts)) and not where.by_row and not extents.along(target) >= ROWS:
            self._aggregates.add(target.text)
            if parts and all(map(self._is_size, parts)):
                self._sizes.add(target.text)
        is_alias = isinstance(statement, Declare) and target.text not in self._reassigned and value.type == left.type
        if is_alias and target.text in where.hidden and not _has_effects(value):
            as_data = substituted(value, self._aliases)
            self._aliases |= {} if names_in(as_data) & where.hidden else {target.text: as_data}
        return replace(statement, value=changed)

    def _expr(self, expr: Expr, where: _Where, use: _Use) -> Expr:
        is_int = expr.type.element == "int" and expr.op != "range"
        if is_int and expr.text in self._aliases and expr.op == "name":
            aliased = self._aliases[expr.text]
            return expr if (changed := self._expr(aliased, where, use)) == aliased else changed
        least = _Use.NUMBER if self._is_size(expr) else _Use.BESIDE_A_ROW
        is_wanted = not is_int or (use >= least and not where.is_total)
        if is_wanted and self._is_aggregate(expr, where):
            aliased = substituted(expr, self._aliases)
            if self._can_keep(aliased, where):
                return self._summary(aliased, where)
            self.pools_rows |= self._is_pooled(expr, where)
        if expr.op == "name" and use == _Use.NUMBER:
            # A trial's number within its group starts again with every series, but a row's place in the file does not.
            self.pools_rows |= where.counters == {expr.text} and not where.by_group
        if expr.op == "call" and self._extents.along(expr) >= ROWS and not names_in(expr) & self._extents.of_parameters:
            if opened := self._inlined(expr, where):
                return opened
            self.pools_rows |= expr.text.startswith(_MIXING) or expr.text in self._own_functions
        if expr.calls(*SIZES, "dims") or _KEEPS in expr.args:
            return expr
        if parts_of(expr):
            is_one = not where.by_row and not self._extents.along(expr.args[0]) >= ROWS
            where = replace(where, is_total=is_one, is_about_one=where.is_about_one or is_one)
        parts = []
        for position, part in enumerate(expr.args):
            inner = where
            if position and (expr.op == "choice" or expr.text in ("&&", "||")):
                inner = where.given(negated(expr.args[0]) if position == 2 or expr.text == "||" else expr.args[0])
            elif expr.text.startswith("append_") and part.op == "index":
                inner = replace(where, is_about_one=True)
            parts.append(self._expr(part, inner, self._use_of(expr, position, where, use)))
        return replace(expr, args=tuple(parts))

    def _use_of(self, expr: Expr, position: int, where: _Where, use: _Use) -> _Use:
        part, others = expr.args[position], expr.args[:position] + expr.args[position + 1 :]
        if expr.op in ("index", "range"):
            return use if expr.op == "index" and not position else _Use.STRUCTURE
        if not position and (expr.op == "choice" or parts_of(expr)):
            return _Use.STRUCTURE
        if expr.op == "call" and (own := definition(self._functions, expr.text, expr.args)):
            return _Use.STRUCTURE if own.arguments[position].type.element == "int" else _Use.NUMBER
        is_value = expr.calls("pow", "fmin", "fmax", "fdim", "fma") or (expr.text.startswith("rep_") and not position)
        if expr.op == "call" and expr.type.rank and not part.type.rank and not is_value:
            return _Use.STRUCTURE
        if expr.type.element != "int" or any(other.type.element != "int" for other in others):
            return _Use.NUMBER
        has_row = any(
            self._extents.along(found) >= ROWS or (found.op == "name" and found.text in where.by_row - where.counters)
            for found in find(Expr, *others)
        )
        return max(use, _Use.BESIDE_A_ROW) if has_row else use

    def _is_size(self, expr: Expr) -> bool:
        return expr.calls(*SIZES) or (expr.op == "name" and expr.text in self._sizes)

    def _is_pooled(self, unkept: Expr, where: _Where) -> bool:
        extents, read = self._extents, names_in(unkept)
        # The first value of a series is its own, and a statistic of the outcome is there to check the fit with.
        is_exempt = unkept.op == "index" or where.is_generated
        if read & extents.of_parameters or (read & extents.of_outcomes and is_exempt):
            return False
        has_all_rows = any(
            part.op == "name" and part.text not in where.by_row and extents.along(part) >= ROWS for part in unkept.args
        )
        return not read & where.by_row or (unkept.op == "call" and has_all_rows)

    def _is_aggregate(self, expr: Expr, where: _Where) -> bool:
        """Tells whether this is the very point at which many rows become one value."""
        extents = self._extents
        if expr.op == "name":
            return expr.text in self._aggregates and expr.text not in where.by_row
        if not expr.is_scalar or parts_of(expr):
            return False
        if expr.calls(*SIZES):
            return extents.of_count(expr) >= ROWS
        if expr.op == "index":
            base, indices = indexed(expr)
            picks = [index for axis, index in zip(extents.axes(base), indices, strict=False) if axis >= ROWS]
            return bool(picks) and not where.is_about_one and not names_in(*picks) & where.by_pass
        along = NEITHER.union(*map(extents.along, expr.args)) if expr.op in ("call", "binary") else NEITHER
        return along >= ROWS or (along >= GROUPS and not names_in(expr) & where.by_group)

    def _can_keep(self, expr: Expr, where: _Where) -> bool:
        if names_in(expr) & (where.hidden | self._own_functions) or _has_effects(expr):
            return False
        if not expr.type.is_plain or (expr.type.rank > 1 and expr.type != ("matrix", 0)):
            return False
        is_scale = expr.calls(*_SCALES) and expr.type == REAL and not names_in(expr) & where.by_group
        if names_in(expr) & self._extents.of_outcomes and not is_scale and not self._is_size(expr):
            return False
        is_known = any((expr, met) in self._hoisted for met in ((), where.entered))
        return where.is_sure or is_known or self._cannot_fail(expr)

    def _cannot_fail(self, expr: Expr) -> bool:
        """Tells whether the expression can fail only if there are no rows."""
        if expr.op == "index":
            is_safe = expr.args[0].op == "name" and len(expr.args) == 2 and expr.args[1] == number(1)
            return is_safe and expr.is_scalar
        if expr.calls(*_SCALES, *SIZES, "to_vector", "log") and len(expr.args) == 1:
            return expr.args[0].op != "index" and self._cannot_fail(expr.args[0])
        return expr.op == "name"

    def _summary(self, value: Expr, where: _Where, shape: Shape | None = None) -> Expr:
        conditions = () if value.op == "name" else where.conditions
        conditions += () if value.op == "name" or value.calls(*_SCALES, *SIZES) else where.entered
        if known := self._hoisted.get((value, ())) or self._hoisted.get((value, conditions)):
            return known
        refuse_empty = ("min", "max") if value.type == INT else ("mean", "sd", "variance")
        needs_rows = value.op == "index" or value.calls(*refuse_empty)
        # A statement that never runs may hold the mean of nothing, which Stan refuses.
        is_doubtful = needs_rows and (where.is_hoisted or not where.is_sure)
        tests = [*conditions, *([call("num_elements", value.args[0], type_=INT)] if is_doubtful else [])]
        text = f"{SUMMARY}{next(self._numbers)}"
        summary = Declare(text, shape or temporary(text, value).shape)
        self._extents.note(summary, False)
        self._hoisted[value, conditions] = summary.variable
        if tests:
            test = reduce(lambda first, second: binary(first, "&&", second, INT), tests)
            value = choice(test, value, number(0) if value.type == INT else call("not_a_number"), value.type)
        where.summaries.append(replace(summary, value=value))
        return summary.variable

    def _inlined(self, found: Expr, where: _Where) -> Expr | None:
        """Inlines a function of all the rows, such as `standardise(x)`, so that its summaries can be kept."""
        if names_in(found) & self._extents.of_outcomes or _has_effects(found) or not where.is_sure or where.conditions:
            return None
        if found.calls("qr_thin_Q") and not where.is_hoisted and self._can_keep(found, where):
            design, columns = found.args[0], call("cols", found.args[0], type_=INT)
            rows = choice(_KEEPS, columns, call("min", call("rows", design), columns), INT)
            factor = self._summary(replace(found, text="qr_thin_R"), where, Shape("matrix", (), (rows, columns)))
            solved = binary(self._expr(design, where, _Use.NUMBER), "/", factor, found.type)
            return choice(_KEEPS, solved, found, found.type)
        function = definition(self._functions, found.text, found.args)
        if function is None or not function.body or {part.text for part in calls_in(function)} & self._own_functions:
            return None
        names = {wanted.name: given for wanted, given in zip(function.arguments, found.args, strict=True)}
        types = [(wanted.type, given.type) for wanted, given in zip(function.arguments, found.args, strict=True)]
        *steps, last = function.body
        for step in steps:
            if not isinstance(step, Declare) or not step.value:
                return None
            names[step.name] = substituted(step.value, names)
            types.append((step.shape.type, step.value.type))
        if not isinstance(last, Command) or last.name != "return":
            return None
        written = substituted(last.args[0], names)
        # Without a promotion to real, a division could become one of integers.
        if any(wanted != given for wanted, given in [*types, (found.type, written.type)]):
            return None
        return found if (changed := self._expr(written, where, _Use.NUMBER)) == written else changed


def _has_effects(expr: Expr) -> bool:
    return any(
        found.text.endswith(("_rng", "_lp", "_jacobian", "_lupdf", "_lupmf", "target")) for found in calls_in(expr)
    )


def _outside_indices(expr: Expr) -> set[str]:
    if expr.op == "name":
        return {expr.text}
    return set().union(*map(_outside_indices, expr.args[:1] if expr.op == "index" else expr.args))


def with_named_summaries(tree: Tree) -> Tree:
    return _SummaryFinder(tree).tree


def pools_rows(tree: Tree) -> bool:
    """Tells whether a row's value may depend on its position, or on the other rows in a way that cannot be kept."""
    return _SummaryFinder(tree).pools_rows


def summaries_in(*body: Statement) -> list[Declare]:
    return [variable for variable in find(Declare, *body) if variable.name.startswith(SUMMARY)]


def keeping_summaries(transformed_data: Body) -> Body:
    """Rewrites the block so that each summary is recorded, or takes the value that the engine has kept for it."""

    def kept(summary: Statement) -> Body | None:
        if not isinstance(summary, Declare) or not summary.name.startswith(SUMMARY) or not summary.value:
            return None
        counters = [f"$i{axis + 1}" for axis in range(len(summary.shape.axes))]
        cell = summary.name + f"[{', '.join(counters)}]" * bool(counters)
        stored = "to_int({})" if summary.shape.element == "int" else "{}"
        step: Statement = Code(
            f"""
            $summarised += 1;
            if ({show(_KEEPS)}) {cell} = {stored.format("$kept_summaries[$summarised]")};
            if ($summarised <= $summary_room) $summaries[$summarised] = {cell};
            """
        )
        for counter, size in zip(counters, summary.shape.axes, strict=True):
            step = counted_loop(counter, size, step)
        computing = Assign(summary.variable, "=", summary.value, place=summary.place)
        return (replace(summary, value=None), If(negated(_KEEPS), (computing,)), step)

    return (Code("int $summarised = 0;\nvector[$summary_room] $summaries;"), *edited(transformed_data, kept))
