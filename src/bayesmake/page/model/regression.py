"""Writes a formula's model as a statistician would. Its program is arranged for the sampler, not for a reader."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import batched

from bayesmake.config.study import ModelSettings
from bayesmake.formula.calls import special
from bayesmake.formula.description import Regression
from bayesmake.formula.specification import ANY_COLUMNS, Specification
from bayesmake.formula.terms import Predictors, Term, split_arguments
from bayesmake.formula.variables import columns_in, label
from bayesmake.page.model.mathematics import (
    Math,
    bracketed,
    distribution,
    expression,
    joined,
    lowered,
    raised,
    symbol,
    word,
)
from bayesmake.page.model.notation import DRAWN_FROM, EQUALS, Equation
from bayesmake.program.notes import DiagramNode, Notes

_TERMS_IN_A_LINE = 4
_ROW, _PLUS, _TIMES = symbol("i"), Math(" + ", " + "), Math(" ", r"\,")
_KEYS = {
    "level": "A β with a factor's level is 0 where the estimates have none, as for a reference level.",
    "group": "The u vary by group.",
    "s": "Each f is a penalised thin plate spline.",
    "mo": "mo() rises with the level, by estimated steps whose mean is 1.",
    "mi": "Where a predictor with a line of its own is missing, it is estimated.",
}


class WrittenRegression:
    def __init__(self, regression: Regression) -> None:
        self._regression, self._used = regression, set[str]()
        formulas = [regression.formula, *regression.further_formulas]
        model = ModelSettings.model_validate(
            {"formula": formulas, "family": regression.family, "link": regression.link}
        )
        self._specification = Specification(model)
        # Results of 0.1.0 do not say which columns a `.` stood for.
        self._right_sides = self._specification.predictors(regression.columns or ANY_COLUMNS)
        self._names = ["mu", *(each.name for each in regression.further)]

    @property
    def key(self) -> str:
        used = self._used if self.equations else set()
        return " ".join(sentence for kind, sentence in _KEYS.items() if kind in used)

    @cached_property
    def equations(self) -> list[Equation]:
        found = list(self._likelihood())
        for place, (name, predictors) in enumerate(zip(self._names, self._right_sides, strict=True)):
            found += self._linear_predictor(place, name, predictors)
        for place, (name, predictors) in enumerate(zip(self._names, self._right_sides, strict=True)):
            found += self._groups(self._mark(place, name), predictors)
        return found

    def _likelihood(self) -> Iterator[Equation]:
        specification, y = self._specification, _of_row(self._regression.outcome)
        family, additions = specification.family, specification.additions
        by_row = ["mu", "trials", *dict(family.derived), *(each.name for each in specification.of_auxiliaries)]

        def indexed(text: str) -> str:
            return re.sub(rf"\b({'|'.join(by_row)})\b", r"\1[i]", text).replace(".*", "*").replace("./", "/")

        remarks = [
            *[f"censored by {additions.censoring}"] * bool(additions.censoring),
            *(
                f"truncated {'below' if side == 'lower' else 'above'} at {end}"
                for side, end in additions.limits.items()
            ),
            *[f"weighted by {additions.weights}"] * bool(additions.weights),
        ]
        arguments, remark = list(map(indexed, family.arguments)), word("; ".join(remarks))
        if additions.errors:
            at = family.arguments.index("sigma")
            arguments[at] = f"sqrt(s[i]^2 + {arguments[at]}^2)" if additions.has_sigma else "s[i]"
        if family.values == "ordered":
            left = word(f"{specification.link.name} P") + bracketed(y + Math(" ≤ ", r" \leq ") + symbol("k"))
            yield Equation("likelihood", left, EQUALS, expression("tau[k] - mu[i]"), remark)
        elif family.values == "unordered":
            left = word("P") + bracketed(y + Math(" = ", " = ") + symbol("k"))
            yield Equation("likelihood", left, Math("∝", r"\propto"), expression("exp(mu[i, k])"), remark)
        else:
            yield Equation("likelihood", y, DRAWN_FROM, distribution(family.distribution, arguments), remark)
        for x in map(label, specification.of_gaps):
            right = word("Normal") + bracketed(joined([_gap_mean(x), symbol("sigma", word(x))]))
            yield Equation("likelihood", _of_row(x), DRAWN_FROM, right, Math())
        known = {"s": additions.errors, "trials": specification.outcome.trials}
        for name, given in ((name, given) for name, given in known.items() if given and given != name):
            yield Equation("definition", symbol(name, _ROW), EQUALS, _of_row(given), Math())
        for name, value in family.derived:
            yield Equation("definition", symbol(name, _ROW), EQUALS, expression(indexed(value)), Math())

    def _mark(self, place: int, name: str) -> Math:
        """Returns the superscript that tells one linear predictor's parameters from another's."""
        is_of_category = self._specification.family.values == "unordered"
        return raised(bracketed(word(name) if place else symbol("k"))) if place or is_of_category else Math()

    def _linear_predictor(self, place: int, name: str, predictors: Predictors) -> Iterator[Equation]:
        regression, family, mark = self._regression, self._specification.family, self._mark(place, name)
        part, remark = regression.further[place - 1] if place else None, Math()
        link = part.link if part else "identity" if family.has_categories else regression.link
        left = _gap_mean(name) if part and part.gaps is not None else symbol(name, _ROW)
        if not part and family.values == "unordered":
            left, remark = expression("mu[i, k]"), word("0 for the first level")
        left = left if link == "identity" else word(link) + bracketed(left)
        fixed = [term for term in predictors.terms if term or part or family.values != "ordered"]
        terms = [self._term(term, "beta", mark) for term in fixed]
        terms += [self._term(term, "u", mark, each.by) for each in predictors.groupings for term in each.effects]
        terms += [_of_row((split_arguments("offset", offset) or [offset])[0]) for offset in predictors.offsets]
        for number, line in enumerate(batched(terms or [expression("0")], _TERMS_IN_A_LINE)):
            start = (Math(), Math("+", "+")) if number else (left, EQUALS)
            yield Equation("definition", *start, joined(line, _PLUS), Math() if number else remark)

    def _term(self, term: Term, letter: str, mark: Math, group: Term = ()) -> Math:
        """A factor picks the coefficient, and any other variable multiplies it."""
        specials = {variable: found for variable in term if (found := special(variable))}
        self._used |= {found.function for found in specials.values()} | ({"group"} if group else set())
        if term and (smooth := specials.get(term[0])) and smooth.function == "s":
            by = [smooth.by] if smooth.by else []
            which = joined([word(label(smooth.x)), *(_picked(each) for each in by if self._is_factor(each))])
            curve = symbol("f", which) + mark + bracketed(_of_row(smooth.x))
            return joined([curve, *(_of_row(each) for each in by if not self._is_factor(each))], _TIMES)
        plain = [specials[each].x if each in specials and specials[each].function == "mi" else each for each in term]
        numbers = [each for each in plain if not self._is_factor(each)]
        self._used |= {"level"} if len(numbers) < len(plain) else set()
        parts = [word(label(each)) if each in numbers else _picked(each) for each in plain]
        below = [joined(parts, word(":")) if parts else expression("0")]
        below += [_picked(":".join(map(label, group)))] if group else []
        return joined([symbol(letter, joined(below)) + mark, *map(_of_row, numbers)], _TIMES)

    def _is_factor(self, variable: str) -> bool:
        columns = columns_in(variable)
        is_plain_factor = columns == [label(variable)] and columns[0] in self._regression.factors
        return label(variable) in self._regression.references or is_plain_factor

    def _groups(self, mark: Math, predictors: Predictors) -> Iterator[Equation]:
        for each in predictors.groupings:
            group = word(":".join(map(label, each.by)))
            is_one = len(each.effects) == 1 and not any(map(self._is_factor, each.effects[0]))
            spread = symbol("sigma" if is_one else "Sigma", group) + mark
            right = word("Normal" if is_one else "MultiNormal") + bracketed(joined([expression("0"), spread]))
            remark = word("for each ") + group + word("" if is_one or each.correlated else "; uncorrelated")
            yield Equation("prior", symbol("u", group) + mark, DRAWN_FROM, right, remark)

    @property
    def graph(self) -> Notes:
        specification, y = self._specification, _column_node(self._regression.outcome)
        nodes = {y: DiagramNode(name=y, kind="outcome", plates=["N"], discrete=specification.family.is_discrete)}
        edges: list[tuple[str, str]] = []

        def add(name: str, kind: str, child: str, *plates: str) -> None:
            nodes.setdefault(name, DiagramNode.model_validate({"name": name, "kind": kind, "plates": plates}))
            edges.append((name, child))

        for each in specification.constant_auxiliaries:
            add(each.name, "parameter", y)
        if specification.family.values == "ordered":
            add("tau", "parameter", y)
        gaps = list(map(label, specification.of_gaps))
        for place, (name, predictors) in enumerate(zip(self._names, self._right_sides, strict=True)):
            suffix, node = f"_{name}" * bool(place), _column_node(name) if place and name in gaps else name
            if place and name in gaps:
                add(f"sigma{suffix}", "parameter", node)
            else:
                add(name, "transformed", y, "N")
            add(f"beta{suffix}", "parameter", node)
            groups = dict.fromkeys(":".join(map(label, each.by)) for each in predictors.groupings)
            for number, group in enumerate(groups, 1):
                effects = f"u{number if len(groups) > 1 else ''}{suffix}"
                add(effects, "parameter", node, group)
                add(effects.replace("u", "Sigma", 1), "parameter", effects)
            for column in columns_in(*(each for term in predictors.terms for each in term), *predictors.offsets):
                add(_column_node(column), "outcome" if column in gaps else "data", node, "N")
        return Notes(nodes=list(nodes.values()), edges=edges)


def _column_node(column: str) -> str:
    """The space tells a column from a parameter of the same name, and keeps `beta` from becoming Greek."""
    return f"{column} "


def _of_row(variable: str) -> Math:
    """Writes a variable's value in row i. An expression that is not one call gets parentheses."""
    text = variable[1:-1] if re.fullmatch("`[^`]+`", variable) else variable
    is_whole = re.fullmatch(r"[\w.]+(\(.*\))?", text) or text != variable
    return (word(text) if is_whole else bracketed(word(text))) + lowered(_ROW)


def _picked(factor: str) -> Math:
    return word(factor.strip("`")) + bracketed(_ROW, "[]")


def _gap_mean(x: str) -> Math:
    return symbol("m", joined([word(x), _ROW]))
