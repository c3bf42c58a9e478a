"""Writes the derived model block, in which data switch the prior, the likelihood or single terms off."""

from dataclasses import replace

from bayesmake.program.distributions import family_of, without_glm
from bayesmake.program.printing import show
from bayesmake.program.protocol import Likelihood
from bayesmake.program.sites import Site
from bayesmake.program.slicing import written_in
from bayesmake.program.terms import is_vectorised
from bayesmake.program.tree import (
    Body,
    Code,
    Declare,
    Expanded,
    Expr,
    If,
    Statement,
    call,
    edited,
    find,
    name,
    rewritten,
)

KEPT_TERMS = Code(
    """
    array[] int $ones(array[] int $mask) {
      array[sum($mask)] int $positions;
      int $found = 0;
      for ($i in 1:size($mask)) {
        if ($mask[$i]) {
          $found += 1;
          $positions[$found] = $i;
        }
      }
      return $positions;
    }
    """
)

_PRIOR = name("$prior")
_WHOLE, _MASKED = (f"$likelihood == {mode}" for mode in (Likelihood.WHOLE, Likelihood.MASKED))


def switchable(model: Body, sites: list[Site]) -> Body:
    """With the prior and the whole likelihood on, this runs the user's statements and nothing else."""
    by_statement = {id(site.statement): site for site in sites}

    def guarded(statement: Statement) -> Body | None:
        if isinstance(statement, Expanded):
            return edited(statement.body, guarded)
        site = by_statement.get(id(statement))
        return _guarded(site) if site else None

    def outermost(statement: Statement) -> Body | None:
        if not isinstance(statement, Expanded):
            return guarded(statement)
        roles = {by_statement[id(inner)].role for inner in find(Statement, statement) if id(inner) in by_statement}
        is_contained = written_in(*statement.original) <= {local.name for local in find(Declare, *statement.original)}
        if roles <= {"prior", "constant"} and is_contained:
            return (If(_PRIOR, statement.original),)
        return (If(name(f"$prior && {_WHOLE}"), statement.original, edited(statement.body, guarded)),)

    has_terms = any(site.role == "terms" for site in sites)
    return (*[Code("int $term = 0;")] * has_terms, *_merged(edited(model, outermost)))


def _merged(body: Body) -> Body:
    """Puts priors that follow each other under one `if`."""
    result: list[Statement] = []
    for statement in body:
        last = result[-1] if result else None
        if isinstance(statement, If) and isinstance(last, If) and statement.condition is last.condition is _PRIOR:
            result[-1] = replace(last, body=last.body + statement.body)
        else:
            result.append(statement)
    return tuple(result)


def _guarded(site: Site) -> Body:
    statement = site.statement
    if site.role == "prior":
        return (If(_PRIOR, (statement,)),)
    if site.role == "lump":
        return (If(name("$likelihood"), (statement,)),)
    if site.role != "terms":
        return (statement,)
    if not (site.density and site.left and is_vectorised(site)):
        return (Code("$term += 1;"), If(name(f"{_WHOLE} || ({_MASKED} && $mask[$term])"), (statement,)))
    # Picking terms by an index array keeps the statement vectorised, where a loop would slow sampling too.
    is_glm = without_glm(site.density) is not site.density
    family, kept = family_of(site.density, ()) if is_glm or not site.family else site.family, name("$kept")
    args = tuple(
        Expr("index", "", (argument, kept), argument.type) if family.varies(position, argument) else argument
        for position, argument in enumerate(site.density.args)
    )
    subset = rewritten(statement, lambda node: replace(node, args=args) if node == site.density else node)
    picking = f"""
        int $count = {show(call("size", site.left))};
        array[$count] int $keeps = $mask[$term + 1:$term + $count];
        array[sum($keeps)] int $kept = $ones($keeps);
        $term += $count;
        """
    masked = (Code(picking, place=statement.place), If(name("size($kept)"), (subset,)))
    return (If(name(_WHOLE), (statement,), (If(name(_MASKED), masked),)),)
