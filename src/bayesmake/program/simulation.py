"""Writes the forward simulation of a program in which an outcome feeds later statements.

A pass runs everything that depends on the outcomes, and draws each observation whose arguments are not those that
it was last drawn with. Passes repeat until none is. Every value is then a draw given the final values before it, in
whatever order the program computes things. A loop that reads only what it has passed settles at once.
"""

from bayesmake.program.distributions import without_glm
from bayesmake.program.flow import Flow, Reads, variables
from bayesmake.program.obstacles import Soundness
from bayesmake.program.origins import Origins, flat, twin
from bayesmake.program.pointwise import comment, copies_in, walked
from bayesmake.program.printing import atom, show
from bayesmake.program.protocol import Total
from bayesmake.program.reductions import summaries_in
from bayesmake.program.sites import Site
from bayesmake.program.slicing import statements_behind
from bayesmake.program.terms import Term, flat_text
from bayesmake.program.tree import (
    Block,
    Body,
    Code,
    Declare,
    Expr,
    If,
    Loop,
    Statement,
    Tree,
    calls_in,
    declared,
    name,
    names_in,
    substituted,
)

FINGERPRINT = Code(
    """
    real $fingerprint(vector $values) {
      real $result = 0;
      for ($i in 1:rows($values)) $result += sqrt($i + 0.5) * (is_inf($values[$i]) ? 1 : $values[$i]);
      return $result;
    }
    """
)


def _unkept(reads: Reads) -> set[str]:
    """Returns the variables that are read other than through a kept summary."""
    return variables(read for read in reads if read.way != "summary")


