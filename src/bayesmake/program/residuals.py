"""Rewrites a density of residuals, `y - mu ~ normal(0, s)`, as the density of the data that it equals."""

from dataclasses import replace

from bayesmake.program.distributions import plain_density
from bayesmake.program.tree import (
    INT,
    Assign,
    Body,
    Declare,
    Expr,
    Statement,
    Tilde,
    Tree,
    assigned,
    binary,
    call,
    declared,
    edited,
    find,
    indexed,
    introduced_in,
    names_in,
    substituted,
    writes_in,
)

_LOCATIONS = {
    "normal": 1,
    "cauchy": 1,
    "double_exponential": 1,
    "logistic": 1,
    "student_t": 2,
    "skew_normal": 1,
    "gumbel": 1,
}


def without_residuals(tree: Tree) -> Body:
    return _Residuals(tree).model()


class _Residuals:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._data = tree, declared(tree.data)
        self._varying = {
            *declared(tree.parameters),
            *declared(tree.transformed_parameters),
            *(each.name for each in find(Declare, *tree.model)),
        }
        lefts = {
            indexed(density.args[0])[0].text
            for each in find(Statement, *tree.model)
            if (density := self._density(each))
        }
        once = [name for name in lefts if introduced_in(*tree.model).count(name) == 1]
        self._observed = {name: holder for name in once if (holder := self._holder(name))}
        """For each local that is only ever set to a residual, this names what holds its observations."""

    def _holder(self, local: str) -> str | None:
        """Returns the data variable if the local lines up with it, and otherwise a name for a copy that does."""
        writes = [step for step in writes_in(*self._tree.model) if local in assigned(step)]
        sources, is_aligned = set(), True
        for step in (step for step in writes if step.value):
            if step.operator != "=" or not (parts := step.value and self._split(step.value)):
                return None
            source, indices = indexed(parts[0])
            sources.add(source.text)
            is_aligned &= indices == indexed(step.left)[1]
        if len(sources) != 1:
            return None
        data = self._data[sources.pop()]
        is_aligned &= isinstance(writes[0], Declare) and writes[0].shape.axes == data.shape.axes
        return data.name if is_aligned else f"$observed_{local}"

    def model(self) -> Body:
        return edited(self._tree.model, self._plainer)

    def _density(self, statement: Statement) -> Expr | None:
        found = plain_density(statement, self._tree.functions)
        return found if found and found.distribution in _LOCATIONS else None

    def _split(self, value: Expr) -> tuple[Expr, Expr] | None:
        """Returns the observations and what is taken from them, if that is how the value is made."""
        if value.op != "binary" or value.text not in ("-", "+"):
            return None
        first, taken = value.args
        if earlier := self._split(first):
            return earlier[0], binary(
                earlier[1],
                "+" if value.text == "-" else "-",
                taken,
                max(earlier[1].type, taken.type, key=lambda each: each.rank),
            )
        source = self._data.get(indexed(first)[0].text)
        is_observed = (
            source
            and value.text == "-"
            and source.shape.axes
            and source.shape.element != "int"
            and first.type == value.type
            and first.type.rank < 2
        )
        # With a parameter for each of them, the data may as well be the means of a prior.
        own = declared(self._tree.parameters).get(indexed(taken)[0].text)
        may_be_prior = source and own and own.shape.axes == source.shape.axes and indexed(first)[1] == indexed(taken)[1]
        return (first, taken) if is_observed and not may_be_prior and names_in(taken) & self._varying else None

    def _twins(self, local: str) -> list[dict[str, str]]:
        return [{local: self._observed[local]}, {local: f"$expected_{local}"}]

    def _plainer(self, statement: Statement) -> Body | None:
        if isinstance(statement, Declare | Assign) and (local := assigned(statement)[0]) in self._observed:
            return (*self._twin_statements(statement, local), statement)
        if (density := self._density(statement)) is None:
            return None
        left, at = density.args[0], _LOCATIONS[density.distribution]
        if (local := indexed(left)[0].text) in self._observed:
            observed, taken = (substituted(left, names) for names in self._twins(local))
        elif parts := self._split(left):
            observed, taken = parts
        else:
            return None
        location = density.args[at]
        if location.op != "literal" or float(location.text):
            if taken.type.dims or (location.type.rank and location.type != taken.type):
                return None
            taken = binary(taken, "+", location, taken.type)
        moved = replace(density, args=(observed, *density.args[1:at], taken, *density.args[at + 1 :]))
        return (Tilde(moved, place=statement.place),)

    def _twin_statements(self, statement: Declare | Assign, local: str) -> list[Statement]:
        """They come first, since the expected value may read the residual that is about to be replaced."""
        parts = statement.value and self._split(statement.value)
        if parts and parts[1].type.rank < parts[0].type.rank:
            spread = call(
                f"rep_{parts[0].type.element}", parts[1], call("num_elements", parts[0], type_=INT), type_=parts[0].type
            )
            parts = (parts[0], spread)
        twins: list[Statement] = []
        for names, value in zip(self._twins(local), parts or (None, None), strict=True):
            if names[local] in self._data:
                continue
            if isinstance(statement, Declare):
                twins.append(replace(statement, name=names[local], value=value))
            elif value:
                twins.append(replace(statement, left=substituted(statement.left, names), value=value))
        return twins
