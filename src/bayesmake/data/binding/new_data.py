"""Binds new rows. What runs along the observations comes from them, and the rest stays as it was in training."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmake.base.errors import NotApplicable
from bayesmake.base.wording import quoted
from bayesmake.data.binding import assembly
from bayesmake.data.binding.coding import code_as_trained
from bayesmake.data.binding.nesting import layout_by_group
from bayesmake.data.binding.sizes import is_spread, known_values
from bayesmake.data.binding.stan_expression import Known, mentioned, size_of
from bayesmake.data.binding.training import BindingPass
from bayesmake.data.binding.validation import limits
from bayesmake.data.binding.variable import Variable
from bayesmake.data.bound import PADDING, Bound
from bayesmake.data.dataset import Dataset
from bayesmake.data.expression import Memory, Namespace
from bayesmake.data.value import Integers, Value, numbers


class NewBinding(BindingPass):
    def __init__(self, trained: BindingPass, dataset: Dataset) -> None:
        super().__init__(trained.program, trained.written, dataset, trained.settings)
        self.trained, self.training_dataset = trained.by_name, trained.dataset
        self._fitted_groups = list(groups.levels) if (groups := trained.nests()) else []
        self.outcomes = {outcome.variable for outcome in self.program.outcomes if outcome.variable}
        self.outcomes |= {name for outcome in self.program.outcomes for name in outcome.indicators}
        sized = {name for parameter in self.program.parameters for name in mentioned(*parameter.sizes)}
        self.kept = sized | {*self.program.parameter_sizes}
        """The draws fix these sizes."""
        by_row = [old for old in trained.variables if old.layout is not None and not old.is_per_group]
        observed = [old for old in trained.variables if old.name in self.outcomes or old in by_row]
        self.free = {name for old in observed for name in mentioned(*old.sizes[: _observation_axes(old)])} - self.kept
        """These sizes follow the new rows."""
        self.memory = trained.memory.freeze(self.free)
        along = self.free | {name for old in observed for name in mentioned(*old.sizes[:1])}
        self.renewed = {old.name for old in trained.variables if old in observed or along & {*mentioned(*old.sizes)}}
        self.passes: Integers | None = None
        self._by_group: dict[str, tuple[Value, Integers]] = {}
        """For each variable with one value per group, it holds what the rows give, and the group of each row."""

    def run(self) -> Bound:
        bound = replace(super().run(), passes=self.passes)
        for variable in (variable for variable in self.variables if variable.name in self._by_group):
            old, new = self.trained[variable.name].value, variable.value
            if old and new and variable.sizes[0] in self.kept:
                data = np.where(variable.padding, old.data, new.data)
                if not np.allclose(data, old.data, rtol=1e-9, atol=0):
                    bound.regrouped[variable.name] = assembly.typed(data, variable)
        return bound

    def find_sources(self) -> None:
        for variable in self.variables:
            old = self.trained[variable.name]
            if variable.name in self.free and variable.is_count:
                continue
            if variable.name in self.renewed or self._is_regrouped(old):
                absent = [name for name in self._ingredients(old) if name not in self.dataset]
                lacking = [name for name in absent if not self._is_constant(name)]
                variable.source = None if lacking else old.source
                if lacking and variable.name not in self.outcomes:
                    roots = [name for name in self.training_dataset.roots(lacking) if name not in self.dataset]
                    self.problems.add(variable, f"needs {quoted(roots or lacking)}, which the new data lack")
            elif self._is_offered(old) and not self._stays_as_trained(old):
                variable.source = old.source
            else:
                variable.value, variable.coding, variable.origin = old.value, old.coding, "as in the training data"

    def needing_values(self) -> list[Variable]:
        return [variable for variable in self.variables if variable.name not in self.outcomes]

    def scope(self, found: dict[str, Value]) -> Namespace:
        training = self.training_dataset
        return super().scope({name: training[name] for name in training.values if self._is_constant(name)} | found)

    def memory_for(self, variable: Variable) -> Memory:
        is_total = variable.name in self.outcomes and not variable.sizes
        return Memory() if is_total or variable.name in self.free else self.memory

    def arrange(self) -> None:
        """Rows may give a group other values than it had, and several. The first is bound, and the rest take turns."""
        for variable in self.variables:
            old, value = self.trained[variable.name], variable.value
            if not old.is_per_group or variable.name in self.outcomes | set(self._by_group) or variable.failed:
                continue
            groups = self.by_name[old.index].value if old.index else self.nests()
            if value is None or groups is None or not self.dataset.is_per_row(value):
                continue
            _, firsts, places = np.unique(groups.data, return_index=True, return_inverse=True)
            self._by_group[variable.name] = (value, places)
            variable.value = replace(value, data=value.data[firsts[places]])
            variable.is_per_group = variable.name not in self.renewed
        super().arrange()

    def code(self, variables: list[Variable]) -> None:
        for variable in (variable for variable in variables if not variable.failed):
            code_as_trained(variable, self.trained[variable.name].coding, self.problems)

    def infer_rest(self) -> None:
        for variable in self.variables:
            old = self.trained[variable.name]
            if variable.name not in self.free or variable.value is not None or variable.source is not None:
                continue
            counts_outcomes = any(self.trained[name].sizes[:1] == [variable.name] for name in self.outcomes)
            if self._is_offered(old):
                variable.source = old.source
            elif (nesting := self.account.nesting) is not None:
                variable.value = numbers(nesting.groups if variable.name in self._group_sizes else nesting.most)
            elif counts_outcomes and self.dataset.table is not None:
                variable.value = numbers(len(self.dataset.table))
            else:
                variable.value = old.value

    def finish(self) -> None:
        self._regroup()
        order = self._with_absent_groups()
        known = known_values(self.variables)
        self._check_kept_sizes(known)
        for variable in self.variables:
            old = self.trained[variable.name]
            if variable.name in self.outcomes and variable.value is None and not variable.failed and old.value:
                declared = zip((size_of(size, known) for size in variable.sizes), old.value.data.shape, strict=True)
                shape = tuple(own if size is None else max(size, 0) for size, own in declared)
                variable.value, variable.coding = Value(np.full(shape, np.nan)), old.coding
                variable.layout = self._layout_of_absent(old, shape, order)
        super().finish()

    def fill(self, variable: Variable, known: Known) -> None:
        value, old = variable.held, self.trained[variable.name].value
        if variable.name in self.outcomes and old and (absent := value.missing & ~variable.padding).any():
            # What was seen in training is sure to suit the likelihood, and the least of it any number of trials.
            if variable.declaration.is_elementwise or variable.declaration.base == "int":
                filler = np.clip(old.data.min() if old.data.size else 1, *limits(variable, known))
            else:
                filler = np.resize(old.data, value.data.shape)
            variable.value = replace(value, data=np.where(absent, filler, value.data))
            self.absent.append(variable.name)
        super().fill(variable, known)

    @cached_property
    def _group_sizes(self) -> set[str]:
        """Gives the sizes that count the groups of nested data."""
        axes = assembly.named_axes(self.trained.values())
        return {size for size, _, names in axes if names == self._fitted_groups}

    def _stays_as_trained(self, old: Variable) -> bool:
        """Sizes stay, as do values by group, and summaries of the table such as `count(site)` for a `vector[J]`."""
        is_of_table = any(map(self.training_dataset.is_column, self._roots(old)))
        is_summary = is_of_table and old.declaration.base == "real" and bool(old.sizes)
        return is_summary or old.is_per_group or old.name in self.kept | self.sizing

    def _is_regrouped(self, old: Variable) -> bool:
        """Tells whether the new rows have anything of a variable with a value per group, beside the group itself."""
        if old.index is None:
            return False
        grouping = self._roots(self.trained[old.index])
        return any(name in self.dataset and name not in grouping for name in self._roots(old))

    def _regroup(self) -> None:
        """Puts the rows' values in the places of their groups, and leaves the other groups as they were."""
        ranks = []
        for name, (given, groups) in self._by_group.items():
            variable, old = self.by_name[name], self.trained[name]
            keys = np.column_stack([groups, np.nan_to_num(given.data.reshape(len(groups), -1))])
            _, firsts, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
            ranks.append(pd.Series(firsts[kinds]).groupby(groups).rank(method="dense").to_numpy() - 1)
            index = self.by_name[old.index] if old.index else None
            if name in self.renewed or not (index and index.value and old.value and variable.value):
                continue
            data, places = old.value.data.copy(), index.value.data - 1
            is_known = np.isin(places, np.arange(len(data)))
            if not variable.failed and not index.failed:
                data[places[is_known].astype(int)] = variable.value.data[is_known].reshape(-1, *data.shape[1:])
            variable.value, variable.layout = replace(old.value, data=data), None
        if np.any(ranks):
            self.passes = np.unique(ranks, axis=1, return_inverse=True)[1]

    def _with_absent_groups(self) -> Integers | None:
        """Nested rows need not have every fitted group. Padding takes the place of the others; see `_reordered`."""
        groups, levels, sizes = self.nests(), self._fitted_groups, self._group_sizes
        if groups is None or not sizes & self.kept or not set(groups.levels) <= set(levels):
            return None
        order = pd.Index(groups.levels).get_indexer(levels)
        for size, variable, names in list(assembly.named_axes(self.variables)):
            if size in sizes and variable.source and variable.value and names == list(groups.levels):
                axis, value = variable.sizes.index(size), variable.value
                named = [*value.names[:axis], levels, *value.names[axis + 1 :]]
                variable.value = replace(value, data=value.data.take(order, axis), names=named)
                variable.layout = None if variable.layout is None else _reordered(variable.layout, order, axis)
        return order

    def _ingredients(self, old: Variable) -> list[str]:
        return [name for name in old.source.names if name in self.training_dataset] if old.source else []

    def _roots(self, old: Variable) -> list[str]:
        return self.training_dataset.roots(self._ingredients(old))

    def _is_offered(self, old: Variable) -> bool:
        """Tells whether the new data have all that the variable is made of."""
        names = self._ingredients(old)
        return bool(names) and all(name in self.dataset for name in names)

    def _is_constant(self, name: str) -> bool:
        value = self.training_dataset.values.get(name)
        observed = {name for outcome in self.outcomes for name in self._ingredients(self.trained[outcome])}
        return isinstance(value, Value) and value.data.size == 1 and name not in observed | self.free

    def _layout_of_absent(self, old: Variable, shape: tuple[int, ...], order: Integers | None) -> Integers | None:
        """An absent outcome lies where the new rows do."""
        rows = self.dataset.row_numbers
        if not old.is_per_group and _observation_axes(old) > 1 and (groups := self.nests()):
            rows = layout_by_group(groups)
            rows = rows if order is None else _reordered(rows, order, 0)
            rows = rows if old.value is None or old.value.names_along(0) else rows.T
        return rows.reshape(*rows.shape, *[1] * (len(shape) - rows.ndim)) if shape[: rows.ndim] == rows.shape else None

    def _check_kept_sizes(self, known: Known) -> None:
        trained_names = assembly.axis_names(self.trained.values())
        for variable in (variable for variable in self.variables if variable.source and variable.sizes):
            value, size = variable.value, variable.sizes[0]
            if value is None or size not in self.kept or is_spread(variable) or variable.name not in self.renewed:
                continue
            names = list(value.names_along(0) or ())
            if size_of(size, known) != len(value.data) or (names and names != trained_names.get(size, names)):
                raise NotApplicable(
                    f"The model has parameters for each of the `{size}` rows or groups that it was fitted to, "
                    "and the new data have others."
                )


def _reordered(layout: Integers, order: Integers, axis: int) -> Integers:
    """`order` has the position of each fitted group among the new ones, or −1 if the new rows lack it."""
    result = layout.take(order, axis)
    result.swapaxes(0, axis)[order < 0] = PADDING
    return result


def _observation_axes(variable: Variable) -> int:
    """Counts the first axes that run along the table's rows, which are two when they are nested."""
    if variable.layout is None:
        return len(variable.sizes)
    return max([1, *(axis + 1 for axis, size in enumerate(variable.layout.shape) if size > 1)])
