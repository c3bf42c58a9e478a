"""Finds parameters whose bounds, priors or Jacobians are not what their use calls for."""

import math
from collections.abc import Iterator
from itertools import combinations

from bayesmake.program.analysis import Analysis
from bayesmake.program.distributions import POSITIVE, is_built_in, is_density, without_glm
from bayesmake.program.flow import variables
from bayesmake.program.notes import Slip
from bayesmake.program.printing import show
from bayesmake.program.sites import Site
from bayesmake.program.tree import (
    Expr,
    Increment,
    assigned,
    calls_in,
    declared,
    find,
    indexed,
    names_in,
    number,
    writes_in,
)

type Range = tuple[Expr | None, Expr | None]

_ABOVE_ZERO: Range = (number(0), None)
_UNIT: Range = (number(0), number(1))
_POSITIVE_ARGUMENTS = {
    **dict.fromkeys(("normal", "lognormal", "cauchy", "logistic", "double_exponential", "gumbel", "skew_normal"), (2,)),
    **dict.fromkeys(("exponential", "poisson", "chi_square", "rayleigh"), (1,)),
    **dict.fromkeys(("gamma", "inv_gamma", "weibull", "beta", "neg_binomial", "neg_binomial_2", "pareto"), (1, 2)),
    **dict.fromkeys(("neg_binomial_2_log", "von_mises", "beta_proportion"), (2,)),
    "student_t": (1, 3),
    "beta_binomial": (2, 3),
}
_PROBABILITIES = {"bernoulli": 1, "binomial": 2, "beta_proportion": 1}
_NON_LINEAR = (
    "log",
    "exp",
    "sqrt",
    "square",
    "inv",
    "inv_sqrt",
    "inv_square",
    "logit",
    "inv_logit",
    "pow",
    "log10",
    "Phi",
)


def missing_bounds(analysis: Analysis) -> Iterator[Slip]:
    parameters, reported = declared(analysis.tree.parameters), set()
    for site in analysis.all_sites:
        for value, (low, high), role in _ranges(site, analysis):
            base, indices = indexed(value)
            if not all(_may_reach_all(index, site) for index in indices):
                continue
            if base.op != "name" or base.text in reported or not (each := parameters.get(base.text)):
                continue
            lower, upper = each.shape.bound("lower"), each.shape.bound("upper")
            if not each.shape.constraint and (_is_beyond(lower, low, -1) or _is_beyond(upper, high, 1)):
                reported.add(each.name)
                ends = {"lower": low or lower, "upper": high or upper}
                bounds = ", ".join(f"{side}={show(end)}" for side, end in ends.items() if end)
                yield Slip(
                    kind="missing_bound",
                    place=each.place,
                    problem=f"`{each.name}` is declared with values that {role} rules out, which hinders sampling.",
                    advice=f"Declare it with `<{bounds}>`.",
                )


def _may_reach_all(index: Expr, site: Site) -> bool:
    """A declaration bounds every element, which would be wrong if only some of them need it."""
    index = next((loop.over for loop in site.context.loops if loop.name == index.text), index)
    return index.text in (":", ":b") or index.args[0] == number(1) if index.op == "range" else index.op != "literal"


def _ranges(site: Site, analysis: Analysis) -> Iterator[tuple[Expr, Range, str]]:
    """Yields the values that a statement's densities confine, each with its range and the cause."""
    for written in calls_in(site.value):
        if not (is_density(written) and is_built_in(written, analysis.tree.functions)):
            continue
        density = without_glm(written)
        family, (left, *given) = density.distribution, density.args
        role = f"its use in `{family}`"
        yield from ((density.args[at], _ABOVE_ZERO, role) for at in _POSITIVE_ARGUMENTS.get(family, ()))
        yield from [(density.args[_PROBABILITIES[family]], _UNIT, role)] if family in _PROBABILITIES else []
        if written is site.value and (left.op == "name" or site.context.loops):
            ends: Range = _UNIT if family.startswith("beta") else _ABOVE_ZERO if family in POSITIVE else site.limits
            ends = (given[0], given[1]) if family == "uniform" else ends
            if not names_in(*ends) - set(declared(analysis.tree.data)):
                yield left, ends, f"its `{family}` prior"


