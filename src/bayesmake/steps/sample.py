"""Samples a fit, generates the user's quantities, and records how it went."""

import hashlib
import json
import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bayesmake.base import files
from bayesmake.base.draws import Draws
from bayesmake.base.errors import NotApplicable, UserError
from bayesmake.base.paths import FORMAT_VERSION
from bayesmake.config.sampler import Plan
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.convergence import was_sampled
from bayesmake.engine.failures import distinct
from bayesmake.engine.fitting import Fitted, fit
from bayesmake.engine.geometry import unidentified
from bayesmake.engine.model import Model
from bayesmake.engine.netcdf import read_netcdf, read_warmup
from bayesmake.engine.sampler import Chain, ChainRunner
from bayesmake.engine.starts import check_inits
from bayesmake.engine.verdicts import verdict_of
from bayesmake.steps.core import SAMPLE
from bayesmake.steps.draws_file import write_draws
from bayesmake.steps.job import Job
from bayesmake.steps.provenance import Provenance
from bayesmake.steps.settings import Sampling
from bayesmake.steps.target import SampleRecord, Target
from bayesmake.toolchain.bundles import cmdstan_version


def run(job: Job[Sampling]) -> None:
    target = Target(job)
    program, model = target.program, target.model
    check_inits(job.settings.sampler, program)
    _refuse_to_read_padding(target)
    fitted = _earlier_fit(job.earlier, target) if job.earlier else _new_fit(target)
    _look_for_ridges(fitted, target)
    draws, complaints = fitted.draws, []
    if program.generated:
        generated = model.generated(draws)
        values = np.concatenate([draws.values, generated.draws.values], axis=2)
        draws, complaints = Draws(draws.columns + generated.draws.columns, values, draws.stats), generated.complaints
    write_draws(job.output(files.DRAWS), draws, fitted.warmup, program, target.labels, target.data)
    record = SampleRecord(
        attempts=fitted.attempts,
        lasting=fitted.lasting,
        complaints=distinct(complaints),
        self_check=model.self_check(fitted.draws),
    )
    job.save_details(record)
    provenance = _provenance(target, fitted.attempts[-1].settings)
    if job.earlier:
        made = Provenance.load(job.earlier / files.PROVENANCE)
        provenance.versions, provenance.platform = made.versions, made.platform
    job.output(files.PROVENANCE).write_text(provenance.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _new_fit(target: Target) -> Fitted:
    job, settings = target.job, target.job.settings.sampler
    chains = [job.fit / files.CHAIN.format(part=number) for number in range(1, settings.chains + 1)]
    first = list(map(Chain.load, chains)) if all(file.exists() and file.stat().st_size for file in chains) else None
    return fit(target.model.instance(), settings, target.sampled, job.progress, first)


def _earlier_fit(folder: Path, target: Target) -> Fitted:
    attempts = SampleRecord.load(folder / SAMPLE.details).attempts
    program = target.sampled
    draws = read_netcdf(folder / files.DRAWS).only({each.name for each in (*program.parameters, *program.transformed)})
    return Fitted(draws, read_warmup(folder / files.DRAWS), attempts)


def _look_for_ridges(fitted: Fitted, target: Target) -> None:
    """Adds to the last attempt's problems the parameters that the data cannot tell apart."""
    last, program = fitted.attempts[-1], target.program
    last.problems = [problem for problem in last.problems if problem.kind != "unidentified"]
    if was_sampled(fitted.draws) and "improper" not in last.kinds:
        parameters = fitted.draws.only(program.parameter_names)
        # The points that are tried lie between draws, and a program may reject those.
        with suppress(StanError, NotApplicable):
            last.problems += unidentified(parameters, program, target.model.total_log_lik)
    last.verdict = verdict_of(last.problems)


def _refuse_to_read_padding(target: Target) -> None:
    """Uneven groups are padded to one length. If other padding gives another density, the program reads it."""
    job, padding = target.job, target.job.fit / files.PADDING
    if not padding.exists():
        return
    other_data = json.loads(padding.read_bytes())
    own = target.model.instance()
    other = Model(target.program, other_data, job.settings.seed, job.scratch).instance()
    names = target.program.parameter_names
    starts = [ChainRunner(own, number).starting_point(job.settings.sampler.inits).only(names) for number in (1, 3)]
    points = Draws(starts[0].columns, np.concatenate([start.values for start in starts]))
    expected = own.log_density(points)
    try:
        pairs = zip(expected, other.log_density(points), strict=True)
        unread = all(np.allclose(one, another, rtol=1e-12, atol=0, equal_nan=True) for one, another in pairs)
    except StanError:
        unread = False
    if not unread:
        padded = ", ".join(f"`{name}`" for name, value in target.data.items() if other_data.get(name) != value)
        raise UserError(
            f"The groups of `nest_by` differ in length, so {padded} had to be padded, and the program reads that "
            "padding as if it were data. Stop each group's loop at its own length, as in `for (t in 1:trials[i])`, "
            "where `data:` has `trials: count(person)`."
        )


@cache
def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("bayesmake", "cmdstanpy", "arviz", "numpy", "scipy")}
    return {"cmdstan": cmdstan_version(), **packages, "python": platform.python_version()}


def _provenance(target: Target, plan: Plan) -> Provenance:
    job = target.job
    inputs = {"program": target.program.source.encode(), "data": (job.fit / files.DATA).read_bytes()}
    return Provenance(
        format_version=FORMAT_VERSION,
        model=job.model,
        dataset=job.dataset,
        seed=job.settings.seed,
        sha256={name: hashlib.sha256(content).hexdigest() for name, content in inputs.items()},
        given=job.settings.sampler,
        used=plan,
        versions=_versions(),
        platform=f"{platform.system()} {platform.machine()}",
    )
