"""Repeats the model block in generated quantities, where each statement records its terms instead of adding them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from bayesmake.program.densities import mixed_densities
from bayesmake.program.flow import variables
from bayesmake.program.origins import Origins
from bayesmake.program.printing import atom, show, show_statement
from bayesmake.program.probes import Probe
from bayesmake.program.probing import UNDRAWN, probing
from bayesmake.program.protocol import Total
from bayesmake.program.sites import Site
from bayesmake.program.terms import Term, flat_text, with_constants
from bayesmake.program.tree import (
    Assign,
    Block,
    Body,
    Code,
    Command,
    Declare,
    Expanded,
    Expr,
    If,
    Loop,
    Node,
    Statement,
    Tree,
    choice,
    declared,
    edited,
    find,
    name,
    rewritten,
    with_bodies,
)


def walked(
    model: Body, sites: list[Site], origins: Origins, at_site: Callable[[Site], Body], probes: Sequence[Probe] = ()
) -> Body:
    """Returns the model block's own logic, fit to run in generated quantities, with other code at each site."""
    by_statement = {id(site.statement): site for site in sites}

    def edit(statement: Statement) -> Body | None:
        if site := by_statement.get(id(statement)):
            return tuple(replace(new, place=statement.place) for new in at_site(site))
        if isinstance(statement, Expanded):
            return edited(statement.body, edit)
        if isinstance(statement, Loop) and (own := [each for each in probes if each.loop is statement]):
            # Only a mark is left for now, since a probe's copy of the body must not be traced or blanked.
            marks = (Code(f"$probe {each.number}") for each in own)
            return (replace(statement, body=(*marks, *edited(statement.body, edit))),)
        if isinstance(statement, Block):
            return (Block(edited(statement.body, edit)),)
        if isinstance(statement, Command) and statement.name == "print":
            return ()
        return (with_constants(statement),) if isinstance(statement, Assign | Declare) else None

    return _without_empty(origins.with_twins(edited(model, edit), copies_in(sites)))


def _without_empty(body: Body) -> Body:
    def is_empty(statement: Statement) -> bool:
        return all(isinstance(inner, If | Loop | Block) for inner in find(Statement, statement))

    return tuple(with_bodies(statement, _without_empty) for statement in body if not is_empty(statement))


def copies_in(sites: list[Site]) -> set[str]:
    return {copy for site in sites if site.role == "terms" and site.origin for copy in site.origin.copies}


def comment(site: Site) -> Code:
    return Code(f"// {show_statement(site.statement)}")


def pointwise_walk(
    tree: Tree, sites: list[Site], origins: Origins, group_priors: list[Site], probes: list[Probe], gathered: list[str]
) -> Statement:
    """The terms of the `gathered` outcomes can be added up by observation, whichever statements run."""
    factors, parameters = [site for site in sites if site.role == "terms"], set(declared(tree.parameters))
    tests = [test for site in factors if (test := mixed_densities(site, origins, tree.functions))]

    def blank(node: Node) -> Node:
        """A mixture is normalised if it comes to 1 when each of its densities is replaced by that density's total."""
        if not (isinstance(node, Expr) and any(test(node) for test in tests)):
            return node
        left = node.args[0]
        total = atom(left) if left.is_scalar else f"sum({flat_text(left)})"
        return choice(name("$blanks"), name(f"(1.0 - $blanks) * {total}"), node)

    def at_site(site: Site) -> Body:
        if site.role == "terms":
            recorded = site if site.density else replace(site, statement=rewritten(site.statement, blank))
            term = Term(recorded, factors.index(site) + 1)
            number = gathered.index(site.outcome) + 1 if site.outcome in gathered and term.positions else 0
            lines = [_scored(term, number), _recorded(term, probes[site.probe - 1] if site.probe else None)]
            if variables(site.context.control) & parameters:
                outcome = [factor.outcome for factor in factors].index(site.outcome)
                position = f"sum({flat_text(term.positions)})" if term.positions else "0"
                lines.append(f"{Total.ORDER.in_stan} += sqrt($term) * ({position} + sqrt({outcome + 2}));")
            return (comment(site), *term.repeated(Code("\n".join(lines))))
        if site.role == "constant":
            return ()
        totals = {"prior": Total.GROUP_PRIOR if site in group_priors else Total.TOP_PRIOR, "lump": Total.LUMP}
        return _added(site, totals.get(site.role, Total.GIVEN))

    opening = Code(
        "int $term = 0;\nint $cell = 0;\nint $expectation = 0;\nvector[$terms] $each;\nvector[$expectations] $means;"
    )
    body = tuple(rewritten(statement, blank) for statement in walked(tree.model, sites, origins, at_site, probes))
    searches: dict[Statement, Body] = {Code(f"$probe {each.number}"): probing(each) for each in probes}
    body = edited(body, lambda statement: searches.get(statement) if isinstance(statement, Code) else None)
    body = (Code("real $tried = 0;"), *body) if probes else body
    body = (Code("real $latest;"), *body) if gathered else body
    closing = f"""
        if ($log_liks) $log_lik = $each;
        $expected = $averages ? rep_vector(0, $averages) : $means;
        for ($j in 1:size($bins)) if ($bins[$j]) $expected[$bins[$j]] += $weights[$j] * $means[$j];
        {Total.TERMS.in_stan} = $term;
        {Total.CELLS.in_stan} = $cell;
        {Total.POINTWISE.in_stan} = sum($each);
        """
    return If(name("$walks"), (opening, *body, Code(closing)))


