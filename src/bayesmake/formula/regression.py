"""Makes the data for a formula's Stan program from its training rows, and names what comes back."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.config.study import ModelSettings
from bayesmake.data.labels import Labels
from bayesmake.data.value import Floats
from bayesmake.formula.approximation import LinearProblem, sampling_basis
from bayesmake.formula.description import Regression
from bayesmake.formula.design import Design, design
from bayesmake.formula.families import family_and_link, ratio_name
from bayesmake.formula.groups import VaryingEffects
from bayesmake.formula.identification import check_variation, full_rank_root, separation
from bayesmake.formula.outcome import FormulaOutcome, OutcomeValues
from bayesmake.formula.priors import ALL_COEFFICIENTS, SDS_OF_OUTCOME, FormulaPriors, scale_of, three_digits
from bayesmake.formula.terms import Formula, Predictors
from bayesmake.formula.variables import Categories, Variables, columns_in, label

HIDDEN = ["beta_raw", "beta_centred", "sd_raw", "partial", "z"]


class Specification:
    """A specification is all that follows from the config alone."""

    def __init__(self, model: ModelSettings) -> None:
        self.formula = Formula(model.formula or "")
        self.family, self.link = family_and_link(model.family, model.link, self.formula.has_trials)
        self.outcome = FormulaOutcome(self.formula, self.family)
        self.priors = model.priors

    def predictors(self, columns: list[str]) -> Predictors:
        taken = columns_in(*self.outcome.expressions)
        predictors = self.formula.predictors([name for name in columns if name not in taken])
        if not predictors.terms:
            raise self.formula.error("there is no coefficient to estimate; keep the intercept, or add a predictor")
        if self.outcome.expression in predictors.variables:
            raise self.formula.error(f"the outcome `{self.outcome.name}` is also a predictor")
        return predictors


class TrainedFormula:
    def __init__(self, specification: Specification, predictors: Predictors, variables: Variables) -> None:
        self.specification, self.predictors, self.variables = specification, predictors, variables
        self._check_variables()
        observed = specification.outcome.observed(variables)
        self.design = self._design(variables)
        full_rank_root(self.design)
        self.groups = VaryingEffects(predictors.groupings, variables) if predictors.groupings else None
        offsets = self._offsets(variables)
        self.problem = LinearProblem(specification.family, specification.link, self.design.matrix, offsets, observed)
        check_variation(self.problem, self.design, specification.outcome.name)
        self._priors = FormulaPriors(specification.priors)
        self._prior_values = self._assign_priors()

    def values(self) -> dict[str, np.ndarray]:
        return self._values(self.variables, self.problem.observed, self.design.matrix)

    def new_values(self, variables: Variables, has_outcome: bool) -> dict[str, np.ndarray]:
        outcome = self.specification.outcome
        observed = outcome.observed(variables) if has_outcome else outcome.unobserved(variables)
        return self._values(variables, observed, self._design(variables).matrix)

    def sources(self) -> dict[str, list[str]]:
        """Returns the columns behind each variable of the data block."""
        outcome, groupings = self.specification.outcome, self.predictors.groupings
        expressions = {
            "y": [outcome.expression],
            "trials": outcome.expressions[0 if outcome.failures else 1 :],
            "X": [variable for term in self.predictors.terms for variable in term],
            "offsets": self.predictors.offsets,
            "Z": [variable for each in groupings for term in each.effects for variable in term],
            "effect": [variable for each in groupings for variable in each.by],
        }
        return {name: columns for name, each in expressions.items() if (columns := columns_in(*each))}

    def labels(self) -> Labels:
        return Labels(
            sizes={"K": self.design.names},
            elements={"beta": self.design.names, **(self.groups.names() if self.groups else {})},
            hidden=HIDDEN if self.groups else HIDDEN[:2],
            outcomes={"y": self.specification.outcome.name},
        )

    def warnings(self) -> list[str]:
        found = [separation(self.problem, self.design)]
        if self.groups and self.specification.family.name in ("gaussian", "student"):
            found += [
                f"The group `{block.group}` has a level for each row, so the data cannot tell its sd from `sigma`. "
                "Remove its grouping term."
                for block in self.groups.blocks
                if len(block.levels) == self.variables.count
            ]
        return list(dict.fromkeys(filter(None, found)))

    def description(self) -> Regression:
        specification, matrix, terms = self.specification, self.design.matrix, np.array(self.design.terms)
        fixed = self.predictors.terms
        covering = (term for term in dict.fromkeys(terms) if (matrix[:, terms == term].sum(axis=1) == 1).all())
        baseline = next(covering, None)
        values = {variable: self.variables.predictor(variable) for term in fixed for variable in term}
        return Regression(
            formula=specification.formula.text,
            family=specification.family.name,
            link=specification.link.name,
            outcome=specification.outcome.name,
            success=specification.outcome.levels[1] if specification.outcome.levels else None,
            references={
                label(variable): value.levels[0]
                for variable, value in values.items()
                if isinstance(value, Categories) and label(variable) != baseline
            },
            groups={block.group: len(block.levels) for block in self.groups.blocks} if self.groups else {},
            priors=self._priors.in_use,
            ratio=ratio_name(specification.family, specification.link),
            ratios=[
                name
                for name, term in zip(self.design.names, terms, strict=True)
                if term != baseline and "poly(" not in term
            ],
            has_interactions=any(len(term) > 1 for term in fixed),
            interactions=[columns_in(*term) for term in fixed if len(term) > 1],
            factors={
                columns[0]: list(value.levels)
                for variable, value in values.items()
                if isinstance(value, Categories) and len(columns := columns_in(variable)) == 1
            },
        )

    def _check_variables(self) -> None:
        """Checks every column first, so that all their problems are reported at once."""
        checks: list[Callable[[], object]] = [partial(self.specification.outcome.observed, self.variables)]
        checks += [partial(self.variables.predictor, variable) for term in self.predictors.terms for variable in term]
        problems = []
        for check in checks:
            try:
                check()
            except UserError as error:
                problems += error.problems
        if problems:
            raise UserError(*dict.fromkeys(problems))

    def _design(self, variables: Variables) -> Design:
        classes = (ALL_COEFFICIENTS, *(("sd", "cor") if self.predictors.groupings else ()))
        auxiliaries = (each.name for each in self.specification.family.auxiliaries)
        return design(self.predictors.terms, variables, (*classes, *auxiliaries))

    def _offsets(self, variables: Variables) -> Floats:
        return sum(map(variables.vector, self.predictors.offsets), np.zeros(variables.count))

    def _assign_priors(self) -> dict[str, np.ndarray]:
        scale = scale_of(self.problem)
        centring, priors = self._priors.coefficients(self.design, scale)
        values = {"centring": centring, "beta_prior": np.array([prior.padded for prior in priors], float)}
        for each in self.specification.family.auxiliaries:
            default = each.prior.format(three_digits(SDS_OF_OUTCOME * scale.outcome_sd))
            prior = self._priors.positive([each.name], default, each.meaning, each.lower)
            parts = {"prior": prior.padded, "lower": prior.lower, "upper": prior.upper}
            values |= {f"{each.name}_{part}": np.array(value, float) for part, value in parts.items()}
        if self.groups:
            values |= self.groups.prior_values(self._priors, scale)
        self._priors.check()

        centres, widths, lower, upper = np.array([(p.centre, p.width, p.lower, p.upper) for p in priors]).T
        bounded = np.isfinite(lower) | np.isfinite(upper)
        guess, spread = sampling_basis(self.problem, centring / widths[:, None], centres / widths, bounded)
        bounds = {"beta_raw_lower": lower / spread.diagonal(), "beta_raw_upper": upper / spread.diagonal()}
        return {"beta_guess": guess, "beta_spread": spread, **bounds, **values}

    def _values(self, variables: Variables, observed: OutcomeValues, matrix: Floats) -> dict[str, np.ndarray]:
        return {
            "N": np.array(len(matrix)),
            "K": np.array(matrix.shape[1]),
            **({} if observed.trials is None else {"trials": observed.trials.astype(np.int64)}),
            "y": observed.y.astype(np.int64) if self.specification.family.is_discrete else observed.y,
            "X": matrix,
            "offsets": self._offsets(variables),
            **(self.groups.row_values(variables) if self.groups else {}),
            **self._prior_values,
        }
