"""Refits a model without the units whose Pareto k is too high."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import logsumexp
from scipy.stats import rankdata, zscore

from bayesmake.base.cores import in_parallel
from bayesmake.base.draws import Draws, Floats
from bayesmake.base.errors import NotApplicable
from bayesmake.checks.loo.estimates import UnitEstimates, bridged, relative_variance
from bayesmake.checks.loo.outcomes import ValidatedOutcome
from bayesmake.checks.loo.result import Estimator
from bayesmake.checks.loo.terms import LogLikReader
from bayesmake.checks.loo.units import Positions, Units
from bayesmake.checks.shared.moment_matching import matched
from bayesmake.engine.cmdstan import Instance, StanError
from bayesmake.engine.fitting import refit
from bayesmake.engine.mixing import mixing
from bayesmake.engine.observations import Flags
from bayesmake.steps.fit import StoredFit

_CHAINS, _DRAWS = 2, 2000
_LARGEST_R_HAT = 1.1
_LARGEST_VARIANCE, _USELESS_VARIANCE = 0.01, 0.5
_SATURATED_SHARE = 0.75
_MOVED_DRAWS, _MOST_MOVED_CELLS = 1000, 50_000_000
_NARROWED, _LINKED, _WIDENING = 0.7, 0.2, 1.5


@dataclass
class Repair:
    methods: list[Estimator]
    threshold: float
    """A unit needed a refit if its Pareto k is above this."""
    refits: int = 0
    obstacles: list[str] = field(default_factory=list)


def folds(estimates: UnitEstimates, threshold: float, refits: int, own_parameters: Flags | bool) -> list[Positions]:
    """Returns the units that each refit leaves out: one if the high Pareto k are few, and a share if they are many.

    Units whose importance sampling is sound stay in every refit, which keeps the folds close to leaving out one.
    Where each has a parameter of its own, it is sound for none: it flatters even where k is low. Dealing the units out
    in rounds spreads each group of a sorted file over the folds. Each round is shuffled, or a file that repeats its
    subjects in order could lose all rows of a subject to one fold.
    """
    doubtful = np.flatnonzero((estimates.pareto_k > threshold) | own_parameters)
    if len(doubtful) > refits == 1:
        return []
    if len(doubtful) <= refits or not refits:
        return list(doubtful[:refits, None])
    rounds = np.tile(np.arange(refits), (-(-len(doubtful) // refits), 1))
    dealt = np.random.default_rng(0).permuted(rounds, axis=1).ravel()[: len(doubtful)]
    return [doubtful[dealt == fold] for fold in range(refits)]


@dataclass(frozen=True)
class Refitter:
    fit: StoredFit
    terms: LogLikReader
    validated: ValidatedOutcome
    draws: Draws
    log_lik: Floats
    """It is draw × unit, at those draws of the fit."""

    def repair(self, estimates: UnitEstimates, threshold: float, allowed: int) -> Repair:
        """Refits without the doubtful units, and puts what the refits find into the estimates."""
        validated = self.validated
        repair = Repair(["psis"] * len(validated.units), threshold)
        is_flattered = validated.has_gaps | (bool(validated.own_parameters) or self._is_saturated(estimates))
        planned = folds(estimates, threshold, allowed, is_flattered)
        if self.fit.verdict == "fail":
            repair.obstacles.append("refits would be of no use, as the fit itself did not converge")
        elif not validated.can_hold_out:
            repair.obstacles.append(f"no refit can leave out an element of `{validated.outcome.own_log_lik}`")
        elif not planned:
            repair.obstacles.append(f"`loo.refits` is {allowed}")
        if not repair.obstacles:
            self._refit(planned, estimates, repair)
        if (is_flattered & np.equal(repair.methods, "psis")).any():
            raise NotApplicable(
                "With a parameter for each unit that is left out, importance sampling flatters the model, so only "
                f"refits can give its elpd, and {repair.obstacles[0]}."
            )
        return repair

    def _is_saturated(self, estimates: UnitEstimates) -> bool:
        """Tells whether most units have a parameter to themselves, as in a random walk or with groups of one."""
        units = len(estimates.elpd)
        largest = max(grid.size for grid in self._parameters.positions.values())
        return bool(largest >= _SATURATED_SHARE * units and (estimates.in_sample - estimates.elpd).sum() > units / 10)

    @cached_property
    def _parameters(self) -> Draws:
        return self.draws.only(self.fit.program.parameter_names)

    @cached_property
    def _bounds(self) -> Floats:
        """Returns parameter × (lower, upper), with NaN for a bound that cannot be worked out from the data."""
        fit, positions = self.fit, self._parameters.positions
        bounds = np.full((len(self._parameters.columns), 2), np.nan)
        for each in fit.program.parameters:
            if each.is_elementwise and each.name in positions:
                bounds[positions[each.name], 0] = fit.declared_bound(each.lower, -np.inf)
                bounds[positions[each.name], 1] = fit.declared_bound(each.upper, np.inf)
        return bounds

    def _refit(self, planned: list[Positions], estimates: UnitEstimates, repair: Repair) -> None:
        def attempt(number: int) -> str:
            self.fit.job.progress(f"refit {number + 1} of {len(planned)}")
            fold = planned[number]
            try:
                estimates.elpd[fold], variance = self._without(fold)
            except (StanError, NotApplicable) as reason:
                return f"a refit failed ({str(reason).splitlines()[0].rstrip('.')})"
            estimates.variance[fold] = variance / len(fold)
            for unit in fold:
                repair.methods[unit] = "refit" if len(fold) == 1 else "k-fold"
            return ""

        repair.obstacles = list(filter(None, in_parallel(attempt, range(len(planned)))))
        repair.refits = len(planned)

    def _without(self, fold: Positions) -> tuple[Floats, float]:
        """Returns the elpd of the fold's units in a fit without them, and the Monte Carlo variance of their total."""
        fit, units = self.fit, self.validated.units.only(fold)
        held_out = np.zeros(self.validated.terms, dtype=bool)
        held_out[units.terms] = True
        instance = fit.model.instance(held_out={self.validated.outcome.name: held_out})
        settings = fit.sampler.model_copy(update={"chains": _CHAINS, "save_warmup": False})
        draws = refit(instance, settings, fit.program).thinned(min(_DRAWS, 2 * self.draws.count))
        (log_lik,) = self.terms.log_liks(draws, [(self.validated, units)])
        watched = np.dstack([draws.stats["lp__"], log_lik.sum(axis=1).reshape(_CHAINS, -1)])
        if np.isnan(log_lik).any() or (mixing(watched).r_hat > _LARGEST_R_HAT).any():
            raise NotApplicable("it did not converge")
        without = draws.pooled[:, draws.numbers_of(self._parameters.columns)]
        found = [bridged(log_lik, self.log_lik[:, fold], _CHAINS)]
        if len(fold) == 1 and found[0][1] > _LARGEST_VARIANCE:
            # The program may reject draws that have been moved.
            with suppress(StanError):
                found.append(self._across_a_gap(instance, units, without, self.log_lik[:, fold[0]]))
        best = min(found, key=lambda estimate: estimate[1])
        return best if len(fold) == 1 else self._sharpened(instance, fold, without, log_lik, *best)

    def _sharpened(
        self, instance: Instance, fold: Positions, without: Floats, log_lik: Floats, elpd: Floats, variance: float
    ) -> tuple[Floats, float]:
        """Improves the elpd of units that pin down their own parameter, by moving the refit's draws to suit each."""
        layout, errors = self._parameters, relative_variance(log_lik)
        step = max(len(log_lik) // _MOVED_DRAWS, 1)
        without, with_all = without[::step], layout.pooled
        narrowed = np.flatnonzero(with_all.std(axis=0) < _NARROWED * without.std(axis=0))
        worst = np.argsort(-errors)[: (errors > _LARGEST_VARIANCE).sum()]
        if not (len(narrowed) and len(worst)):
            return elpd, variance
        before = instance.log_density(Draws(layout.columns, without[None]))[0]
        distances = np.abs(without[:, narrowed] - with_all[:, narrowed].mean(axis=0))
        nearness = zscore(rankdata(-distances, axis=0))
        for unit in worst[: _MOST_MOVED_CELLS // (len(without) * (len(layout.columns) + self.terms.count))]:
            links = zscore(rankdata(log_lik[::step, unit])) @ nearness / len(without)
            own, moved = narrowed[links >= min(links.max(), _LINKED)], without.copy()
            moved[:, own], stretch = matched(without[:, own], with_all[:, own], self._bounds[own], _WIDENING)
            points = Draws(layout.columns, moved[None])
            with suppress(StanError):
                (terms,) = self.terms.log_liks(points, [(self.validated, self.validated.units.only(fold[[unit]]))])
                weighted = terms + (instance.log_density(points)[0] + stretch - before)[:, None]
                if (error := relative_variance(weighted)[0]) < errors[unit]:
                    variance = max(variance - errors[unit], 0) + error
                    elpd[unit], errors[unit] = logsumexp(weighted) - np.log(len(weighted)), error
        if errors.max() > _USELESS_VARIANCE and self.validated.own_parameters:
            raise NotApplicable("its draws hardly reach the values that were left out")
        return elpd, variance

    def _across_a_gap(self, instance: Instance, unit: Units, without: Floats, log_lik: Floats) -> tuple[Floats, float]:
        """Bridges to the posterior without a gross outlier, which lies far off, by moving each set of draws across."""
        layout, with_all = self._parameters, self._parameters.pooled
        onward, stretch = matched(without, with_all, self._bounds)
        back, shrink = matched(with_all, without, self._bounds)

        def rest(points: Floats) -> Floats:
            return instance.log_density(Draws(layout.columns, points[None]))[0]

        (onward_log_lik,) = self.terms.log_liks(Draws(layout.columns, onward[None]), [(self.validated, unit)])
        from_refit = rest(onward) + onward_log_lik[:, 0] + stretch - rest(without)
        from_fit = rest(with_all) + log_lik - shrink - rest(back)
        if not np.isfinite([*from_refit, *from_fit]).all():
            raise StanError("The density is not finite at a moved draw.")
        return bridged(from_refit[:, None], from_fit[:, None], _CHAINS)
