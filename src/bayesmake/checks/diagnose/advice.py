"""Puts each problem of a fit into plain words, with what to change."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

from bayesmake.base.draws import declared_name
from bayesmake.base.wording import count, listed
from bayesmake.config.sampler import SamplerSettings
from bayesmake.engine import convergence
from bayesmake.engine.geometry import MARKED_RANK
from bayesmake.engine.verdicts import Attempt, Finding, Kind, Problem
from bayesmake.program.description import Program
from bayesmake.program.notes import Slip
from bayesmake.report.numbers import fixed, percent, significant

_CAUSES = ("improper", "modes", "stranded", "funnel", "unidentified", "frozen")
_NON_CENTRED = (
    "write it in non-centred form: declare `vector[J] z;` with `z ~ std_normal();`, and compute "
    "`theta = mu + tau * z` as a transformed parameter"
)


@dataclass(frozen=True)
class FitContext:
    program: Program
    given: SamplerSettings
    attempts: list[Attempt]
    names: Mapping[str, str]
    """This maps each column to its display name."""
    sites: Mapping[str, float]
    """This is the median rank of the divergent draws, in the columns where it is most extreme."""
    complaints: list[str]
    is_formula: bool


def findings(problems: list[Problem], context: FitContext) -> list[Finding]:
    """Words the problems, causes first. Symptoms point to a known cause, and not to settings that cannot help."""
    ordered = sorted(problems, key=lambda problem: get_args(Kind).index(problem.kind))
    has_cause = any(problem.kind in _CAUSES for problem in ordered)
    found: list[Finding] = []
    for problem in ordered:
        words = _Wording(problem, context)
        message, advice = getattr(words, problem.kind)()
        if has_cause and problem.kind in ("divergences", "r_hat", "ess_bulk", "ess_tail", "treedepth", "e_bfmi"):
            advice = f"Mend the cause first. {found[0].advice}"
        severity = "fail" if problem.fails else "warn"
        found.append(
            Finding(kind=problem.kind, severity=severity, variables=words.variables, message=message, advice=advice)
        )
    return found


def slip_finding(slip: Slip) -> Finding:
    return Finding(kind=slip.kind, severity="warn", variables=[], message=slip.located, advice=slip.advice)


def self_check_finding(text: str) -> Finding:
    """Splits a self-check's text into message and advice. If it has several sentences, the last is the advice."""
    message, _, advice = text.rpartition(". ")
    message, advice = (f"{message}.", advice) if message else (text, "Correct it, or remove it to have one derived.")
    return Finding(kind="self_check", severity="note", variables=[], message=message, advice=advice)


