"""Brings one task up to date: restores its result if the store has it, or else runs its step."""

import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from bayesmake.base.cores import Cores
from bayesmake.base.errors import UserError
from bayesmake.pipeline.keys import Records
from bayesmake.pipeline.perform import Order, perform
from bayesmake.pipeline.plan import StudyPlan
from bayesmake.pipeline.records import Record, status_of
from bayesmake.pipeline.tasks import Task, task_id
from bayesmake.pipeline.terminal import Terminal
from bayesmake.pipeline.workers import Stopped, Workers
from bayesmake.steps.core import SAMPLE
from bayesmake.steps.job import Status


class TaskRunner:
    def __init__(self, plan: StudyPlan, run: str, cores: int, terminal: Terminal, is_one_job: bool = False) -> None:
        self.plan, self.run, self.terminal, self.current = plan, run, terminal, plan.current
        self.worked: list[str] = []
        """These tasks had something to compute."""
        self._cores = Cores(Path(tempfile.mkdtemp(prefix="bayesmake-")), cores)
        self._workers: Workers | None = None
        self._modules: list[str] = []
        self._is_one_job = is_one_job
        self._stopped, self._starting = False, threading.Lock()
        self._made_from_draws: dict[str, list[str]] = {}
        for id, task in plan.tasks.items():
            if task.model and (sample := task_id(SAMPLE, task.model, task.dataset)) in task.reads:
                self._made_from_draws.setdefault(sample, []).append(id)

    def use_workers(self, ids: Iterable[str], at_once: bool = True) -> None:
        """Has the steps of these tasks imported in other processes. Without this, steps run in this one."""
        steps = dict.fromkeys(self.plan.tasks[id].step for id in ids)
        self._modules = [module for step in steps for module in (step.module, *step.late_imports)]
        if at_once and not all(step.is_light for step in steps):
            self._started_workers()

    def stop(self) -> None:
        self._stopped = True
        if self._workers:
            self._workers.stop()
        shutil.rmtree(self._cores.folder, ignore_errors=True)

    def update(self, id: str, lost: str = "") -> Record:
        """`lost` says why the task's job never ended. If it is given, only a tolerant step is run."""
        if self._stopped:
            raise Stopped
        task = self.plan.tasks[id]
        records = self.plan.records(task.after)
        record = self._reusable(task, self.plan.keys.of_result(task, records), lost)
        if record is None and not task.step.is_tolerant:
            if causes := [status_of(each) for each in records.values() if not (each and each.is_result)]:
                record = self._keep(task, Record(status=causes[0].model_copy(update={"state": "blocked"})))
            elif lost:
                record = self._fail(task, lost)
        record = record or self.work(task, records, {id: status_of(records[id]) for id in task.reads})
        self.terminal.finished(task)
        return record

    def work(self, task: Task, records: Records, statuses: Mapping[str, Status]) -> Record:
        """Runs the step, telling it these statuses if it is tolerant."""
        step, keys = task.step, self.plan.keys
        draws_key = keys.of_draws(task, records) if task.posterior else ""
        for id in task.helpers:
            # `--touch` passes a chain as current that was drawn from another posterior.
            if (helper := records.get(id)) and helper.draws_key != draws_key:
                self.current.withdraw(id)
        order = replace(self._order(task), earlier=self._fit_with(draws_key, task))
        if step.is_tolerant:
            order = replace(order, status=self.plan.status(statuses))
        elif reasons := [status.message for status in statuses.values() if status.state == "inapplicable"]:
            order = replace(order, not_applicable=reasons[0])
        sources = {file: self.plan.digests.of(file) for file in task.sources}
        self.terminal.started(task, task.label("keeping the draws of" if order.earlier else ""))
        carry_out = self._started_workers().perform if self._modules and not step.is_light else perform
        try:
            record = carry_out(order, lambda text: self.terminal.progress(task, text))
            if self._stopped:
                raise Stopped
            record.sources |= sources
            # Made from results that are known to be out of date, it must be made again once they are not.
            is_provisional = any(status != status_of(records[id]) for id, status in statuses.items())
            record.key, record.draws_key = "" if is_provisional else keys.of_result(task, records), draws_key
            self.worked.append(task.id)
            return self._keep(task, record, order.out)
        finally:
            shutil.rmtree(order.out, ignore_errors=True)

    def _started_workers(self) -> Workers:
        with self._starting:
            if self._stopped:
                raise Stopped
            self._workers = self._workers or Workers(self._modules, self._cores.folder, are_shared=not self._is_one_job)
            return self._workers

    def _order(self, task: Task) -> Order:
        results = self.plan.results
        return Order(task, results, results.state / "partial" / uuid.uuid4().hex, self._cores)

    def _reusable(self, task: Task, key: str, lost: str) -> Record | None:
        record, digests = self.current.read(task.id), self.plan.digests
        if record and record.run == self.run:
            # A job is being tried again, and a mistake in a model would only fail again.
            is_final = record.status.state == "failed" and (lost or not record.worth_retrying)
            if is_final and record.is_whole(self.current.folder_of(record), digests):
                return record
        elif task.id in self.plan.forced:
            return None
        if record and record.is_accepted and record.answers(key, digests):
            self._order(task).note("restored from the store")
            self.current.mend(task.id)
        if self.current.holds(record, key):
            return record
        if kept := self.current.store.find(task.id, lambda each: each.answers(key, digests), digests):
            self._order(task).note("restored from the store")
            return self._keep(task, kept.record, kept.folder)
        return None

    def _fit_with(self, key: str, task: Task) -> Path | None:
        """Finds the folder of a stored fit whose draws have this key."""
        id = task_id(SAMPLE, task.model, task.dataset)
        if not key or not self.plan.forced.isdisjoint([task.id, id]):
            return None
        kept = self.current.store.find(id, lambda each: each.draws_key == key, self.plan.digests)
        return kept.folder if kept else None

    def _fail(self, task: Task, cause: str) -> Record:
        order = self._order(task)
        order.note(cause)
        return self._keep(task, order.failure(cause))

    def _keep(self, task: Task, record: Record, files: Path | None = None) -> Record:
        record.run, record.folder = self.run, Path(task.folder).relative_to(self.plan.results.root).as_posix()
        before = self.current.read(task.id)
        if before is None or before.outputs != record.outputs:
            # New draws never sit beside a summary of the old ones.
            for id in self._made_from_draws.get(task.id, []):
                self.current.withdraw(id)
        try:
            self.current.put(task.id, record, files)
        except UserError as in_the_way:
            return self._fail(task, str(in_the_way))
        return record
