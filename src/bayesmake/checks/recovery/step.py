"""Simulates one dataset from known parameters, and fits it."""

import numpy as np
import pandas as pd

from bayesmake.base.draws import Draws
from bayesmake.base.errors import NotApplicable
from bayesmake.checks.recovery import TABLE, RecoveryInputs
from bayesmake.checks.recovery.arithmetic import Recovery, families, recovered
from bayesmake.checks.recovery.truth import truth_for
from bayesmake.checks.shared.selection import select
from bayesmake.checks.shared.simulation import MOST_DATASETS, completed, require_simulation, simulate_dataset
from bayesmake.engine import fitting
from bayesmake.engine.mixing import varies
from bayesmake.report.tables import write_csv
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.job import Job

_MOST_SCALARS = 5000


def run(job: Job[RecoveryInputs]) -> None:
    fit = StoredFit(job)
    require_simulation(fit)
    if not (fit.outcomes and all(outcome.has_replicate for outcome in fit.outcomes)):
        raise NotApplicable("The derived simulator could not be shown to agree with the program's own density.")
    truth = truth_for(fit, job.settings.options.truth)
    candidates = Draws(truth.draw.columns, truth.draw.values.repeat(MOST_DATASETS, axis=1))
    simulated = simulate_dataset(fit, candidates, job.settings.seed)
    if simulated.model is None:
        raise NotApplicable(
            f"All {MOST_DATASETS} datasets simulated from the true values broke a declared bound "
            f"({simulated.violations[0]}), so none could be fitted. Choose other values under `recovery.truth`, or a "
            "likelihood that keeps to the bound."
        )
    settings = job.settings.sampler.model_copy(update={"save_warmup": False})
    fitted = fitting.fit(simulated.model.instance(), settings, fit.program, job.progress)
    chosen = select(fitted.draws, fit.program, fit.labels, _MOST_SCALARS)
    values = chosen.of(fitted.draws)
    kept = np.flatnonzero(varies(np.moveaxis(values, -1, 0)))
    names = [chosen.names[number] for number in kept]
    scalars = recovered(
        names,
        chosen.of(completed(simulated.model, fit.program, simulated.truth))[0, 0, kept],
        [name in truth.given for name in names],
        values[:, :, kept].reshape(fitted.draws.count, -1),
        job.settings.interval,
    )
    write_csv(pd.DataFrame([each.model_dump(exclude={"missed"}) for each in scalars]), job.output(TABLE))
    job.save_details(
        Recovery(
            scalars=scalars,
            families=families(scalars),
            interval=job.settings.interval,
            verdict=fitted.verdict,
            datasets=len(simulated.violations) + 1,
            violations=simulated.violations,
            redrawn=truth.redrawn,
            unexamined=chosen.unexamined,
        )
    )
