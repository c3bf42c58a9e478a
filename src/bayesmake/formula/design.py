"""Builds the model matrix, coded and ordered as R's `model.matrix` does with treatment contrasts."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.data.value import Floats
from bayesmake.formula.terms import Term
from bayesmake.formula.variables import Categories, Variables, label

INTERCEPT = "Intercept"
MOST_COLUMNS = 2_000
MOST_CELLS = 200_000_000


@dataclass(frozen=True)
class Design:
    matrix: Floats
    names: list[str]
    terms: list[str]
    """This has the term of each column: `sex` for `sex[M]`."""

    @property
    def has_intercept(self) -> bool:
        return self.names[:1] == [INTERCEPT]


def design(terms: list[Term], variables: Variables, taken: tuple[str, ...] = ()) -> Design:
    """Builds the design. A column whose name is taken, by `sigma` for one, is named in back-quotes."""

    def named(variable: str) -> str:
        return f"`{label(variable)}`" if label(variable) in (INTERCEPT, *taken) else label(variable)

    codings = _codings(terms, variables)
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
            parts = []
            for variable, position in zip(term, backwards[::-1], strict=True):
                values = variables.predictor(variable)
                if isinstance(values, Categories):
                    matrix[:, len(names)] *= values.codes == position
                    parts.append(f"{label(variable)}[{values.levels[position]}]")
                else:
                    matrix[:, len(names)] *= values.columns[:, position]
                    parts.append(f"{label(variable)}[{values.labels[position]}]" if values.labels else named(variable))
            names.append(":".join(parts) or INTERCEPT)
            column_terms.append(":".join(map(named, term)) or INTERCEPT)
    return Design(matrix, names, column_terms)


def _codings(terms: list[Term], variables: Variables) -> list[list[range]]:
    """Returns, for each variable of each term, the levels or columns that it contributes."""
    codings = []
    needs_baseline = () not in terms
    for number, term in enumerate(terms):
        coding = []
        for variable in term:
            values = variables.predictor(variable)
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
