"""Finds whether each parameter has a proper prior, and which other parameters that prior depends on."""

from collections.abc import Iterable
from itertools import permutations

from bayesmake.program.distributions import is_density, parts_of
from bayesmake.program.flow import Flow, variables
from bayesmake.program.sites import Site
from bayesmake.program.tree import (
    Declare,
    Expr,
    Function,
    Shape,
    Tree,
    assigned,
    declared,
    find,
    indexed,
    number,
    writes_in,
)

_COMPACT = (
    *("simplex", "unit_vector", "corr_matrix", "cholesky_factor_corr"),
    *("row_stochastic_matrix", "column_stochastic_matrix"),
)
_SCALING = ("diag_pre_multiply", "diag_post_multiply", "fma")
_LINKS = ("exp", "inv_logit", "inv_cloglog", "Phi", "Phi_approx", "softmax", "log1p_exp")


def subjects(site: Site, parameters: Iterable[str]) -> set[str]:
    """Returns the parameters that a statement gives a density to."""
    return variables(site.context.reads(site.value), "stated").intersection(parameters)


def improper(tree: Tree, sites: list[Site]) -> list[str]:
    priors = [site for site in sites if site.role in ("prior", "unknown")]
    found = []
    for text, variable in declared(tree.parameters).items():
        own = [site for site in priors if subjects(site, [text]) and (site.density is None or is_density(site.density))]
        if not _is_bounded(variable.shape) and not (own and _covers(variable, own)):
            found.append(text)
    return found


def _is_bounded(shape: Shape) -> bool:
    if shape.slots:
        return all(map(_is_bounded, shape.slots))
    ends = [shape.bound("lower"), shape.bound("upper")]
    is_finite = not any(part.text.endswith("_infinity") for part in find(Expr, *ends))
    return shape.constraint in _COMPACT or (all(ends) and is_finite)


def _covers(variable: Declare, sites: list[Site]) -> bool:
    """Tells whether every element may have a prior. The first of a random walk often plainly has none."""
    for axis, size in enumerate(variable.shape.axes):
        spans = [_span(site, variable.name, axis) for site in sites]
        known = [span for span in spans if span]
        if len(known) < len(spans):
            continue
        reached = 0.0
        for first, last in sorted(known):
            reached = max(reached, last) if first <= reached + 1 else reached
        if reached < (_literal(size) or float("inf")) and (reached == 0 or _literal(size) or len(known) == 1):
            return False
    return True


def _literal(expr: Expr) -> int | None:
    return int(expr.text) if expr.op == "literal" and expr.text.isdigit() else None


def _span(site: Site, parameter: str, axis: int) -> tuple[int, float] | None:
    """Returns the first and last position along an axis that a statement reaches, if they can be read off."""
    base, indices = indexed(site.left) if site.left else (None, ())
    if base is None or base.text != parameter or axis >= len(indices) or site.context.conditions:
        return None
    index = next((loop.over for loop in site.context.loops if loop.name == indices[axis].text), indices[axis])
    if index.op != "range":
        return (position, position) if (position := _literal(index)) else None
    first = _literal(index.args[0] if index.text.startswith("a") else number(1))
    last = _literal(index.args[-1]) if index.text.endswith("b") else None
    return (first, last or float("inf")) if first else None


def prior_parents(tree: Tree, sites: list[Site]) -> dict[str, list[str]]:
    parameters = declared(tree.parameters)
    parents: dict[str, set[str]] = {text: set() for text in parameters}
    for site in sites:
        own = subjects(site, parameters) if site.role == "prior" else set()
        for parameter in own:
            parents[parameter] |= variables(site.reads).intersection(parameters) - own
    return {text: [other for other in parameters if other in parents[text]] for text in parameters if parents[text]}


def group_level(tree: Tree, sites: list[Site], flow: Flow) -> list[str]:
    parameters = declared(tree.parameters)
    standard = {
        parameter
        for site in sites
        if site.role == "prior" and site.density and _is_standard(site.density)
        for parameter in subjects(site, parameters)
        if parameters[parameter].shape.axes and not any(map(parameters[parameter].shape.bound, ("lower", "upper")))
    }
    found = set(prior_parents(tree, sites))
    constrained = {text for text, each in parameters.items() if each.shape.constraint or each.shape.bound("lower")}
    own_functions = [function.name for function in find(Function, *tree.functions)]
    steps = writes_in(*tree.transformed_parameters, *tree.model)
    linear = {text: {text} for text in parameters}
    for step in steps:
        for text in assigned(step):
            linear[text] = linear.get(text, set()) | _linear_parameters(step.value, linear)
    values = [(step.value, flow.at(step)) for step in steps] + [(site.value, site.context) for site in sites]
    for value, context in values if standard else ():
        for product in (part for part in find(Expr, value) if not parts_of(part)):
            if (product.op == "binary" and product.text in ("*", ".*")) or product.calls(*_SCALING, *own_functions):
                for offsets, scale in permutations(product.args[:2] if product.calls("fma") else product.args, 2):
                    read = variables(context.reads(scale), "value")
                    scales = read & set(parameters)
                    is_exponential = read == scales and bool(scales - _linear_parameters(scale, linear))
                    if is_exponential or scales & constrained:
                        found |= (_linear_parameters(offsets, linear) - scales) & standard
    return [text for text in parameters if text in found]


def _linear_parameters(value: Expr | None, linear: dict[str, set[str]]) -> set[str]:
    """Returns the parameters that reach a value through no link: `phi * inv_logit(beta)` does not scale `beta`."""
    if value is None or value.calls(*_LINKS):
        return set()
    if value.op == "name":
        return linear.get(value.text, set())
    return set().union(*(_linear_parameters(argument, linear) for argument in value.args))


def _is_standard(density: Expr) -> bool:
    last = [float(arg.text) if arg.op == "literal" else None for arg in density.args[1:][-2:]]
    return density.text.startswith("std_normal") or last == [0, 1]
