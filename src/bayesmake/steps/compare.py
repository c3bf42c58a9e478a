"""Ranks the models of one dataset by their cross-validation."""

import json
import re

import numpy as np
import pandas as pd

from bayesmake.checks.compare import Comparison, Entry, OutcomeComparison, Unranked, compare
from bayesmake.checks.loo import POINTWISE_FILE, LooResult
from bayesmake.layout import details
from bayesmake.report.canvas import Canvas, file_stem
from bayesmake.report.files import save_sections
from bayesmake.report.sections.compare import section
from bayesmake.report.tables import read_rows, write_csv
from bayesmake.steps.job import FitStatus, Job

_COLUMNS = ["model", "group", "elpd", "elpd_diff", "se_diff", "weight", "se", "p_loo", "n", "unit", "note"]


def run(job: Job) -> None:
    entries, unranked = [], []
    for fit in job.settings["status"].fits:
        if reason := _why_unranked(job, fit):
            unranked.append(Unranked(model=fit.model, reason=reason))
        else:
            entries += _entries(job, fit)
    result = compare(job.dataset, entries, unranked)
    taken: set[str] = set()
    for outcome in result.outcomes:
        write_csv(_table(outcome, result), job.output(f"{_stem(outcome.outcome, taken)}.csv"))
    job.save_details(result)
    canvas = Canvas(job.out, enabled=job.settings["detailed"], vector=job.settings["report"].vector)
    save_sections([section(result, canvas)], job.out)


def _stem(outcome: str, taken: set[str]) -> str:
    """An R name such as `Sepal.Length` is safe as it is."""
    if re.fullmatch(r"\w[\w.-]{0,59}", outcome) and outcome.casefold() not in taken:
        taken.add(outcome.casefold())
        return outcome
    return file_stem(outcome, taken)


def _why_unranked(job: Job, fit: FitStatus) -> str:
    if fit.steps["diagnose"].state != "done":
        return "it could not be fitted"
    diagnostics = json.loads((job.results.fit(fit.model, fit.dataset) / "diagnostics.json").read_bytes())
    if diagnostics["verdict"] == "fail":
        return "its draws failed the convergence checks"
    status = fit.steps["loo"]
    if status.state == "inapplicable":
        return f"it has no elpd. {status.message.rstrip('.')}"
    return "" if status.state == "done" else "cross-validation failed"


def _entries(job: Job, fit: FitStatus) -> list[Entry]:
    folder = job.results.fit(fit.model, fit.dataset)
    elpd: dict[str, list[float]] = {}
    for row in read_rows(folder / POINTWISE_FILE):
        elpd.setdefault(row["outcome"], []).append(float(row["elpd"]))
    result = LooResult.model_validate_json(details(folder, "loo").read_bytes())
    return [Entry(fit.model, loo, np.array(elpd[loo.outcome])) for loo in result.outcomes]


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
