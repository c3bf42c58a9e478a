"""Splits a formula into its outcome, terms and grouping terms, by the rules of R's `terms`. Nothing is evaluated."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from bayesmake.base.errors import UserError
from bayesmake.base.wording import in_expression
from bayesmake.data.syntax import DEEPEST, outline, parse
from bayesmake.data.value import BadValue

MOST_CHARACTERS = 20_000
_MOST_PRODUCTS = 100_000

Term = tuple[str, ...]
"""A term lists the variables of an interaction, each as an R expression. The intercept has none."""

_QUOTED = r"""`[^`]*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(r"[\w.$]+|%[^%]*%|\|\||\*\*|\S")
_OPERATORS = ("+", "-", "*", "/", ":", "^", "%in%", "|", "||", "(", ")")
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "%in%": 3, ":": 4, "^": 6}
_SIGN_BINDING = 5
_MISPLACED = "an operator is missing or out of place; terms are joined with `+`, `*` or `:`"
_MISPLACED_GROUP = "a grouping term is added in parentheses of its own, as in `y ~ x + (1 + x | group)`"
_BARE_BAR = f"{_MISPLACED_GROUP}, and the predictors of zeros go in a second formula, as in `[y ~ x, zi ~ z]`"


@dataclass(frozen=True)
class Grouping:
    effects: list[Term]
    by: Term
    correlated: bool


@dataclass(frozen=True)
class Predictors:
    terms: list[Term]
    groupings: list[Grouping]
    offsets: list[str]

    @property
    def variables(self) -> list[str]:
        terms = [*self.terms, *(term for each in self.groupings for term in [*each.effects, each.by])]
        return list(dict.fromkeys([*(variable for term in terms for variable in term), *self.offsets]))


class Formula:
    def __init__(self, text: str) -> None:
        self.text = text.strip()
        if len(text) > MOST_CHARACTERS:
            raise UserError(f"The formula has over {MOST_CHARACTERS:,} characters. Write `y ~ .` for all columns.")
        bare, depths = _blanked(text)
        if bare.count("~") != 1 or not all(side.strip() for side in bare.split("~")):
            several = ". Several formulas go in a list: `formula: [y ~ x, sigma ~ x]`" * (bare.count("~") > 1)
            raise self.error(
                f"there must be an outcome, one `~` and predictors, as in `y ~ x`, or `y ~ 1` for none{several}"
            )
        tilde = bare.index("~")
        if min(depths) < 0 or depths[-1] or depths[tilde]:
            raise self.error("the parentheses do not match")
        bar = next((at for at in range(tilde) if bare[at] == "|" and not depths[at]), tilde)
        self.outcome = _tidied(text[:bar].strip())
        self.addition = _tidied(text[bar + 1 : tilde].strip()) if bar < tilde else None
        """This is what follows a `|` on the left, such as `trials(n)`."""
        self._tokens = self._split(text[tilde + 1 :])
        trials = [split_arguments("trials", each) for each in split_sum(self.addition or "")]
        self.has_trials = any([*trials, split_arguments("cbind", self.outcome)])
        self.is_grouped = "|" in self._tokens or "||" in self._tokens
        self.has_dot = "." in self._tokens
        self.mentioned = [each for each in self._tokens if each not in (*_OPERATORS, ".") and not _is_constant(each)]
        """These are the variables on the right, including those that are subtracted."""

    def error(self, problem: str) -> UserError:
        return UserError(f"In the formula `{self.text[:200]}`, {problem}.")

    def predictors(self, others: Sequence[str]) -> Predictors:
        """Returns the right side in R's order, where `.` stands for these columns."""
        expansion = _Expansion(self, self._tokens, [in_expression(name) for name in others])
        terms = expansion.terms()
        offsets = [term for term in terms if len(term) == 1 and _is_offset(term[0])]
        fixed = [term for term in terms if term not in offsets]
        return Predictors(fixed, expansion.groupings, [term[0] for term in offsets])

    def _split(self, text: str) -> list[str]:
        """Splits the text into operators, parentheses and variables. Each variable gets one spelling."""
        bare = _blanked(text)[0]
        depths = _depths(bare.replace("[", "(").replace("]", ")"))
        if min(depths) < 0 or depths[-1] or re.search(r"""[`'"]""", bare) or bare.count("%") % 2:
            raise self.error("a quote, bracket or `%` is not closed, or is out of place")
        tokens, at = [], 0
        spellings: dict[Hashable, str] = {}
        while found := _TOKEN.search(bare, at):
            at, token = found.end(), {"**": "^"}.get(found[0], found[0])
            if token in "{}":
                raise self.error("braces have no meaning; write `I(...)` round arithmetic")
            if re.match(r"[\w.]", token):
                # A variable runs on through its arguments and subscripts.
                token = text[found.start() : at]
                while not _is_constant(token) and (opening := re.compile(r"\s*[(\[]").match(bare, at)):
                    at = depths.index(depths[opening.end() - 1] - 1, opening.end()) + 1
                    token += text[opening.end() - 1 : at]
                token = in_expression(token[1:-1]) if re.fullmatch("`[^`]+`", token) else _tidied(token)
                token = token if _is_constant(token) else spellings.setdefault(_identity(token), token)
            elif token not in _OPERATORS:
                raise self.error(f"`{token}` is not a formula operator; write `I(...)` round a calculation")
            tokens.append(token)
        return tokens


