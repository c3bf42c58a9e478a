"""Averages the fit over its rows, with each predictor in turn set to every point of a grid."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from bayesmake.base.draws import Floats, evenly_spaced
from bayesmake.base.errors import NotApplicable
from bayesmake.checks.curves.arithmetic import (
    MOST_CURVES,
    FittedCurves,
    OutcomeCurves,
    Sweep,
    TwoWay,
    curve,
    ribbons,
    sweep,
)
from bayesmake.checks.shared.predictive.averaging import Averager, Averages, NoAverages, Scenario
from bayesmake.checks.shared.predictive.groups import as_numbers
from bayesmake.checks.shared.predictive.panels import point_name
from bayesmake.checks.shared.predictive.row_sample import RowSample
from bayesmake.checks.shared.predictive.rows import Predictor
from bayesmake.checks.shared.predictive.scatter import scatter
from bayesmake.checks.shared.predictive.terms import MOST_COMPONENTS, Terms, replicable
from bayesmake.checks.shared.predictive.types import measures
from bayesmake.engine.cmdstan import StanError
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Evaluating

_CELLS, _ROW_DRAWS, _DRAWS = 15_000, 800_000, (400, 1000)
_REPLICATES = 1000
"""Each point of a curve gets about this many."""
_MOST_PAIRS, _MOST_LINES = 4, 4


def run(job: Job[Evaluating]) -> None:
    predictor = Predictor(job)
    fit = predictor.fit
    outcomes = [outcome for outcome in fit.outcomes if outcome.has_expected or outcome.has_replicate]
    result = FittedCurves(
        outcomes=[], notes=[] if outcomes and outcomes == fit.outcomes else replicable(fit.bound, fit.outcomes)[1]
    )
    for outcome in outcomes:
        try:
            curves = _with_those_that_work(Averager(predictor, outcome))
            result.outcomes += curves.of_each_component()
            result.notes += curves.notes
        except (NotApplicable, StanError) as reason:
            result.notes.append(f"No curve is drawn for `{fit.labels.of_outcome(outcome.name)}`. {reason}")
    if not result.outcomes:
        raise NotApplicable(" ".join(result.notes))
    job.save_details(result)


def _with_those_that_work(averager: Averager) -> "_Curves":
    if not (names := averager.predictors.leaders[:MOST_CURVES]):
        raise NotApplicable("It has no predictor that varies, other than groups and exposures.")
    try:
        return _Curves(averager, names)
    except (NotApplicable, StanError) as reason:
        if isinstance(reason, NoAverages) or len(names) == 1:
            raise
    refusals = {}
    for name in names:
        try:
            _Curves(averager, [name])
        except (NotApplicable, StanError) as reason:
            refusals[name] = f"No curve of `{averager.terms.observed.name}` is drawn along `{name}`. {reason}"
    curves = _Curves(averager, [name for name in names if name not in refusals] or names[:1])
    curves.notes += refusals.values()
    return curves


class _Curves:
    def __init__(self, averager: Averager, names: list[str]) -> None:
        self.averager, self.predictors = averager, averager.predictors
        self.sweeps = {name: sweep(self.predictors, name) for name in names}
        self.lines = {name: self._line(along, {}) for name, along in self.sweeps.items()}
        self.two_way = {pair: self._lines_by(*pair) for pair in list(dict.fromkeys(self._pairs()))[:_MOST_PAIRS]}
        plain = [each for line in self.lines.values() for each in line]
        crossed = [each for lines in self.two_way.values() for line in lines.values() for each in line]
        stacks, rows = averager.stacks(plain + crossed), sum(len(each.rows.terms) for each in plain + crossed)
        draws = averager.predictor.fit.draws.thinned(int(np.clip(_ROW_DRAWS // rows, *_DRAWS)))
        self.averages: dict[Scenario, Averages] = {}
        self.replicates: dict[Scenario, Floats] = {}
        if averager.outcome.has_replicate and averager.terms.observed.is_numeric:
            most = _REPLICATES // min(len(each.rows.terms) for each in plain)
            for stack in (stack for stack in stacks if stack.scenarios):
                self.replicates |= zip(stack.scenarios, stack.replicates(draws, most), strict=True)
        self.notes: list[str] = []
        try:
            self.averages = averager.averages(stacks, draws) if averager.outcome.has_expected else {}
        except NotApplicable as reason:
            if not self.replicates:
                raise
            self.notes.append(f"Only new observations of `{averager.terms.observed.name}` are drawn. {reason}")
        if not (self.averages or self.replicates):
            raise NoAverages("Its probabilities are not derived.")

    def of_each_component(self) -> list[OutcomeCurves]:
        return [self._of(terms) for terms in self.averager.components[:MOST_COMPONENTS]]

    def _line(self, along: Sweep, fixed: dict[str, object]) -> list[Scenario]:
        name = along.axis.name
        fixed = self.predictors.other_dummies(name) | fixed
        everyone, sampler = np.arange(len(self.predictors.table)), self.averager.sampler
        rows = sampler.sample(
            everyone, [name, *fixed], sampler.rows_within(_CELLS // len(self.sweeps), len(along.values))
        )
        return [Scenario(rows, fixed | {name: value}) for value in along.values]

    def _pairs(self) -> Iterator[tuple[str, str]]:
        """Yields the columns of a formula's interactions. The one with more values comes first, and is the axis."""
        regression, dataset = self.predictors.regression, self.predictors.bound.dataset
        for columns in map(dataset.roots, regression.interactions) if regression and dataset else ():
            for pair in combinations([name for name in columns if name in self.sweeps], 2):
                first, second = sorted(pair, key=lambda name: (-len(self.sweeps[name].values), name))
                yield first, second

    def _lines_by(self, name: str, by: str) -> dict[str, list[Scenario]]:
        other = self.sweeps[by]
        chosen = evenly_spaced(len(other.values), _MOST_LINES)
        if other.axis.labels is None and len(other.values) > _MOST_LINES:
            usual = np.nanquantile(as_numbers(self.predictors.table[by]), [0.1, 0.5, 0.9])
            chosen = np.unique(np.abs(np.subtract.outer(usual, other.axis.at)).argmin(axis=1))
        return {point_name(other.axis, at): self._line(self.sweeps[name], {by: other.values.iloc[at]}) for at in chosen}

    def _expected(self, line: list[Scenario], terms: Terms) -> Floats | None:
        """Returns draw × point, or that × category. Counts of successes become shares of the trials."""
        if not self.averages:
            return None
        values = np.stack([self.averages[each].values for each in line], axis=1)
        if terms.observed.support in ("ordinal", "categorical"):
            return values
        return values[..., terms.component or 0] / _mean_trials(terms, line[0].rows)

    def _of(self, terms: Terms) -> OutcomeCurves:
        observed, table, curves = terms.observed, self.predictors.table, []
        for name, line in self.lines.items():
            along, weights, replicates = self.sweeps[name], line[0].rows.weights, None
            if self.replicates:
                replicates = np.stack(
                    [self.replicates[each][..., terms.component or 0].ravel() for each in line], axis=1
                )
                weights = np.resize(weights, len(replicates))
            seen = scatter(observed, name, along.placed(table[name]))
            curves.append(curve(observed, seen, along, replicates, weights, self._expected(line, terms)))
        two_way = []
        for (name, by), lines in self.two_way.items() if self.averages else ():
            measure, along = measures(observed)[0], self.sweeps[name]
            means = {level: self._expected(line, terms) for level, line in lines.items()}
            expected = {level: ribbons(measure.of_expected(each)) for level, each in means.items() if each is not None}
            two_way.append(TwoWay(axis=along.axis, is_discrete=along.is_discrete, by=by, expected=expected))
        return OutcomeCurves(
            name=observed.name,
            support=observed.support,
            curves=curves,
            two_way=two_way,
            rows=len(table),
            rows_averaged=min(line[0].rows.size for line in self.lines.values()),
            counts_successes=observed.trials is not None,
            is_censored=terms.outcome.censored,
            left_out=self.predictors.leaders[MOST_CURVES:],
        )


def _mean_trials(terms: Terms, rows: RowSample) -> float:
    trials = terms.observed.trials
    return 1 if trials is None else float(trials[rows.terms] @ rows.weights) or 1
