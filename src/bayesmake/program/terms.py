"""Writes the Stan text for one term of a statement: a single observation's log density, draw and mean."""

from collections.abc import Callable
from dataclasses import replace

from bayesmake.program.distributions import POSITIVE, Distribution, normalised, without_glm
from bayesmake.program.origins import LOG, flat
from bayesmake.program.printing import atom, show
from bayesmake.program.sites import Site
from bayesmake.program.tree import (
    INT,
    REAL,
    Argument,
    Block,
    Body,
    Code,
    Declare,
    Expr,
    Function,
    Node,
    Statement,
    binary,
    call,
    counted_loop,
    element,
    name,
    names_in,
    number,
    rewritten,
    temporary,
)

_MOST_REJECTIONS = 50


def with_constants[Changed: Node](node: Changed) -> Changed:
    """Outside the model block, no density may drop its constants."""

    def change(part: Node) -> Node:
        is_function = isinstance(part, Expr) and part.op in ("call", "name")
        return replace(part, text=normalised(part.text)) if is_function else part  # type: ignore[type-var, attr-defined]

    return rewritten(node, change)


def is_vectorised(site: Site) -> bool:
    return bool(site.family and site.left and site.family.varies(0, site.left))


def flat_text(expr: Expr) -> str:
    return show(flat(expr) or expr)


def _as_slice(one: Expr) -> Expr:
    is_picked = one.op == "index" and one.args[-1].text == "$i"
    return replace(one, args=(one.args[0], name("$i:$i"))) if is_picked else one


