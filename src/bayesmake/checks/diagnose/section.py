"""Shows the verdict on a fit's draws, its reasons, and the attempts that led to it."""

from bayesmake.base.wording import MISSING, count, listed
from bayesmake.checks.diagnose.evidence import Diagnosis
from bayesmake.checks.diagnose.figures import cloud_figure, rank_figure, trace_figure
from bayesmake.engine import convergence
from bayesmake.engine.verdicts import Attempt, Finding, Kind
from bayesmake.report.blocks import Block, Bullets, Fold, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import fixed, plain_number

METRICS = {"diag_e": "diagonal", "dense_e": "dense", "unit_e": "unit", None: MISSING}
_PROBLEM_NAMES: dict[Kind, str] = {
    "r_hat": "R-hat",
    "ess_bulk": "ESS",
    "ess_tail": "ESS",
    "treedepth": "tree depth",
    "e_bfmi": "E-BFMI",
    "not_finite": "undefined draws",
    "one_chain": "having one chain",
    "frozen": "a frozen chain",
    "stranded": "a stranded chain",
    "funnel": "a funnel",
    "modes": "separate modes",
    "improper": "an improper posterior",
    "unvisited": "a region left unvisited",
    "unidentified": "unidentified parameters",
}


def section(result: Diagnosis, canvas: Canvas) -> Section:
    diagnostics = result.diagnostics
    of_draws = [finding for finding in diagnostics.findings if finding.severity != "note"]
    notes = [finding for finding in diagnostics.findings if finding.severity == "note"]
    # The first finding is the cause, where one is known. The rest would repeat it on the first screen.
    attention = [f"{finding.message} {finding.advice}" for finding in (*of_draws[:1], *notes)]
    attempts = None if result.simulated else _attempts(diagnostics.attempts)
    is_eventful = diagnostics.verdict != "pass" or len(diagnostics.attempts) > 1
    folded = [table for table in (None if is_eventful else attempts, _mixing(result)) if table]
    blocks: list[Block | None] = [
        _further(of_draws),
        trace_figure(result, canvas),
        rank_figure(result, canvas),
        cloud_figure(result, canvas),
        attempts if is_eventful else None,
        Fold(title="Diagnostics in detail", blocks=list(folded)) if folded else None,
    ]
    return Section(lead=_lead(result), attention=attention, blocks=blocks)


def _lead(result: Diagnosis) -> list[str]:
    diagnostics = result.diagnostics
    plan, worst = diagnostics.attempts[-1].settings, diagnostics.statistics
    if result.simulated:
        return [f"The program has no parameters, so it was simulated {count(plan.chains * plan.draws)} times."]
    opening = {
        "pass": "The fit passes: the draws can be used.",
        "warn": "The fit has a warning: use its estimates with care.",
        "fail": "The fit fails: do not use its estimates.",
    }
    diverged = f"{count(worst.divergences)} diverged" if worst.divergences else "none diverged"
    chains = "one chain" if plan.chains == 1 else f"each of {plan.chains} chains"
    lead = [opening[diagnostics.verdict], f"Of {count(plan.draws, 'draw')} in {chains}, {diverged}."]
    if worst.r_hat is not None and worst.ess_bulk is not None:
        tail = "" if worst.ess_tail is None else f" and {count(worst.ess_tail)} in the tails"
        lead.append(
            f"Over all variables and the log density, R-hat is at most {fixed(worst.r_hat, 3)}, and the effective "
            f"sample size (ESS) is at least {count(worst.ess_bulk)} in the bulk{tail}."
        )
    if worst.excused:
        lead.append(
            f"An R-hat from {convergence.R_HAT_WARNS} to {convergence.CHANCE_R_HAT} in {count(worst.excused)} of so "
            "many scalars is within what chance gives."
        )
    if len(diagnostics.attempts) > 1:
        lead.append(f"Sampling took {len(diagnostics.attempts)} attempts.")
    return lead


def _further(findings: list[Finding]) -> Bullets | None:
    """Lists the findings after the first, each with its advice unless that has been given."""
    items = []
    for number, finding in enumerate(findings[1:], 1):
        is_said = any(finding.advice.endswith(earlier.advice) for earlier in findings[:number])
        if finding.kind == "ess_tail" and findings[number - 1].kind == "ess_bulk":
            items.append(f"The same holds for the ends of intervals of {listed(finding.variables, 3, code=True)}.")
        else:
            items.append(finding.message if is_said else f"{finding.message} {finding.advice}")
    return Bullets(items=items) if items else None


def _attempts(attempts: list[Attempt]) -> Table:
    rows, reasons = [], []
    for number, attempt in enumerate(attempts, 1):
        plan, worst = attempt.settings, attempt.statistics
        warmup = "continued" if attempt.continued else count(plan.warmup)
        settings = [METRICS[plan.metric], plain_number(plan.adapt_delta), warmup, count(plan.draws)]
        statistics = [fixed(worst.r_hat, 3), ess_text(worst.ess_bulk), count(worst.divergences)]
        rows.append([str(number), *settings, *statistics, attempt.verdict])
        if missed := list(dict.fromkeys(_PROBLEM_NAMES.get(each.kind, each.kind) for each in attempt.problems)):
            reasons.append(f"Attempt {number} missed on {listed(missed, 9)}.")
        elif number < len(attempts):
            reasons.append(f"Attempt {number} passed, and was lengthened for more effective draws.")
    last = attempts[-1]
    energy = "" if last.statistics.e_bfmi is None else f", and E-BFMI was at least {fixed(last.statistics.e_bfmi, 2)}"
    ending = (
        f"In the last, {count(last.statistics.treedepth_hits, 'draw')} hit the tree depth limit of "
        f"{last.settings.max_treedepth}{energy}. Warm-up and draws are per chain; R-hat and ESS are the worst."
    )
    return Table(
        name="attempts",
        caption="Attempts at sampling. The stored draws are those of the last.",
        columns=["Attempt", "Metric", "`adapt_delta`", "Warm-up", "Draws", "R-hat", "Bulk ESS", "Divergent", "Verdict"],
        rows=rows,
        note=" ".join([*reasons, ending]),
    )


def ess_text(size: float | None) -> str:
    return MISSING if size is None else count(size)


def _mixing(result: Diagnosis) -> Table | None:
    if not result.rows:
        return None
    needed = convergence.ESS_PER_CHAIN_WARNS * result.diagnostics.attempts[-1].settings.chains
    left_out = f" All {count(result.varying)} are in `summary.csv`." if result.varying > len(result.rows) else ""
    constants = f" Constants, of which there are {count(result.constant)}, are not judged." if result.constant else ""
    return Table(
        name="mixing",
        caption="The scalars that mix worst." if left_out else "Mixing of each scalar, worst first.",
        columns=["Variable", "R-hat", "Bulk ESS", "Tail ESS"],
        rows=[
            [f"`{row.name}`", fixed(row.r_hat, 3), ess_text(row.ess_bulk), ess_text(row.ess_tail)]
            for row in result.rows
        ],
        flagged=[
            number
            for number, row in enumerate(result.rows)
            if row.r_hat >= convergence.R_HAT_WARNS or row.ess_bulk < needed or row.ess_tail < needed
        ],
        note=f"R-hat should be below {convergence.R_HAT_WARNS}, and each ESS above {needed}.{left_out}{constants}",
    )
