"""Summarises a fit's stored draws, and gives its verdict with the reasons."""

import numpy as np

from bayesmake.checks.diagnose import DIAGNOSTICS, SUMMARY, evidence
from bayesmake.checks.diagnose.advice import FitContext, findings, self_check_finding, slip_finding
from bayesmake.checks.shared.summary import summary
from bayesmake.engine.convergence import judged, was_sampled
from bayesmake.engine.geometry import divergence_sites
from bayesmake.engine.mixing import mixing
from bayesmake.engine.verdicts import Diagnostics, verdict_of
from bayesmake.report.tables import write_csv
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.inspected import load_notes
from bayesmake.steps.job import Job
from bayesmake.steps.names import declarations, display_names, reported
from bayesmake.steps.settings import Summarising

_NOT_OF_MIXING = ("not_finite", "one_chain", "unidentified")


def run(job: Job[Summarising]) -> None:
    stored = StoredFit(job)
    draws, program, record = stored.draws, stored.program, stored.record
    mixed = mixing(draws.values)
    reported_at = draws.numbers_of(reported(draws, program, stored.labels))
    names = display_names(draws, program, stored.labels)
    table = summary(draws.values, mixed, job.settings.interval).iloc[reported_at]
    table.insert(0, "variable", [names[draws.columns[number]] for number in reported_at])
    write_csv(table, job.output(SUMMARY))

    statistics, problems = judged(draws, mixed, program, stored.sampler.max_treedepth)
    problems = [evidence.in_reported_terms(problem, draws, reported_at) for problem in (*problems, *record.lasting)]
    # What a formula samples is hidden, and has its counterparts among the transformed parameters.
    declared = declarations(program) if stored.labels.is_of_formula else [each.name for each in program.parameters]
    parameters = draws.only(set(declared) - set(stored.labels.hidden))
    sites = divergence_sites(parameters) if statistics.divergences else {}
    of_program = load_notes(job.results, job.model)
    explain, slips = of_program.explain, [each for each in of_program.slips if each.spoils_the_fit]
    context = FitContext(
        program=program,
        given=job.settings.sampler,
        attempts=record.attempts,
        names=names,
        sites=sites,
        complaints=[explain(complaint) for complaint in record.complaints],
        is_formula=stored.labels.is_of_formula,
    )
    notes = [self_check_finding(explain(text)) for text in record.self_check.findings]
    diagnostics = Diagnostics(
        verdict="warn" if slips and not problems else verdict_of(problems),
        findings=[*map(slip_finding, slips), *findings(problems, context), *notes],
        statistics=statistics,
        attempts=record.attempts,
    )
    job.output(DIAGNOSTICS).write_text(diagnostics.model_dump_json(indent=2) + "\n", encoding="utf-8")

    worst = evidence.worst_first(mixed, reported_at)
    mixing_problems = [problem for problem in reversed(problems) if problem.kind not in _NOT_OF_MIXING]
    troubled = [column for problem in mixing_problems for column in problem.columns[:2]]
    ranked = list(dict.fromkeys([*troubled, *(draws.columns[number] for number in worst)])) if mixing_problems else []
    diagnosis = evidence.Diagnosis(
        diagnostics=diagnostics,
        simulated=not was_sampled(draws),
        varying=len(worst),
        constant=int((np.isnan(mixed.r_hat) & mixed.finite)[reported_at].sum()),
        rows=[
            evidence.MixingRow(
                name=names[draws.columns[number]],
                r_hat=mixed.r_hat[number],
                ess_bulk=mixed.ess_bulk[number],
                ess_tail=mixed.ess_tail[number],
            )
            for number in worst[: evidence.MOST_ROWS]
        ],
        iterations=evidence.trace_iterations(draws),
        traces=[
            evidence.trace(draws, column, names[column])
            for column in evidence.to_trace(draws, reported_at, worst, troubled)
        ],
        ranks=[
            evidence.rank_counts(draws, column, names.get(column, column)) for column in ranked[: evidence.MOST_RANKED]
        ],
        clouds=evidence.clouds(parameters, problems, list(sites), names),
    )
    job.save_details(diagnosis)