@dataclass
class _Expansion:
    """Expands a sum of terms in one pass. A term is a set of variables, and the intercept is a switch beside them."""

    formula: Formula
    tokens: list[str]
    others: list[str]
    at: int = 0
    has_intercept: bool = True
    variables: dict[str, int] = field(default_factory=dict)
    """They are numbered as they first appear, which is the order in which R names an interaction."""
    groupings: list[Grouping] = field(default_factory=list)

    def terms(self) -> list[Term]:
        found = self._operation(0, False, 0)
        if self._next:
            raise self.formula.error(_BARE_BAR if self._next in ("|", "||") else _MISPLACED)
        named = [tuple(sorted(term, key=self.variables.__getitem__)) for term in sorted(found, key=len)]
        for variable in filter(_is_offset, self.variables):
            if [term for term in named if variable in term] != [(variable,)]:
                raise self._misplaced_offset(variable)
        return [(), *named] if self.has_intercept else named

    @property
    def _next(self) -> str:
        return self.tokens[self.at] if self.at < len(self.tokens) else ""

    def _take(self) -> str:
        token, self.at = self._next, self.at + 1
        return token

    def _misplaced_offset(self, offset: str) -> UserError:
        return self.formula.error(f"`{offset}` must be added on its own, outside interactions and grouping terms")

    def _operation(self, weakest: int, is_removed: bool, depth: int) -> list[frozenset[str]]:
        """Reads the terms up to the next operator that binds no more tightly than `weakest`."""
        if depth > DEEPEST:
            raise self.formula.error(f"it is nested more than {DEEPEST} deep, which is the limit")
        groupings = len(self.groupings)
        left = self._operand(is_removed, depth)
        while _BINDING.get(self._next, 0) > weakest:
            operator = self._take()
            if operator == "^":
                right, power = left, self._take()
                if not re.fullmatch("[1-9]", power) or self._next == "^":
                    raise self.formula.error(
                        "`^` crosses terms and takes a number from 1 to 9; write `I(x^2)` for a power"
                    )
            else:
                right = self._operation(_BINDING[operator], is_removed != (operator == "-"), depth + 1)
            if operator in ("+", "-"):
                removed = set(right) if operator == "-" else set()
                left = _distinct(term for term in [*left, *right] if term not in removed)
                continue
            if len(self.groupings) > groupings:
                raise self.formula.error(_MISPLACED_GROUP)
            if not left or not right:
                raise self.formula.error(f"`{operator}` needs a variable on each side; `0` and `1` can only be added")
            if operator == "^":
                for _ in range(int(power) - 1):
                    right = self._joined(":", left, right)
                left = right
            else:
                left = self._joined(operator, left, right)
        return left

    def _joined(self, operator: str, left: list[frozenset[str]], right: list[frozenset[str]]) -> list[frozenset[str]]:
        if operator == "%in%":
            return self._joined(":", left, [frozenset().union(*right)])
        if operator == "/":
            return _distinct([*left, *self._joined("%in%", right, left)])
        if len(left) * len(right) > _MOST_PRODUCTS:
            raise self.formula.error("the interactions make too many terms")
        products = [a | b for a in left for b in right]
        return _distinct(products if operator == ":" else [*left, *right, *products])

    def _operand(self, is_removed: bool, depth: int) -> list[frozenset[str]]:
        token = self._take()
        if token in ("+", "-"):
            found = self._operation(_SIGN_BINDING, is_removed != (token == "-"), depth + 1)
            return found if token == "+" else []
        if token == "(":
            return self._parenthesised(is_removed, depth)
        if token in ("", *_OPERATORS):
            raise self.formula.error(_MISPLACED)
        if token in ("0", "1"):
            self.has_intercept = (token == "1") != is_removed
            return []
        if _is_constant(token):
            raise self.formula.error(
                f"`{token}` is not a term; put a calculation in `I(...)`, and an odd name in back-quotes"
            )
        if token == "." and not self.others:
            raise self.formula.error("`.` stands for the other columns, and there are none")
        names = self.others if token == "." else [token]
        for name in names:
            self.variables.setdefault(name, len(self.variables))
        return [frozenset([name]) for name in names]

    def _parenthesised(self, is_removed: bool, depth: int) -> list[frozenset[str]]:
        depths = _depths(self.tokens[self.at :])
        inside = self.tokens[self.at : self.at + depths.index(-1)]
        bars = [at for at, token in enumerate(inside) if token in ("|", "||") and not depths[at]]
        if not bars:
            found = self._operation(0, is_removed, depth + 1)
            if self._take() != ")":
                raise self.formula.error(_MISPLACED)
            return found
        if len(bars) == 2 and bars[1] == bars[0] + 2:
            raise self.formula.error("effects of different terms cannot be correlated by `|ID|`; write `(1 | group)`")
        if is_removed or inside.count("|") + inside.count("||") > 1 or bars[0] in (0, len(inside) - 1):
            raise self.formula.error(_MISPLACED_GROUP)
        sides = (inside[: bars[0]], inside[bars[0] + 1 :])
        effects, groups = (_Expansion(self.formula, side, self.others).terms() for side in sides)
        if not effects or not any(groups):
            raise self.formula.error("a grouping term needs effects and a group, as in `(1 + x | group)`")
        for offset in filter(_is_offset, inside):
            raise self._misplaced_offset(offset)
        self.groupings += [Grouping(effects, by, correlated=inside[bars[0]] == "|") for by in groups if by]
        self.at += len(inside) + 1
        return []


