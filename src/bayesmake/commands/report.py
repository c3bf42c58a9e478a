"""`bayesmake report` writes the report from whatever is stored, with no sampling and no toolchain."""

import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bayesmake.base.errors import UserError
from bayesmake.checks import compare
from bayesmake.config.load import load_config
from bayesmake.page.steps import PRESENT, REPORT
from bayesmake.pipeline.closing import failures
from bayesmake.pipeline.folder import locked, results_folder
from bayesmake.pipeline.plan import make_plan
from bayesmake.pipeline.records import status_of
from bayesmake.pipeline.runner import TaskRunner
from bayesmake.pipeline.tasks import Task, task_id
from bayesmake.pipeline.terminal import Terminal


def main(configfile: Path) -> None:
    config, cores = load_config([configfile]), os.cpu_count() or 1
    plan = make_plan(config)
    if any(record and record.status.state == "failed" for record in plan.records(plan.stale).values()):
        # Snakemake deleted all the outputs of the failed job, and only our own `onerror` would have mended them.
        with locked(plan.results):
            for id in plan.stale:
                plan.current.mend(id)
        plan = make_plan(config)
    stale = [task for id, task in plan.tasks.items() if id in plan.stale]
    with results_folder(plan):
        runner = TaskRunner(plan, uuid.uuid4().hex, cores, Terminal())
        try:
            _render(runner, [task for task in stale if task.step in (PRESENT, compare.CHECK)], cores)
        finally:
            runner.stop()
    if failed := failures(plan, runner.worked):
        raise UserError(*failed)
    of_fits = [task for task in stale if task.model and task.dataset and task.step is not PRESENT]
    if stale_fits := {(task.model, task.dataset) for task in of_fits}:
        print(f"{len(stale_fits)} of {len(plan.fits)} fits are stale, failed or missing, and are marked so.")
    print(f"Report: {plan.results.report}")


def _render(runner: TaskRunner, to_draw: list[Task], cores: int) -> None:
    """Draws again what is out of date, telling each step which results are stale."""
    plan = runner.plan
    outdated = plan.outdated()

    def render(task: Task) -> None:
        records = plan.records(task.reads)
        statuses = {
            id: status_of(record).model_copy(update={"stale": id in outdated}) for id, record in records.items()
        }
        runner.work(task, records, statuses)

    runner.use_workers(task.id for task in to_draw)
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(render, to_draw))
    outdated -= {task.id for task in to_draw if task.step is PRESENT or outdated.isdisjoint(task.reads)}
    render(plan.tasks[task_id(REPORT)])
