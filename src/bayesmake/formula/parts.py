"""Builds a model's linear predictors: the mean's, one for each further formula, or one for each category."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.data.value import Floats
from bayesmake.formula.approximation import LinearProblem
from bayesmake.formula.censoring import CODES
from bayesmake.formula.design import Design, design
from bayesmake.formula.families import FAMILIES, Auxiliary, without_zeros
from bayesmake.formula.identification import check_variation, full_rank_root, separation, separation_of_levels
from bayesmake.formula.links import LINKS
from bayesmake.formula.notation import read_prior
from bayesmake.formula.outcome import OutcomeValues
from bayesmake.formula.priors import ALL_COEFFICIENTS, Keys, three_digits
from bayesmake.formula.scales import SDS_OF_OUTCOME, Scale, outcome_sd, scale_of
from bayesmake.formula.special_columns import with_gaps
from bayesmake.formula.specification import Specification
from bayesmake.formula.terms import Predictors
from bayesmake.formula.variables import Variables, label

_AUXILIARY_WIDTH = 1.0
_INFORMATION = {"sigma": 2.0, "shape": 0.5, "phi": 0.5, "nu": 0.1}
"""One row tells about this much of the logarithm of each."""


@dataclass(frozen=True, eq=False)
class Part:
    """A part is one linear predictor, as it is on the training rows."""

    keys: Keys
    predictors: Predictors
    design: Design
    problem: LinearProblem
    scale: Scale
    has_thresholds: bool = False
    """If true, they take the place of its intercept, which the design has only for the sake of the other columns."""

    @property
    def columns(self) -> slice:
        """Picks the columns of the design that have a coefficient."""
        return slice(self.has_thresholds, None)

    @property
    def names(self) -> list[str]:
        return [self.keys.prefix + name for name in self.design.names[self.columns]]


class Parts:
    def __init__(
        self, specification: Specification, right_sides: list[Predictors], variables: Variables, observed: OutcomeValues
    ) -> None:
        self._specification, self._variables, self._observed = specification, variables, observed
        first, *further = right_sides
        auxiliaries, self._mean = specification.of_auxiliaries, self._mean_part(first)
        self.of_outcome = list(self._category_parts()) if specification.family.values == "unordered" else [self._mean]
        self.of_auxiliaries = {
            each: self._auxiliary_part(each, right) for each, right in zip(auxiliaries, further, strict=False)
        }
        self.of_gaps = {
            x: self._gap_part(x, right)
            for x, right in zip(specification.of_gaps, further[len(auxiliaries) :], strict=True)
        }
        self.predicting = [*self.of_outcome, *self.of_auxiliaries.values()]
        """The outcome's distribution reads these."""
        self.all = [*self.predicting, *self.of_gaps.values()]
        self.starts = np.cumsum([0, *(len(part.names) for part in self.all)])
        """This has the position of each part's first coefficient, and then their number."""

    def design(self, predictors: Predictors, variables: Variables) -> Design:
        classes = (ALL_COEFFICIENTS, *(("sd", "cor") if predictors.groupings else ()))
        return design(predictors.terms, variables, (*classes, *(each.name for each in self._specification.auxiliaries)))

    def default_prior(self, auxiliary: Auxiliary) -> str:
        mean = self._mean.problem.typical_mean
        # The predictors can only raise the precision above that of the outcome as a whole.
        precision = max(mean * (1 - mean) / self.outcome_sd**2 - 1, 1)
        numbers = {"sd": SDS_OF_OUTCOME * self.outcome_sd, "w": self._mean.scale.width, "p": np.log(precision) + 1.5}
        return auxiliary.prior.format(**{name: three_digits(number) for name, number in numbers.items()})

    @cached_property
    def outcome_sd(self) -> float:
        return self._sd_of(self._mean.problem)

    def warnings(self) -> Iterator[str | None]:
        """Yields what there is to say of separation."""
        outcome, mean, y = self._specification.outcome, self._mean, self._observed.y
        if outcome.family.values == "unordered":
            for code, level in enumerate(outcome.levels, 1):
                yield separation(replace(mean.problem, means=(y == code) * 1.0), mean.design, f"the level `{level}`")
        elif mean.has_thresholds:
            yield separation_of_levels(mean.problem, mean.design, y)
        else:
            yield separation(mean.problem, mean.design)
        codes, weights = self._observed.beside.get("censoring", np.zeros(0)), self._observed.given("weights")
        for side in ("right", "left"):
            if (codes == CODES[side]).any():
                events = replace(mean.problem, family=FAMILIES["poisson"], link=LINKS["log"], weights=weights)
                yield separation(replace(events, means=(codes != CODES[side]) * 1.0), mean.design, "censoring")
        for part in (part for each, part in self.of_auxiliaries.items() if each.name == "hu"):
            yield separation(part.problem, part.design, "whether the outcome is 0")

    def _sd_of(self, problem: LinearProblem) -> float:
        errors = self._observed.beside.get("errors", np.zeros(1))
        evenly = replace(problem, weights=self._observed.given("weights")) if errors.any() else problem
        return float(np.hypot(outcome_sd(evenly, self._share_other_than("left", "right")), np.median(errors)))

    def _share_other_than(self, *sides: str) -> float:
        codes = self._observed.beside.get("censoring", np.zeros_like(self._observed.y))
        weights = self._observed.given("weights")
        return max(float(np.average(~np.isin(codes, [CODES[side] for side in sides]), weights=weights)), 1 / len(codes))

    def _problem(
        self, predictors: Predictors, of: str, family: str, link: str, means: Floats, weights: Floats
    ) -> tuple[Design, LinearProblem]:
        built = self.design(predictors, self._variables)
        counting = replace(built, matrix=built.matrix[self._observed.given("weights") > 0])
        full_rank_root(counting, f"The design of `{of}`" if of else "The design")
        offsets = offsets_of(predictors, self._variables)
        return built, LinearProblem(FAMILIES[family], LINKS[link], built.matrix, offsets, means, weights)

    def _mean_part(self, predictors: Predictors) -> Part:
        specification, observed = self._specification, self._observed
        family, y, trials = without_zeros(specification.family), observed.y, observed.given("trials")
        means, weights = y / np.maximum(trials, 1), trials * observed.given("weights")
        if specification.family.zeros and not (y * weights).any():
            raise UserError(f"The outcome `{specification.outcome.name}` is 0 in every row.")
        if specification.family.zeros == "hu":
            means, weights = np.where(y > 0, y, y.max()), weights * (y > 0)
        if family.has_categories:
            means = (y > min(np.median(y), y.max() - 1)) * 1.0
        if "errors" in observed.beside:
            weights = weights / observed.beside["errors"] ** 2
        means = np.log(means) if family.is_of_logs else means
        built, problem = self._problem(predictors, "", family.name, specification.link.name, means, weights)
        problem = replace(problem, has_dispersion=bool(family.auxiliaries) and specification.additions.has_sigma)
        check_variation(problem, built, specification.outcome.name)
        shares = self._share_other_than("left", "right"), self._share_other_than("right")
        scale = scale_of(problem, self._sd_of(problem), *shares)
        return Part(Keys(), predictors, built, problem, scale, family.values == "ordered")

    def _category_parts(self) -> Iterator[Part]:
        """Each level is set against the first."""
        mean, y = self._mean, self._observed.y
        for code, level in list(enumerate(self._specification.outcome.levels, 1))[1:]:
            weights = mean.problem.weights * np.isin(y, (1, code))
            problem = replace(mean.problem, means=(y == code) * 1.0, weights=weights)
            yield replace(mean, keys=Keys(f"{level} ~ ", takes_plain=True), problem=problem, scale=scale_of(problem, 1))

    def _auxiliary_part(self, auxiliary: Auxiliary, predictors: Predictors) -> Part:
        name, y, weights = auxiliary.name, self._observed.y, self._observed.given("weights")
        if auxiliary.is_chance_of_zero:
            built, problem = self._problem(predictors, name, "bernoulli", "logit", (y == 0) * 1.0, weights)
            return Part(Keys(f"{name} ~ "), predictors, built, problem, scale_of(problem, 1))
        # The intercept keeps the default that the parameter has without a formula, if that is lognormal.
        centre, width = (math.log(self.outcome_sd), None)
        if (default := self.default_prior(auxiliary)).startswith("lognormal"):
            _, centre, width = read_prior(default).row
        means, weights = np.full_like(y, centre), weights * _INFORMATION[name]
        built, problem = self._problem(predictors, name, "gaussian", "identity", means, weights)
        scale = Scale(centre - problem.offsets.mean(), _AUXILIARY_WIDTH, is_shared=True, intercept_width=width)
        return Part(Keys(f"{name} ~ "), predictors, built, problem, scale)

    def _gap_part(self, x: str, predictors: Predictors) -> Part:
        values, filler = with_gaps(x, self._variables)
        means, weights = np.nan_to_num(values, nan=filler), ~np.isnan(values) * 1.0
        built, problem = self._problem(predictors, label(x), "gaussian", "identity", means, weights)
        problem = replace(problem, has_dispersion=True)
        check_variation(problem, built, label(x))
        return Part(Keys(f"{label(x)} ~ "), predictors, built, problem, scale_of(problem, outcome_sd(problem)))


def offsets_of(predictors: Predictors, variables: Variables) -> Floats:
    return sum(map(variables.vector, predictors.offsets), np.zeros(variables.count))
