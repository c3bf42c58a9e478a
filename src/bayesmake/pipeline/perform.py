"""Calls a step, in whichever process this is, and says how it ended."""

import errno
import importlib
import os
import tempfile
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from bayesmake.engine import cores
from bayesmake.engine.build import PROGRAM_NAME
from bayesmake.errors import Interrupted, NotApplicable, UserError
from bayesmake.layout import Results
from bayesmake.pipeline.digests import file_digest
from bayesmake.pipeline.records import Output, Record
from bayesmake.steps.job import Job, Status

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Order:
    """A task, with all that is needed to carry it out in another process."""

    step: str
    model: str
    dataset: str
    settings: Mapping[str, Any]
    results: Results
    out: Path
    log: Path
    cores: cores.Cores
    earlier: Path | None = None

    def note(self, text: str) -> None:
        """Appends, so that the log of an earlier try is kept."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a", encoding="utf-8") as log:
            log.write(f"{datetime.now().isoformat(' ', 'milliseconds')} {text}\n")

    def failure(self, message: str, worth_retrying: bool = False) -> Record:
        return Record(status=Status(state="failed", message=message, log=str(self.log)), worth_retrying=worth_retrying)


def perform(order: Order, progress: Progress) -> Record:
    sources: dict[str, str] = {}
    faults: list[str] = []

    def uses(path: Path) -> None:
        # At once, so that an edit made while the step runs is not taken for what it read.
        sources[_portable(path)] = file_digest(path)

    try:
        order.note("started")
        order.out.mkdir(parents=True)
        with cores.one_of(order.cores), tempfile.TemporaryDirectory(dir=order.cores.folder) as scratch:
            job = Job(
                *(order.step, order.results, order.model, order.dataset, order.settings, order.out, Path(scratch)),
                progress=progress,
                uses=uses,
                crashed=faults.append,
                earlier=order.earlier,
            )
            importlib.import_module(f"bayesmake.steps.{order.step}").run(job)
        record = _own_error(order, "\n".join(faults)) if faults else Record(status=Status(state="done"))
        record.outputs = {
            path.relative_to(order.out).as_posix(): Output(size=path.stat().st_size, digest=file_digest(path))
            for path in sorted(order.out.rglob("*"))
            if path.is_file()
        }
    except NotApplicable as reason:
        record = Record(status=Status(state="inapplicable", message=str(reason)))
    except Exception as error:
        record = _failure(order, error)
    record.sources = sources
    order.note(f"{record.status.state} {record.status.message}".strip())
    return record


def _failure(order: Order, error: Exception) -> Record:
    if isinstance(error, UserError):
        return order.failure(_in_users_lines(order, str(error)), isinstance(error, Interrupted))
    if isinstance(error, MemoryError):
        return order.failure("The machine ran out of memory.", worth_retrying=True)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return order.failure("The disk is full. Free some space and run again.", worth_retrying=True)
    return _own_error(order, traceback.format_exc(), f"{type(error).__name__}: {error}")


def _own_error(order: Order, trace: str, cause: str = "") -> Record:
    order.note(trace)
    return order.failure(f"bayesmake met an error of its own ({cause or trace.splitlines()[-1]}). The log has details.")


def _in_users_lines(order: Order, message: str) -> str:
    if PROGRAM_NAME not in message or order.step == "inspect":
        return message
    from bayesmake.steps.inspected import load_notes

    return load_notes(order.results, order.model).explain(message)


def _portable(path: Path) -> str:
    """Relative within the study, so that the study may move."""
    return os.path.relpath(path) if path.resolve().is_relative_to(Path.cwd().resolve()) else str(path)
