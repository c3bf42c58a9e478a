"""Ranks models by their pointwise elpd, where they predict the very same observations."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import arviz_stats
import numpy as np
from arviz_stats.utils import ELPDData
from xarray import DataArray

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.checks.loo.estimates import standard_error
from bayesmake.checks.loo.result import OutcomeLoo

ALIKE_WITHIN = 4.0
CLEAR_BEYOND_SE = 2.0


@dataclass(frozen=True)
class Contender:
    model: str
    loo: OutcomeLoo
    elpd: Floats


class Ranked(Result):
    model: str
    elpd: float
    se: float
    p_loo: float
    elpd_diff: float
    se_diff: float
    weight: float
    standing: Literal["best", "alike", "unclear", "worse"]
    reliable: bool


class Group(Result):
    """Holds models of the same observations, best first."""

    unit: str
    n: int
    models: list[Ranked]
    apart_because: str
    """This says why it is not ranked with the first group."""


class OutcomeComparison(Result):
    outcome: str
    groups: list[Group]


class Unranked(Result):
    model: str
    reason: str


class Comparison(Result):
    dataset: str
    outcomes: list[OutcomeComparison]
    unranked: list[Unranked]


def compare(dataset: str, entries: list[Contender], unranked: list[Unranked]) -> Comparison:
    """Puts the outcomes and groups with the most models first. Ties keep the config's order."""
    by_outcome: dict[str, dict[str, list[Contender]]] = {}
    for entry in entries:
        alike = by_outcome.setdefault(entry.loo.outcome, {})
        alike.setdefault(entry.loo.fingerprint.model_dump_json(), []).append(entry)
    outcomes = []
    for outcome, by_fingerprint in by_outcome.items():
        members = sorted(by_fingerprint.values(), key=len, reverse=True)
        outcomes.append(OutcomeComparison(outcome=outcome, groups=[_group(some, members[0][0]) for some in members]))
    outcomes.sort(key=lambda compared: len(compared.groups[0].models), reverse=True)
    return Comparison(dataset=dataset, outcomes=outcomes, unranked=unranked)


def stacking_weights(elpd: Floats) -> Floats:
    """Returns the mixture of the models that predicts best, from unit × model elpd (Yao and others, 2018)."""
    if elpd.shape[1] == 1:
        return np.ones(1)
    # A shift of each unit leaves the weights as they are, and keeps the density of a large group from underflowing.
    shifted = elpd - elpd.max(axis=1, keepdims=True)
    unused: dict[str, Any] = {"se": 0, "p": 0, "n_samples": 0, "scale": "log", "warning": False, "good_k": None}
    models = {
        str(number): ELPDData(elpd=own.sum(), elpd_i=DataArray(own), n_data_points=len(own), **unused)
        for number, own in enumerate(shifted.T)
    }
    # Its warnings are about the ranking, which is judged here.
    with warnings.catch_warnings(action="ignore"):
        table = arviz_stats.compare(models, method="stacking", round_to="none")
    weights, densities = table.loc[list(models), "weight"].to_numpy().clip(1e-12), np.exp(shifted)
    # Its optimiser can stop short when there are very many units. A step of EM never does harm, and mends that.
    weights = weights * (densities / (densities @ weights)[:, None]).mean(axis=0)
    # The digits beyond these are the optimiser's noise.
    return weights.round(4)


def _group(entries: list[Contender], reference: Contender) -> Group:
    entries = sorted(entries, key=lambda entry: -entry.loo.elpd)
    best = entries[0]
    weights = stacking_weights(np.column_stack([entry.elpd for entry in entries]))
    return Group(
        unit=best.loo.unit,
        n=best.loo.n,
        models=[_ranked(entry, best, weight) for entry, weight in zip(entries, weights, strict=True)],
        apart_because=best.loo.fingerprint.difference(reference.loo.fingerprint),
    )


def _ranked(entry: Contender, best: Contender, weight: float) -> Ranked:
    differences = entry.elpd - best.elpd
    behind, se = -differences.sum(), standard_error(differences)
    beyond_chance = "worse" if behind > CLEAR_BEYOND_SE * se else "unclear"
    return Ranked(
        model=entry.model,
        elpd=entry.loo.elpd,
        se=entry.loo.se,
        p_loo=entry.loo.p_loo,
        elpd_diff=differences.sum(),
        se_diff=se,
        weight=weight,
        standing="best" if entry is best else "alike" if behind < ALIKE_WITHIN else beyond_chance,
        reliable=entry.loo.reliable,
    )
