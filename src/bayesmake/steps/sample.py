"""Samples a fit, generates the user's quantities, and records how it went."""

import hashlib
import json
import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bayesmake.checks.convergence import was_sampled
from bayesmake.checks.geometry import unidentified
from bayesmake.checks.verdicts import verdict_of
from bayesmake.config.sampler import Plan
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.draws import Draws
from bayesmake.engine.failures import distinct
from bayesmake.engine.fitting import Fitted, fit
from bayesmake.engine.model import Model
from bayesmake.engine.netcdf import read_netcdf, read_warmup
from bayesmake.engine.sampler import Chain, Runner
from bayesmake.engine.starts import check_inits
from bayesmake.engine.toolchain import cmdstan_version
from bayesmake.errors import NotApplicable, UserError
from bayesmake.layout import FORMAT_VERSION, details
from bayesmake.steps.chain import chain_file
from bayesmake.steps.draws_file import write_draws
from bayesmake.steps.job import Job
from bayesmake.steps.provenance import PROVENANCE_FILE, Provenance
from bayesmake.steps.target import DRAWS_FILE, SampleRecord, Target


def run(job: Job) -> None:
    target = Target(job)
    program, model = target.program, target.model
    check_inits(job.settings["sampler"], program)
    _refuse_to_read_padding(target)
    fitted = _earlier_fit(job.earlier, target) if job.earlier else _new_fit(target)
    _look_for_ridges(fitted, target)
    draws, complaints = fitted.draws, []
    if program.generated:
        generated = model.generated(draws)
        values = np.concatenate([draws.values, generated.draws.values], axis=2)
        draws, complaints = Draws(draws.columns + generated.draws.columns, values, draws.stats), generated.complaints
    write_draws(job.output(DRAWS_FILE), draws, fitted.warmup, program, target.labels, target.data)
    record = SampleRecord(
        attempts=fitted.attempts,
        lasting=fitted.lasting,
        complaints=distinct(complaints),
        self_check=model.self_check(fitted.draws),
    )
    job.save_details(record)
    provenance = _provenance(target, fitted.attempts[-1].settings)
    if job.earlier:
        made = Provenance.model_validate_json((job.earlier / PROVENANCE_FILE).read_bytes())
        provenance.versions, provenance.platform = made.versions, made.platform
    job.output(PROVENANCE_FILE).write_text(provenance.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _new_fit(target: Target) -> Fitted:
    job, settings = target.job, target.job.settings["sampler"]
    files = [job.fit / chain_file(number) for number in range(1, settings.chains + 1)]
    has_chains = job.settings.get("stored_chains") and all(map(Path.exists, files))
    first = list(map(Chain.load, files)) if has_chains else None
    return fit(target.model.instance(), settings, target.sampled, job.progress, first)


def _earlier_fit(folder: Path, target: Target) -> Fitted:
    attempts = SampleRecord.model_validate_json(details(folder, "sample").read_bytes()).attempts
    program = target.sampled
    draws = read_netcdf(folder / DRAWS_FILE).only({each.name for each in (*program.parameters, *program.transformed)})
    return Fitted(draws, read_warmup(folder / DRAWS_FILE), attempts)


def _look_for_ridges(fitted: Fitted, target: Target) -> None:
    """Adds to the last attempt's problems the parameters that the data cannot tell apart."""
    last, program = fitted.attempts[-1], target.program
    last.problems = [problem for problem in last.problems if problem.kind != "unidentified"]
    if was_sampled(fitted.draws) and "improper" not in last.kinds:
        parameters = fitted.draws.only({declaration.name for declaration in program.parameters})
        # The points that are tried lie between draws, and a program may reject those.
        with suppress(StanError, NotApplicable):
            last.problems += unidentified(parameters, program, target.model.total_log_lik)
    last.verdict = verdict_of(last.problems)


def _refuse_to_read_padding(target: Target) -> None:
    """Uneven groups are padded to one length. If other padding gives another density, the program reads it."""
    job, padding = target.job, target.job.fit / "padding.json"
    if not padding.exists():
        return
    other_data = json.loads(padding.read_bytes())
    own = target.model.instance()
    other = Model(target.program, other_data, job.settings["seed"], job.scratch).instance()
    names = {declaration.name for declaration in target.program.parameters}
    starts = [Runner(own, number).starting_point(job.settings["sampler"].inits).only(names) for number in (1, 3)]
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
    inputs = {"program": target.program.source.encode(), "data": (job.fit / "data.json").read_bytes()}
    return Provenance(
        format_version=FORMAT_VERSION,
        model=job.model,
        dataset=job.dataset,
        seed=job.settings["seed"],
        sha256={name: hashlib.sha256(content).hexdigest() for name, content in inputs.items()},
        given=job.settings["sampler"],
        used=plan,
        versions=_versions(),
        platform=f"{platform.system()} {platform.machine()}",
    )
