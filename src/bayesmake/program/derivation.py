"""Puts the derived program together: the user's, with added data that choose what it does."""

from dataclasses import replace

from bayesmake.program.analysis import Analysis
from bayesmake.program.densities import with_loose_bounds
from bayesmake.program.hidden_markov import FORWARD_PASS
from bayesmake.program.modes import KEPT_TERMS, switchable
from bayesmake.program.own import quantities_of
from bayesmake.program.pointwise import copies_in, pointwise_walk
from bayesmake.program.printing import show
from bayesmake.program.protocol import CONTROLS, LayoutColumn, Total
from bayesmake.program.reductions import keeping_summaries, summaries_in
from bayesmake.program.simulation import FINGERPRINT
from bayesmake.program.sites import Site
from bayesmake.program.slicing import as_locals
from bayesmake.program.terms import Term, is_vectorised
from bayesmake.program.tree import (
    Body,
    Code,
    Declare,
    If,
    Statement,
    Tree,
    calls_in,
    declared,
    name,
    names_in,
    substituted,
)


def derived_tree(analysis: Analysis) -> Tree:
    tree = analysis.tree
    has_parameters = any(variable.shape.type.rank == 0 for variable in declared(tree.parameters).values())
    return Tree(
        functions=(*tree.functions, *_functions(analysis)),
        data=(*with_loose_bounds(tree.data, analysis.varied_outcomes), _controls(analysis)),
        transformed_data=_transformed_data(analysis),
        parameters=tree.parameters if has_parameters else (*tree.parameters, Code("array[$dummy] real $unused;")),
        transformed_parameters=tree.transformed_parameters,
        model=switchable(tree.model, analysis.sites) if analysis.derives else tree.model,
        generated_quantities=_generated_quantities(analysis),
    )


def _functions(analysis: Analysis) -> Body:
    terms = analysis.soundness.terms
    truncated = [Term(site, number) for number, site in enumerate(terms, 1) if site.can_draw and any(site.limits)]
    return (
        *[KEPT_TERMS] * any(map(is_vectorised, terms)),
        *[FORWARD_PASS] * any(each.calls("$forward_pass") for each in calls_in(*analysis.tree.model)),
        *[FINGERPRINT] * bool(analysis.simulation.walk),
        *(term.truncated_generator() for term in truncated),
    )


def _controls(analysis: Analysis) -> Code:
    quantities, probes = len(quantities_of(analysis.tree)), len(analysis.soundness.probes)
    lines = [
        "// The rest is added by bayesmake. To sample, set the first two to 1 and all other numbers to 0.",
        *(f"int ${control};{f'  // {meaning}' * bool(meaning)}" for control, meaning in CONTROLS.items()),
        "array[$mask_size] int $mask;",
        "array[$averages ? $expectations : 0] int $bins;  // the sum that each expected value is in, or 0",
        "vector[$averages ? $expectations : 0] $weights;",
        "vector[$summary_room] $kept_summaries;",
        f"array[{quantities}] int $writes;  // 1 for each of the program's own quantities to write",
        *[f"array[{probes}] int $probes;  // 1 for each loop in which to try other values"] * bool(probes),
    ]
    if analysis.gathered:
        lines += [
            "int $gathers;  // the outcome whose terms are to be added up by observation",
            "int $owner_room;",
            "array[$owner_room] int $owners;  // the observation at each position, after that for an unknown one",
        ]
    return Code("\n".join(lines))


def _transformed_data(analysis: Analysis) -> Body:
    body = analysis.origins.with_twins(analysis.tree.transformed_data, copies_in(analysis.sites))
    numbering = [line for variable in analysis.simulation.variables for line in analysis.origins.numbered(variable)]
    heading = [Code("// Each observation's position in its variable.")] * bool(numbering)
    return (*heading, *numbering, *(keeping_summaries(body) if summaries_in(*body) else body))


