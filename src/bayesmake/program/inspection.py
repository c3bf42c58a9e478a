"""Turns a Stan program's text into its description, its derived program and the notes for the report."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bayesmake.base.errors import UserError
from bayesmake.config.study import OutcomeSettings
from bayesmake.program import priors
from bayesmake.program.analysis import Analysis
from bayesmake.program.derivation import derived_tree
from bayesmake.program.description import Declaration, Program
from bayesmake.program.distributions import normalised
from bayesmake.program.graph import Graph
from bayesmake.program.notes import Notes
from bayesmake.program.own import quantities_of
from bayesmake.program.printing import Line, lines_of, show, show_shape, text_of
from bayesmake.program.reductions import pools_rows, summaries_in
from bayesmake.program.review import review
from bayesmake.program.source import Source
from bayesmake.program.stanc import Rejected, run_stanc
from bayesmake.program.tree import Body, Declare, Function, Tree, calls_in, declared, find, names_in, sizes_of
from bayesmake.program.upgrade import tree_in_any_syntax
from bayesmake.toolchain import bundles

_SOLVERS = ("ode_", "dae", "integrate_", "algebra_solver", "solve_newton", "solve_powell")


@dataclass(frozen=True)
class Inspection:
    program: Program
    sampled: Program
    """This is all that can change the posterior draws: the blocks that sampling runs, and what steers the sampler."""
    notes: Notes
    text: str
    """This is the user's program, with its includes in place."""


def inspect_text(text: str, outcomes: Mapping[str, OutcomeSettings] | None = None, derives: bool = True) -> Inspection:
    return inspect_source(Source.of_text(text, "model.stan"), outcomes or {}, derives)


def inspect_source(source: Source, outcomes: Mapping[str, OutcomeSettings], derives: bool = True) -> Inspection:
    try:
        tree, converted = tree_in_any_syntax(source)
        if tree == Tree():
            raise UserError(f"{source.places[0].file}: the program is empty.")
        prefix = _free_prefix(tree)
        analysis, lines = _derived(tree, outcomes, prefix, derives)
        program, graph = _described(analysis, text_of(lines), prefix), Graph(analysis)
        nodes, edges = graph.diagram()
        notes = Notes(
            converted=converted,
            obstacles=analysis.obstacles(),
            slips=review(tree, analysis),
            suggestions=analysis.own.suggestions,
            statements=graph.statements(),
            definitions=graph.definitions(),
            nodes=nodes,
            edges=edges,
            places={number: place for number, (_, place) in enumerate(lines, 1) if place},
        )
    except RecursionError:
        file = source.places[0].file
        raise UserError(f"{file}: an expression or a block is nested more than 200 deep. Split it up.") from None
    # What is derived for the user's own quantities reaches into other blocks, and changes no draw.
    bare = derived_tree(Analysis(replace(tree, generated_quantities=()), {}, derives=analysis.derives))
    sampled = Program(
        source=text_of(lines_of(replace(bare, generated_quantities=()), prefix)),
        **{name: [] for name in ("data", "generated", "outcomes")},
        **program.model_dump(include={"parameters", "transformed", "improper", "threaded", "prior_parents"}),
    )
    return Inspection(program, sampled, notes, source.text)


def _free_prefix(tree: Tree) -> str:
    words, prefix = text_of(lines_of(tree)), "bm_"
    while re.search(rf"\b{prefix}", words):
        prefix = f"b{prefix}"
    return prefix


def _derived(
    tree: Tree, outcomes: Mapping[str, OutcomeSettings], prefix: str, derives: bool
) -> tuple[Analysis, list[Line]]:
    """Should stanc refuse what we derive, the fit still runs, with only the user's own quantities."""
    analysis = Analysis(tree, outcomes, derives)
    lines = lines_of(derived_tree(analysis), prefix)
    try:
        run_stanc(bundles.stanc(), Source.of_text(text_of(lines), "derived.stan"), "--info")
    except Rejected:
        analysis = Analysis(tree, outcomes, derives=False)
        lines = lines_of(derived_tree(analysis), prefix)
    return analysis, lines


def _described(analysis: Analysis, source: str, prefix: str) -> Program:
    tree, simulation, hidden = analysis.unexpanded, analysis.simulation, analysis.own.not_summarised
    sizes = sizes_of(tree.parameters)
    behind_sizes = sizes | {read.variable for text in sizes for read in analysis.flow.holds[text]}
    return Program(
        source=source,
        data=_declarations(tree.data),
        parameters=_declarations(tree.parameters),
        transformed=[found for found in _declarations(tree.transformed_parameters) if found.name not in hidden],
        generated=[found for found in _declarations(tree.generated_quantities) if found.name not in hidden],
        other_replicates=analysis.own.other_replicates,
        outcomes=analysis.outcomes(),
        improper=priors.improper(analysis.tree, analysis.all_sites),
        threaded=any(found.calls("reduce_sum", "reduce_sum_static", "map_rect") for found in calls_in(tree)),
        prior_parents=priors.prior_parents(analysis.tree, analysis.all_sites),
        group_level=analysis.group_level,
        read_by_group_priors=analysis.read_by_group_priors,
        indices=analysis.indices,
        no_prior=analysis.no_prior,
        no_simulation=simulation.no_simulation,
        no_refit=simulation.no_refit,
        prefix=prefix,
        factors=analysis.factors,
        quantities=list(quantities_of(tree)),
        own_log_prior=analysis.own.log_prior,
        gathered=analysis.gathered,
        simulated=simulation.variables,
        feeds_back=simulation.walk is not None,
        has_summaries=bool(summaries_in(*analysis.tree.transformed_data)),
        pools_rows=pools_rows(analysis.tree),
        has_solver=_has_solver(tree),
        parameter_sizes=[text for text in declared(tree.data) if text in behind_sizes],
    )


def _has_solver(tree: Tree) -> bool:
    """Tells whether the density needs one of Stan's solvers."""
    own, waiting, called = find(Function, *tree.functions), [*tree.transformed_parameters, *tree.model], set[str]()
    while (
        new := {normalised(text) for text in names_in(*waiting) | {each.text for each in calls_in(*waiting)}} - called
    ):
        called, waiting = called | new, [each for each in own if each.name in new]
    built_in = called - {each.name for each in own}
    return any(text.startswith(_SOLVERS) and text in {each.text for each in calls_in(tree)} for text in built_in)


def _declarations(block: Body) -> list[Declaration]:
    return [_declaration(variable) for variable in declared(block).values()]


def _declaration(variable: Declare) -> Declaration:
    shape, element = variable.shape, variable.shape.element
    lower, upper = shape.bound("lower"), shape.bound("upper")
    return Declaration(
        name=variable.name,
        base="tuple" if shape.slots else "int" if element == "int" else "complex" if "complex" in element else "real",
        kind="tuple" if shape.slots else shape.constraint or element,
        sizes=[show(axis) for axis in shape.axes],
        lower=lower and show(lower),
        upper=upper and show(upper),
        text=f"{show_shape(shape)} {variable.name}",
        members=[_declaration(Declare(str(number), slot)) for number, slot in enumerate(shape.slots, 1)],
    )