class ForwardSimulation:
    def __init__(self, tree: Tree, flow: Flow, origins: Origins, soundness: Soundness) -> None:
        self._tree, self._flow, self._origins, self._soundness = tree, flow, origins, soundness
        self._data, self._terms = declared(tree.data), soundness.terms
        self.variables = list(dict.fromkeys(site.origin.variable for site in self._terms if site.origin))
        """Their simulated values are written in this order."""
        self._fed_back = sorted(set(self.variables).intersection(set().union(*map(self._inputs, self._terms))))
        self.no_simulation = self._why_no_simulation()
        self.no_refit = self.no_simulation or self._why_no_refit()
        self.walk = self._walk() if self._fed_back and not self.no_simulation else None
        has_effects = any(found.text.endswith(("_rng", "_lp", "_jacobian")) for found in calls_in(self.walk))
        if self.walk and (summaries_in(self.walk) or has_effects):
            self.walk = None
            self.no_simulation = self.no_refit = "what the program computes from its outcomes cannot be computed again"

    def _inputs(self, site: Site) -> set[str]:
        if not site.can_draw or not all(other.can_draw for other in self._soundness.others_of_outcome(site)):
            return _unkept(site.reads) - {site.outcome}
        arguments = without_glm(site.density).args[1:] if site.density else ()
        arguments = tuple(argument for argument in arguments if argument != self._own_trials(site))
        return _unkept(site.context.reads(*arguments, *site.limits) | site.context.control)

    def _own_trials(self, site: Site) -> Expr | None:
        """Returns the number of trials if it is worked out from the successes. A simulation takes it as given."""
        if site.density is None or site.family is None or site.family.trials is None:
            return None
        trials = without_glm(site.density).args[1 + site.family.trials]
        return trials if self._soundness.reads_itself(site, trials) else None

    def _is_real_for_int(self, site: Site) -> bool:
        is_int = site.origin is not None and self._data[site.origin.variable].shape.element == "int"
        return is_int and bool(site.density and site.density.text.endswith("df"))

    def _why_no_simulation(self) -> str | None:
        sites, fixed = self._soundness.sites, self._data | declared(self._tree.transformed_data)
        if any(site.role in ("lump", "unknown") for site in sites) or not all(
            site.can_draw or site.probe or self._soundness.may_be_searched(site.outcome) for site in self._terms
        ):
            return "part of the likelihood has no distribution to draw from"
        if self._fed_back and not all(site.can_draw for site in self._terms):
            return "an outcome feeds later statements, and part of the likelihood has no `_rng`"
        if not self._terms:
            return "the program has no likelihood"
        for site in sites:
            is_per_observation = bool(site.context.loops) or not (site.left and site.left.is_scalar)
            if site.role in ("prior", "given") and is_per_observation and _unkept(site.reads) & set(self.variables):
                return "an outcome feeds the distribution of parameters"
        for site in self._terms:
            if site.origin is None:
                across_rows = frozenset(read for read in site.context.reads(site.left) if not (read.at or read.aligned))
                made_of = {text for text in _unkept(across_rows) if text in fixed and fixed[text].shape.axes}
                if self._fed_back or any(made_of & self._inputs(other) for other in self._terms):
                    return f"`{site.outcome}` is computed from data that other terms read, and cannot be turned back"
            elif self._fed_back and (self._own_trials(site) or self._is_real_for_int(site)):
                return f"simulated values of `{site.outcome}` cannot be fed back into the program"
        return None

    def _why_no_refit(self) -> str | None:
        for site in self._terms:
            if site.origin is None:
                return f"`{site.outcome}` is not a variable of the data block, nor a known transform of one"
            if self._soundness.censoring(site):
                return f"it does not say when a simulated `{site.outcome}` would be censored"
            if site.weight:
                return f"the terms of `{site.outcome}` are weighted, so they describe no way of making data"
            if self._own_trials(site):
                return f"the number of trials is computed from `{site.outcome}` itself"
            if self._is_real_for_int(site):
                return f"`{site.outcome}` is declared `int` but has a continuous distribution"
        held = [site.reads for site in self._soundness.sites if site.role == "prior"]
        for variable in declared(self._tree.parameters).values():
            limits = [bound for bound in variable.shape.bounds if bound.text in ("lower", "upper")]
            held += [self._flow.holds.get(text, frozenset()) for text in names_in(*limits, *variable.shape.axes)]
        if used := sorted(set(self.variables).intersection(set().union(*map(_unkept, held)))):
            return f"a parameter's prior, size or bounds depend on `{used[0]}`"
        return None

    @property
    def size(self) -> str:
        return self._start(None).removesuffix(" + ")

    def _start(self, variable: str | None) -> str:
        before = self.variables[: self.variables.index(variable)] if variable else self.variables
        sizes = [" * ".join(map(atom, self._data[text].shape.axes)) or "1" for text in before]
        return "".join(f"{size} + " for size in sizes)

    def _walk(self) -> Statement:
        tree, sites = self._tree, self._soundness.sites
        body = walked(tree.model, sites, self._origins, lambda site: self._drawn(site) if site.role == "terms" else ())
        changed = {text for text, reads in self._flow.holds.items() if _unkept(reads).intersection(self._fed_back)}
        changed |= {twin(text) for text in changed - set(self._data)}
        names: dict[str, str] = {text: f"$now_{text}" for text in self._fed_back}
        for block in (tree.transformed_parameters, self._origins.with_twins(tree.transformed_data, copies_in(sites))):
            behind, renamed = statements_behind(block, names_in(*body) & changed, changed)
            body, names = (*behind, Block(body)) if behind else body, names | renamed
        copies = [Declare(names[text], self._data[text].shape.unconstrained(), name(text)) for text in self._fed_back]
        counting = Code(f"{Total.UNSETTLED.in_stan} = 0;")
        leaving = Code(f"if ({Total.UNSETTLED.in_stan} == 0) break;")
        passes = Loop("$pass", name("1:$passes"), (counting, *(substituted(step, names) for step in body), leaving))
        return If(name("$passes"), (*copies, Code("vector[rows($simulated)] $drawn_with;"), passes))

    def _drawn(self, site: Site) -> Body:
        term = Term(site, self._terms.index(site) + 1)
        assert site.origin and term.positions
        variable, start = site.origin.variable, self._start(site.origin.variable)
        inputs = [*term.arguments, *(limit for limit in site.limits if limit)]
        parts = [
            show(given) if given.is_scalar else f"$fingerprint({flat_text(given)})" for given in inputs if flat(given)
        ]
        fingerprint = f"$fingerprint(to_vector({{{', '.join([f'{self._terms.index(site)}.0', *parts])}}}))"
        if term.left.is_scalar:
            first = show(term.positions)
            draw_lines = [f"int $p = $first;\n$simulated[{start}$p] = {site.origin.untransformed(show(term.draw()))};"]
            draw_lines += self._stored(variable, start)
        else:
            first = f"{flat_text(term.positions)}[1]"
            draw_lines = [
                f"vector[num_elements({show(term.left)})] $drawn = {flat_text(term.draw())};",
                f"for ($j in 1:rows($drawn)) {{\n  int $p = to_int({flat_text(term.positions)}[$j]);",
                f"  $simulated[{start}$p] = {site.origin.untransformed('$drawn[$j]')};",
                *(f"  {line}" for line in self._stored(variable, start)),
                "}",
            ]
        marking = [f"$drawn_with[{start}$first] = $given;", f"{Total.UNSETTLED.in_stan} = 1;"]
        step = (
            Code(f"int $first = to_int({first});\nreal $given = {fingerprint};"),
            If(name(f"$given != $drawn_with[{start}$first]"), (Code("\n".join([*draw_lines, *marking])),)),
        )
        return (comment(site), *term.repeated(Block(step)))

    def _stored(self, variable: str, start: str) -> list[str]:
        """Writes the value at row-major position `$p` into the copy that later statements read."""
        if variable not in self._fed_back:
            return []
        shape = self._data[variable].shape
        indices = []
        for axis, size in enumerate(shape.axes):
            stride = "".join(f" %/% {atom(later)}" for later in shape.axes[axis + 1 :])
            indices.append(f"(($p - 1){stride}){f' % {atom(size)}' * bool(axis)} + 1")
        at = "" if not indices else "[$p]" if len(indices) == 1 else f"[{', '.join(indices)}]"
        value = f"$simulated[{start}$p]"
        return [f"$now_{variable}{at} = {f'to_int({value})' if shape.element == 'int' else value};"]
