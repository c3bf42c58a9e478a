"""Finds data that are counted more than once or never, and variables that nothing uses."""

from collections.abc import Iterator

from bayesmake.base.wording import listed
from bayesmake.program.analysis import Analysis
from bayesmake.program.distributions import is_density
from bayesmake.program.flow import variables
from bayesmake.program.notes import Slip
from bayesmake.program.printing import show
from bayesmake.program.slicing import has_jump, written_in
from bayesmake.program.tree import Expr, Loop, Tree, calls_in, declared, find, indexed, names_in, number


def repeated_statements(analysis: Analysis) -> Iterator[Slip]:
    containers = {name for name, each in declared(analysis.tree.data).items() if each.shape.axes}
    containers -= {"ones", "zeros"}
    for site in analysis.all_sites:
        is_prior, stated = site.role == "prior", [each.args[0] for each in calls_in(site.value) if is_density(each)]
        if (
            site.role not in ("terms", "lump", "prior")
            or len(set(stated)) != 1
            or (is_prior and not is_density(site.value))
        ):
            continue
        if not is_prior and not variables(site.context.reads(stated[0]), "value") & containers:
            continue
        for loop in (loop for loop in site.context.loops if loop.name and not _repeats_on_purpose(loop, analysis)):
            moving = {loop.name, *written_in(*loop.body)}
            for inner in site.context.loops:
                moving |= {inner.name} if moving & names_in(inner.over) else set()
            # What a bare term adds beside its densities may be about other observations.
            beside = [] if is_density(site.value) else [each for each in find(Expr, site.value) if each.op == "index"]
            if not moving & names_in(stated[0], *beside, *site.context.conditions):
                left, counter = f"`{show(stated[0])}`".replace("$", ""), f"`{loop.name}`"
                what = f"The prior of {left} is applied" if is_prior else f"Each observation in {left} is counted"
                yield Slip(
                    kind="repeated_prior" if is_prior else "repeated_likelihood",
                    place=site.statement.place,
                    problem=f"{what} once for every {counter}, which makes the posterior too narrow.",
                    advice=f"Index it by {counter}, or move the statement out of that loop.",
                )
                break


def _repeats_on_purpose(loop: Loop, analysis: Analysis) -> bool:
    """The turns may be the frequencies of a table, or a switch that is 0 or 1."""
    last = loop.over.args[-1] if loop.over.op == "range" else None
    switch = declared(analysis.tree.data).get(last.text if last else "")
    is_switch = switch is not None and switch.shape.bound("upper") == number(1)
    is_frequency = any(
        site.left and last and last.op == "index" and indexed(last)[1] == indexed(site.left)[1]
        for site in analysis.all_sites
        if loop in site.context.loops and loop.name not in names_in(site.value)
    )
    return has_jump(loop) or is_switch or is_frequency


def missing_likelihood(written: Tree, analysis: Analysis) -> Iterator[Slip]:
    """A program that only simulates from its priors is right, and uses all its data as predictors or in priors."""
    if not (written.parameters and analysis.derives) or analysis.no_prior:
        return
    if any(site.role in ("terms", "lump", "given") for site in analysis.sites):
        return
    containers = {name: each for name, each in declared(written.data).items() if each.shape.axes}
    # A conjugate posterior, or `truth ~ normal(measured, error)`, takes in its data on the right.
    if any(variables(site.reads, "value", "summary") & set(containers) for site in analysis.sites):
        return
    stated = names_in(*(each.args[0] for each in calls_in(*written.generated_quantities) if is_density(each)))
    if idle := [name for name in containers if name not in names_in(written) - stated]:
        yield Slip(
            kind="no_likelihood",
            place=containers[idle[-1]].place,
            problem=f"There is no likelihood for {listed(idle, code=True)}, so the posterior is only the prior.",
            advice=f"Give the outcome a distribution in the model block, as in `{idle[-1]} ~ …;`.",
        )


def unused_variables(written: Tree) -> Iterator[Slip]:
    mentions = [each.text for each in find(Expr, written) if each.op == "name"]
    # A parameter's own prior is no use of it, unless it is drawn given others, as a prediction is.
    parameters = declared(written.parameters)
    for density in (each for each in calls_in(*written.model) if is_density(each) and each.args[0].op == "name"):
        if density.args[0].text in parameters and not names_in(*density.args[1:]) - set(declared(written.data)):
            mentions.remove(density.args[0].text)
    has_likelihood = any(each.shape.axes and name in mentions for name, each in declared(written.data).items())
    for name, each in parameters.items():
        is_tied = names_in(each.shape) & set(parameters)
        if name not in mentions and not is_tied and (has_likelihood or name not in names_in(written)):
            problem = f"Nothing depends on the parameter `{name}`, so the data say nothing about it."
            yield Slip(kind="unused_parameter", place=each.place, problem=problem, advice="Use it, or remove it.")
    for name, each in declared(written.data).items():
        if name not in mentions:
            problem = f"Nothing uses the data variable `{name}`."
            yield Slip(kind="unused_data", place=each.place, problem=problem, advice="Use it, or remove it.")
