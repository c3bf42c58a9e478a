"""Binds a dataset to a Stan program's data block, which is the only schema."""

import contextlib
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.base.wording import in_expression, nearest, quoted, suggestion
from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.account import Account
from bayesmake.data.binding import assembly, coding, sizes
from bayesmake.data.binding.nesting import collapse_by_index, nest
from bayesmake.data.binding.sources import value_of, written_source
from bayesmake.data.binding.stan_expression import mentioned
from bayesmake.data.binding.validation import stand_ins, validate
from bayesmake.data.binding.variable import Problems, ValueSource, Variable
from bayesmake.data.bound import Bound
from bayesmake.data.dataset import Dataset
from bayesmake.data.expression import Memory, Namespace, UnknownName
from bayesmake.data.operators import numeric
from bayesmake.data.rows import find_gaps, groups_of, recounted
from bayesmake.data.syntax import Name
from bayesmake.data.value import BadValue, Value, numbers
from bayesmake.program.description import Program


@dataclass
class BindingPass:
    """A binding is one pass from a dataset to the data block, which gathers every problem on the way."""

    program: Program
    written: Mapping[str, Any]
    """It holds the model's `data:`."""
    dataset: Dataset
    settings: DatasetSettings
    memory: Memory = field(default_factory=Memory)

    def __post_init__(self) -> None:
        self.variables = [Variable(declaration) for declaration in assembly.flattened(self.program.data)]
        self.by_name = {variable.name: variable for variable in self.variables}
        self.problems = Problems(self.dataset)
        self.account = Account(dataset=self.dataset.name, history=self.dataset.history)
        self.repadded: dict[str, np.ndarray] = {}
        self.absent: list[str] = []

    def run(self) -> Bound:
        self.find_sources()
        self.choose_rows()
        # Later rounds serve an entry such as `rep(1, N)`, which waits for a size that is inferred.
        for is_last in (False, False, True):
            fresh = self.evaluate(is_last)
            if self.account.nesting is None:
                self.arrange()
            sizes.infer_from_shapes(self.variables)
            self.code(fresh)
            self.infer_rest()
            if all(variable.value is not None or variable.failed for variable in self.variables):
                break
        self.finish()
        if self.problems.found:
            raise UserError(*dict.fromkeys(self.problems.found))
        bound = assembly.assembled(self.program, self.variables, self.dataset, self.account)
        return replace(bound, repadded=self.repadded, absent=self.absent)

    @cached_property
    def sizing(self) -> set[str]:
        """Gives the variables that the size of something depends on."""
        declared = [*assembly.flattened(self.program.data), *self.program.parameters, *self.program.transformed]
        return {name for declaration in declared for name in mentioned(*declaration.sizes)}

    def find_sources(self) -> None:
        names = [declaration.name for declaration in self.program.data]
        for stray in (name for name in self.written if name not in names):
            advice = suggestion(stray, names)
            self.problems.found.append(f"`data.{stray}`: the program's data block has no `{stray}`. {advice}")
        for variable in self.variables:
            try:
                entry = assembly.entry_for(variable.name, self.written)
                if entry is not assembly.UNWRITTEN:
                    variable.source = written_source(entry, self.dataset)
                elif self._has_namesake(variable):
                    name, column = variable.name, Name(self.dataset.spelling(variable.name))
                    variable.source = ValueSource(name, {name: column}, is_written=name in self.settings.columns)
            except BadValue as error:
                self.problems.add(variable, f"cannot be taken from `data:`, as {error}")

    def choose_rows(self) -> None:
        if self.dataset.table is None:
            return
        nodes = [
            self.memory_for(variable).for_gaps(node, f"{variable.name}.{text}")
            for variable in self.needing_values()
            if variable.source
            for text, node in variable.source.columns.items()
        ]
        nest_by = self.settings.nest_by
        gaps = find_gaps(self.dataset, [*nodes, *([self.dataset.parse(nest_by)] if nest_by else [])])
        self.account.rows_offered, self.account.missing = len(gaps.rows), gaps.counts
        if self.settings.missing == "refuse":
            self.problems.found += map(self._with_declaration, gaps.counts, gaps.problems)
        if gaps.rows.all() and (len(gaps.rows) or nest_by):
            reason = f"every row lacks a value of {quoted(gaps.counts)}" if len(gaps.rows) else "it has no rows"
            raise UserError(*self.problems.found or [f"{self.dataset.source}: {reason}"])
        if gaps.rows.any():
            self.dataset = self.dataset.take(~gaps.rows)
        if groups := self.nests():
            self.dataset = self.dataset.take(np.argsort(groups.data, kind="stable"))
        self.dataset = recounted(self.dataset, self.settings)
        self.problems.dataset, self.account.rows_used = self.dataset, len(self.dataset.row_numbers)

    def nests(self) -> Value | None:
        """Gives each row's group, if the data are nested."""
        nest_by = self.settings.nest_by
        return groups_of(self.dataset, nest_by, "nest_by") if nest_by and self.dataset.table is not None else None

    def needing_values(self) -> list[Variable]:
        """Gives the variables that a row must have a value for."""
        return self.variables

    def evaluate(self, is_last: bool) -> list[Variable]:
        fresh = []
        for variable in self.variables:
            if variable.source is None or variable.value is not None or variable.failed:
                continue
            found = {v.name: v.value for v in self.variables if v.value is not None and not v.failed}
            try:
                value = value_of(variable, self.scope(found), self.dataset, self.memory_for(variable))
            except (BadValue, OverflowError) as error:
                is_waiting = isinstance(error, UnknownName) and error.name in self.by_name.keys() - {variable.name}
                if is_last or not is_waiting:
                    said = self.dataset.explained(error) if isinstance(error, BadValue) else "a number is too large"
                    self.problems.add(variable, f"cannot be used: {said}")
                continue
            if variable.declaration.base == "complex" and value.data.shape[-1] != 2:
                value = replace(value, data=np.stack([value.data, np.zeros_like(value.data)], axis=-1))
            variable.value, variable.layout = value, value.layout
            fresh.append(variable)
        return fresh

    def scope(self, found: dict[str, Value]) -> Namespace:
        """An entry under `data:` may also use other variables of the data block."""
        return ChainMap(self.dataset, found)  # type: ignore[arg-type]

    def memory_for(self, variable: Variable) -> Memory:
        return self.memory

    def arrange(self) -> None:
        usable = [variable for variable in self.variables if not variable.failed]
        if self.settings.nest_by and (groups := self.nests()):
            self.account.nesting = nest(usable, groups, self.settings.nest_by, self.problems)
        else:
            collapse_by_index(usable, self.problems)

    def code(self, variables: list[Variable]) -> None:
        binary = {o.variable for o in self.program.outcomes if o.variable and o.support == "binary"}
        were_removed = self.account.rows_used != self.dataset.history.rows_read
        coding.code_all(variables, self.variables, binary, were_removed, self.problems)

    def infer_rest(self) -> None:
        """Infers the sizes that no shape gives, from a column that repeats one number or else the highest index."""
        for variable in self.variables:
            if variable.source is None and variable.value is None and variable.name in self.dataset:
                with contextlib.suppress(BadValue):
                    if len(distinct := np.unique(numeric(self.dataset[variable.name]))) == 1:
                        variable.value, variable.origin = numbers(distinct), f"`{variable.name}`"
        sizes.infer_from_bounds(self.variables, self.sizing)

    def finish(self) -> None:
        lacking = [variable for variable in self.variables if variable.value is None or variable.failed]
        awaited = {name for each in lacking for name in mentioned(*each.sizes, each.declaration.upper)}
        for variable in lacking:
            # A size is not to blame for the lack of the variable that would have given it.
            if not variable.failed and not (variable.is_count and variable.name in awaited):
                self.report_unbound(variable)
        self._check_orders()
        known = sizes.known_values(self.variables)
        for variable in (variable for variable in self.variables if variable not in lacking):
            sizes.fit_shape(variable, self.variables, known, self.problems)
            if not variable.failed:
                self.fill(variable, known)
            if variable.failed:
                known.pop(variable.name, None)
            known |= sizes.known_values([variable])

    def fill(self, variable: Variable, known: Mapping[str, np.ndarray]) -> None:
        validate(variable, known, self.problems)
        if (padding := variable.padding).any() and not variable.failed:
            first, second = (np.where(padding, filler, variable.held.data) for filler in stand_ins(variable, known))
            variable.value = replace(variable.held, data=first)
            self.repadded[variable.name] = assembly.typed(second, variable)

    def report_unbound(self, variable: Variable) -> None:
        name, nest_by = variable.name, self.settings.nest_by
        taken = {name for other in self.variables if other.source for name in other.source.names}
        free = [column for column in self.dataset if column not in taken and column != name]
        if nest_by and variable.declaration.base == "int" and len(variable.sizes) == 1 and name not in self.dataset:
            advice = f"If it counts each group's rows, write `{name}: count({in_expression(nest_by)})`"
        elif close := nearest(name, free):
            advice = f"If it is `{close}`, write `{name}: {close}`"
        else:
            example = {0: "1", 2: "[a, b]"}.get(len(variable.sizes), next(iter(free), "a"))
            has = f"The dataset has {quoted(self.dataset, 12)}. " if [*self.dataset] else ""
            advice = f"{has}Give it a column, an expression or a constant, such as `{name}: {example}`,"
        self.problems.add(variable, "has no value", f"{advice} under the model's `data:`.")

    def _check_orders(self) -> None:
        """Stan matches by position, so the same names in another order are values mixed up."""
        first: dict[str, tuple[Variable, list[str]]] = {}
        for size, variable, names in assembly.named_axes(self.variables):
            other, order = first.setdefault(size, (variable, names))
            if names != order and set(names) == set(order):
                what = f"has {quoted(names)} along `{size}`, but `{other.name}` has {quoted(order)}"
                self.problems.add(variable, what, "Put them in one order.")

    def _with_declaration(self, column: str, problem: str) -> str:
        for variable in self.needing_values():
            if variable.source and column in [*variable.source.names, *self.dataset.roots(variable.source.names)]:
                return f"{problem} {variable.declared}"
        return problem

    def _has_namesake(self, variable: Variable) -> bool:
        if variable.name in self.dataset:
            return not self._follows_rows(variable)
        return bool(variable.sizes) and self.dataset.spelling(variable.name) not in self.by_name

    def _follows_rows(self, variable: Variable) -> bool:
        """Tells whether a size is better taken from the shapes than from the dataset's entry of the same name.

        A column N may well be nitrogen, and T temperature. A list's N is out of date once rows are left out.
        """
        if not variable.is_count:
            return False
        if self.dataset.is_column(variable.name):
            bounds = {other.declaration.upper for other in self.variables if other.declaration.lower == "1"}
            return variable.name in self.sizing | bounds
        given = self.dataset.values[variable.name]
        leads = any(other.sizes[:1] == [variable.name] for other in self.variables)
        return leads and isinstance(given, Value) and given.data.tolist() == [self.dataset.history.rows_read]
