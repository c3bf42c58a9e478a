"""Simulates and fits one share of a calibration's datasets. A simulation's result depends on its number alone."""

from functools import partial
from itertools import groupby

import numpy as np

from bayesmake.base.cores import in_parallel
from bayesmake.base.draws import Draws, evenly_spaced
from bayesmake.base.errors import NotApplicable
from bayesmake.base.wording import listed
from bayesmake.checks.calibration import BATCH, BatchInputs
from bayesmake.checks.calibration.arithmetic import LOG_LIK, RANKED_AMONG, Batch, Simulation, ranks_of
from bayesmake.checks.shared.selection import Selection, select
from bayesmake.checks.shared.simulation import MOST_DATASETS, completed, require_simulation, simulate_dataset
from bayesmake.config.sampler import SamplerSettings
from bayesmake.engine import fitting
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.model import Model
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Sampling

_SIMULATIONS_PER_PRIOR_RUN = 25
_MOST_QUANTITIES = 200
_CHAINS, _ATTEMPTS = 2, 2


def run(job: Job[BatchInputs]) -> None:
    fit = StoredFit(job)
    require_simulation(fit)
    if improper := fit.program.improper:
        raise NotApplicable(f"Calibration needs proper priors, and there is none for {listed(improper, code=True)}.")
    numbers, simulations = job.settings.part, []
    for block, members in groupby(numbers, lambda number: number // _SIMULATIONS_PER_PRIOR_RUN):
        instance = Model(fit.program, fit.data, _seed(job, 0, block), job.scratch).instance("prior")
        try:
            prior = fitting.fit(instance, SamplerSettings(inits=job.settings.sampler.inits), fit.program)
        except StanError as error:
            raise NotApplicable(f"The priors could not be sampled without the data. {error}") from None
        chosen = select(prior.draws, fit.program, fit.labels, _MOST_QUANTITIES)
        simulations += in_parallel(partial(_simulate, fit, prior, chosen), members)
    batch = Batch(quantities=[*chosen.names, LOG_LIK], unexamined=chosen.unexamined, simulations=simulations)
    job.output(BATCH.format(part=numbers[0])).write_text(batch.model_dump_json(), encoding="utf-8")


def _seed(job: Job[Sampling], *purpose: int) -> int:
    return int(np.random.SeedSequence([job.settings.seed, *purpose]).generate_state(1)[0] >> 1)


def _simulate(fit: StoredFit, prior: fitting.Fitted, chosen: Selection, number: int) -> Simulation:
    job, seed = fit.job, _seed(fit.job, 1, number)
    job.progress(f"simulation {number + 1}")
    # Each simulation has its own stretch of the prior's chains, so that the first candidates lie far apart.
    stretch = np.array_split(prior.draws.pooled, _SIMULATIONS_PER_PRIOR_RUN)[number % _SIMULATIONS_PER_PRIOR_RUN]
    candidates = Draws(prior.draws.columns, stretch[None, :: len(stretch) // MOST_DATASETS][:, :MOST_DATASETS])
    simulated = simulate_dataset(fit, candidates, seed)
    simulation = Simulation(
        number=number,
        datasets=len(simulated.violations) + (simulated.model is not None),
        violations=simulated.violations,
        prior_converged=prior.verdict != "fail",
    )
    if simulated.model is None:
        return simulation
    try:
        posterior, simulation.converged = posterior_of(simulated.model, fit)
        # Transformed parameters may depend on the outcome, so their true values are those on the simulated data.
        truth = completed(simulated.model, fit.program, simulated.truth)
    except StanError as error:
        simulation.error = str(error).splitlines()[0]
        return simulation
    spaced = posterior.pooled[evenly_spaced(posterior.count, RANKED_AMONG, may_repeat=True)]
    columns = posterior.numbers_of(truth.columns)
    together = Draws(truth.columns, np.vstack([truth.pooled, spaced[:, columns]])[None])
    tested = np.column_stack([chosen.of(together)[0], simulated.model.total_log_lik(together)])
    simulation.ranks = ranks_of(tested[0], tested[1:], np.random.default_rng(seed))
    return simulation


def posterior_of(model: Model, fit: StoredFit) -> tuple[Draws, bool]:
    """Samples with the fit's own settings and retry rule, on fewer chains, and tells whether they converged."""
    given = fit.job.settings.sampler
    briefer = {
        "chains": _CHAINS,
        "attempts": given.attempts or _ATTEMPTS,
        "draws": given.draws and max(given.draws, RANKED_AMONG),
        "save_warmup": False,
    }
    fitted = fitting.fit(model.instance(), given.model_copy(update=briefer), fit.program)
    return fitted.draws, fitted.verdict != "fail"
