"""Gives one multivariate normal over all the data a term for each element, given all the others.

The terms do not add up to the density, so they take the place of a hand-written `log_lik`.
"""

from dataclasses import replace

from bayesmake.program.distributions import is_density, plain_density
from bayesmake.program.own import quantities_of
from bayesmake.program.printing import show
from bayesmake.program.terms import with_constants
from bayesmake.program.tree import (
    Block,
    Body,
    Code,
    Command,
    Declare,
    Expr,
    If,
    Increment,
    Loop,
    Shape,
    Statement,
    Tilde,
    Tree,
    calls_in,
    declared,
    edited,
    find,
    introduced_in,
    names_in,
)

_PRECISIONS = {
    "multi_normal": "chol2inv(cholesky_decompose({0}))",
    "multi_normal_cholesky": "chol2inv({0})",
    "multi_normal_prec": "{0}",
}


def with_conditionals(tree: Tree) -> tuple[Tree, list[str]]:
    """Returns the program with `log_lik_y` added for each such outcome `y`, and the names of those outcomes."""
    steps = find(Statement, *tree.model)
    calls = {each.text for each in calls_in(*tree.model)} | {each.name for each in steps if isinstance(each, Command)}
    if any(text.endswith("_lp") or text == "target" for text in calls) or "log_lik" in quantities_of(tree):
        return tree, []
    repeated = {id(inner) for outer in steps if isinstance(outer, If | Loop) for inner in find(Statement, outer)}
    lefts = [names_in(each.args[0]) for each in calls_in(*tree.model) if is_density(each)]
    added: list[Statement] = []
    outcomes = []
    for statement in (each for each in steps if id(each) not in repeated):
        density = plain_density(statement, tree.functions)
        if density is None or density.distribution not in _PRECISIONS:
            continue
        left, quantity = density.args[0], f"log_lik_{density.args[0].text}"
        variable = declared(tree.data).get(left.text) if left.op == "name" else None
        is_alone = sum(left.text in names for names in lefts) == 1 and quantity not in introduced_in(tree)
        if variable and is_alone and left.type.rank == density.args[1].type.rank == 1:
            shape = Shape("vector", sizes=variable.shape.axes)
            added += [Declare(quantity, shape), Block(_walk(tree.model, statement, density, quantity))]
            outcomes.append(left.text)
    return replace(tree, generated_quantities=(*added, *tree.generated_quantities)), outcomes


def _walk(model: Body, chosen: Statement, density: Expr, quantity: str) -> Body:
    left, mean, spread = density.args
    precision = _PRECISIONS[density.distribution].format(show(spread))
    terms = f"""
        matrix[size({left.text}), size({left.text})] $precision = {precision};
        {quantity} = $precision * (to_vector({show(left)}) - to_vector({show(mean)}));
        {quantity} = (log(diagonal($precision) / (2 * pi())) - square({quantity}) ./ diagonal($precision)) / 2;
        """

    def edit(statement: Statement) -> Body | None:
        if statement is chosen:
            return (Block((Code(terms),)),)
        is_print = isinstance(statement, Command) and statement.name == "print"
        return () if is_print or isinstance(statement, Tilde | Increment) else None

    return tuple(map(with_constants, edited(model, edit)))
