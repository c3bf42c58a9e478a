"""Brings tasks up to date: reuses what still holds, runs the rest, and records how each ended."""

import graphlib
import heapq
import shutil
import tempfile
import uuid
from collections.abc import Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayesmake.engine.cores import Cores
from bayesmake.errors import UserError
from bayesmake.pipeline.perform import Order, perform
from bayesmake.pipeline.plan import Plan, Records, draws_key, status_of, study_status, task_key
from bayesmake.pipeline.records import Record
from bayesmake.pipeline.steps import STEPS
from bayesmake.pipeline.tasks import Task
from bayesmake.pipeline.terminal import Terminal
from bayesmake.pipeline.workers import Stopped, Workers
from bayesmake.steps.job import Status


class Runner:
    def __init__(self, plan: Plan, run: str, cores: int, terminal: Terminal, warm: Collection[str] = ()) -> None:
        """`warm` are the tasks to come, for which workers are started. With none, steps run in this process."""
        self.plan, self.run, self.terminal, self.current = plan, run, terminal, plan.current
        self.updated: list[str] = []
        self.worked: list[str] = []
        """Those of them that had something to do."""
        self._cores = Cores(Path(tempfile.mkdtemp(prefix="bayesmake-")), cores)
        self._stopped = False
        steps = dict.fromkeys(plan.tasks[id].step for id in warm)
        modules = [module for step in steps for module in (f"bayesmake.steps.{step}", *STEPS[step].late_imports)]
        self._workers = Workers(modules, self._cores) if any(not STEPS[step].light for step in steps) else None
        self._made_from_draws: dict[str, list[str]] = {}
        for id, task in plan.tasks.items():
            if task.model and (sample := f"sample+{task.name}") in task.reads:
                self._made_from_draws.setdefault(sample, []).append(id)

    def stop(self) -> None:
        self._stopped = True
        if self._workers:
            self._workers.stop()
        shutil.rmtree(self._cores.folder, ignore_errors=True)

    def update_all(self, ids: Collection[str]) -> None:
        """Each as soon as those of them that it reads are done."""
        wanted = set(ids)
        order = graphlib.TopologicalSorter({id: wanted.intersection(self.plan.tasks[id].after) for id in ids})
        order.prepare()
        rank = {id: (-STEPS[self.plan.tasks[id].step].priority, position, id) for position, id in enumerate(ids)}
        ready: list[tuple[int, int, str]] = []
        running: dict[Future[Record], str] = {}
        with ThreadPoolExecutor(self._cores.count) as pool:
            try:
                while order.is_active():
                    for id in order.get_ready():
                        heapq.heappush(ready, rank[id])
                    while ready and len(running) < self._cores.count:
                        id = heapq.heappop(ready)[-1]
                        running[pool.submit(self.update, id)] = id
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        future.result()
                        order.done(running.pop(future))
            except BaseException:
                self.stop()
                raise

    def update(self, id: str) -> Record:
        if self._stopped:
            raise Stopped
        task = self.plan.tasks[id]
        records = self.plan.records(task.after)
        record = self._reusable(task, task_key(task, records)) or self._blocked(task, records)
        record = record or self.work(task, records, {id: status_of(records[id]) for id in task.reads})
        self.updated.append(id)
        self.terminal.finished(task)
        return record

    def give_up(self, id: str, cause: str) -> None:
        """Records that a task's job never finished, unless the task itself did."""
        task = self.plan.tasks[id]
        records, record = self.plan.records(task.after), self.current.read(id)
        has_failed = record and record.run == self.run and record.status.state == "failed"
        if not (has_failed or self._reusable(task, task_key(task, records)) or self._blocked(task, records)):
            order = self._order(task, {})
            order.note(cause)
            self._keep(task, order.failure(cause))

    def work(self, task: Task, records: Records, statuses: Mapping[str, Status]) -> Record:
        """Runs the step, telling it these statuses if it asks for them."""
        settings: dict[str, Any] = dict(task.settings)
        if STEPS[task.step].tolerant:
            settings["status"] = study_status(self.plan, statuses)
        if task.helpers:
            settings["stored_chains"] = True
        wanted_draws = draws_key(task, records) if task.samples else ""
        order = replace(self._order(task, settings), earlier=self._fit_with(wanted_draws, task))
        sources = {file: self.plan.digests.of(file) for file in task.sources}
        self.terminal.started(task, task.described("keeping the draws of") if order.earlier else task.label)
        carry_out = self._workers.perform if self._workers and not STEPS[task.step].light else perform
        try:
            record = carry_out(order, lambda text: self.terminal.progress(task, text))
            if self._stopped:
                raise Stopped
            record.sources |= sources
            # Made from results that are known to be out of date, it must be made again once they are not.
            is_provisional = any(status != status_of(records[id]) for id, status in statuses.items())
            record.key = "" if is_provisional else task_key(task, records)
            record.draws_key = wanted_draws
            self.worked.append(task.id)
            return self._keep(task, record, order.out)
        finally:
            shutil.rmtree(order.out, ignore_errors=True)

    def _order(self, task: Task, settings: Mapping[str, Any]) -> Order:
        results = self.plan.results
        out, log = results.state / "partial" / uuid.uuid4().hex, results.logs / task.step / f"{task.name}.log"
        return Order(task.step, task.model, task.dataset, settings, results, out, log, self._cores)

    def _reusable(self, task: Task, key: str) -> Record | None:
        record = self.current.read(task.id)
        if record and record.run == self.run and not record.is_result:
            # A cluster job is being retried, and this is a mistake in a model, which would only fail again.
            return None if record.worth_retrying or record.status.state != "failed" else record
        if task.id in self.plan.forced and not (record and record.run == self.run):
            return None
        if self.current.holds(record, key):
            return record
        digests = self.plan.digests
        if (kept := self.current.store.find(task.id, lambda each: each.answers(key, digests), digests)) is None:
            return None
        record = self._keep(task, kept.record, kept.folder)
        if record.is_result:
            kept.remove()
        return record

    def _fit_with(self, key: str, task: Task) -> Path | None:
        """The folder of a whole fit, current or kept, whose draws have this key."""
        id = f"sample+{task.model}+{task.dataset}"
        if not key or not self.plan.forced.isdisjoint([task.id, id]):
            return None
        record = self.current.read(id)
        if record and record.is_result and record.draws_key == key and self.current.is_whole(record):
            return task.folder
        kept = self.current.store.find(id, lambda each: each.draws_key == key, self.plan.digests)
        return kept.folder if kept else None

    def _blocked(self, task: Task, records: Records) -> Record | None:
        causes = [record for record in records.values() if record is None or not record.is_result]
        if STEPS[task.step].tolerant:
            return None
        if causes:
            return self._keep(task, Record(status=status_of(causes[0]).model_copy(update={"state": "blocked"})))
        reasons = [record.status for record in records.values() if record and record.status.state == "inapplicable"]
        return self._keep(task, Record(status=reasons[0], key=task_key(task, records))) if reasons else None

    def _keep(self, task: Task, record: Record, files: Path | None = None) -> Record:
        record.run, record.folder = self.run, task.folder.relative_to(self.plan.results.root).as_posix()
        # New draws never sit beside a summary of the old ones.
        for id in self._made_from_draws.get(task.id, []):
            self.current.withdraw(id)
        try:
            self.current.put(task.id, record, files)
        except UserError as in_the_way:
            if files and record.is_result:
                self.current.store.add(task.id, record, files, record.outputs)
            order = self._order(task, {})
            order.note(str(in_the_way))
            return self._keep(task, order.failure(str(in_the_way)))
        return record
