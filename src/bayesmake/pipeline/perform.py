"""Calls a step, in whichever process this is, and says how it ended."""

import importlib
import os
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from bayesmake.base import cores
from bayesmake.base.errors import Interrupted, NotApplicable, UserError, cannot_write, is_disk_full
from bayesmake.base.files import DERIVED_TEXT
from bayesmake.base.paths import Results
from bayesmake.pipeline.digests import file_digest
from bayesmake.pipeline.records import Record, WrittenFile
from bayesmake.pipeline.store import link
from bayesmake.pipeline.tasks import Task
from bayesmake.steps.core import CHAIN, INSPECT, SAMPLE
from bayesmake.steps.inspected import load_notes
from bayesmake.steps.job import Job, Status, StudyStatus

type Progress = Callable[[str], None]


@dataclass(frozen=True)
class Order:
    """An order is a task, with all that is needed to carry it out in another process."""

    task: Task
    results: Results
    out: Path
    cores: cores.Cores
    earlier: Path | None = None
    status: StudyStatus | None = None
    not_applicable: str = ""
    """This says why a step before it did not apply, in which case neither does this one."""

    @property
    def log(self) -> Path:
        return self.results.log(*self.task.id.split("+", 1))

    def note(self, text: str) -> None:
        """Snakemake deletes a log before each try, so the log is a link to a file that has all of them."""
        if not self.log.exists():
            every_try = self.results.state / self.log.relative_to(self.results.root)
            every_try.parent.mkdir(parents=True, exist_ok=True)
            every_try.touch()
            link(every_try, self.log)
        with self.log.open("a", encoding="utf-8") as log:
            log.write(f"{datetime.now().isoformat(' ', 'milliseconds')} {text}\n")

    def failure(self, message: str, worth_retrying: bool = False) -> Record:
        return Record(status=Status(state="failed", message=message, log=str(self.log)), worth_retrying=worth_retrying)


def perform(order: Order, progress: Progress) -> Record:
    sources: dict[str, str] = {}

    def depends_on(path: Path) -> None:
        # It is read at once, so that an edit made while the step runs is not taken for what the step read.
        sources[_portable(path)] = file_digest(path)

    try:
        order.note("started")
        order.out.mkdir(parents=True)
        record = _run(order, progress, depends_on)
        record.outputs = {
            path.relative_to(order.out).as_posix(): WrittenFile(size=path.stat().st_size, digest=file_digest(path))
            for path in sorted(order.out.rglob("*"))
            if path.is_file()
        }
    except Exception as error:
        record = _failure(order, error)
    record.sources = sources
    order.note(f"{record.status.state} {record.status.message}".strip())
    return record


def _run(order: Order, progress: Progress, depends_on: Callable[[Path], None]) -> Record:
    task = order.task
    crashes: list[str] = []
    with cores.one_of(order.cores), tempfile.TemporaryDirectory(dir=order.cores.folder) as scratch:
        job = Job(
            *(task.step.name, order.results, task.model, task.dataset, task.settings, order.out, Path(scratch)),
            progress=progress,
            depends_on=depends_on,
            report_crash=crashes.append,
            earlier=order.earlier,
            status=order.status or StudyStatus(),
        )
        try:
            if order.not_applicable:
                raise NotApplicable(order.not_applicable)
            importlib.import_module(task.step.module).run(job)
        except NotApplicable as reason:
            # Snakemake knows no optional output.
            for name in task.output_names:
                job.output(name).write_text("{}" * name.endswith(".json"))
            return Record(status=Status(state="inapplicable", message=str(reason)))
    return _own_error(order, "\n".join(crashes)) if crashes else Record(status=Status(state="done"))


def _failure(order: Order, error: Exception) -> Record:
    if isinstance(error, UserError):
        message = str(error)
        if DERIVED_TEXT in message and order.task.step is not INSPECT:
            message = load_notes(order.results, order.task.model).explain(message)
        if order.task.step in (CHAIN, SAMPLE) and not isinstance(error, Interrupted):
            # A value that is not a number is the likeliest cause of Stan's complaint, and makes the usual advice wrong.
            unset = [str(each) for each in load_notes(order.results, order.task.model).slips if each.kind == "unset"]
            message = "\n".join([*unset, message.partition("\nDeclare the bounds")[0]]) if unset else message
        return order.failure(message, isinstance(error, Interrupted))
    if isinstance(error, MemoryError):
        return order.failure("The machine ran out of memory.", worth_retrying=True)
    if isinstance(error, OSError) and is_disk_full(error):
        return order.failure(f"{cannot_write(error)} Free some space and run again.", worth_retrying=True)
    return _own_error(order, traceback.format_exc(), f"{type(error).__name__}: {error}")


def _own_error(order: Order, trace: str, cause: str = "") -> Record:
    order.note(trace)
    return order.failure(f"bayesmake met an error of its own ({cause or trace.splitlines()[-1]}). The log has details.")


def _portable(path: Path) -> str:
    """A path within the study is kept relative, so that the study may move."""
    return os.path.relpath(path) if path.resolve().is_relative_to(Path.cwd().resolve()) else str(path)