def _generated_quantities(analysis: Analysis) -> Body:
    """Every size here is 0 while sampling. The engine reads the variables in this order."""
    tree, simulation = analysis.tree, analysis.simulation
    data = declared(tree.data)
    limits = [
        show(bound) if (bound := data[variable].shape.bound(end)) and bound.is_scalar else "not_a_number()"
        for variable in simulation.variables
        for end in ("lower", "upper")
    ]
    lines = [
        f"vector[$walks || $passes ? {len(Total)} : 0] $totals = rep_vector(0, $walks || $passes ? {len(Total)} : 0);",
        "vector[$log_liks] $log_lik;",
        "vector[$replicates] $replicate;",
        "vector[$averages ? $averages : $expectations] $expected;",
        f"matrix[$layout_room, {len(LayoutColumn)}] $layout;",
    ]
    if analysis.gathered:
        lines.append(
            "matrix[2, $gathers ? max($owners) : 0] $gathered = rep_matrix(0, 2, $gathers ? max($owners) : 0);"
        )
    filling = []
    if limits:
        lines.append(f"row_vector[$layout_room ? {len(limits)} : 0] $bounds;")
        filling.append(f"if ($layout_room) $bounds = [{', '.join(limits)}];")
    if any(turns := [_full_turn(site) for site in analysis.sites if site.role == "terms"]):
        lines.append(f"row_vector[$layout_room ? {len(turns)} : 0] $turns;")
        filling.append(f"if ($layout_room) $turns = [{', '.join(turn or '0' for turn in turns)}];")
    if summaries_in(*tree.transformed_data):
        lines.append("vector[$layout_room ? $summary_room : 0] $found_summaries;")
        filling.append("if ($layout_room) $found_summaries = $summaries;")
        filling.append(f"if ($layout_room) {Total.SUMMARIES.in_stan} = $summarised;")
    if simulation.walk:
        lines.append(f"vector[$passes ? {simulation.size} : 0] $simulated;")
    walks: list[Statement] = [simulation.walk] if simulation.walk else []
    if analysis.derives:
        walks.insert(
            0,
            pointwise_walk(
                tree,
                analysis.sites,
                analysis.origins,
                analysis.group_priors,
                analysis.soundness.probes,
                analysis.gathered,
            ),
        )
    return (Code("\n".join(lines)), *_own_quantities(tree), *[Code("\n".join(filling))] * bool(filling), *walks)


def _full_turn(site: Site) -> str | None:
    """Returns Stan text for a full turn in the units of the data, if the statement is about angles."""
    if not any(found.text.startswith("von_mises_") and found.args[0] == site.left for found in calls_in(site.value)):
        return None
    if site.origin is None:
        return "2 * pi()"
    is_linear = all(step.is_linear for step in site.origin.steps)
    return f"abs({site.origin.untransformed('(2 * pi())')} - {site.origin.untransformed('0.0')})" if is_linear else None


def _own_quantities(tree: Tree) -> Body:
    """The user's block runs only on request, and each variable is copied into an array of none or one.

    Stan allows no constraint on a local variable, so it is the copy that has the constraint, and is checked.
    """
    quantities, generated = quantities_of(tree), declared(tree.generated_quantities)
    flags = {text: f"$writes[{number}]" for number, text in enumerate(quantities, 1)}
    in_copies = {text: name(f"$own_{text}[1]") for text in generated}
    outputs: list[Statement] = []
    copies = {}
    for text, variable in quantities.items():
        shape = variable.shape if text in generated else variable.shape.unconstrained()
        bounded = (other for other in generated if text in generated and text in names_in(generated[other].shape))
        is_written = " || ".join(flags[each] for each in (text, *bounded))
        copy = Declare(f"$own_{text}", replace(shape, dims=(name(is_written), *shape.dims)), place=variable.place)
        outputs.append(substituted(copy, in_copies))
        copies[text] = Code(f"if ({is_written}) $own_{text}[1] = {text};")
    transformed = [copies.pop(text) for text in declared(tree.transformed_parameters)]
    block = as_locals(tree.generated_quantities)
    asked = name(f"sum($writes[{len(transformed) + 1}:])")
    return (*outputs, *transformed, *[If(asked, (*block, *copies.values()))] * bool(copies))
