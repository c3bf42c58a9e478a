"""Defines what a finished task leaves beside its files."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from bayesmake.base.paths import FORMAT_VERSION, write_atomically
from bayesmake.base.result import Result
from bayesmake.pipeline.digests import Digests
from bayesmake.steps.job import Status


class WrittenFile(Result):
    size: int
    digest: str


class Record(Result):
    format: int = FORMAT_VERSION
    status: Status
    key: str = ""
    """This is a digest of the step's code, its settings and the results that it read."""
    draws_key: str = ""
    """For a fit, this is a digest of just those things that can change its posterior draws."""
    sources: dict[str, str] = {}
    """This has a digest of each of the user's files that it read, or looked for."""
    outputs: dict[str, WrittenFile] = {}
    """The paths count from the task's folder."""
    folder: str = ""
    """This path counts from the results folder."""
    run: str = ""
    worth_retrying: bool = False
    is_accepted: bool = False
    """If true, `--touch` gave it its key."""

    @property
    def is_result(self) -> bool:
        return self.status.state in ("done", "inapplicable")

    def is_whole(self, folder: Path, digests: Digests) -> bool:
        return all(digests.of(folder / name) == output.digest for name, output in self.outputs.items())

    def answers(self, key: str, digests: Digests) -> bool:
        """Says whether running the task with this key, on the user's files as they are now, would give this result."""
        has_same_sources = (digests.of(file) == digest for file, digest in self.sources.items())
        return self.is_result and self.key == key and all(has_same_sources)

    def save(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json().encode())


class _Format(BaseModel):
    format: int


def load_record(path: Path) -> Record | None:
    try:
        text = path.read_bytes()
        # A later release may have added fields, and its results must not pass for missing.
        if (format := _Format.model_validate_json(text).format) > FORMAT_VERSION:
            return Record(format=format, status=Status(state="missing"))
        return Record.model_validate_json(text)
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        return None


def status_of(record: Record | None) -> Status:
    return record.status if record else Status(state="missing")
