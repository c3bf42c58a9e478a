"""Finds the loops whose body adds one observation's whole term, and can be run again with another value in its place.

Such a term needs no `_rng`. A whole number is drawn by trying each value in turn. A mixture of Stan's continuous
densities shows each weight when that density alone is switched on.
"""

from dataclasses import dataclass

from bayesmake.program.distributions import POSITIVE, family_of, is_built_in, is_density, is_known_count, parts_of
from bayesmake.program.extents import SIZES
from bayesmake.program.flow import variables
from bayesmake.program.printing import show
from bayesmake.program.sites import Site
from bayesmake.program.slicing import written_in
from bayesmake.program.tree import (
    Body,
    Command,
    Declare,
    Expr,
    If,
    Loop,
    Statement,
    Tree,
    assigned,
    calls_in,
    declared,
    find,
    indexed,
    introduced_in,
    names_in,
    writes_in,
)


@dataclass(frozen=True, eq=False)
class Probe:
    number: int
    loop: Loop
    sites: list[Site]
    variable: Declare
    observation: Expr
    components: list[Expr]
    """These are the densities of a continuous mixture. A whole number has none."""
    has_atom: bool
    """If true, a continuous observation is tested against zero, which may have a probability of its own."""

    @property
    def drawn(self) -> str:
        return f"$drawn_{self.number}"

    @property
    def mean(self) -> str:
        return f"$mean_{self.number}"

    @property
    def categories(self) -> str | None:
        """Returns Stan text for the number of categories, if the values are codes."""
        count = declared_categories(self.variable, self.loop.body)
        return show(count) if count else None


def declared_categories(variable: Declare, body: Body) -> Expr | None:
    """Whole numbers from 1 to a bound are codes, unless they are given a distribution of counts."""
    lower, upper = variable.shape.bound("lower"), variable.shape.bound("upper")
    about = (each for each in calls_in(*body) if is_density(each) and variable.name in names_in(each.args[0]))
    is_count = any(is_known_count(each) for each in about)
    is_code = variable.shape.element == "int" and lower and lower.text == "1" and not is_count
    return upper if is_code and upper and upper.is_scalar else None


def probes_of(tree: Tree, sites: list[Site], first: int) -> list[Probe]:
    """Returns a probe for each loop that holds one outcome's statements, or none unless all of them are covered."""
    variable = declared(tree.data).get(sites[0].outcome or "")
    by_loop: dict[int, tuple[Loop, list[Site]]] = {}
    for site in sites:
        loops = [loop for loop in site.context.loops if loop.name in names_in(site.left)]
        if not (variable and loops and site.left and site.left.is_scalar) or site.weight or site.is_a_step:
            return []
        by_loop.setdefault(id(loops[-1]), (loops[-1], []))[1].append(site)
    assert variable
    found = [_probe(number, tree, variable, *each) for number, each in enumerate(by_loop.values(), first)]
    return [each for each in found if each] if all(found) else []


def _probe(number: int, tree: Tree, variable: Declare, loop: Loop, sites: list[Site]) -> Probe | None:
    parts = find(Expr, *loop.body)
    elements = {each for each in parts if each.is_scalar and indexed(each)[0] == variable.variable}
    if len(elements) != 1 or names_in(*elements) & {*introduced_in(*loop.body), *written_in(*loop.body)}:
        return None
    (observation,) = elements
    uses = [(each, place) for each in parts for place, arg in enumerate(each.args) if arg == observation]
    measured = sum(each.calls(*SIZES) and each.args[0] == variable.variable for each in parts)
    is_only_use = parts.count(variable.variable) == parts.count(observation) + measured
    tails = [each for each in parts if parts_of(each) and not is_density(each)]
    is_censored = any(
        variable.name in names_in(each.args[0]) or each in (site.value for site in sites) for each in tails
    )
    if not is_only_use or is_censored or not _can_run_again(loop, sites, variable.name):
        return None
    if variable.shape.element == "int":
        return Probe(number, loop, sites, variable, observation, [], has_atom=False)
    components = [each for each, place in uses if not place and _can_be_drawn(each, tree)]
    tests = [each for each, _ in uses if _is_test_of_zero(each, components)]
    if not components or len(components) + len(tests) < parts.count(observation) or any(any(s.limits) for s in sites):
        return None
    return Probe(number, loop, sites, variable, observation, components, has_atom=bool(tests))


def _can_be_drawn(expr: Expr, tree: Tree) -> bool:
    if not (is_density(expr) and is_built_in(expr, tree.functions)):
        return False
    is_plain = all(arg.is_scalar for arg in expr.args) and not expr.text.startswith("von_mises")
    return is_plain and family_of(expr, ()).draw is not None


def _is_test_of_zero(expr: Expr, components: list[Expr]) -> bool:
    zeros = [arg.op == "literal" and not float(arg.text) for arg in expr.args]
    if expr.op != "binary" or not any(zeros):
        return False
    is_positive = all(each.distribution in POSITIVE for each in components)
    return expr.text in ("==", "!=") or (is_positive and expr.text in ((">", "<=") if zeros[1] else ("<", ">=")))


def _can_run_again(loop: Loop, sites: list[Site], outcome: str) -> bool:
    """The body must leave nothing behind that it does not set afresh, and take nothing made from the outcome."""
    outer = written_in(*loop.body) - set(introduced_in(*loop.body))
    if not outer <= _set_before_use(loop.body) or any(each.name == "break" for each in find(Command, *loop.body)):
        return False
    given = names_in(*loop.body) - set(introduced_in(*loop.body)) - {outcome}
    # What the body sets only in part may hold more of the outcome in its other elements.
    given -= {name for name in outer if _is_set_alike(name, loop)}
    reads = (read for site in sites for name in given for read in site.context.holds.get(name, ()))
    has_effects = any(each.text.endswith("_lp") for each in calls_in(*loop.body))
    return not has_effects and outcome not in variables(read for read in reads if read.way != "summary")


def _set_before_use(body: Body) -> set[str]:
    seen: set[str] = set()
    afresh: set[str] = set()
    conditional = [step for branch in find(If, *body) for step in writes_in(branch)]
    for statement in find(Statement, *body):
        if assigned(statement) and (step := writes_in(statement)[0]).operator == "=":
            is_sure = not any(step is each for each in conditional)
            afresh |= set(assigned(step)) - seen - names_in(step.value) if is_sure else set()
        if isinstance(statement, If | Loop):
            seen |= names_in(statement.condition if isinstance(statement, If) else statement.over)
        elif not find(Statement, statement)[1:]:
            seen |= names_in(statement)
    return afresh


def _is_set_alike(name: str, loop: Loop) -> bool:
    """Tells whether each pass sets the same elements, so that none is left over from another observation."""
    first = next(step for step in writes_in(*loop.body) if name in assigned(step))
    return not names_in(*indexed(first.left)[1]) - set(introduced_in(*loop.body))