def _added(site: Site, total: Total) -> Body:
    if any(site.limits):
        whole = site if site.density else replace(site, density=site.value, left=site.value.args[0])
        term = Term(replace(whole, origin=None), 0)
        return (If(name("$sums"), term.repeated(Code(f"{total.in_stan} += {term.log_density()};"))),)
    value = with_constants(site.value)
    text = show(value) if value.is_scalar else f"sum({flat_text(value)})"
    return (Code(f"if ($sums) {total.in_stan} += {text};"),)


def _row(*elements: str) -> str:
    """An error inside square brackets would abort the process, where inside braces it only spoils the draw."""
    return f"to_row_vector({{{', '.join(elements)}}})"


def _scored(term: Term, gathered: int) -> str:
    if not (gathered and term.positions):
        return f"$term += 1;\nif ($terms) $each[$term] = {term.log_density()};"
    first = (
        show(term.positions)
        if term.positions.is_scalar
        else f"min(append_row({flat_text(term.positions)}, size($owners) - 1))"
    )
    return f"""$term += 1;
if ($terms || $gathers == {gathered}) $latest = {term.log_density()};
if ($terms) $each[$term] = $latest;
if ($gathers == {gathered}) $gathered[:, $owners[to_int(fmax({first}, 0)) + 1]] += [$latest, 1]';"""


def _recorded(term: Term, probe: Probe | None) -> str:
    site, mean = term.site, probe.mean if probe else term.mean()
    untransformed = site.origin.untransformed if site.origin else str
    lines = []
    if term.left.is_scalar:
        position = show(term.positions) if term.positions else "0"
        size = (probe.categories or "0") if probe else term.size()
        row = _row(f"{term.factor}.0", "$term", position, untransformed(atom(term.left)), size)
        lines += ["$cell += 1;", f"if ($cell <= $layout_room) $layout[$cell] = {row};"]
        if probe:
            lines.append(f'if ($replicates && $probes[{probe.number}] && is_nan({probe.drawn})) reject("{UNDRAWN}");')
            lines.append(f"if ($replicates) $replicate[$cell] = {probe.drawn};")
        elif site.can_draw:
            lines.append(f"if ($replicates) $replicate[$cell] = {untransformed(show(term.draw()))};")
        width = size if (probe.categories if probe else site.family and site.family.categories) else "1"
    else:
        width = f"num_elements({show(term.left)})"
        position = f"{flat_text(term.positions)}[$j]" if term.positions else "0"
        row = _row(f"{term.factor}.0", "$term", position, untransformed("$seen[$j]"), "0")
        lines += [
            f"if ($cell + {width} <= $layout_room) {{",
            f"  vector[{width}] $seen = {flat_text(term.left)};",
            f"  for ($j in 1:rows($seen)) $layout[$cell + $j] = {row};\n}}",
        ]
        if site.can_draw:
            lines += [
                f"if ($replicates) {{\n  vector[{width}] $drawn = {flat_text(term.draw())};",
                f"  for ($j in 1:rows($drawn)) $replicate[$cell + $j] = {untransformed('$drawn[$j]')};\n}}",
            ]
        lines.append(f"$cell += {width};")
    if not mean:
        lines.append(f"$expectation += {'1' if term.left.is_scalar else width};")
    elif width == "1":
        lines += ["$expectation += 1;", f"if ($expectations) $means[$expectation] = {mean};"]
    else:
        lines += [
            f"if ($expectations) {{\n  $means[$expectation + 1:$expectation + {width}] = to_vector({mean});",
            f"  $expectation += {width};\n}}",
        ]
    return "\n".join(lines)
