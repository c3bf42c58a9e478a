"""Reads a model's formulas, and refuses what cannot be combined. It needs no data."""

from collections.abc import Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from bayesmake.base.errors import UserError
from bayesmake.base.wording import quoted
from bayesmake.config.study import ModelSettings
from bayesmake.formula.calls import inside, special, special_of
from bayesmake.formula.families import Auxiliary, family_and_link
from bayesmake.formula.outcome import FormulaOutcome
from bayesmake.formula.terms import Formula, Predictors
from bayesmake.formula.variables import columns_in, label

ANY_COLUMNS = ["other columns"]
"""This stands for `.` where the data are not at hand."""
_NO_FORMULA = {
    "sigma": "`se()` leaves no `sigma`; write `se(s, sigma = TRUE)` to keep it",
    "disc": "formulas do not offer brms's `disc`",
}


class Specification:
    """A specification is all that follows from the config alone."""

    def __init__(self, model: ModelSettings) -> None:
        self.formula, *further = map(Formula, model.formulas)
        self.family, self.link = family_and_link(model.family, model.link, self.formula.has_trials)
        self.outcome = FormulaOutcome(self.formula, self.family)
        self.additions, self.priors = self.outcome.additions, model.priors
        self.auxiliaries = [
            each for each in self.family.auxiliaries if self.additions.has_sigma or each.name != "sigma"
        ]
        by_left = {each.outcome: each for each in further}
        if len(by_left) < len(further):
            raise UserError("Two of the formulas have the same left side. Join them into one.")
        self.of_auxiliaries = {each: by_left.pop(each.name) for each in self.auxiliaries if each.name in by_left}
        self.of_gaps = by_left
        """This has the formula of each predictor that has gaps."""
        self._check_left_sides()
        self._check_gaps()

    @property
    def formulas(self) -> list[Formula]:
        """They are in the order of the program's linear predictors."""
        return [self.formula, *self.of_auxiliaries.values(), *self.of_gaps.values()]

    @property
    def has_several_parts(self) -> bool:
        """Tells whether the program holds its linear predictors in an array."""
        return len(self.formulas) > 1 or self.family.values == "unordered"

    @property
    def constant_auxiliaries(self) -> list[Auxiliary]:
        return [each for each in self.auxiliaries if each not in self.of_auxiliaries]

    def uses(self, function: str) -> bool:
        return any(special_of(function, each) for predictors in self._right_sides for each in predictors.variables)

    @cached_property
    def _right_sides(self) -> list[Predictors]:
        return self.predictors(ANY_COLUMNS)

    def predictors(self, columns: Sequence[str]) -> list[Predictors]:
        """Returns the right side of each formula, where `.` stands for these columns."""
        taken, found = columns_in(*self.outcome.mentioned), []
        for formula in self.formulas:
            others = [name for name in columns if name not in (*taken, *map(label, self.of_gaps))]
            found.append(formula.predictors(others))
            self._check_right_side(formula, found[-1])
        return found

    def _check_left_sides(self) -> None:
        for formula in self.of_auxiliaries.values():
            if formula.addition is not None:
                raise formula.error(f"nothing may follow `{formula.outcome}` on the left")
        for left, formula in self.of_gaps.items():
            if formula.addition != "mi()":
                if left in _NO_FORMULA and (left != "sigma" or self.additions.errors):
                    raise formula.error(_NO_FORMULA[left])
                names = [each.name for each in self.auxiliaries]
                offered = f"one of the family's other parameters ({quoted(names)}), or " * bool(names)
                raise formula.error(
                    f"the left side must be {offered}a predictor with gaps, as in `x | mi() ~ ...`. The first formula "
                    "is the outcome's, and a model has only one"
                )
            if columns_in(left) != [label(left)]:
                raise formula.error("`mi()` takes a plain column; make one under the dataset's `columns`")

    def _check_gaps(self) -> None:
        needs = {
            formula.outcome: {found.x for each in predictors.variables if (found := special_of("mi", each))}
            for formula, predictors in zip(self.formulas, self._right_sides, strict=True)
        }
        used = set().union(*needs.values())
        for x in sorted(used - self.of_gaps.keys()):
            raise UserError(
                f"`mi({x})` needs a formula for `{x}` too, with what predicts it: "
                f"`formula: [{self.formula.text}, {x} | mi() ~ 1]`."
            )
        for x in sorted(self.of_gaps.keys() - used):
            raise self.of_gaps[x].error(f"no other formula has `mi({x})`, so its gaps would not be filled")
        if used and self.additions.weights:
            raise self.formula.error("`weights()` cannot be combined with `mi()` terms")
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            raise UserError(
                f"The formulas of {quoted(dict.fromkeys(error.args[1]))} predict each other in a circle. Remove one of "
                "the `mi()` terms."
            ) from None

    def _check_right_side(self, formula: Formula, predictors: Predictors) -> None:
        if not predictors.terms:
            raise formula.error("there is no coefficient to estimate; keep the intercept, or add a predictor")
        if self.outcome.expression in (part for each in predictors.variables for part in inside(each)):
            raise formula.error(f"the outcome `{self.outcome.name}` is also a predictor")
        observed = columns_in(self.outcome.expression)
        if formula in self.of_gaps.values() and len(observed) == 1 and observed[0] in columns_in(*predictors.variables):
            raise formula.error(f"the outcome's column `{observed[0]}` cannot predict its own predictor")
        plain = columns_in(*(each for each in predictors.variables if not special_of("mi", each)))
        for x in (x for x in self.of_gaps if label(x) in plain):
            raise formula.error(f"`{x}` has a formula for its gaps, so write `mi({x})`; it can be used in no other way")
        for term in (term for each in predictors.groupings for term in [*each.effects, each.by]):
            for variable in filter(special, term):
                raise formula.error(f"`{variable}` cannot be part of a grouping term")
        for term in predictors.terms:
            if len(term) > 1 and (smooths := [each for each in term if special_of("s", each)]):
                raise formula.error(f"`{smooths[0]}` cannot be part of an interaction; write `s(x, by = group)`")
            if len(specials := list(filter(special, term))) > 1:
                raise formula.error(f"{quoted(specials)} cannot be in one interaction")
        if formula is self.formula and self.family.values == "ordered" and () not in predictors.terms:
            raise formula.error("the thresholds of the cumulative family take the intercept's place, so it must stay")
        if formula is self.formula and self.family.values == "unordered" and predictors.offsets:
            raise formula.error("the categorical family takes no `offset()`")
