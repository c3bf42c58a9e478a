"""Builds the model matrix, coded and ordered as R's `model.matrix` does with treatment contrasts."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.data.value import Floats
from bayesmake.formula.calls import special
from bayesmake.formula.special_columns import special_columns
from bayesmake.formula.terms import Term
from bayesmake.formula.variables import Categories, Numbers, Variables, label

INTERCEPT = "Intercept"
MOST_COLUMNS = 2_000
MOST_CELLS = 200_000_000


@dataclass(frozen=True)
class Design:
    matrix: Floats
    names: list[str]
    terms: list[str]
    """This has the term of each column: `sex` for `sex[M]`."""
    estimated: dict[int, tuple[str, Floats]]
    """For a column with `mo(x)` or `mi(x)`, this has that variable, and what the rest of its term multiplies it by."""

    @property
    def has_intercept(self) -> bool:
        return self.names[:1] == [INTERCEPT]


def design(terms: list[Term], variables: Variables, taken: tuple[str, ...] = ()) -> Design:
    """Builds the design. A column whose name is taken, by `sigma` for one, is named in back-quotes."""

    def named(variable: str) -> str:
        return f"`{label(variable)}`" if label(variable) in (INTERCEPT, *taken) else label(variable)

    found = {variable: values_of(variable, variables) for term in terms for variable in term}
    codings, estimated = _codings(terms, found), {}
    widths = [math.prod(map(len, coding)) for coding in codings]
    if sum(widths) > MOST_COLUMNS or sum(widths) * variables.count > MOST_CELLS:
        widest = ":".join(terms[int(np.argmax(widths))])
        raise UserError(
            f"The formula makes {sum(widths):,} columns of {variables.count:,} rows, {max(widths):,} of them for "
            f"`{widest}`. The limits are {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. "
            "Write `(1 | group)` for a factor with many levels, and check that numbers were not read as text."
        )
    matrix = np.ones((variables.count, sum(widths)), order="F")
    names: list[str] = []
    column_terms = []
    for term, coding in zip(terms, codings, strict=True):
        for backwards in itertools.product(*coding[::-1]):  # In R the first variable runs fastest.
            parts, column = [], matrix[:, len(names)]
            factors: dict[str, np.ndarray] = {}
            for variable, position in zip(term, backwards[::-1], strict=True):
                values = found[variable]
                if isinstance(values, Categories):
                    factors[variable] = values.codes == position
                    parts.append(f"{label(variable)}[{values.levels[position]}]")
                else:
                    factors[variable] = values.columns[:, position]
                    parts.append(f"{label(variable)}[{values.labels[position]}]" if values.labels else named(variable))
            for variable in sorted(factors, key=lambda each: _is_estimated(found[each])):
                if _is_estimated(found[variable]):
                    estimated[len(names)] = (variable, column.copy())
                column *= factors[variable]
            names.append(":".join(parts) or INTERCEPT)
            column_terms.append(":".join(map(named, term)) or INTERCEPT)
    return Design(matrix, names, column_terms, estimated)


def values_of(variable: str, variables: Variables) -> Categories | Numbers:
    if (found := special(variable)) is None:
        return variables.predictor(variable)
    return special_columns(found, variables)


def _is_estimated(values: Categories | Numbers) -> bool:
    return isinstance(values, Numbers) and values.is_estimated


def _codings(terms: list[Term], found: dict[str, Categories | Numbers]) -> list[list[range]]:
    """Returns, for each variable of each term, the levels or columns that it contributes."""
    codings = []
    needs_baseline = () not in terms
    for number, term in enumerate(terms):
        coding = []
        for variable in term:
            values = found[variable]
            if not isinstance(values, Categories):
                coding.append(range(values.columns.shape[1]))
                continue
            # The first level is left out when an earlier term stands in for it.
            rest = set(term) - {variable}
            contrasted = not rest or any(rest <= set(earlier) for earlier in terms[:number])
            if needs_baseline:
                contrasted = needs_baseline = False
            coding.append(range(int(contrasted), len(values.levels)))
        codings.append(coding)
    return codings
