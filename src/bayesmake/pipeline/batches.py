"""Lets small fits share a job, since a job costs a start-up on a cluster, and Snakemake's time in a large study."""

import math
from collections.abc import Iterable, Mapping, Sequence

from bayesmake.base.errors import UserError
from bayesmake.config.fits import PlannedFit
from bayesmake.config.report import SMALL_STUDY
from bayesmake.config.study import Resources
from bayesmake.pipeline.plan import StudyPlan
from bayesmake.pipeline.resources import guessed_seconds
from bayesmake.pipeline.tasks import task_id
from bayesmake.steps.core import INSPECT
from bayesmake.toolchain.bundles import needed_bundle

SECONDS_PER_BATCH = 120
"""A batch holds the fits that are guessed to take this long on one core."""
_FEWEST_IN_A_LARGE_STUDY = 12
"""A batch is a plain loop, so it takes several to keep a machine busy."""


def batches_of(plan: StudyPlan, may_queue: bool) -> dict[str, list[str]]:
    """Returns the tasks of each batch, in order, by the name of its rule."""
    spread = {(task.model, task.dataset) for task in plan.tasks.values() if task.model and task.part}
    fits = [fit for fit in plan.fits if (fit.model, fit.dataset) not in spread]
    groups = _packed(plan, fits)
    # A job starts only when all its inputs are made, so one broken program would hold up its neighbours' fits.
    # On a cluster it would also send its batch through the queue again, for each retry.
    waits_for_models = sum(map(len, groups[:1])) < len(plan.fits)
    risky = (group for group in groups if may_queue or (waits_for_models and len({fit.model for fit in group}) > 1))
    if broken := _broken(plan, {fit.model for group in risky for fit in group}):
        groups = _packed(plan, [fit for fit in fits if fit.model not in broken])
    names = {(fit.model, fit.dataset): f"batch_{number}" for number, group in enumerate(groups, 1) for fit in group}
    batches: dict[str, list[str]] = {}
    for id, name in _homes(plan, names).items():
        batches.setdefault(name, []).append(id)
    return batches


def _packed(plan: StudyPlan, fits: Sequence[PlannedFit]) -> list[list[PlannedFit]]:
    """A dataset's fits share a batch with those of other datasets only if they all fit in it."""
    is_large, seconds = len(plan.fits) > SMALL_STUDY, guessed_seconds(plan)
    most = math.ceil(len(fits) / _FEWEST_IN_A_LARGE_STUDY) if is_large else len(fits)
    by_dataset: dict[str, list[PlannedFit]] = {}
    for fit in fits:
        if plan.study.models[fit.model].resources != Resources():
            seconds[fit.model, fit.dataset] = math.inf
        if is_large or seconds[fit.model, fit.dataset] <= SECONDS_PER_BATCH / 2:
            by_dataset.setdefault(fit.dataset, []).append(fit)

    def has_room(group: list[PlannedFit]) -> bool:
        return len(group) <= most and sum(seconds[fit.model, fit.dataset] for fit in group) <= SECONDS_PER_BATCH

    groups: list[list[PlannedFit]] = [[]]
    for own in by_dataset.values():
        for piece in [own] if has_room(own) else [[], *([fit] for fit in own), []]:
            if not piece or not has_room(groups[-1] + piece):
                groups.append([])
            groups[-1] += piece
    return [group for group in groups if group]


def _homes(plan: StudyPlan, of_fit: Mapping[tuple[str, str], str]) -> dict[str, str]:
    """Returns each task's batch. A task of several fits joins a batch only if all of those fits are there."""
    homes = {id: of_fit.get((task.model, task.dataset)) for id, task in plan.tasks.items()}
    users: dict[str, set[str | None]] = {}
    for id, task in plan.tasks.items():
        if task.model and task.dataset:
            for earlier in task.reads:
                users.setdefault(earlier, set()).add(homes[id])
    for id, task in plan.tasks.items():
        if not (task.model and task.dataset):
            touched = users.get(id) or {homes[earlier] for earlier in task.reads}
            homes[id] = touched.pop() if len(touched) == 1 else None
    return {id: name for id, name in homes.items() if name}


def _broken(plan: StudyPlan, models: Iterable[str]) -> set[str]:
    broken = set()
    for model in models:
        if task_id(INSPECT, model) in plan.stale and needed_bundle().is_installed:
            from bayesmake.steps.inspect import inspect_model

            try:
                inspect_model(plan.study.models[model])
            except UserError:
                broken.add(model)
    return broken
