"""Tells from a program's text whether its terms are normalised, and where else an outcome is used."""

import re
from collections.abc import Callable
from dataclasses import replace

from bayesmake.program.description import Limit
from bayesmake.program.distributions import is_built_in, is_density, parts_of
from bayesmake.program.flow import Flow, variables
from bayesmake.program.obstacles import Soundness
from bayesmake.program.origins import Origins, flat
from bayesmake.program.printing import show
from bayesmake.program.sites import Site, same_distribution
from bayesmake.program.tree import Body, Code, Declare, Expr, Tree, calls_in, choice, declared, name, names_in

_WITH_EDGES = ("uniform", "pareto", "pareto_type_2", "wiener")


def is_normalised(site: Site, soundness: Soundness, functions: Body) -> bool:
    """Tells whether the term is one of Stan's densities or tail probabilities, and uses its observation only so."""
    if site.until and site.density and not site.weight:
        return is_built_in(site.density, functions) and not soundness.depends_on_itself(site)
    if not is_built_in(site.value, functions):
        return False
    if has_edge(site, functions) and site.outcome in variables(site.argument_reads, "value"):
        return False
    if soundness.is_chosen_by_itself(site):
        # Only censoring shares out one distribution: a tail stands in for the values that it covers.
        is_tail = not is_density(site.value)
        return all(
            same_distribution(*((site, other) if is_tail else (other, site)))
            if is_tail == is_density(other.value)
            else is_tail and is_built_in(other.value, functions)
            for other in soundness.others_of_outcome(site)
        )
    return not is_density(site.value) or (site.density is not None and not soundness.depends_on_itself(site))


def has_edge(site: Site, functions: Body) -> bool:
    """Tells whether the distribution's support may end at a place that is estimated."""
    return any(site.limits) or not is_built_in(site.value, functions) or site.value.text.startswith(_WITH_EDGES)


def mixed_densities(site: Site, origins: Origins, functions: Body) -> Callable[[Expr], bool] | None:
    """Returns a test for a bare term's normalised densities, or None unless the outcome is only ever on their left."""
    ways = {read.way for read in site.reads if read.variable == site.outcome}
    if site.density or ways != {"stated"}:
        return None

    def is_component(expr: Expr) -> bool:
        is_plain = is_density(expr) and is_built_in(expr, functions) and not expr.text.startswith("wiener")
        origin = origins.of(expr.args[0]) if is_plain and flat(expr.args[0]) else None
        is_of_its_kind = site.left is not None and expr.text.endswith("mf") == (site.left.type.element == "int")
        return origin is not None and origin.variable == site.outcome and not origin.steps and is_of_its_kind

    return is_component


def written_limits(tree: Tree) -> list[float]:
    """Returns the numbers at which the program takes a distribution function, as it does to truncate."""
    ends = [show(found.args[0]) for found in calls_in(tree) if parts_of(found) and not is_density(found)]
    return sorted({float(end) for end in ends if re.fullmatch(r"-?\d+\.?\d*", end)})


def limits(tree: Tree, flow: Flow) -> list[Limit]:
    found = []
    for text, variable in declared(tree.parameters).items():
        for side in ("lower", "upper"):
            used = names_in(variable.shape.bound(side))
            behind = variables(read for each in used for read in flow.holds.get(each, ()))
            if sources := [source for source in declared(tree.data) if source in behind]:
                found.append(Limit(parameter=text, side=side, sources=sources))
    return found


def with_loose_bounds(data: Body, outcomes: list[str]) -> Body:
    """Adds to the data block a switch that lifts the outcomes' bounds, since a density may have mass beyond them."""

    def loosened(variable: Declare) -> Declare:
        is_int = variable.shape.element == "int"
        ends = {"lower": "-2147483647", "upper": "2147483647"}
        ends = ends if is_int else {"lower": "negative_infinity()", "upper": "positive_infinity()"}
        bounds = tuple(
            replace(bound, args=(choice(name("$unbounded"), name(ends[bound.text]), bound.args[0]),))
            if bound.text in ends and bound.args[0].is_scalar
            else bound
            for bound in variable.shape.bounds
        )
        return replace(variable, shape=replace(variable.shape, bounds=bounds))

    loose = tuple(loosened(each) if isinstance(each, Declare) and each.name in outcomes else each for each in data)
    return data if loose == data else (Code("int $unbounded;  // added by bayesmake; 0 keeps the bounds"), *loose)
