"""Reads the left side of a formula, and checks that the family allows what is observed."""

import re
from dataclasses import dataclass, field

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.base.wording import quoted
from bayesmake.data.expression import under_training
from bayesmake.data.syntax import Call, Name, names_in
from bayesmake.data.value import Floats, Value, as_factor
from bayesmake.formula import censoring
from bayesmake.formula.additions import additions_of
from bayesmake.formula.families import Family
from bayesmake.formula.order import MOST_LEVELS, in_order
from bayesmake.formula.terms import Formula, split_arguments
from bayesmake.formula.variables import Variables, columns_in, errors_in, label, tree

LARGEST_COUNT = 2**31 - 1
NO_ERROR = 1e-100
"""A new row with no standard error gets this, since Stan refuses 0."""


@dataclass(frozen=True)
class OutcomeValues:
    y: Floats
    beside: dict[str, np.ndarray] = field(default_factory=dict)
    """This has what the additions give for each row, by its name in the program."""

    def given(self, name: str) -> Floats:
        """Returns the trials or the weights, which are 1 where the formula has none."""
        return self.beside.get(name, np.ones_like(self.y))


class FormulaOutcome:
    def __init__(self, formula: Formula, family: Family) -> None:
        self.family, self.additions = family, additions_of(formula, family)
        self.expression, self.trials = formula.outcome, self.additions.trials
        self.failures: str | None = None
        self.levels: list[str] = []
        """These are its categories in the order of their codes. A binary outcome has them only if it has labels."""
        if (arguments := split_arguments("cbind", formula.outcome)) is not None:
            if len(arguments) != 2 or self.trials:
                raise formula.error("write either `cbind(successes, failures)` or `successes | trials(n)`")
            self.expression, self.failures = arguments
            # `cbind(s, n - s)` says what the trials are, which new rows need; `cbind(s, f)` does not.
            total = re.fullmatch(rf"([\w.]+|`[^`]+`) ?- ?{re.escape(self.expression)}", self.failures)
            if total:
                self.trials, self.failures = total[1], None
        if not names_in(tree(self.expression)):
            raise formula.error("the outcome names no column")
        self.name, additions = _name(self.expression), self.additions
        self.for_new_rows = list(filter(None, [self.trials, *additions.limits.values()]))
        """A row cannot be predicted without these expressions."""
        others = [self.failures, additions.censoring, additions.errors]
        self.expressions = [self.expression, *self.for_new_rows, *filter(None, others)]
        """A row's outcome is not known without these."""

    @property
    def mentioned(self) -> list[str]:
        return [*self.expressions, *filter(None, [self.additions.weights, self.additions.interval_end])]

    @property
    def codes(self) -> list[int]:
        return [at + self.family.has_categories for at in range(len(self.levels))]

    def observed(self, variables: Variables) -> OutcomeValues:
        has_levels = self.family.has_categories or self.family.values == "binary"
        y = self._coded(variables) if has_levels else self._numbers(variables)
        beside, additions = self._beside(y, variables, has_outcome=True), self.additions
        if additions.censoring:
            spans = censoring.spans_of(y, additions.censoring, additions.interval_end, variables)
            beside |= censoring.as_data(spans, self.family.values == "positive")
            y = beside.pop("y")
        self._check_support(y, variables)
        for name, wrong, problem in [
            ("trials", np.greater, f"exceeds its trials, `{self.trials}`,"),
            ("lower_limit", np.less, "is below the `lb` of `trunc()`"),
            ("upper_limit", np.greater, "is above the `ub` of `trunc()`"),
        ]:
            if name in beside and (rows := wrong(y, beside[name])).any():
                raise UserError(f"The outcome `{self.name}` {problem} in {variables.places(rows)}.")
        return OutcomeValues(y, beside)

    def unobserved(self, variables: Variables) -> OutcomeValues:
        """Returns stand-in values within the support, for new rows that have no outcome."""
        y = np.full(variables.count, float(self.family.has_categories) if self.family.is_discrete else 0.5)
        beside = self._beside(y, variables, has_outcome=False)
        y = y.clip(beside.get("lower_limit", -np.inf), beside.get("upper_limit", np.inf))
        if self.additions.censoring:
            beside |= censoring.as_data(np.column_stack([y, y]))
        return OutcomeValues(beside.pop("y", y), beside)

    def _beside(self, y: Floats, variables: Variables, has_outcome: bool) -> dict[str, np.ndarray]:
        additions, found = self.additions, self._limits(variables)
        if self.trials:
            found["trials"] = self._counts(self.trials, variables)
        elif self.failures:
            found["trials"] = y.astype(np.int64) + (self._counts(self.failures, variables) if has_outcome else 1)
        if errors := additions.errors:
            is_given = all(name in variables.dataset for name in columns_in(errors))
            found["errors"] = _positive(errors, variables) if is_given else np.full_like(y, NO_ERROR)
        if weights := additions.weights:
            found["weights"] = (
                np.ones_like(y) if variables.memory.frozen else _positive(weights, variables, or_zero=True)
            )
        return found

    def _limits(self, variables: Variables) -> dict[str, np.ndarray]:
        read = self._counts if self.family.is_discrete else lambda limit, rows: rows.vector(limit)
        found = {f"{side}_limit": read(limit, variables) for side, limit in self.additions.limits.items()}
        least = 0 if self.family.values == "positive" else -np.inf
        lower = np.maximum(found.get("lower_limit", least), least)
        if (wrong := np.broadcast_to(lower >= found.get("upper_limit", np.inf), variables.count)).any():
            raise UserError(f"The limits of `trunc()` leave no room in {variables.places(wrong)}.")
        return found

    def _numbers(self, variables: Variables) -> Floats:
        value = variables.value(self.expression)
        if value.is_coded and not value.behind and not variables.dataset.doubt_about_text(value):
            families = "`family: cumulative` if they have an order, or else `family: categorical`"
            advice = f"Write {'`family: bernoulli`' if len(value.used_levels()) == 2 else families}."
            raise UserError(
                f"The outcome `{self.name}` holds the labels {quoted(value.used_levels())}, "
                f"which the {self.family.name} family cannot model. {advice}"
            )
        return variables.vector(self.expression)

    def _coded(self, variables: Variables) -> Floats:
        value, is_binary = variables.value(self.expression), self.family.values == "binary"
        if is_binary and not value.is_coded and not self.levels:
            return variables.vector(self.expression)
        if not variables.memory.frozen:
            variables.check_labels(self.expression, value)
            self.levels = self._two_labels(value) if is_binary else self._categories(value, variables)
        with errors_in(self.expression):
            return under_training(value, self.levels).data - is_binary

    def _two_labels(self, value: Value) -> list[str]:
        is_declared = value.kind != "text" and len(value.levels) == 2
        if len(found := list(value.levels) if is_declared else value.used_levels()) != 2:
            raise UserError(
                f"The outcome `{self.name}` holds {quoted(found)}, and the bernoulli family needs two labels, or 0 and "
                f'1. Say what counts as a success: `{self.expression} == "{found[-1]}" ~ ...`.'
            )
        return found

    def _categories(self, value: Value, variables: Variables) -> list[str]:
        # Whole numbers are in order as they are, and an outcome has no use for those between them.
        is_ordered = self.family.values == "ordered" and not (value.kind in ("number", "logical") and value.is_whole)
        found = (in_order(self.expression, variables) if is_ordered else as_factor(value)).used_levels()
        if not 2 <= len(found) <= MOST_LEVELS or value.data.ndim > 1:
            raise UserError(
                f"The outcome `{self.name}` holds {quoted(found)}, and the {self.family.name} family needs one column "
                f"with 2 to {MOST_LEVELS} levels."
            )
        return found

    def _counts(self, expression: str, variables: Variables) -> np.ndarray:
        counts = variables.vector(expression)
        if (wrong := _is_not_count(counts)).any():
            raise UserError(
                f"`{expression}` must be a whole number, 0 or more, but is {variables.places(wrong, counts)}."
            )
        return counts.astype(np.int64)

    def _check_support(self, y: Floats, variables: Variables) -> None:
        match self.family.values:
            case "binary":
                wrong, needs = (y != 0) & (y != 1), "0 or 1"
                advice = (
                    "For successes out of several trials, write `successes | trials(n) ~ ...` with `family: binomial`."
                )
                if len(np.unique(y)) == 2:
                    advice = f"Say which is the success: `{self.expression} == {y.max():g} ~ ...`."
            case "successes" | "count":
                wrong, needs = _is_not_count(y), "a whole number, 0 or more,"
                if y.max() > LARGEST_COUNT:
                    needs = f"a whole number from 0 to {LARGEST_COUNT:,}"
                advice = "Give the count itself: a share takes `trials(n)`, and a rate `offset(log(exposure))`."
            case "positive":
                wrong, needs = (y < 0, "0 or more") if self.family.zeros else (y <= 0, "above 0")
                other = "`hurdle_gamma` or `hurdle_lognormal`" if y.min() == 0 else "another family"
                advice = f"Choose {other}, or leave those rows out with `where`."
                if self.additions.censoring:
                    advice = "For a value that is censored on the left, give the limit that it lies below."
            case "proportion":
                wrong, needs = (y < 1e-300) | (y > 1 - np.finfo(float).eps), "strictly between 0 and 1"
                advice = "Divide a percentage by 100; for a share of a known total, use the binomial family."
            case _:
                return
        if wrong.any():
            raise UserError(
                f"The outcome `{self.name}` must be {needs} for the {self.family.name} family, "
                f"but is {variables.places(wrong, y)}. {advice}"
            )


def _name(expression: str) -> str:
    """A column keeps its name when it is only given levels."""
    node = tree(expression)
    is_a_factor = isinstance(node, Call) and node.function in ("ordered", "factor") and len(names_in(node)) == 1
    first = node.arguments[0] if isinstance(node, Call) and is_a_factor else None
    return first.name if isinstance(first, Name) else label(expression)


def _positive(expression: str, variables: Variables, or_zero: bool = False) -> Floats:
    values = variables.vector(expression)
    if (wrong := values < 0 if or_zero and values.any() else values <= 0).any():
        needs = "0 or more, and not all 0" if or_zero else "above 0"
        raise UserError(f"`{expression}` must be {needs}, but is {variables.places(wrong, values)}.")
    return values


def _is_not_count(values: Floats) -> np.ndarray:
    return (values < 0) | (values != np.floor(values)) | (values > LARGEST_COUNT)