def split_arguments(function: str, text: str) -> list[str] | None:
    """Returns the text of each argument, if this is one call of that function."""
    bare, depths = _blanked(text)
    if not text.startswith(f"{function}(") or 0 in depths[len(function) : -1]:
        return None
    cuts = [len(function), *(at for at, letter in enumerate(bare) if letter == "," and depths[at] == 1), -1]
    return [text[start + 1 : end].strip() for start, end in pairwise(cuts)]


def split_sum(text: str) -> list[str]:
    bare, depths = _blanked(text)
    cuts = [-1, *(at for at, letter in enumerate(bare) if letter == "+" and not depths[at]), len(text)]
    return [text[start + 1 : end].strip() for start, end in pairwise(cuts)]


def _blanked(text: str) -> tuple[str, list[int]]:
    """Returns the text with quoted parts blanked out, and the depth of parentheses after each character."""
    bare = re.sub(_QUOTED, lambda quoted: "_" * len(quoted[0]), text)
    return bare, _depths(bare)


def _depths(parts: Sequence[str]) -> list[int]:
    return list(accumulate((part == "(") - (part == ")") for part in parts))


def _distinct(terms: Iterable[frozenset[str]]) -> list[frozenset[str]]:
    return list(dict.fromkeys(terms))


def _is_constant(token: str) -> bool:
    return bool(re.match(r"""\.?\d|["']""", token))


def _identity(variable: str) -> Hashable:
    """To R, `I(x+1)` and `I(x + 1)` are one variable. One that cannot be read is reported when it is used."""
    try:
        return outline(parse(variable))
    except BadValue:
        return variable


def _is_offset(variable: str) -> bool:
    return variable.startswith("offset(")


def _tidied(call: str) -> str:
    """Respaces a call, so that `poly(x,2)` and `poly(x, 2)` are one variable with one name."""

    def spaced(found: re.Match[str]) -> str:
        symbol = (found[2] or "").replace("**", "^")
        return found[1] or (", " if symbol == "," else symbol if symbol in "()^/" else f" {symbol} ")

    return re.sub(rf"({_QUOTED})|\s*([<>=!]=|\*\*|[,()^/*<>=])\s*", spaced, call)
