"""Writes the Stan that draws an observation, and finds its mean, by running its loop's body at other values."""

from dataclasses import replace

from bayesmake.program.distributions import family_of, is_density
from bayesmake.program.printing import atom, show
from bayesmake.program.probes import Probe
from bayesmake.program.sites import Site
from bayesmake.program.terms import Term, with_constants
from bayesmake.program.tree import (
    Block,
    Body,
    Code,
    Command,
    Expanded,
    Expr,
    If,
    Increment,
    Loop,
    Node,
    Statement,
    Tilde,
    edited,
    find,
    name,
    rewritten,
    with_bodies,
)

MOST_VALUES_TRIED = 2000
"""On average, an observation may take this many. A draw that needs more is given up."""
_IS_SUMMED = "($expectations || $term % 16 == 0)"
"""Where no mean is wanted, only one observation in 16 has its whole sum checked."""
UNDRAWN = "the likelihood of an observation does not add up to 1, or is spread over too many values to try"


def probing(probe: Probe) -> Body:
    """Sets `$drawn_N`, and `$mean_N` or each category's chance. They are not numbers unless the term is normalised."""
    drawn, mean, count = probe.drawn, probe.mean, probe.categories
    start = Code(f"real {drawn};\n" + (f"vector[{count}] {mean};" if count else f"real {mean};"))
    search = (_over_components if probe.components else _over_values)(probe)
    opening = Code(
        f"real $goal = uniform_rng(0, 1);\nreal $mass = 0;\n{mean} = {f'rep_vector(0, {count})' if count else 0};"
    )
    is_one = "abs($mass - 1) < 1e-6" if probe.components else f"{_IS_SUMMED} ? abs($mass - 1) < 1e-6 : $mass > $goal"
    closing = Code(f"if (!({is_one})) {{\n  {drawn} = not_a_number();\n  {mean} *= not_a_number();\n}}")
    return (start, If(name(f"$probes[{probe.number}] && ($replicates || $expectations)"), (opening, *search, closing)))


def _over_values(probe: Probe) -> Body:
    lower, upper = probe.variable.shape.bound("lower"), probe.variable.shape.bound("upper")
    drawn, mean = probe.drawn, probe.mean
    first = show(lower) if lower and lower.is_scalar else f"min(0, {show(probe.observation)})"
    first = f"max({first}, min(1, {show(probe.observation)}))" if _is_a_position(probe) else first
    # A term that is not normalised can also reach 1, but then seldom just as it passes the observed value.
    goes_on = [
        f"($value <= {atom(probe.observation)} || $mass < ($chance < 1e-12 ? 1 - 1e-6 : 1 - 1e-10))",
        f"$mass < ({_IS_SUMMED} ? 1 + 1e-6 : $goal)",
        f"$tried < {MOST_VALUES_TRIED} * ($term + 100.0)",
        *([f"$value <= {atom(upper)}"] if upper and probe.categories else []),
    ]
    step = f"""
        $chance = exp($log_term);
        {f"{mean}[$value] = $chance" if probe.categories else f"{mean} += $value * $chance"};
        if ($mass <= $goal) {drawn} = $value;
        $mass += $chance;
        $value += 1;
        $tried += 1;
        """
    return (
        Code(f"int $value = {first};\nreal $chance = 1;"),
        Loop(None, name(" && ".join(goes_on)), (*_term(probe), Code(step))),
    )


def _is_a_position(probe: Probe) -> bool:
    """Tells whether the observation picks an element or a category, so that Stan would refuse a 0."""
    for each in find(Expr, *probe.loop.body):
        is_code = is_density(each) and family_of(each, ()).categories
        if probe.observation in (each.args[1:] if each.op == "index" else each.args[:1] if is_code else ()):
            return True
    return False


def _over_components(probe: Probe) -> Body:
    """Pass 0 finds the probability of zero, each later one a weight, and the last draws from the chosen density."""
    drawn, mean = probe.drawn, probe.mean
    start = f"int $pass = {int(not probe.has_atom)};\nint $count = 1;\nint $picked = 0;\n{drawn} = 0;"
    before = """
        int $chosen = $pass > $count ? $picked : $pass;
        real $value = $pass > 0;
        int $seen = 0;
        real $own_mean = 0;
        """
    after = f"""
        if ($pass && $pass <= $count) $count = max($seen, 1);
        if ($pass <= $count) {{
          // A density that is switched on is e, and not 1, so that a power of it cannot pass for a mixture.
          real $chance = exp($log_term - ($pass > 0));
          if ($chance > 0) {mean} += $chance * $own_mean;
          if ($mass <= $goal && $chance > 0) $picked = $pass;
          $mass += $chance;
        }}
        $pass += 1;
        """
    passes = Loop(None, name("$pass <= $count + ($replicates && $picked)"), (Code(before), *_term(probe), Code(after)))
    return (Code(start), passes)


def _term(probe: Probe) -> Body:
    """Returns the loop's body for `$value`, which adds to `$log_term` what it added to the target for this outcome."""
    sites = {id(site.statement): site for site in probe.sites}

    def with_value(node: Node) -> Node:
        return name("$value", probe.observation.type) if node == probe.observation else node

    def edit(statement: Statement) -> Body | None:
        if isinstance(statement, Expanded):
            return edited(statement.body, edit)
        if isinstance(statement, If | Loop | Block):
            return (with_bodies(statement, lambda inner: edited(inner, edit)),)
        if site := sites.get(id(statement)):
            added = Increment(_added_by(site, probe), "$log_term", place=statement.place)
            return (Code("$is_stated = 1;"), *_switched(added, probe))
        if isinstance(statement, Tilde | Increment) or (isinstance(statement, Command) and statement.name == "print"):
            return ()
        return _switched(statement, probe)

    body = tuple(with_constants(rewritten(each, with_value)) for each in edited(probe.loop.body, edit))
    opening, closing = "real $log_term = 0;\nint $is_stated = 0;", "if (!$is_stated) $log_term = negative_infinity();"
    return (Code(opening), Loop("$once", name("1:1"), body), Code(closing))


def _added_by(site: Site, probe: Probe) -> Expr:
    if not any(site.limits):
        return site.value
    value, (lower, upper) = name("$value", probe.observation.type), site.limits
    inside = [f"$value {sign} {atom(end)}" for sign, end in ((">=", lower), ("<=", upper)) if end]
    return name(f"{' && '.join(inside)} ? {Term(replace(site, left=value, origin=None), 0).log_density()} : -1e4")


def _switched(statement: Statement, probe: Probe) -> Body:
    """Numbers the statement's densities as they are met, and puts a switch in the place of each."""
    met = list(dict.fromkeys(each for each in find(Expr, statement) if each in probe.components))
    lines = [f"$seen += {len(met)};"] * bool(met)
    switches = {}
    for number, density in enumerate(met, 1):
        is_on = f"$chosen == $seen - {len(met) - number}"
        switches[density] = name(f"({is_on} ? 1.0 : -1e4)")
        term = component(density, probe)
        lines.append(f"if ({is_on}) $own_mean = {term.mean() or 'not_a_number()'};")
        lines.append(f"if ({is_on} && $pass > $count) {probe.drawn} = {show(term.draw())};")
    switched = rewritten(statement, lambda node: switches.get(node, node) if isinstance(node, Expr) else node)
    return (Code("\n".join(lines), place=statement.place), switched) if met else (statement,)


def component(density: Expr, probe: Probe) -> Term:
    like = probe.sites[0]
    return Term(
        Site(
            Tilde(density), like.context, "terms", density, None, family_of(density, ()), density.args[0], can_draw=True
        ),
        0,
    )
