"""Guesses generously what to ask of a cluster for some tasks. A job that outgrows the guess gets more."""

import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from bayesmake.base.files import DATA
from bayesmake.config.sampler import SamplerSettings
from bayesmake.pipeline.plan import StudyPlan
from bayesmake.pipeline.tasks import Task
from bayesmake.steps.core import CHAIN, COMPILE
from bayesmake.steps.inspected import load_program

_BYTES_PER_VALUE = 8
_GRADIENTS_PER_ITERATION = 30
_SECONDS_PER_VALUE = 5e-9
"""One gradient takes this long for each value in the data, and for each parameter."""
_TIME_MARGIN = 5
_LEAST_MINUTES = 10
_PYTHON_MB, _WORKER_MB, _COMPILER_MB = 600, 300, 1500
_MOST_POINTWISE_MB = 2500
_UNKNOWN_SIZE = 100


def guessed_seconds(plan: StudyPlan) -> dict[tuple[str, str], float]:
    """Guesses each fit's time on one core, from what is known before its data are read: the size of their file."""
    parts = Counter(source for source, _ in {(fit.source, fit.dataset) for fit in plan.fits})
    sizes = {name: _size(dataset.file) / max(parts[name], 1) for name, dataset in plan.study.datasets.items()}
    samplers = {name: plan.study.sampler_of(name) for name in plan.study.models}
    return {
        (fit.model, fit.dataset): _fit_seconds(samplers[fit.model], sizes.get(fit.source or "", 0) / _BYTES_PER_VALUE)
        for fit in plan.fits
    }


def threads_for(plan: StudyPlan, tasks: Sequence[Task]) -> int:
    """Gives each chain, or half of a compile, a core. A cluster's nodes may have no more than this machine."""
    models = {task.model for task in tasks if task.step.cost}
    if given := [threads for model in models if (threads := plan.study.models[model].resources.threads)]:
        return max(given)
    chains = [plan.study.sampler_of(model).chains for model in models if tasks[0].step is not CHAIN]
    return min(max(chains, default=2 if tasks[0].step is COMPILE else 1), os.cpu_count() or 1)


def request_for(plan: StudyPlan, tasks: Sequence[Task], attempt: int) -> dict[str, int]:
    """Returns megabytes and minutes. Just before a job is submitted, the sizes of its data and parameters are known."""
    threads = threads_for(plan, tasks)
    task_of_fit = {(task.model, task.dataset): task for task in tasks if task.step.cost}
    sizes_of = {fit: _sizes(plan, task) for fit, task in task_of_fit.items()}
    memory, seconds = 0.0, 0.0
    for task in tasks:
        if task.step.cost:
            sampler, (values, parameters) = plan.study.sampler_of(task.model), sizes_of[task.model, task.dataset]
            draws = sampler.chains * (sampler.draws or 1000)
            memory = max(memory, (draws * parameters * 80 + values * 300) / 1e6 + min(values / 50, _MOST_POINTWISE_MB))
            seconds += task.step.cost * _fit_seconds(sampler, values + 10 * parameters)
        else:
            read = sum(map(_size, task.sources))
            memory = max(memory, _COMPILER_MB if task.step is COMPILE else read * 30 / 1e6 + len(task.reads) / 50)
            seconds += (20 if task.step is COMPILE else 0.5) + read / 1e7
    mem_mb = round(_PYTHON_MB + threads * (_WORKER_MB + memory))
    minutes = _LEAST_MINUTES + math.ceil(_TIME_MARGIN * seconds / threads / 60)
    if len(models := {task.model for task in tasks if task.model}) == 1:
        given = plan.study.models[models.pop()].resources
        mem_mb, minutes = given.mem_mb or mem_mb, given.runtime or minutes
    return {"mem_mb": mem_mb * 2 ** (attempt - 1), "runtime": minutes * 3 ** (attempt - 1)}


def _fit_seconds(sampler: SamplerSettings, values: float) -> float:
    iterations = sampler.chains * ((sampler.warmup or 1000) + (sampler.draws or 1000) * (sampler.thin or 1))
    return 2 + iterations * _GRADIENTS_PER_ITERATION * values * _SECONDS_PER_VALUE


def _sizes(plan: StudyPlan, task: Task) -> tuple[float, int]:
    """Counts the values that the fit's data hold, and the scalars that it draws."""
    try:
        text, program = Path(task.path(DATA)).read_bytes(), load_program(plan.results, task.model)
    except FileNotFoundError:
        return 0, _UNKNOWN_SIZE
    counts = {name.decode(): int(value) for name, value in re.findall(rb'"(\w+)":\s*(\d+)\s*[,}]', text)}
    scalars = sum(
        math.prod(int(size) if size.isdigit() else counts.get(size, _UNKNOWN_SIZE) for size in declaration.sizes)
        for declaration in [*program.parameters, *program.transformed, *program.generated]
    )
    return text.count(b",") + 1, scalars


def _size(file: str | None) -> int:
    return Path(file).stat().st_size if file and Path(file).is_file() else 0
