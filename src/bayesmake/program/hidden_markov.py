"""Divides the likelihood of one sequence of a hidden Markov model into that of each step, given those before it."""

from dataclasses import replace

from bayesmake.program.tree import (
    INT,
    REAL,
    VECTOR,
    Block,
    Body,
    Code,
    Declare,
    Expr,
    If,
    Increment,
    Loop,
    Statement,
    Tree,
    as_parts_of,
    binary,
    call,
    choice,
    counted_loop,
    edited,
    element,
    find,
    indexed,
    name,
    names_in,
    number,
    rewritten,
    temporary,
    writes_in,
)

STEP = "$step"
FORWARD_PASS = Code(
    """
    vector $forward_pass(matrix $log_densities, matrix $transitions, vector $start) {
      vector[cols($log_densities)] $result;
      vector[rows($start)] $states = $start;
      for ($t in 1:rows($result)) {
        vector[rows($start)] $joint = log($states) + $log_densities[:, $t];
        $result[$t] = log_sum_exp($joint);
        $states = $transitions' * exp($joint - $result[$t]);
      }
      return $result;
    }
    """
)


def in_steps(tree: Tree) -> Body:
    """Returns the model block. A statement inside a loop is left as the term of its own sequence."""
    steps = find(Statement, *tree.transformed_parameters, *tree.model)

    def edit(statement: Statement) -> Body | None:
        if isinstance(statement, Increment):
            divided = _of_marginal(statement.value, steps) or _of_last_row(statement.value, steps)
            return divided and as_parts_of(statement, (Block(divided),))
        return (statement,) if isinstance(statement, If | Loop) else None

    return edited(tree.model, edit)


def _of_marginal(value: Expr, steps: list[Statement]) -> Body | None:
    if not value.calls("hmm_marginal"):
        return None
    shapes = [each.shape for each in steps if isinstance(each, Declare) and each.variable == value.args[0]]
    terms = temporary("$steps", call("$forward_pass", *value.args, type_=VECTOR))
    added = Increment(element(terms.variable, name(STEP, INT)))
    return (terms, counted_loop(STEP, shapes[0].axes[1], added)) if shapes else None


def _of_last_row(value: Expr, steps: list[Statement]) -> Body | None:
    """Each row of a hand-written forward pass holds the likelihood so far, so the terms are its increases."""
    inner = value.args[0] if value.calls("log") else value
    if not (inner.calls("sum" if value.calls("log") else "log_sum_exp") and len(inner.args) == 1):
        return None
    row, step = inner.args[0], name(STEP, INT)
    table, indices = indexed(row)
    if len(indices) != 1 or not any(_fills(each, table, indices[0]) for each in steps if isinstance(each, Loop)):
        return None

    def so_far(at: Expr) -> Expr:
        return rewritten(value, lambda node: replace(row, args=(table, at)) if node == row else node)

    before = choice(binary(step, ">", number(1), INT), so_far(binary(step, "-", number(1), INT)), number(0), REAL)
    return (counted_loop(STEP, indices[0], Increment(binary(so_far(step), "-", before))),)


def _fills(loop: Loop, table: Expr, last: Expr) -> bool:
    if loop.over.op != "range" or loop.over.args not in ((number(1), last), (number(2), last)):
        return False
    written = (indexed(each.left) for each in writes_in(loop))
    is_set = any(base == table and indices[:1] == (name(loop.name or "", INT),) for base, indices in written)
    return is_set and table.text in names_in(*(each.value for each in writes_in(loop)))
