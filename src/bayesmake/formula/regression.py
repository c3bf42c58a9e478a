"""Makes the data for a formula's Stan program from its training rows, and names what comes back."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from bayesmake.base.errors import UserError
from bayesmake.data.labels import Labels
from bayesmake.formula.approximation import sampling_basis
from bayesmake.formula.calls import special_of
from bayesmake.formula.design import INTERCEPT, MOST_COLUMNS, Design, values_of
from bayesmake.formula.estimated_columns import EstimatedGaps, MonotonicEffects
from bayesmake.formula.groups import VaryingEffects, information_on_effects
from bayesmake.formula.notation import as_data
from bayesmake.formula.outcome import OutcomeValues
from bayesmake.formula.parts import Part, Parts, offsets_of
from bayesmake.formula.priors import FormulaPriors
from bayesmake.formula.program import has_scaled_sigma
from bayesmake.formula.smooths import Smooths
from bayesmake.formula.special_columns import curve_multipliers
from bayesmake.formula.specification import Specification
from bayesmake.formula.terms import Predictors
from bayesmake.formula.variables import Variables, columns_in

HIDDEN = ["beta_raw", "beta_centred", "sd_raw", "partial", "z", "sigma_raw", "cuts_centred", "wiggles", "pieces"]


class TrainedFormula:
    def __init__(self, specification: Specification, right_sides: list[Predictors], variables: Variables) -> None:
        self.specification, self.variables = specification, variables
        self._check_variables(right_sides)
        self.observed = specification.outcome.observed(variables)
        self.parts = parts = Parts(specification, right_sides, variables, self.observed)
        if parts.starts[-1] > MOST_COLUMNS:
            raise UserError(
                f"The model has {parts.starts[-1]:,} coefficients in all, and the limit is {MOST_COLUMNS:,}."
            )
        self.groups = VaryingEffects(parts.all, variables) if any(each.groupings for each in right_sides) else None
        self._smooths = Smooths(parts.all, variables) if specification.uses("s") else None
        self._monotonic = MonotonicEffects(parts, variables) if specification.uses("mo") else None
        self.gaps = EstimatedGaps(parts, variables) if parts.of_gaps else None
        self._layouts = [each for each in (self.groups, self._smooths, self._monotonic, self.gaps) if each]
        self.priors = FormulaPriors(specification.priors)
        self._prior_values = self._assign_priors()

    def values(self) -> dict[str, np.ndarray]:
        return self._values(self.variables, self.observed, [part.design for part in self.parts.all])

    def new_values(self, variables: Variables, has_outcome: bool) -> dict[str, np.ndarray]:
        outcome = self.specification.outcome
        observed = outcome.observed(variables) if has_outcome else outcome.unobserved(variables)
        return self._values(
            variables, observed, [self.parts.design(each.predictors, variables) for each in self.parts.all]
        )

    def sources(self) -> dict[str, list[str]]:
        """Returns the columns behind those variables of the data block that the outcome's distribution follows."""
        outcome, right_sides = self.specification.outcome, [part.predictors for part in self.parts.predicting]
        groupings = [grouping for each in right_sides for grouping in each.groupings]
        expressions = {
            "y": [outcome.expression],
            "trials": [outcome.expression, outcome.failures]
            if outcome.failures
            else list(filter(None, [outcome.trials])),
            "X": [variable for each in right_sides for term in each.terms for variable in term],
            "offsets": [offset for each in right_sides for offset in each.offsets],
            "Z": [variable for each in groupings for term in each.effects for variable in term],
            "effect": [variable for each in groupings for variable in each.by],
        }
        return {name: columns for name, each in expressions.items() if (columns := columns_in(*each))}

    def labels(self) -> Labels:
        names = [name for part in self.parts.all for name in part.names]
        elements = {"beta": names, **({"cuts": self._thresholds} if self._thresholds else {})}
        for layout in self._layouts:
            elements |= layout.names()
        return Labels(
            sizes={"K": names}, elements=elements, hidden=HIDDEN, outcomes={"y": self.specification.outcome.name}
        )

    def warnings(self) -> list[str]:
        found, specification = list(self.parts.warnings()), self.specification
        for part in self.parts.all:
            smooths = [
                each for term in part.predictors.terms if term and (each := special_of("s", term[0])) and each.by
            ]
            found += [
                f"The curves of `s({each.x}, by = {each.by})` each have the mean 0. Add `{each.by}` itself, so that "
                "they can differ in height."
                for each in smooths
                if len(curve_multipliers(each, self.variables)) > 1 and each.by not in part.predictors.variables
            ]
        if (condition := specification.additions.censoring) and not self.observed.beside["censoring"].any():
            found.append(f"`cens({condition})` censors no row. Check that it is 1 or `TRUE` where a value is censored.")
        if self.groups and any(each.name == "sigma" for each in specification.auxiliaries):
            found += [
                f"The group `{block.group}` has a level for each row, so the data cannot tell its sd from `sigma`. "
                "Remove its grouping term."
                for block in self.groups.blocks
                if len(block.levels) == self.variables.count
            ]
        return list(dict.fromkeys(filter(None, found)))

    @property
    def _thresholds(self) -> list[str]:
        levels = self.specification.outcome.levels if self.parts.all[0].has_thresholds else []
        return [f"{INTERCEPT}[{below}|{above}]" for below, above in pairwise(levels)]

    def _check_variables(self, right_sides: list[Predictors]) -> None:
        """Checks every column first, so that all their problems are reported at once."""
        checks: list[Callable[[], object]] = [partial(self.specification.outcome.observed, self.variables)]
        used = dict.fromkeys(variable for each in right_sides for term in each.terms for variable in term)
        checks += [partial(values_of, variable, self.variables) for variable in used]
        problems = []
        for check in checks:
            try:
                check()
            except UserError as error:
                problems += error.problems
        if problems:
            raise UserError(*dict.fromkeys(problems))

    def _assign_priors(self) -> dict[str, np.ndarray]:
        values = self._threshold_values() if self._thresholds else {}
        by_part = [self._coefficient_values(part) for part in self.parts.all]
        for name in by_part[0]:
            own = [each[name] for each in by_part]
            values[name] = block_diag(*own) if name in ("centring", "beta_spread") else np.concatenate(own)
        if "cut_shift" in values:
            values["cut_shift"] = np.pad(values["cut_shift"], (0, self.parts.starts[-1] - self.parts.starts[1]))
        for each in self.specification.constant_auxiliaries:
            default = self.parts.default_prior(each)
            prior = self.priors.positive([each.name], default, each.meaning, each.lower, each.upper)
            values |= {name: value[0] for name, value in as_data(each.name, [prior]).items()}
        if has_scaled_sigma(self.specification):
            values["sigma_unit"] = np.array(self.parts.outcome_sd)
        for layout in self._layouts:
            values |= layout.prior_values(self.priors)
        self.priors.check()
        return {name: np.asarray(value) for name, value in values.items()}

    def _threshold_values(self) -> dict[str, np.ndarray]:
        part, link = self.parts.all[0], self.specification.link
        counts = np.bincount(self.observed.y.astype(int), self.observed.given("weights"))[1:] + 0.5
        centres = link.of_mean(counts.cumsum()[:-1] / counts.sum())
        priors, are_centred = self.priors.thresholds(self._thresholds, centres, part.scale.width)
        shift = np.average(part.design.matrix, 0, self.observed.given("weights"))[part.columns] * are_centred
        return {"cut_prior": as_data("cut", priors)["cut_prior"], "cut_shift": shift}

    def _coefficient_values(self, part: Part) -> dict[str, np.ndarray]:
        centring, priors = self.priors.coefficients(
            part.design, self.observed.given("weights"), part.scale, part.keys, part.has_thresholds
        )
        centres, widths, lower, upper = np.array([(p.centre, p.width, p.lower, p.upper) for p in priors]).T
        bounded, kept = np.isfinite(lower) | np.isfinite(upper), part.columns
        guess, spread = sampling_basis(part.problem, centring / widths[:, None], centres / widths, bounded)
        return {
            "beta_guess": guess[kept],
            "beta_spread": spread[kept, kept],
            "centring": centring[kept, kept],
            **as_data("beta", priors[kept], spread.diagonal()[kept], "beta_raw"),
        }

    def _values(self, variables: Variables, observed: OutcomeValues, designs: list[Design]) -> dict[str, np.ndarray]:
        parts, outcome = self.parts, self.specification.outcome
        matrices = [each.matrix[:, part.columns] for part, each in zip(parts.all, designs, strict=True)]
        offsets = np.array([offsets_of(part.predictors, variables) for part in parts.all])
        has_several = self.specification.has_several_parts
        values = {
            "N": np.array(variables.count),
            "K": np.array(parts.starts[-1]),
            "categories": np.array(len(outcome.levels)),
            **observed.beside,
            "y": observed.y.astype(np.int64) if outcome.family.is_discrete else observed.y,
            "X": np.hstack(matrices) if has_several else matrices[0],
            "offsets": offsets if has_several else offsets[0],
            "P": np.array(len(parts.all)),
            "first": parts.starts[:-1] + 1,
            "last": parts.starts[1:],
        }
        for added in filter(None, [self.groups, self._smooths]):
            values |= added.row_values(variables)
        for corrected in filter(None, [self._monotonic, self.gaps]):
            values |= corrected.row_values(variables, designs)
        values |= self._prior_values
        if self.groups and "errors" in values:
            spread = np.hypot(values["errors"], parts.outcome_sd * outcome.additions.has_sigma)
            is_plain = self.specification.link.name == "identity" and not variables.memory.frozen
            values |= information_on_effects(values, spread if is_plain else np.full_like(spread, np.inf))
        return values
