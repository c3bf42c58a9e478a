"""Ranks the models of one dataset by their cross-validation."""

import json
import re

import numpy as np
import pandas as pd

from bayesmake.checks import diagnose, loo
from bayesmake.checks.compare import CHECK, CompareInputs
from bayesmake.checks.compare.ranking import Comparison, Contender, OutcomeComparison, Unranked, compare
from bayesmake.checks.compare.section import section
from bayesmake.checks.loo.result import LooResult
from bayesmake.report.canvas import Canvas, file_stem
from bayesmake.report.files import save_sections
from bayesmake.report.tables import read_rows, write_csv
from bayesmake.steps.job import FitStatus, Job

_COLUMNS = ["model", "group", "elpd", "elpd_diff", "se_diff", "weight", "se", "p_loo", "n", "unit", "note"]


def run(job: Job[CompareInputs]) -> None:
    entries, unranked = [], []
    for fit in job.status.fits:
        if reason := _why_unranked(job, fit):
            unranked.append(Unranked(model=fit.model, reason=reason))
        else:
            entries += _entries(job, fit)
    result = compare(job.dataset, entries, unranked)
    taken: set[str] = set()
    for outcome in result.outcomes:
        write_csv(_table(outcome, result), job.output(f"{_stem(outcome.outcome, taken)}.csv"))
    job.save_details(result)
    canvas = Canvas(job.out, enabled=job.settings.detailed, vector=job.settings.report.vector)
    save_sections([section(result, canvas).model_copy(update={"id": CHECK.name, "title": CHECK.title})], job.out)


def _stem(outcome: str, taken: set[str]) -> str:
    # An R name such as `Sepal.Length` is safe as a file's name, so it keeps its dot.
    if re.fullmatch(r"\w[\w.-]{0,59}", outcome) and outcome.casefold() not in taken:
        taken.add(outcome.casefold())
        return outcome
    return file_stem(outcome, taken)


def _why_unranked(job: Job[CompareInputs], fit: FitStatus) -> str:
    if fit.steps[diagnose.CHECK.name].state != "done":
        return "it could not be fitted"
    diagnostics = json.loads((job.results.fit(fit.model, fit.dataset) / diagnose.DIAGNOSTICS).read_bytes())
    if diagnostics["verdict"] == "fail":
        return "its draws failed the convergence checks"
    status = fit.steps[loo.CHECK.name]
    if status.state == "inapplicable":
        return f"it has no elpd. {status.message.rstrip('.')}"
    return "" if status.state == "done" else "cross-validation failed"


def _entries(job: Job[CompareInputs], fit: FitStatus) -> list[Contender]:
    folder = job.results.fit(fit.model, fit.dataset)
    elpd: dict[str, list[float]] = {}
    for row in read_rows(folder / loo.POINTWISE):
        elpd.setdefault(row["outcome"], []).append(float(row["elpd"]))
    result = LooResult.load(folder / loo.CHECK.details)
    return [Contender(fit.model, each, np.array(elpd[each.outcome])) for each in result.outcomes]


def _table(outcome: OutcomeComparison, result: Comparison) -> pd.DataFrame:
    rows = [
        {
            **model.model_dump(),
            **{"group": number, "n": group.n, "unit": group.unit},
            "note": "; ".join(filter(None, [group.apart_because, "" if model.reliable else "high Pareto k"])),
        }
        for number, group in enumerate(outcome.groups, 1)
        for model in group.models
    ]
    rows += [{"model": each.model, "note": f"not ranked: {each.reason}"} for each in result.unranked]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"group": "Int64", "n": "Int64"})
