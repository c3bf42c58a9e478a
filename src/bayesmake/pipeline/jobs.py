"""Turns a plan into Snakemake's jobs: the tasks of each, the files that it waits for, and the key in its `params`."""

import json
import time
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from bayesmake.pipeline.code import code_digest
from bayesmake.pipeline.keys import digest_of
from bayesmake.pipeline.plan import StudyPlan
from bayesmake.pipeline.tasks import Task
from bayesmake.steps.declaration import Scope


@dataclass
class Jobs:
    """A job's name is that of its batch, or the id of its one task. Spawned jobs get a copy, and read no config."""

    plan: StudyPlan
    batches: dict[str, list[str]]
    """The study could use these batches, and each has a rule."""
    used: set[str] = field(default_factory=set)
    """This run does use these batches."""
    remade: dict[str, str] = field(default_factory=dict)
    """One of the user's own rules writes these files of the config. Each maps to that rule's spelling of it."""
    on_cluster: bool = False
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    def exists(self, job: str) -> bool:
        return job in self.used or (job in self.plan.tasks and job not in self._batch_of)

    def job_of(self, id: str) -> str:
        return self._batch_of.get(id, id)

    def tasks(self, job: str) -> list[Task]:
        return [self.plan.tasks[id] for id in self.batches.get(job, [job])]

    def outputs(self, job: str) -> list[str]:
        return [file for task in self.tasks(job) for file in task.outputs]

    def files_of(self, ids: Iterable[str]) -> list[str]:
        """Returns enough files to make Snakemake run these tasks' jobs."""
        firsts = (self.batches.get(job, [job])[0] for job in dict.fromkeys(map(self.job_of, ids)))
        return [self.plan.tasks[id].outputs[0] for id in firsts]

    def sources(self, job: str) -> list[str]:
        own = dict.fromkeys(file for task in self.tasks(job) for file in task.sources if file not in self.remade)
        # Snakemake fails a job whose input is dated in the future, as files from another time zone can be.
        return [file for file in own if Path(file).stat().st_mtime < time.time()]

    def inputs(self, job: str) -> list[str]:
        """Returns the results of other jobs that it reads."""
        files: list[str] = []
        for task in self.tasks(job):
            outside = [id for id in self._waits_for(task) if self.job_of(id) != job]
            files += self.files_of(id for id in outside if id in self._batch_of)
            for earlier in (self.plan.tasks[id] for id in outside if id not in self._batch_of):
                read = task.reads.get(earlier.id)
                files += [earlier.path(name) for name in earlier.output_names if read is None or name in read]
        return list(dict.fromkeys(files))

    def remade_inputs(self, job: str) -> list[str]:
        """Returns the files that its result follows from, however remotely, and that the run itself may write."""
        return sorted({file for task in self.tasks(job) for file in self._remade_before.get(task.id, ())})

    def key(self, job: str) -> str:
        """Returns one sorted text, as Snakemake compares params without their names. Its parts show what changed."""
        parts = zip(*(self._key_parts[task.id] for task in self.tasks(job)), strict=True)
        names = ("code", "earlier steps", "files", "settings")
        return json.dumps({name: digest_of(part)[:12] for name, part in zip(names, parts, strict=True)})

    def makers_of(self, file: Path) -> list[str]:
        """Finds the task, if any, that has written a file that no rule declares, or else the first that would."""
        around = [
            (task, file.relative_to(folder).as_posix())
            for folder in file.parents
            for task in self._by_folder.get(folder.as_posix(), [])
        ]
        if any(name in task.output_names for task, name in around):
            return []
        read = self.plan.current.read
        recorded = (task.id for task, name in around if (record := read(task.id)) and name in record.outputs)
        expected = (task.id for task, name in around if task.step.may_write(name))
        return list(islice(chain(recorded, expected), 1))

    def _waits_for(self, task: Task) -> Sequence[str]:
        plan = self.plan
        if task.step.scope in (Scope.STUDY, Scope.NOTEBOOK):
            # These read everything, but need name only what comes last.
            implied = {id for earlier in task.reads for id in plan.tasks[earlier].reads}
            return [id for id in task.reads if id not in implied]
        # A fit that was sampled without jobs for its chains does not need them now.
        return [*task.reads, *(id for id in task.helpers if id in plan.stale or plan.current.read(id))]

    @cached_property
    def _batch_of(self) -> dict[str, str]:
        return {id: name for name in self.used for id in self.batches[name]}

    @cached_property
    def _by_folder(self) -> dict[str, list[Task]]:
        by_folder: dict[str, list[Task]] = {}
        for task in self.plan.tasks.values():
            by_folder.setdefault(task.folder, []).append(task)
        return by_folder

    @cached_property
    def _remade_before(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for id, task in self.plan.tasks.items() if self.remade else ():
            own = {self.remade[file] for file in task.sources if file in self.remade}
            found[id] = own.union(*(found[earlier] for earlier in task.reads))
        return found

    @cached_property
    def _key_parts(self) -> dict[str, tuple[str, ...]]:
        """Unlike a result's key, these are known before any job has run."""
        plan = self.plan
        parts: dict[str, tuple[str, ...]] = {}
        for id, task in plan.tasks.items():
            files = " ".join(plan.digests.of(file) for file in task.sources if file not in self.remade)
            earlier = digest_of([parts[read] for read in task.reads])
            parts[id] = code_digest(task.step.name), earlier, files, plan.keys.of_settings(task)
        return parts
