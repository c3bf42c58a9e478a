"""Reads the left side of a formula, and checks that the family allows what is observed."""

import re
from dataclasses import dataclass

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.base.wording import quoted
from bayesmake.data.expression import under_training
from bayesmake.data.value import Floats
from bayesmake.formula.families import Family
from bayesmake.formula.terms import Formula, split_arguments
from bayesmake.formula.variables import Variables, columns_in, errors_in, label

LARGEST_COUNT = 2**31 - 1


@dataclass(frozen=True)
class OutcomeValues:
    y: Floats
    trials: Floats | None = None

    @property
    def weights(self) -> Floats:
        return np.ones_like(self.y) if self.trials is None else self.trials

    @property
    def means(self) -> Floats:
        """Returns the outcome on the scale of the family's mean: as a share of the trials, if there are any."""
        return self.y / np.maximum(self.weights, 1)


class FormulaOutcome:
    def __init__(self, formula: Formula, family: Family) -> None:
        self.family = family
        self.expression = formula.outcome
        self.trials: str | None = None
        self.failures: str | None = None
        self.levels: list[str] = []
        """If a binary outcome is a factor or text, these are its labels for failure and success."""
        if formula.addition is not None:
            arguments = split_arguments("trials", formula.addition)
            if arguments is None or len(arguments) != 1:
                raise formula.error("only `trials(n)` may follow the outcome's `|`")
            self.trials = arguments[0]
        if (arguments := split_arguments("cbind", formula.outcome)) is not None:
            if len(arguments) != 2 or self.trials:
                raise formula.error("write either `cbind(successes, failures)` or `successes | trials(n)`")
            self.expression, self.failures = arguments
            # `cbind(s, n - s)` says what the trials are, which new rows need; `cbind(s, f)` does not.
            total = re.fullmatch(rf"([\w.]+|`[^`]+`) ?- ?{re.escape(self.expression)}", self.failures)
            if total:
                self.trials, self.failures = total[1], None
        if not columns_in(self.expression):
            raise formula.error("the outcome names no column")
        self.name = label(self.expression)
        self.expressions = [each for each in (self.expression, self.trials, self.failures) if each]

    def observed(self, variables: Variables) -> OutcomeValues:
        y = self._binary(variables) if self.family.name == "bernoulli" else self._numbers(variables)
        self._check_support(y, variables)
        if self.family.name != "binomial":
            return OutcomeValues(y)
        trials = self._counts(self.trials, variables) if self.trials else y + self._counts(self.failures, variables)
        if (y > trials).any():
            raise UserError(
                f"The outcome `{self.name}` exceeds its trials, `{self.trials}`, in {variables.places(y > trials)}."
            )
        return OutcomeValues(y, trials)

    def unobserved(self, variables: Variables) -> OutcomeValues:
        """Returns stand-in values within the support, for new rows that have no outcome."""
        y = np.full(variables.count, 0 if self.family.is_discrete else 0.5)
        if self.family.name != "binomial":
            return OutcomeValues(y)
        return OutcomeValues(y, self._counts(self.trials, variables) if self.trials else y + 1)

    def _numbers(self, variables: Variables) -> Floats:
        value = variables.value(self.expression)
        if value.is_coded and not value.behind and not variables.dataset.doubt_about_text(value):
            advice = "Write `family: bernoulli`." if len(value.used_levels()) == 2 else "It needs numbers."
            raise UserError(
                f"The outcome `{self.name}` holds the labels {quoted(value.used_levels())}, "
                f"which the {self.family.name} family cannot model. {advice}"
            )
        return variables.vector(self.expression)

    def _binary(self, variables: Variables) -> Floats:
        value = variables.value(self.expression)
        if not value.is_coded and not self.levels:
            return variables.vector(self.expression)
        if not variables.memory.frozen:
            variables.check_labels(self.expression, value)
            is_declared = value.kind != "text" and len(value.levels) == 2
            self.levels = list(value.levels) if is_declared else value.used_levels()
        if len(self.levels) != 2:
            found = self.levels or value.used_levels()
            raise UserError(
                f"The outcome `{self.name}` holds {quoted(found)}, and the bernoulli family needs two labels, or 0 and "
                f'1. Say what counts as a success: `{self.expression} == "{found[-1]}" ~ ...`.'
            )
        with errors_in(self.expression):
            return under_training(value, self.levels).data - 1

    def _counts(self, expression: str | None, variables: Variables) -> Floats:
        counts = variables.vector(expression or "")
        if (wrong := _is_not_count(counts)).any():
            raise UserError(
                f"`{expression}` must be a whole number, 0 or more, but is {variables.places(wrong, counts)}."
            )
        return counts

    def _check_support(self, y: Floats, variables: Variables) -> None:
        match self.family.name:
            case "bernoulli":
                wrong, needs = (y != 0) & (y != 1), "0 or 1"
                advice = (
                    "For successes out of several trials, write `successes | trials(n) ~ ...` with `family: binomial`."
                )
                if len(np.unique(y)) == 2:
                    advice = f"Say which is the success: `{self.expression} == {y.max():g} ~ ...`."
            case "binomial" | "poisson" | "negative_binomial":
                wrong, needs = _is_not_count(y), "a whole number, 0 or more,"
                if y.max() > LARGEST_COUNT:
                    needs = f"a whole number from 0 to {LARGEST_COUNT:,}"
                advice = "Give the count itself: a share takes `trials(n)`, and a rate `offset(log(exposure))`."
            case "gamma":
                wrong, needs = y <= 0, "above 0"
                advice = "Choose another family, or leave those rows out with `where`."
            case "beta":
                wrong, needs = (y <= 0) | (y >= 1), "strictly between 0 and 1"
                advice = "Divide a percentage by 100; for a share of a known total, use the binomial family."
            case _:
                return
        if wrong.any():
            raise UserError(
                f"The outcome `{self.name}` must be {needs} for the {self.family.name} family, "
                f"but is {variables.places(wrong, y)}. {advice}"
            )


def _is_not_count(values: Floats) -> np.ndarray:
    return (values < 0) | (values != np.floor(values)) | (values > LARGEST_COUNT)