class _Wording:
    """Has a method for each kind of problem, which returns what it means and what to change."""

    def __init__(self, problem: Problem, context: FitContext) -> None:
        self.problem, self.context = problem, context
        self.plan = context.attempts[-1].settings
        self.marked = {column: rank for column, rank in context.sites.items() if abs(rank - 0.5) >= MARKED_RANK}
        columns = list(self.marked) if problem.kind == "divergences" else problem.columns
        self.variables = [context.names.get(column, column) for column in columns]
        names = [f"`{name}`" for name in self.variables[: 4 if problem.count <= 4 else 3]]
        others = problem.count - len(names)
        self.named = listed([*names, f"{count(others)} more"] if others > 0 else names)

    def improper(self) -> tuple[str, str]:
        name = declared_name(self.problem.columns[0])
        return (
            f"The posterior seems to be improper: with no proper prior, {self.named} drifted over a range of "
            f"{significant(self.problem.value, 1)}, so the data do not bound it either.",
            f"Give `{name}` a proper prior on a plausible scale, such as `{name} ~ normal(0, 5);`, and see that the "
            "data can identify it: an unused parameter, a redundant one and perfect separation all do this.",
        )

    def modes(self) -> tuple[str, str]:
        return (
            f"The chains settled in different modes of {self.named} (R-hat {fixed(self.problem.value, 2)}). The "
            "posterior has several peaks, and the draws do not show how much weight each one has.",
            "If the modes are mirror images, as with swapped labels or signs, rule out all but one with an `ordered` "
            "vector or a bound. If one is implausible, say so in the priors. More draws will not help.",
        )

    def stranded(self) -> tuple[str, str]:
        chains = self.problem.chains
        return (
            f"Chain{'s' * (len(chains) > 1)} {listed([str(chain) for chain in chains])} never reached the posterior: "
            f"the log density stayed at least {significant(self.problem.value, 2)} below that of another chain.",
            "Declare bounds, or tighten the priors, to keep the parameters away from where the density explodes. Or "
            "give a better start under `sampler.inits`.",
        )

    def unvisited(self) -> tuple[str, str]:
        return (
            f"An earlier attempt spent {percent(self.problem.value)} of its draws at values of {self.named} that the "
            "last attempt never reached, though the density there is as high. The last may have missed another mode, "
            "or the neck of a funnel.",
            "Run more chains, with `sampler: {chains: 8}`, and see whether they agree. If they do not, rule out the "
            "other mode with a bound or a prior.",
        )

    def funnel(self) -> tuple[str, str]:
        seen = "" if "funnel" in self.context.attempts[-1].kinds else " It showed on an earlier attempt."
        return (
            f"The posterior is a funnel: at one end of {self.named}, other parameters are squeezed into a neck that "
            f"the sampler cannot explore, which biases the estimates.{seen}",
            f"Give {self.named} a more informative prior under `priors:`, or drop the term."
            if self.context.is_formula
            else f"If {self.named} is the scale of a hierarchical prior, {_NON_CENTRED}. If it is non-centred already "
            "and every group has much data, use the centred form.",
        )

    def unidentified(self) -> tuple[str, str]:
        return (
            f"The model is not identified: the data fix only a combination of {self.named}. Each one's own estimate "
            "comes from its prior.",
            "Remove one of them, or fix it at a constant, or report only their combination. In a regression, look for "
            "a predictor that repeats another.",
        )

    def not_finite(self) -> tuple[str, str]:
        complaints = "".join(f" Stan said: {complaint}" for complaint in self.context.complaints[:2])
        generated = {declaration.name for declaration in self.context.program.generated}
        place = "generated quantities" if declared_name(self.problem.columns[0]) in generated else "the program"
        return (
            f"Up to {percent(self.problem.value)} of the draws of {self.named} are NaN or infinite.{complaints}",
            "Give the parameter a proper prior, or bounds."
            if self.problem.fails
            else f"In {place}, look for an element that is never assigned, a division by zero, an overflow, or the "
            "`log` or `sqrt` of a negative number. An error in generated quantities makes all of that draw's NaN.",
        )

    def frozen(self) -> tuple[str, str]:
        return (
            f"{self.problem.count} of {count(self.plan.chains, 'chain')} never moved: every draw is the same point.",
            "Look for a density that jumps or rejects most values, and declare such limits as bounds. Put the "
            "parameters on similar scales, leave `sampler.warmup` unset, or give a better start in `sampler.inits`.",
        )

    def divergences(self) -> tuple[str, str]:
        places = [
            f"`{name}` is {'low' if rank < 0.5 else 'high'}"
            for name, rank in zip(self.variables[:2], self.marked.values(), strict=False)
        ]
        where = f" They gather where {' and '.join(places)}." if places and self.problem.count >= 5 else ""
        higher = next((delta for delta in (0.95, 0.99, 0.999) if delta > self.plan.adapt_delta), None)
        setting = f"Set `sampler: {{adapt_delta: {higher}}}` for smaller steps. If they remain, " if higher else ""
        remedy = (
            "use more informative `priors:`, above all for group standard deviations, or fewer group-level terms."
            if self.context.is_formula
            else "change the model: tighten the priors, declare as a bound any limit at which the density stops, and "
            f"if it is hierarchical, {_NON_CENTRED}."
        )
        return (
            f"{count(self.problem.count, 'draw')} ({percent(self.problem.value, 1)}) diverged: the sampler met "
            f"curvature that it could not follow, so the estimates may be biased.{where}",
            setting + remedy if setting else f"Smaller steps did not help, so {remedy}",
        )

    def r_hat(self) -> tuple[str, str]:
        return (
            f"The chains disagree about {self.named}: R-hat is up to {fixed(self.problem.value, 3)}, and should be "
            f"below {convergence.R_HAT_WARNS}.",
            self._mix_better(),
        )

    def ess_bulk(self) -> tuple[str, str]:
        return self._too_few("means and medians", "bulk")

    def ess_tail(self) -> tuple[str, str]:
        return self._too_few("the ends of intervals", "tail")

    def treedepth(self) -> tuple[str, str]:
        return (
            f"{percent(self.problem.value)} of the draws hit the tree depth limit of {self.plan.max_treedepth}: the "
            "posterior is far longer in one direction than in another, and the sampler crosses it slowly.",
            "Centre and scale the predictors, and see that the data identify every parameter. Failing that, set "
            f"`sampler: {{max_treedepth: {min(self.plan.max_treedepth + 2, 20)}}}`.",
        )

    def e_bfmi(self) -> tuple[str, str]:
        return (
            f"E-BFMI is as low as {fixed(self.problem.value, 2)} in {count(self.problem.count, 'chain')}, and should "
            f"be {convergence.E_BFMI_WARNS} or more: the sampler moves too slowly between the peak and the tails.",
            "Use priors with lighter tails."
            + ("" if self.context.is_formula else f" If the model is hierarchical, {_NON_CENTRED}."),
        )

    def one_chain(self) -> tuple[str, str]:
        return (
            "Only one chain was run, so nothing shows whether another start would have led elsewhere.",
            "Set `sampler: {chains: 4}`.",
        )

    def _too_few(self, of_what: str, kind: str) -> tuple[str, str]:
        needed = convergence.ESS_PER_CHAIN_WARNS * self.plan.chains
        return (
            f"There are too few effective draws of {self.named} to estimate {of_what}: {kind} ESS is as low as "
            f"{count(self.problem.value)}, and should be above {count(needed)}.",
            self._mix_better(),
        )

    def _mix_better(self) -> str:
        given, last = self.context.given, self.context.attempts[-1]
        concerned = map(declared_name, self.problem.columns)
        flat = list(dict.fromkeys(name for name in concerned if name in self.context.program.improper))
        priors = f" Give {listed(flat, code=True)} a proper prior." if flat else ""
        if given.warmup is not None and given.warmup < 150:
            return f"Remove `sampler.warmup`: {count(given.warmup, 'iteration')} cannot tune the sampler."
        if last.verdict == "fail" and self.plan.draws >= 500:
            return f"See that the data identify these parameters, and centre and scale the predictors.{priors}"
        more = max(4 * self.plan.draws, 1000)
        return f"Take more draws, with `sampler: {{draws: {more}}}`. Centring the predictors often helps too.{priors}"
