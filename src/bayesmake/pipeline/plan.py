"""Which of a study's tasks are current. Content decides, never a time stamp."""

import hashlib
import json
import os
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from bayesmake.config.dataset import DatasetSettings
from bayesmake.config.fits import Fit, fits_of
from bayesmake.config.load import Config
from bayesmake.config.study import Study
from bayesmake.engine.compiler import compiler
from bayesmake.errors import UserError
from bayesmake.layout import FORMAT_VERSION, Results, write_atomically
from bayesmake.pipeline.code import code_digest, sampler_digest
from bayesmake.pipeline.current import Current
from bayesmake.pipeline.digests import Digests
from bayesmake.pipeline.records import Record
from bayesmake.pipeline.steps import STEPS
from bayesmake.pipeline.tasks import Reads, Task, tasks_of
from bayesmake.steps.job import FitStatus, Status, StudyStatus

Records = Mapping[str, Record | None]


@dataclass
class Plan:
    study: Study
    fits: list[Fit]
    tasks: dict[str, Task]
    digests: Digests
    stale: set[str] = field(default_factory=set)
    """Tasks that may have work to do. Each looks again when its turn comes, and stops if its inputs came out alike."""
    forced: set[str] = field(default_factory=set)

    @property
    def results(self) -> Results:
        return Results(Path(self.study.results))

    @cached_property
    def current(self) -> Current:
        sources = {os.path.realpath(file) for task in self.tasks.values() for file in task.sources}
        return Current(self.results, self.digests, sources)

    def records(self, ids: Iterable[str]) -> Records:
        return {id: self.current.read(id) for id in ids}

    def needed_for(self, ids: Iterable[str], besides: Container[str] = ()) -> list[str]:
        """The stale tasks among these and all before them."""
        needed: dict[str, None] = {}
        waiting = list(ids)
        while waiting:
            if (id := waiting.pop()) in self.stale and id not in needed and id not in besides:
                needed[id] = None
                waiting += self.tasks[id].after
        return sorted(needed, key=self._positions.__getitem__)

    def makers_of(self, file: Path) -> list[str]:
        """The tasks that have written this result file, or else the first that would."""
        for folder in file.parents:
            name, ids = file.relative_to(folder).as_posix(), self._by_folder.get(folder, [])
            recorded = [id for id, record in self.records(ids).items() if record and name in record.outputs]
            expected = [id for id in ids if any(fnmatch(name, glob) for glob in STEPS[self.tasks[id].step].makes)]
            if ids:
                return recorded or expected[:1]
        return []

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {id: position for position, id in enumerate(self.tasks)}

    @cached_property
    def _by_folder(self) -> dict[Path, list[str]]:
        by_folder: dict[Path, list[str]] = {}
        for id, task in self.tasks.items():
            by_folder.setdefault(task.folder, []).append(id)
        return by_folder


def make_plan(config: Config, forced_steps: Collection[str] = (), remade: Collection[str] = ()) -> Plan:
    """`remade` are files that one of the user's own rules may write during the run."""
    study = config.study
    results = Results(Path(study.results))
    digests = Digests()
    parts = {name: _parts(name, dataset, results, digests) for name, dataset in study.datasets.items()}
    fits, mistakes = fits_of(config, parts)
    if mistakes:
        raise UserError(*mistakes)
    plan = Plan(study, fits, tasks_of(study, fits, compiler().description()), digests)
    plan.forced = {id for id, task in plan.tasks.items() if task.step in forced_steps}
    records = plan.records(plan.tasks)
    if any(record and record.format > FORMAT_VERSION for record in records.values()):
        raise UserError(f"{results.root} was written by a later bayesmake. Upgrade, or name another `results:` folder.")
    for id, task in plan.tasks.items():
        if (
            id in plan.forced
            or not plan.stale.isdisjoint(task.reads)
            or any(file in remade for file in task.sources)
            or not plan.current.holds(records[id], task_key(task, records))
        ):
            plan.stale.add(id)
        else:
            plan.stale.difference_update(task.helpers)
    digests.save()
    return plan


def task_key(task: Task, records: Records) -> str:
    return _key(code_digest(task.step), task.settings, task.reads, records)


def draws_key(task: Task, records: Records) -> str:
    """A fit's posterior draws outlast a change to its labels, its generated quantities or the code that stores them."""
    settings = {name: task.settings[name] for name in ("seed", "sampler")}
    return _key(sampler_digest(), settings, task.samples, records)


def _key(code: str, settings: Mapping[str, Any], reads: Reads, records: Records) -> str:
    read = []
    for id, names in reads.items():
        record = records[id] or Record(status=Status(state="missing"))
        digests = {name: output.digest for name, output in record.outputs.items() if names is None or name in names}
        read.append((id, record.status, sorted(digests.items())))
    settings = {name: _in_key_order(value) for name, value in settings.items()}
    return hashlib.sha256(to_json([code, settings, read], inf_nan_mode="constants")).hexdigest()


def _in_key_order(value: Any) -> Any:
    """The order of a block's entries means nothing, except for `columns`, and for the report, which follows it."""
    if isinstance(value, Study) or not hasattr(value, "model_dump"):
        return value
    return json.dumps([value.model_dump(), list(getattr(value, "columns", ()))], sort_keys=True)


def study_status(plan: Plan, statuses: Mapping[str, Status]) -> StudyStatus:
    """The given tasks' statuses, arranged as the report wants them."""
    tasks = [plan.tasks[id] for id in statuses]
    own: dict[tuple[str, str], dict[str, Status]] = {}
    for task in tasks:
        if task.model and task.dataset:
            own.setdefault((task.model, task.dataset), {})[task.step] = statuses[task.id]
    fits = []
    for fit in plan.fits:
        if steps := own.get((fit.model, fit.dataset)):
            shared = (f"convert+{fit.source}", f"inspect+{fit.model}", f"compile+{fit.model}")
            steps = {plan.tasks[id].step: statuses[id] for id in shared if id in statuses} | steps
            fits.append(FitStatus(model=fit.model, dataset=fit.dataset, source=fit.source or fit.dataset, steps=steps))
    return StudyStatus(
        fits=fits,
        comparisons={task.dataset: statuses[task.id] for task in tasks if task.step == "compare"},
        notebooks={task.part: statuses[task.id] for task in tasks if task.step == "notebook"},
    )


def status_of(record: Record | None) -> Status:
    return record.status if record else Status(state="missing")


def _parts(name: str, dataset: DatasetSettings, results: Results, digests: Digests) -> list[str]:
    """The datasets that `split_by` makes. Remembered, as finding them means importing the readers."""
    if dataset.split_by is None:
        return [name]
    key = [code_digest("convert"), dataset.model_dump_json(), digests.of(dataset.file or "")]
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