class Term:
    """This is the `$i`-th term of a vectorised statement, or the only term of any other."""

    def __init__(self, site: Site, factor: int) -> None:
        assert site.left is not None
        self.site, self.factor = site, factor
        self._prelude: list[Declare] = []
        self._vectorised = is_vectorised(site)
        self.left = self._part(site.left, "$left", self._vectorised)
        self.positions = self._part(site.origin.positions, "$at", self._vectorised) if site.origin else None
        self.arguments: list[Expr] = []
        if site.density and site.family:
            plain = without_glm(site.density)
            self._takes_slices = site.family.takes_slices
            self._function = normalised(plain.text)
            self._is_discrete = self._function.endswith("mf")
            for position, argument in enumerate(plain.args[1:], 1):
                varies = self._vectorised and site.family.varies(position, argument)
                self.arguments.append(self._part(argument, f"$argument{position}", varies))

    def _part(self, value: Expr, holder: str, varies: bool) -> Expr:
        if self._vectorised and value.op not in ("name", "literal") and "$i" not in names_in(value):
            self._prelude.append(temporary(holder, with_constants(value)))
            value = self._prelude[-1].variable
        return element(value, name("$i", INT)) if varies else with_constants(value)

    def repeated(self, *body: Statement) -> Body:
        """Wraps the statements so that they run for each term."""
        if not self._vectorised:
            return body
        used = names_in(*body)
        loop = counted_loop("$i", call("size", self.site.left or self.left), *body)
        prelude = [local for local in self._prelude if local.name in used]
        return (Block((*prelude, loop)),) if prelude else (loop,)

    def _at(self, suffix: str, value: Expr) -> str:
        return show(call(f"{self._function.rpartition('_')[0]}_{suffix}", value, *self.arguments))

    def _below(self, lower: Expr) -> Expr:
        """A lower limit is inside the support, so for counts the mass to remove ends one before it."""
        return binary(lower, "-", number(1), INT) if self._is_discrete else lower

    def _log_mass(self, at: Callable[[str, Expr], str]) -> str:
        """Returns Stan text for the log of the mass within the limits. `at` writes an `lcdf` or `lccdf` at a value."""
        lower, upper = self.site.limits
        if lower and upper:
            return f"log_diff_exp({at('lcdf', upper)}, {at('lcdf', self._below(lower))})"
        return at("lccdf", self._below(lower)) if lower else at("lcdf", upper or self.left)

    def log_density(self) -> str:
        """Returns Stan text for the log density, with every constant and on the scale of the data variable."""
        site = self.site
        if not site.density:
            jacobian = site.rescaled[1].log_jacobian(atom(site.rescaled[0])) if site.rescaled else []
            value = with_constants(site.value)
            return " + ".join([atom(value), *(f"({part})" for part in jacobian)]) if jacobian else show(value)
        given = [self.left, *self.arguments]
        text = show(call(self._function, *(map(_as_slice, given) if self._takes_slices else given)))
        if site.until:
            text = f"log_diff_exp({self._at('lcdf', site.until)}, {text})"
        if site.family and site.family.start is not None:
            text = f"({atom(self.left)} > {atom(self.arguments[site.family.start])} ? {text} : negative_infinity())"
        if any(site.limits):
            text += f" - {self._log_mass(self._at)}"
        if site.origin and self._function.endswith("_lpdf"):
            left = atom(self.left) if self.left.is_scalar else flat_text(self.left)
            for part in site.origin.log_jacobian(left):
                if not self.left.is_scalar:
                    part = f"sum(rep_vector(0, num_elements({show(self.left)})) + {part})"
                text += f" - {part[1:]}" if part.startswith("-") else f" + {part}"
        return f"{atom(site.weight)} * ({text})" if site.weight else text

    def _filled(self, template: str, arguments: list[Expr] | None = None, **more: str) -> str:
        assert self.site.family
        arguments = self.arguments if arguments is None else arguments
        given = ", ".join(map(show, arguments))
        return template.format(*map(atom, arguments), name=self.site.family.name, all=given, y=show(self.left), **more)

    def draw(self) -> Expr:
        """Returns a draw on the scale of the left side."""
        assert self.site.family and self.site.family.draw
        limits = [limit for limit in self.site.limits if limit]
        if limits:
            return call(f"$truncated_{self.factor}_rng", *limits, *self.arguments)
        return name(self._filled(self.site.family.draw), self.left.type)

    def mean(self) -> str | None:
        """Returns Stan text for the mean on the scale of the data variable, if it is known."""
        site = self.site
        if not (site.can_draw and site.family and site.family.mean):
            return None
        steps = site.origin.steps if site.origin else ()
        if steps == (LOG,) and site.family.name == "normal" and not any(site.limits):
            return self._filled("exp({0} + square({1}) / 2)")
        mean = self._filled(site.family.mean)
        if any(site.limits) and not (mean := self._truncated_mean(site.family, mean)):
            return None
        if not steps or not site.origin:
            return mean
        is_linear = all(step.is_linear for step in steps) and not site.family.categories
        return site.origin.untransformed(f"({mean})") if is_linear else None

    def _truncated_mean(self, family: Distribution, mean: str) -> str:
        """Returns no text for a distribution whose mean within limits has no closed form here."""
        mass = self._log_mass(self._at)
        if biased := family.size_biased:
            biased_mass = self._log_mass(lambda suffix, value: self._filled(biased, suffix=suffix, x=atom(value)))
            return f"({mean}) * exp({biased_mass} - {mass})"
        if pull := family.pull_of_a_limit:
            pulls = (
                f" {sign} {self._filled(pull, x=atom(limit))} * exp({self._at('lpdf', limit)} - {mass})"
                for sign, limit in zip("+-", self.site.limits, strict=True)
                if limit
            )
            return f"({mean}){''.join(pulls)}"
        return ""

    def size(self) -> str:
        """Returns Stan text for the number of trials or of categories, or for the end of a censoring interval."""
        family = self.site.family
        if self.site.until:
            return show(self.site.until)
        if family and family.trials is not None:
            return show(self.arguments[family.trials])
        return self._filled(family.categories) if family and family.categories else "0"

    def truncated_generator(self) -> Function:
        """Returns a Stan function that draws until a value is inside the limits, or if that is slow inverts the CDF."""
        assert self.site.family and self.site.family.draw
        family, (has_lower, has_upper) = self.site.family.name, map(bool, self.site.limits)
        kind = INT if self._is_discrete else REAL
        given = [name(f"$argument{position}", argument.type) for position, argument in enumerate(self.arguments, 1)]
        limits = [name("$lower", kind)] * has_lower + [name("$upper", kind)] * has_upper

        def at(suffix: str, value: str) -> str:
            return show(call(f"{family}_{suffix}", name(value), *given))

        below = show(self._below(name("$lower")))
        if has_upper:
            rising = at("lcdf", "{}")
            start = at("lcdf", below) if has_lower else "negative_infinity()"
            goal = f"log_sum_exp({start}, log(uniform_rng(0, 1)) + log_diff_exp({at('lcdf', '$upper')}, {start}))"
        else:
            rising, goal = f"-{at('lccdf', '{}')}", f"-{at('lccdf', below)} - log(uniform_rng(0, 1))"
        if has_lower:
            low = "$lower - 1" if self._is_discrete else "$lower"
        else:
            low = "-1" if self._is_discrete else "0" if family in POSITIVE else "$upper - 1"
        high = "$upper" if has_upper else "1" if family.startswith("beta") and not self._is_discrete else "$lower + 1"
        inside = " && ".join(["$drawn >= $lower"] * has_lower + ["$drawn <= $upper"] * has_upper)
        lines = [
            f"real $goal;\n{kind} $low = {low};\n{kind} $high = {high};",
            f"for ($try in 1:{_MOST_REJECTIONS}) {{",
            f"  {kind} $drawn = {self._filled(self.site.family.draw, given)};\n  if ({inside}) return $drawn;\n}}",
            f"$goal = {goal};",
            'if (is_inf($goal) || is_nan($goal)) reject("the limits of a truncation leave no mass to draw from");',
            *[f"while ({rising.format('$high')} < $goal) $high += $high - $low;"] * (not has_upper),
            *[f"while ({rising.format('$low')} > $goal) $low -= $high - $low;"] * (low == "$upper - 1"),
            "while ($high - $low > 1) {" if self._is_discrete else "for ($halving in 1:60) {",
            f"  {kind} $middle = $low + ($high - $low) {'%/%' if self._is_discrete else '/'} 2;",
            f"  if ({rising.format('$middle')} < $goal) $low = $middle; else $high = $middle;\n}}",
            "return $high;",
        ]
        arguments = tuple(Argument(argument.text, argument.type, False) for argument in [*limits, *given])
        return Function(f"$truncated_{self.factor}_rng", kind, arguments, (Code("\n".join(lines)),))