def _is_beyond(declared_end: Expr | None, needed: Expr | None, side: int) -> bool:
    return needed is not None and (declared_end is None or side * (_number(declared_end) - _number(needed)) > 0)


def _number(expr: Expr) -> float:
    if expr.op == "prefix" and expr.text == "-":
        return -_number(expr.args[0])
    return float(expr.text) if expr.op == "literal" else math.nan


def doubled_priors(analysis: Analysis) -> Iterator[Slip]:
    parameters = declared(analysis.tree.parameters)
    measured = {name for name, each in declared(analysis.tree.data).items() if each.shape.axes}
    # In `truth ~ normal(measured, error)` the statement is a likelihood, turned round.
    sites = [site for site in analysis.all_sites if not variables(site.argument_reads, "value") & measured]
    priors = [(site, site.left) for site in sites if site.left and is_density(site.value)]
    priors = [
        (site, left) for site, left in priors if indexed(left)[0].text in parameters and not site.context.conditions
    ]
    for (first, one), (second, other) in combinations(priors, 2):
        ranges = [[(loop.name, loop.over) for loop in site.context.loops] for site in (first, second)]
        is_fixed = not names_in(one) - {*parameters, *declared(analysis.tree.data), *(name for name, _ in ranges[0])}
        is_whole = indexed(one)[0] == indexed(other)[0] and "name" in (one.op, other.op)
        if is_whole or (one == other and ranges[0] == ranges[1] and is_fixed):
            where = f", on line {first.statement.place.line}" if first.statement.place else ""
            yield Slip(
                kind="two_priors",
                place=second.statement.place,
                problem=f"`{show(other)}` already has a prior{where}, and Stan multiplies the two.",
                advice="Remove one of them.",
            )


def missing_jacobians(analysis: Analysis) -> Iterator[Slip]:
    tree, parameters = analysis.tree, set(declared(analysis.tree.parameters))
    steps = writes_in(*tree.transformed_parameters, *tree.model)
    bare = [site.reads for site in analysis.all_sites if site.density is None]
    bare += [analysis.flow.at(each).reads(each.value) for each in find(Increment, *tree.transformed_parameters)]
    adjusted = {name for reads in bare for name in variables(reads, "value")}
    if any(each.text.endswith(("_jacobian", "_lp")) for each in calls_in(*tree.transformed_parameters)):
        return

    def is_non_linear(expr: Expr, seen: frozenset[str]) -> bool:
        if expr.op == "name":
            made = (step.value for step in steps if expr.text in set(assigned(step)) - seen)
            return any(is_non_linear(value, seen | {expr.text}) for value in made if value)
        varies = [bool(names_in(arg) & varying) for arg in expr.args]
        is_divisor = expr.op == "binary" and expr.text in ("/", "./") and varies[1]
        is_power = expr.op == "binary" and expr.text in ("^", ".^")
        own = any(varies) and (expr.calls(*_NON_LINEAR) or is_divisor or is_power)
        return own or any(is_non_linear(arg, seen) for arg in expr.args[: 1 if expr.op == "index" else None])

    varying = parameters | set(declared(tree.transformed_parameters))
    for site in (site for site in analysis.all_sites if site.role == "prior" and site.density):
        behind = variables(site.context.reads(site.left), "value") & parameters
        if site.left and not behind & adjusted and is_non_linear(site.left, frozenset()):
            left = show(site.left).replace("$", "")
            yield Slip(
                kind="no_jacobian",
                place=site.statement.place,
                problem=f"`{left}` is a non-linear function of parameters, so with no Jacobian this is not its prior.",
                advice=f"Make `{left}` the parameter, or add the log of its absolute derivative with `target +=`.",
            )
