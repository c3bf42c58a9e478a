"""One chain of a fit's first attempt, as a job of its own on a cluster."""

from pathlib import Path

from bayesmake.engine import cores
from bayesmake.engine.chains import Sampler
from bayesmake.steps.job import Job
from bayesmake.steps.target import Target


def chain_file(number: int) -> Path:
    return Path("chains") / f"{number}.npz"


def run(job: Job) -> None:
    if job.earlier:
        return
    target, number = Target(job), job.settings["chain"]
    sampler = Sampler(target.model.instance(), job.settings["sampler"], target.sampled)
    threads = cores.count() if target.program.threaded else 1
    chain = sampler.chain(sampler.first_plan, number, threads, lambda share: job.progress(f"{share:.0%}"))
    chain.save(job.output(chain_file(number)))
