"""Finds the parameters that vary by group under a common prior, and the columns that name the groups."""

from bayesmake.data.bound import Bound
from bayesmake.program.description import Program


class Grouping:
    def __init__(self, bound: Bound, program: Program) -> None:
        indices = program.indices
        nesting, outcomes = bound.account.nesting, [each.variable or "" for each in program.outcomes]
        nests = {bound.sizes[name][0] for name in outcomes if nesting and bound.sizes.get(name)}
        self.sizes = {
            each.name: size
            for each in program.parameters
            for size in each.sizes[::-1]
            if each.name in program.group_level and size in {*indices.values(), *nests}
        }
        """This has the size that counts each such parameter's groups."""
        self.axes = {
            each.name: each.sizes.index(self.sizes[each.name]) for each in program.parameters if each.name in self.sizes
        }
        containers = (each.name for each in program.parameters if each.sizes and each.name in program.group_level)
        # A formula's others are those of its smooths and gaps, which belong to no group.
        self.unplaced = [name for name in containers if name not in self.axes and not bound.labels.is_of_formula]
        """These have a common prior too, but no index of the data block picks from them."""
        self.columns = {
            root: size
            for name, size in indices.items()
            if size in self.sizes.values()
            for root in bound.roots.get(name, [])
        }
        self.columns |= {nesting.column: min(pooled)} if nesting and (pooled := nests & {*self.sizes.values()}) else {}
