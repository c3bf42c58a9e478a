"""Plans a study's tasks, and finds which of them are current."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from bayesmake.base.errors import UserError
from bayesmake.base.paths import FORMAT_VERSION, Results, write_atomically
from bayesmake.checks import compare
from bayesmake.config.dataset import DatasetSettings
from bayesmake.config.fits import PlannedFit, fits_of
from bayesmake.config.load import Config
from bayesmake.config.study import Study
from bayesmake.page.steps import NOTEBOOK
from bayesmake.pipeline.code import code_digest
from bayesmake.pipeline.current import CurrentResults
from bayesmake.pipeline.digests import Digests
from bayesmake.pipeline.keys import Keys, Records
from bayesmake.pipeline.tasks import Task, TaskMaker, task_id
from bayesmake.program.source import takes_data
from bayesmake.steps.core import COMPILE, CONVERT, INSPECT
from bayesmake.steps.job import FitStatus, Status, StudyStatus
from bayesmake.toolchain.compiler import compiler


@dataclass
class StudyPlan:
    study: Study
    results: Results
    fits: list[PlannedFit]
    tasks: dict[str, Task]
    digests: Digests
    keys: Keys = field(default_factory=Keys)
    stale: set[str] = field(default_factory=set)
    """These tasks may have work to do. Each looks again in its turn, and stops if its inputs came out alike."""
    forced: set[str] = field(default_factory=set)
    """These tasks compute their result whatever is stored."""

    @cached_property
    def current(self) -> CurrentResults:
        sources = {os.path.realpath(file) for task in self.tasks.values() for file in task.sources}
        return CurrentResults(self.results, self.digests, sources)

    def records(self, ids: Iterable[str]) -> Records:
        return {id: self.current.read(id) for id in ids}

    def force(self, ids: Iterable[str]) -> None:
        self.forced.update(ids)
        for id, task in self.tasks.items() if self.forced else ():
            if id in self.forced or not self.stale.isdisjoint(task.reads):
                self.stale.add(id)

    def outdated(self) -> set[str]:
        """Returns the results that a reader must not take as current.

        They are fewer than the stale tasks: a failure will be tried again, but what was made despite it still holds.
        """
        records, found = self.records(self.tasks), set[str]()
        for id, task in self.tasks.items():
            if id in self.stale and (record := records[id]) and record.is_result:
                holds = found.isdisjoint(task.reads) and self.current.holds(record, self.keys.of_result(task, records))
                if not holds:
                    found.add(id)
        return found

    def status(self, statuses: Mapping[str, Status]) -> StudyStatus:
        """Arranges the given tasks' statuses as the report wants them."""
        tasks = [self.tasks[id] for id in statuses]
        own: dict[tuple[str, str], dict[str, Status]] = {}
        for task in tasks:
            if task.model and task.dataset:
                own.setdefault((task.model, task.dataset), {})[task.step.name] = statuses[task.id]
        fits = []
        for fit in (self._fits[names] for names in own):
            shared = (task_id(CONVERT, fit.source or ""), task_id(INSPECT, fit.model), task_id(COMPILE, fit.model))
            steps = {self.tasks[id].step.name: statuses[id] for id in shared if id in statuses}
            steps |= own[fit.model, fit.dataset]
            fits.append(FitStatus(model=fit.model, dataset=fit.dataset, source=fit.source or fit.dataset, steps=steps))
        return StudyStatus(
            fits=fits,
            comparisons={task.dataset: statuses[task.id] for task in tasks if task.step is compare.CHECK},
            notebooks={task.part: statuses[task.id] for task in tasks if task.step is NOTEBOOK},
        )

    @cached_property
    def _fits(self) -> dict[tuple[str, str], PlannedFit]:
        return {(fit.model, fit.dataset): fit for fit in self.fits}


def make_plan(config: Config) -> StudyPlan:
    study, digests = config.study, Digests()
    results = Results(Path(study.results))
    parts = {name: _parts(name, dataset, results, digests) for name, dataset in study.datasets.items()}
    fits, mistakes = fits_of(config, parts, takes_data)
    if mistakes:
        raise UserError(*mistakes)
    plan = StudyPlan(study, results, fits, TaskMaker(study, fits, compiler().description()).tasks, digests)
    records = dict.fromkeys(plan.tasks) | dict(plan.records(plan.tasks.keys() & plan.current.ids()))
    if any(record and record.format > FORMAT_VERSION for record in records.values()):
        raise UserError(f"{results.root} was written by a later bayesmake. Upgrade, or name another `results:` folder.")
    for id, task in plan.tasks.items():
        may_hold = records[id] and plan.stale.isdisjoint(task.reads)
        if may_hold and plan.current.holds(records[id], plan.keys.of_result(task, records)):
            plan.stale.difference_update(task.helpers)
        else:
            plan.stale.add(id)
    digests.save()
    return plan


def _parts(name: str, dataset: DatasetSettings, results: Results, digests: Digests) -> list[str]:
    """Names the datasets that `split_by` makes. They are remembered, as finding them means importing the readers."""
    if dataset.split_by is None:
        return [name]
    key = [code_digest(CONVERT.name), dataset.model_dump_json(), digests.of(dataset.file or "")]
    memo = results.state / "parts" / f"{name}.json"
    remembered: dict[str, Any] = json.loads(memo.read_bytes()) if memo.exists() else {"key": None, "parts": [name]}
    if remembered["key"] != key:
        from bayesmake.data.convert import part_names

        try:
            remembered = {"key": key, "parts": part_names(name, dataset)}
        except UserError:
            # The convert step meets the same problem, and fails just the fits concerned.
            return remembered["parts"]
        write_atomically(memo, to_json(remembered))
    return remembered["parts"]
