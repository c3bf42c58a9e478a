"""Describes the model as a reader sees it: its statements, and which variable depends on which."""

from dataclasses import replace

from bayesmake.program.analysis import Analysis
from bayesmake.program.distributions import plain_density
from bayesmake.program.flow import Context, variables
from bayesmake.program.notes import Definition, DiagramNode, StatementNote
from bayesmake.program.printing import show, show_statement
from bayesmake.program.reductions import summaries_in
from bayesmake.program.sites import Site
from bayesmake.program.tree import (
    Declare,
    Expr,
    Increment,
    Tilde,
    assigned,
    declared,
    find,
    names_in,
    substituted,
    writes_in,
)

_ROLES = {"prior": "prior", "terms": "likelihood", "lump": "likelihood", "given": "likelihood", "unknown": "unknown"}


class Graph:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, tree = analysis, analysis.tree
        self._summaries: dict[str, Expr] = {}
        """This has what the user wrote in the place of each summary."""
        for summary in summaries_in(*tree.transformed_data):
            if value := summary.value:
                written = value.args[1] if value.op == "choice" else value
                self._summaries[summary.name] = substituted(written, self._summaries)
        self._sites = [site for site in analysis.all_sites if site.role != "constant"]
        self._parameters = declared(tree.parameters) | declared(tree.transformed_parameters)

    def _text(self, expr: Expr) -> str:
        return show(substituted(expr, self._summaries)).replace("$", "")

    def _loops(self, context: Context) -> list[tuple[str, str, str]]:
        ranges = [(loop.name or "", loop.over.args) for loop in context.loops if loop.over.op == "range"]
        return [(counter.lstrip("$"), self._text(first), self._text(last)) for counter, (first, last) in ranges]

    def _subject(self, site: Site) -> str | None:
        mentioned = [part.text for part in find(Expr, site.left) if part.text in self._parameters]
        stated = sorted(variables(site.reads, "stated"))
        shown = [text for text in stated if text in self._analysis.outcome_names] + stated
        return site.outcome or next(iter(mentioned + shown), None)

    def statements(self) -> list[StatementNote]:
        return [
            StatementNote(
                role=_ROLES[site.role],
                left=self._text(site.density.args[0]) if site.density else None,
                distribution=_distribution(site),
                arguments=list(map(self._text, site.density.args[1:] if site.density else [site.value])),
                lower=site.limits[0] and self._text(site.limits[0]),
                upper=site.limits[1] and self._text(site.limits[1]),
                variable=self._subject(site),
                conditions=list(map(self._text, site.context.conditions)),
                loops=self._loops(site.context),
                text=show_statement(substituted(site.statement, self._summaries)).replace("$", ""),
                place=site.statement.place,
            )
            for site in self._as_written()
        ]

    def _as_written(self) -> list[Site]:
        shown: dict[int, Site] = {}
        for site in self._sites:
            if isinstance(whole := site.statement.part_of, Tilde | Increment):
                loops = tuple(each for each in site.context.loops if not each.part_of)
                conditions = site.context.conditions[: -1 if site.density else None]
                context = replace(site.context, loops=loops, conditions=conditions)
                density = plain_density(whole, self._analysis.tree.functions)
                site = replace(site, statement=whole, context=context, density=density)
            shown.setdefault(id(site.statement), site)
        return list(shown.values())

    def definitions(self) -> list[Definition]:
        tree = self._analysis.tree
        return [
            Definition(
                left=self._text(step.left),
                operator=step.operator,
                right=self._text(step.value),
                conditions=list(map(self._text, self._analysis.flow.at(step).conditions)),
                loops=self._loops(self._analysis.flow.at(step)),
                place=step.place,
            )
            for step in writes_in(*tree.transformed_parameters, *tree.model)
            if step.value and not step.part_of
        ]

    def diagram(self) -> tuple[list[DiagramNode], list[tuple[str, str]]]:
        """Locals and transformed data are looked through, and the data that only give sizes are left out."""
        tree, outcomes = self._analysis.tree, self._analysis.outcome_names
        data = declared(tree.data)
        shapes = {local.name: local.shape for local in find(Declare, *tree.transformed_data, *tree.model)}
        shapes |= {text: variable.shape for text, variable in (data | self._parameters).items()}
        sizes = names_in(*(axis for shape in shapes.values() for axis in shape.axes))
        shown = list(dict.fromkeys([*self._parameters, *outcomes, *(text for text in data if text not in sizes)]))
        inputs: dict[str, set[str]] = {}
        for step in writes_in(*tree.transformed_data, *tree.transformed_parameters, *tree.model):
            for text in assigned(step):
                inputs.setdefault(text, set()).update(names_in(step.value))

        def nearest(names: set[str]) -> set[str]:
            while more := {behind for text in names.difference(shown) for behind in inputs.get(text, ())} - names:
                names = names | more
            return names.intersection(shown)

        parents = {text: nearest(inputs.get(text, set())) for text in declared(tree.transformed_parameters)}
        distributions: dict[str, str | None] = {}
        for site in self._sites:
            if (child := self._subject(site)) in shown:
                used = names_in(*site.density.args[1:], *site.limits) if site.density else names_in(site.value)
                parents.setdefault(child, set()).update(nearest(used))
                distributions.setdefault(child, _distribution(site))
        edges = [
            (parent, child) for child in shown for parent in shown if parent in parents.get(child, set()) - {child}
        ]
        kinds = {
            **dict.fromkeys(data, "data"),
            **dict.fromkeys(self._parameters, "transformed"),
            **dict.fromkeys(declared(tree.parameters), "parameter"),
            **dict.fromkeys(outcomes, "outcome"),
        }
        linked = {text for edge in edges for text in edge}
        return [
            DiagramNode(
                name=text,
                kind=kinds[text],
                plates=list(map(self._text, shapes[text].axes)) if text in shapes else [],
                discrete=text in shapes and shapes[text].element == "int",
                distribution=distributions.get(text),
            )
            for text in shown
            if kinds[text] != "data" or text in linked
        ], edges


def _distribution(site: Site) -> str | None:
    """A censored term keeps its suffix, such as `weibull_lccdf`."""
    if site.density is None:
        return None
    if site.until:
        return f"{site.density.distribution}_interval"
    return site.density.text if site.density.text.endswith("cdf") else site.density.distribution
