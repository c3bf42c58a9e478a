"""Checks, at posterior draws, that what was derived adds up to the program's own log density."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesmake.base.draws import Draws, Floats
from bayesmake.base.result import Result
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.forward import settles
from bayesmake.engine.perturbed import PerturbedOutcome
from bayesmake.engine.pointwise import PointwiseReader
from bayesmake.engine.runs import ProgramRunner
from bayesmake.engine.search import search_for
from bayesmake.program.description import Outcome
from bayesmake.program.protocol import Likelihood, Total

_DRAWS = 12
_SOLVER_ERROR = 0.02
"""A solver may move the log density by this share of its range over the posterior."""
_MOST_CELLS_TO_SETTLE = 1000
_MOST_REPLICATED_CELLS, _FEWEST_REPLICATES, _MOST_REPLICATES = 2_000_000, 100, 500
"""A check that uses replicates also looks at its own, so a rarer failure cannot reach a result."""
_BY_HAND = "Write `y_rep`, `log_lik` and `lprior` in `generated quantities`."


class SelfCheck(Result):
    outcomes: list[Outcome]
    """The flags of each say what can be trusted."""
    has_log_prior: bool
    findings: list[str] = []


def _differ_by_a_constant(first: Floats, second: Floats, has_solver: bool) -> bool:
    if not np.isfinite(both := np.concatenate([first, second])).all():
        return False
    return bool(
        np.ptp(first - second) <= 1e-7 + 1e-10 * np.abs(both).max() + _SOLVER_ERROR * np.ptp(first) * has_solver
    )


def self_check(runner: ProgramRunner, reader_of: Callable[[], PointwiseReader], draws: Draws) -> SelfCheck:
    program, some = runner.program, draws.thinned(_DRAWS)
    try:
        reader = reader_of()
        layout = reader.layout
        output = runner.run(some, walks=1, sums=1, terms=layout.terms)
        whole, prior = runner.log_density(some), runner.log_density(some, likelihood=Likelihood.NONE)
    except StanError as refusal:
        finding = f"Nothing that was derived could be checked, so it is left out. Stan said: {refusal}"
        return SelfCheck(outcomes=[], has_log_prior=False, findings=[finding])
    totals = output["totals"]
    likelihood = totals[:, Total.POINTWISE] + totals[:, Total.LUMP]
    log_prior = totals[:, [Total.TOP_PRIOR, Total.GROUP_PRIOR, Total.GIVEN]].sum(axis=1)
    is_steady = (totals[:, Total.TERMS] == layout.terms).all() and np.ptp(totals[:, Total.ORDER]) == 0
    holds = (
        _differ_by_a_constant(whole, prior + likelihood, program.has_solver)
        and not layout.complaints
        and bool(is_steady)
    )
    prior_holds = not program.no_prior and holds and _differ_by_a_constant(prior, log_prior, program.has_solver)
    findings: list[str] = []
    outcomes = [_with_usable_replicate(name, reader, draws, findings) for name in layout.outcomes]
    outcomes = [_with_usable_log_lik(outcome, reader, findings) for outcome in outcomes]
    if holds:
        outcomes = [_tried_at_other_values(outcome, reader, some, findings) for outcome in outcomes]
    if not holds:
        said = "".join(f" Stan said: {text}" for text in (layout.complaints or output.generated.complaints)[:1])
        findings.append(
            "The derived log-likelihood does not add up to the program's own log density at every draw, so it is left "
            f"out, with the derived replicates and log prior.{said} {_BY_HAND}"
        )
        outcomes = [_without_derived(outcome) for outcome in outcomes]
    elif not prior_holds and not program.no_prior:
        findings.append("The derived log prior is not the program's own, so it is left out. Write `lprior` by hand.")
    if holds and _is_circular(reader, some):
        findings.append(
            "The observations depend on each other in a circle, so the terms of the likelihood are not their "
            f"distributions. Derived replicates and pointwise terms are left out. {_BY_HAND}"
        )
        outcomes = [_without_derived(outcome) if outcome.conditions_on else outcome for outcome in outcomes]
    has_log_prior = program.own_log_prior is not None or prior_holds
    return SelfCheck(outcomes=outcomes, has_log_prior=has_log_prior, findings=findings)


def _without_derived(outcome: Outcome) -> Outcome:
    return outcome.made_of([]).model_copy(update={"distributions": outcome.distributions})


def _is_circular(reader: PointwiseReader, draws: Draws) -> bool:
    layout = reader.layout
    if layout.runner.program.feeds_back and layout.cells <= _MOST_CELLS_TO_SETTLE:
        return not settles(layout, draws, layout.cells + 2)
    return any(
        PerturbedOutcome(layout.runner, reader, name, layout.draw).mutual_pair(np.arange(len(found.values)))
        for name, found in layout.outcomes.items()
        if found.cells is not None and name in found.outcome.conditions_on
    )


def _tried_at_other_values(outcome: Outcome, reader: PointwiseReader, draws: Draws, findings: list[str]) -> Outcome:
    """Only running it shows whether a hand-written likelihood is normalised, and can be drawn from."""
    layout, program = reader.layout, reader.layout.runner.program
    if layout.outcomes[outcome.name].cells is None:
        if outcome.own_replicate or not outcome.may_be_searched:
            return outcome
        search = search_for(PerturbedOutcome(layout.runner, reader, outcome.name, layout.draw))
        if search is None or (search.candidates.widths is not None and np.isnan(search.drawn(draws, 0)).any()):
            return outcome.model_copy(update={"failed_to_draw": True})
        others = [name for name in outcome.conditions_on if name != outcome.name]
        return outcome.model_copy(update={"is_searched": True, "has_replicate": True, "conditions_on": others})
    if not any(factor.probe and factor.outcome == outcome.name for factor in program.factors):
        return outcome
    alone = [each.model_copy(update={"failed_to_draw": each.name != outcome.name}) for each in program.outcomes]
    runner = replace(layout.runner, program=program.model_copy(update={"outcomes": alone}))
    try:
        complaints = runner.run(
            draws, walks=1, replicates=layout.cells, expectations=layout.expectations
        ).generated.complaints
    except StanError as refusal:
        complaints = [str(refusal)]
    if not complaints:
        return outcome
    if not outcome.own_replicate:
        advice = f"Add `{outcome.name}_rep` to `generated quantities`."
        findings.append(f"No replicates of `{outcome.name}` could be derived: {complaints[0].rstrip('. ')}. {advice}")
    flags = {"has_replicate": bool(outcome.own_replicate), "has_expected": bool(outcome.own_expected)}
    return outcome.model_copy(update=flags | {"failed_to_draw": True})


def _with_usable_replicate(name: str, reader: PointwiseReader, draws: Draws, findings: list[str]) -> Outcome:
    """The draws that Stan does not give up on are a selection, so they would misrepresent the model."""
    found = reader.layout.outcomes[name]
    outcome, own, is_derived = found.outcome, found.outcome.own_replicate, found.cells is not None
    if not own:
        return outcome
    unused = "so it is not used as its replicate" + ("; derived replicates are." if is_derived else ".")
    affordable = _MOST_REPLICATED_CELLS // max(found.values.size, 1)
    many = draws.thinned(min(max(affordable, _FEWEST_REPLICATES), _MOST_REPLICATES))
    output = reader.layout.runner.run(many, digits=2, writes=[own])
    if reader.own_replicates(name, output) is None:
        findings.append(f"`{own}` does not have the shape of `{name}`, {unused}")
    elif not output.generated.complaints:
        return outcome
    else:
        lost = np.isnan(output[f"own_{own}"]).all(axis=1).sum()
        findings.append(
            f"Stan gave up on `{own}` in {lost:,} of {many.count:,} draws of `{name}`, {unused} Stan said: "
            f"{output.generated.complaints[0].rstrip('. ')}. Correct that line, or remove a bound that the model does "
            "not keep to."
        )
    return outcome.model_copy(update={"own_replicate": None, "has_replicate": is_derived})


def _with_usable_log_lik(outcome: Outcome, reader: PointwiseReader, findings: list[str]) -> Outcome:
    """A hand-written log-likelihood is a copy of the model block, and copies drift."""
    if not outcome.own_log_lik or reader.uses_own_log_lik(outcome.name) or reader.own_log_lik_agrees(outcome.name):
        return outcome
    findings.append(
        f"`{outcome.own_log_lik}` disagrees with the model block's likelihood of `{outcome.name}`, with its constants "
        "and any Jacobian, so it is not used; derived terms are. Correct it, or remove it."
    )
    return outcome.model_copy(update={"own_log_lik": None})
