"""Makes sure that an outcome's terms are normalised, count each observation once, and are all that it adds to the fit.

Only then is their leave-one-out sum a log predictive density.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmake.base.draws import Floats, evenly_spaced
from bayesmake.base.errors import NotApplicable
from bayesmake.checks.loo import normalisation
from bayesmake.checks.loo.normalisation import Masses
from bayesmake.checks.shared import double_use
from bayesmake.engine.observations import Flags, Ints
from bayesmake.engine.perturbed import TRIED_SINGLY, PerturbedOutcome
from bayesmake.engine.search import summing_to_one
from bayesmake.program.description import Factor, Outcome
from bayesmake.program.protocol import Total
from bayesmake.steps.fit import StoredFit

_FEW_DRAWS, _MANY_DRAWS = 4, 200
_MOST_CHOICES = 6
_TOO_RARE_FOR_CHANCE = 1e-4


@dataclass
class NormalisationTest:
    fit: StoredFit
    outcome: Outcome
    counted: Ints
    """These are the terms that are not padding."""
    place: Callable[[int], str]
    """This gives the user's name for a term."""
    choice: str | None = None
    """The terms are found to predict this variable as well, as those of a race model predict the response."""
    is_given_start: bool = False
    """The terms are found to take each row as given up to its first event, as those of capture histories do."""

    @cached_property
    def _perturbed(self) -> PerturbedOutcome:
        return self.fit.model.perturbed(self.outcome.name, self.fit.draws.thinned(_FEW_DRAWS))

    @cached_property
    def factors(self) -> list[Factor]:
        """Returns the statements behind the terms. There are none if only the user's own terms are known."""
        found = self._perturbed.found
        return [self.fit.program.factors[number] for number in np.unique(found.factors)] if found.is_divided else []

    def _where(self, has: Callable[[Factor], bool]) -> Flags:
        """Tells, for each counted observation, whether some statement about it has the property."""
        found = self._perturbed.found
        if not found.is_divided:
            return np.zeros(len(self.counted), bool)
        flags = np.array([has(factor) for factor in self.fit.program.factors])
        return np.bincount(found.owners, flags[found.factors])[self.counted] > 0

    def verified(self) -> Flags:
        """Tells whether each counted term is the chance of an event, such as censoring. Raises if any is unsound."""
        self._require_one_use()
        # Derived terms have been through the self-check, which vouches for them if it found nothing.
        if self.outcome.own_log_lik and (not self.factors or self.fit.record.self_check.findings):
            self._require_the_models_terms()
        if self.factors and self.outcome.variable in self.outcome.conditions_on:
            self._require_an_order()
        is_known = self._where(lambda factor: factor.known_normalised) & (self._statements == 1)
        is_event = self._where(lambda factor: factor.censored) & is_known
        if any(factor.is_mixture for factor in self.factors):
            is_mixture = self._where(lambda factor: factor.is_mixture) & (self._statements == 1)
            is_known |= is_mixture & self._perturbed.mixes_to_one()[self.counted]
        if not is_known.all():
            is_event[~is_known] = self._require_normalised(self.counted[~is_known], bool(is_known.any()))
        if self._is_continuous and (not self.factors or any(factor.has_edge for factor in self.factors)):
            self._require_no_edge()
        if double_use.flatters_itself(self.fit, self.outcome, self.counted):
            raise NotApplicable(
                "A summary of it, such as its mean or sd, is used in its own prediction, so an observation that is "
                "left out would still help to predict itself. Put a parameter in the place of that summary."
            )
        return is_event

    @cached_property
    def _statements(self) -> Ints:
        found = self._perturbed.found
        return np.bincount(found.owners)[self.counted] if found.is_divided else np.ones(len(self.counted), np.intp)

    @property
    def _is_continuous(self) -> bool:
        return (
            self._perturbed.positions is not None
            and self._perturbed.positions.ndim == 1
            and not self._perturbed.is_whole
        )

    def _some(self, terms: Ints) -> Ints:
        return terms[evenly_spaced(len(terms), TRIED_SINGLY)]

    def _require_one_use(self) -> None:
        fit, outcome = self.fit, self.outcome
        for limit in double_use.limits_from(fit, outcome):
            if double_use.is_binding(fit, limit):
                raise NotApplicable(
                    f"The {limit.side} bound of `{limit.parameter}` is taken from the outcome, and the posterior "
                    "reaches it, so an observation that is left out would still hold the bound in place."
                )
        if double_use.informs_priors(fit, outcome):
            raise NotApplicable(
                "A prior is computed from the outcome, and is narrow enough to sway the fit, so an observation that "
                "is left out would still inform it. Widen that prior, or write it without the outcome."
            )
        if outcome.restated:
            raise NotApplicable("A summary of it has a likelihood as well, so each observation is counted twice.")
        found = self._perturbed.found
        if found.is_repeated:
            raise NotApplicable("The program copies some observations into several terms, so it counts them twice.")
        for name, other in self._perturbed.reader.layout.outcomes.items():
            if name != outcome.name and np.array_equal(other.values, found.values):
                unpadded = found.values[self.counted] if found.is_divided else found.values
                if _chance_of_a_copy(unpadded) < _TOO_RARE_FOR_CHANCE:
                    raise NotApplicable(f"`{name}` has the very same values, so each observation is counted twice.")

    def _require_no_edge(self) -> None:
        perturbed = self.fit.model.perturbed(self.outcome.name, self.fit.draws.thinned(_MANY_DRAWS))
        if (extreme := double_use.holds_an_edge(self.fit, perturbed, self.counted)) is not None:
            raise NotApplicable(
                f"The range of values that the model allows ends at or near {self.place(extreme)}, and is estimated "
                "from it. A fit without that observation could rule it out, which no reweighting of this fit shows."
            )

    def _require_an_order(self) -> None:
        if pair := self._perturbed.mutual_pair(self.counted):
            raise NotApplicable(
                f"The terms of {self.place(pair[0])} and {self.place(pair[1])} each depend on the other's value, so "
                "they are not the parts of one joint density."
            )

    def _require_the_models_terms(self) -> None:
        """Requires the user's terms to follow the program's density, as its factors or as its full conditionals."""
        perturbed = self._perturbed
        if perturbed.positions is None:
            return
        whole = perturbed.log_density(self.counted, perturbed.values[self.counted])
        are_factors = are_conditionals = True
        for term in self._some(self.counted):
            if changed := perturbed.changed(term, self.counted):
                real = perturbed.log_density(np.array([term]), changed[0]) - whole
                are_factors &= _differ_by_a_constant(real, changed[1].sum(axis=1))
                are_conditionals &= _differ_by_a_constant(real, changed[1][:, term])
        holds = self._has_the_models_total() if are_factors else are_conditionals
        if not holds:
            raise NotApplicable(
                f"`{self.outcome.own_log_lik}` is not the likelihood that the model block adds to the target. "
                "Give it the same terms, with the same weights and truncation."
            )

    def _has_the_models_total(self) -> bool:
        # A normaliser does not change with the outcome, so its absence shows only in the total.
        perturbed, layout = self._perturbed, self._perturbed.reader.layout
        output = perturbed.runner.run(perturbed.draws, walks=1, sums=1, terms=layout.terms)
        stated, own = (
            output.total(Total.POINTWISE) + output.total(Total.LUMP),
            perturbed.unchanged[:, self.counted].sum(axis=1),
        )
        if len(layout.outcomes) > 1 or not stated.any():
            return True
        # Statements that could be prior or likelihood are added up with those that are given.
        return any(_differ_by_a_constant(total, own) for total in (stated, stated + output.total(Total.GIVEN)))

    def _require_normalised(self, terms: Ints, has_others: bool) -> Flags:
        perturbed = self._perturbed
        if perturbed.positions is None or perturbed.positions.ndim > 1:
            self._require_normalised_rows(terms)
            return np.ones(len(terms), bool)
        is_event = np.zeros(len(terms), bool)
        if self._is_continuous:
            is_event = normalisation.tails(perturbed.of(terms), perturbed.values[terms], self._edges)
            # A density that lacks its constant can look like a tail, but then they all do.
            is_event &= has_others or not is_event.all()
        rest = np.flatnonzero(~is_event)
        if not len(rest):
            return is_event
        together = self._masses(terms[rest], is_thorough=False)
        if self._is_continuous and not together.is_one.any() and (together.total < 1).all():
            together = self._with_a_choice(terms[rest]) or together
        is_event[rest] = together.is_probability
        if together.is_one.all():
            return is_event
        # Moving all at once misleads if they feed each other, or if Stan refuses a value for one of them.
        doubtful = rest[~together.is_one]
        worst = rest[np.where(together.is_one, -1, np.nan_to_num(np.abs(together.total - 1))).argmax()]
        piled = [
            each for each in (perturbed.values[terms].argmin(), perturbed.values[terms].argmax()) if self._is_continuous
        ]
        for each in dict.fromkeys([worst, *self._some(doubtful), *np.intersect1d(piled, doubtful).astype(int)]):
            alone = self._masses(terms[[each]], is_thorough=True)
            if not alone.is_one.all():
                raise NotApplicable(self._not_normalised(int(terms[each]), alone.total[0]))
            is_same = perturbed.values[terms] == perturbed.values[terms[each]] if self._is_continuous else slice(None)
            is_event[is_same] |= alone.is_probability[0]
        return is_event

    def _require_normalised_rows(self, terms: Ints) -> None:
        perturbed, totals = self._perturbed, None
        if perturbed.positions is not None and perturbed.is_whole:
            found, totals = summing_to_one(perturbed.of(terms), perturbed.values[terms], perturbed.levels)
            if found:
                self.is_given_start = found.is_given_start
                return
        if totals is not None:
            worst = np.abs(totals - 1).argmax()
            raise NotApplicable(self._not_normalised(int(terms[worst]), totals[worst]))
        raise NotApplicable(
            f"{self._terms_name} cannot be shown to be normalised, since they are not each about one value of a data "
            "variable, or about a row of codes with few likely patterns. Use Stan's own densities, with weights that "
            "add up to 1."
        )

    def _with_a_choice(self, terms: Ints) -> Masses | None:
        perturbed, data = self._perturbed, self.fit.data
        shape, one = np.shape(data[self.outcome.variable or ""]), terms[:1]
        for each in self.fit.program.data:
            is_code = each.base == "int" and np.shape(data[each.name]) == shape
            if not is_code or not 1 < (codes := len(np.unique(data[each.name]))) <= _MOST_CHOICES:
                continue
            values = perturbed.values[one]
            if np.allclose(perturbed.summed_over(each.name, one)(values), perturbed.of(one)(values) + np.log(codes)):
                continue
            self.choice = each.name
            if self._masses(one, is_thorough=False).is_one.all():
                return self._masses(terms, is_thorough=False)
        self.choice = None
        return None

    @cached_property
    def _edges(self) -> list[float]:
        """Returns the declared bounds, and the data's single numbers, one of which may be a limit of truncation.

        One that was copied from a single observation is no limit for the others.
        """
        fit = self.fit
        written = [
            end for each in fit.program.data if each.name == self.outcome.variable for end in (each.lower, each.upper)
        ]
        ends = [fit.declared_bound(end, np.nan) for end in written]
        declared = [float(end) for end in ends if not end.ndim and np.isfinite(end)]
        singles = [fit.data[each.name] for each in fit.program.data if each.base == "real" and not each.sizes]
        values = self._perturbed.values[self.counted]
        singles = [
            each for each in singles if (values == each).sum() != 1 or double_use.is_chosen(fit, self.outcome, each)
        ]
        return [
            *self._perturbed.reader.layout.bounds.get(self.outcome.name, declared),
            *singles,
            *self.outcome.written_limits,
        ]

    def _masses(self, terms: Ints, is_thorough: bool) -> Masses:
        perturbed = self._perturbed
        at = perturbed.summed_over(self.choice, terms) if self.choice else perturbed.of(terms)
        values, sample = perturbed.values[terms], perturbed.values[self.counted]
        if perturbed.is_whole:
            return normalisation.of_counts(at, values, sample, is_thorough)
        found = normalisation.of_densities(at, values, sample, self._edges, is_thorough)
        if not found.is_one.all() and (sample == sample.round()).all():
            counted = normalisation.of_counts(at, values, sample, is_thorough)
            return counted if counted.is_one.all() else found
        return found

    @property
    def _terms_name(self) -> str:
        return "Its terms" if self.factors else f"The terms of `{self.outcome.own_log_lik}`"

    def _not_normalised(self, term: int, total: float) -> str:
        statements = int(self._statements[self.counted == term][0])
        if any(factor.weighted for factor in self.factors):
            return f"{self._terms_name} are weighted or tempered, and an elpd counts each observation once."
        if statements > 1 and all(factor.known_normalised for factor in self.factors):
            cause = f"The program counts that observation {statements:,} times."
        else:
            cause = (
                "Look for a constant, Jacobian or truncation that is left out, a weight, or a use of the observation "
                "in its own prediction."
            )
        amount = f"{total:.4g}" if total < 1e4 else "far more"
        return (
            f"{self._terms_name} are not normalised: over all the values that {self.place(term)} could have had, its "
            f"likelihood adds up to {amount}, not 1. {cause}"
        )


def _chance_of_a_copy(values: Floats) -> float:
    """Returns the chance that another outcome, with the same shares of each value, equals this one in every row."""
    counts = np.unique(np.nan_to_num(values), axis=0, return_counts=True)[1]
    return float(np.square(counts / len(values)).sum() ** len(values))


def _differ_by_a_constant(first: Floats, second: Floats) -> bool:
    # The margin leaves room for the tolerance of a solver.
    return bool(np.ptp(first - second) <= 1e-4 + 0.01 * np.ptp(second))
