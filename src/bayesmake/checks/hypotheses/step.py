"""Weighs each hypothesis over the draws of the estimates and effects that it names."""

import math

import pandas as pd
import xarray

from bayesmake.base.draws import Floats
from bayesmake.checks import effects
from bayesmake.checks.effects.result import Effects
from bayesmake.checks.hypotheses import TABLE, HypothesisInputs
from bayesmake.checks.hypotheses.arithmetic import Hypotheses, bare, blaming, names_used, require_known, weighed
from bayesmake.report.tables import write_csv
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.job import Job
from bayesmake.steps.names import reported

COLUMNS = ["name", "expression", "probability", "mcse", "mean", "lower", "upper"]


def run(job: Job[HypothesisInputs]) -> None:
    fit = StoredFit(job)
    found = Effects() if job.settings.effects == {} else Effects.load(job.fit / effects.CHECK.details)
    names = reported(fit.draws, fit.program, fit.labels)
    estimates = {bare(names[column]): at for at, column in enumerate(fit.draws.columns) if column in names}
    of_effects: dict[str, Floats] = {}
    if found.effects:
        stored = xarray.load_dataarray(job.fit / effects.DRAWS)
        of_effects = dict(
            zip(map(bare, stored["effect"].values), stored.values.reshape(found.draws, -1).T, strict=True)
        )
    stems = {name.partition("[")[0] for name in estimates | of_effects}
    result = Hypotheses(hypotheses=[], refusals=[])
    for name, expression in job.settings.hypotheses.items():
        with blaming(name, expression):
            used = names_used(expression, estimates)
            if found.refusals and (unknown := [each for each in used if each.partition("[")[0] not in stems]):
                why = f"there is no `{unknown[0]}`. {found.refusals[0]}"
                result.refusals.append(f"The hypothesis `{name}` is not weighed, since {why}")
                continue
            if ratios := [
                each for each in used if each not in of_effects and each.replace(".ratio", "", 1) in of_effects
            ]:
                why = f"there is no `{ratios[0]}`: a ratio needs an expected outcome that is always positive."
                result.refusals.append(f"The hypothesis `{name}` is not weighed, since {why}")
                continue
            require_known(used, estimates, of_effects, found.were_asked_for)
            result.estimates_meant += [each for each in used if each in estimates and each in of_effects]
            # Effects are found for some of the draws, and the estimates beside them must be of the same ones.
            draws = fit.draws if set(used) <= estimates.keys() else fit.draws.thinned(found.draws)
            values = {
                each: draws.pooled[:, estimates[each]] if each in estimates else of_effects[each] for each in used
            }
            hypothesis = weighed(name, expression, values, len(draws.values), job.settings.interval)
        if math.isnan(hypothesis.probability):
            result.refusals.append(f"The hypothesis `{name}` is not weighed, since it is undefined in some draws.")
        else:
            result.hypotheses.append(hypothesis)
    write_csv(pd.DataFrame([each.model_dump() for each in result.hypotheses], columns=COLUMNS), job.output(TABLE))
    job.save_details(result)
