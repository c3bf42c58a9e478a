"""Samples one chain of a fit's first attempt, as a job of its own on a cluster."""

from bayesmake.base import cores
from bayesmake.base.files import CHAIN
from bayesmake.engine.chains import Sampler
from bayesmake.steps.job import Job
from bayesmake.steps.settings import SamplingChain
from bayesmake.steps.target import Target


def run(job: Job[SamplingChain]) -> None:
    target, number = Target(job), job.settings.part
    file = job.output(CHAIN.format(part=number))
    if job.earlier:
        # The fit will take its draws from the store.
        file.touch()
        return
    sampler = Sampler(target.model.instance(), job.settings.sampler, target.sampled)
    threads = cores.count() if target.program.threaded else 1
    chain = sampler.chain(sampler.first_plan, number, threads, lambda share: job.progress(f"{share:.0%}"))
    chain.save(file)
