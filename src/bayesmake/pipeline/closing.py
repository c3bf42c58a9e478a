"""Writes the last lines of a run: each fit's verdict, each failure's cause, and where the report is."""

import json
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable

from bayesmake.checks import diagnose
from bayesmake.page.steps import REPORT
from bayesmake.pipeline.plan import StudyPlan
from bayesmake.pipeline.records import status_of
from bayesmake.pipeline.tasks import task_id

MOST_FIT_LINES = 60


def failures(plan: StudyPlan, ids: Iterable[str]) -> list[str]:
    lines = []
    for id, record in plan.records(ids).items():
        if (status := status_of(record)).state == "failed":
            cause = textwrap.indent(f"{status.message}\nLog: {status.log}", "    ")
            lines.append(f"Failed while {plan.tasks[id].label()}:\n{cause}")
    return lines


def verdict_lines(plan: StudyPlan, out_of_date: set[str]) -> list[str]:
    verdicts = {}
    for fit in plan.fits:
        if (id := task_id(diagnose.CHECK, fit.model, fit.dataset)) not in out_of_date:
            if status_of(plan.current.read(id)).state == "done":
                diagnostics = plan.results.fit(fit.model, fit.dataset) / diagnose.DIAGNOSTICS
                verdict = json.loads(diagnostics.read_bytes())["verdict"]
            else:
                verdict = "error"
            verdicts[f"{fit.model} on {fit.dataset}" if fit.source else fit.model] = verdict
    if len(verdicts) <= MOST_FIT_LINES:
        return [f"  {verdict:<5}  {name}" for name, verdict in verdicts.items()]
    exceptions = [f"  {verdict:<5}  {name}" for name, verdict in verdicts.items() if verdict != "pass"]
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts.values()).most_common())
    return [*exceptions[:MOST_FIT_LINES], f"  {len(verdicts)} fits: {counts}"]


def closing_words(plan: StudyPlan, wanted: Collection[str]) -> str:
    out_of_date = plan.stale.difference(wanted)
    lines = [*failures(plan, wanted)[:MOST_FIT_LINES], *verdict_lines(plan, out_of_date)]
    if task_id(REPORT) not in out_of_date and plan.results.report.exists():
        lines.append(f"Report: {plan.results.report}")
    return "\n".join(lines)
