"""Tests whether a fit to simulated data finds the values that the data were simulated from."""

import numpy as np
from scipy.special import ndtri

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.checks.shared.summary import interval
from bayesmake.config.report import Interval
from bayesmake.engine.verdicts import Verdict

FALSE_ALARM_RATE = 0.01
_FEWEST_FOR_CORRELATION = 8


class Recovered(Result):
    variable: str
    truth: float
    given: bool
    mean: float
    sd: float
    lower: float
    upper: float
    covered: bool
    z: float
    """This is the error of the posterior mean, in posterior sds."""
    missed: bool
    """This tells whether the truth is further out than chance would put any one of this many estimates."""


class RecoveredVariable(Result):
    """Describes a variable with many elements, such as one for each person."""

    name: str
    members: list[int]
    correlation: float
    """It is between the true values and the posterior means."""


class Recovery(Result):
    scalars: list[Recovered]
    families: list[RecoveredVariable]
    interval: Interval
    verdict: Verdict
    """It judges the fit to the simulated data."""
    datasets: int
    violations: list[str]
    """Each dataset that was simulated before the one fitted broke one of these bounds."""
    redrawn: list[str]
    """These parameters were drawn afresh, because their distribution depends on a given value."""
    unexamined: int


def recovered(names: list[str], truth: Floats, given: list[bool], draws: Floats, settings: Interval) -> list[Recovered]:
    """Sets each true value against its column of a draw × scalar array."""
    mean, sd = draws.mean(axis=0), draws.std(axis=0, ddof=1)
    lower, upper = interval(draws, settings)
    z = (mean - truth) / sd
    # The draws' own tails allow for skew; the normal tail reaches where there are too few draws.
    tail = FALSE_ALARM_RATE / (2 * len(names))
    lowest, highest = np.quantile(draws, [tail, 1 - tail], axis=0)
    missed = ((truth < lowest) | (truth > highest)) & (np.abs(z) > -ndtri(tail))
    columns = {
        **{"variable": names, "truth": truth, "given": given, "mean": mean, "sd": sd, "lower": lower, "upper": upper},
        **{"covered": (lower <= truth) & (truth <= upper), "z": z, "missed": missed},
    }
    return [Recovered(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


def families(scalars: list[Recovered]) -> list[RecoveredVariable]:
    by_stem: dict[str, list[int]] = {}
    for number, scalar in enumerate(scalars):
        by_stem.setdefault(scalar.variable.partition("[")[0], []).append(number)
    found = []
    for name, members in by_stem.items():
        truth, mean = np.array([(scalars[number].truth, scalars[number].mean) for number in members]).T
        if len(members) >= _FEWEST_FOR_CORRELATION and np.ptp(truth) > 0:
            found.append(RecoveredVariable(name=name, members=members, correlation=np.corrcoef(truth, mean)[0, 1]))
    return found
