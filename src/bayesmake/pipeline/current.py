"""Keeps the results that a study shows, each a link to its copy in the store. Every change here survives a kill."""

import itertools
import os
from collections.abc import Collection, Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bayesmake.base.errors import UserError
from bayesmake.base.paths import Results
from bayesmake.pipeline.digests import ABSENT, Digests
from bayesmake.pipeline.records import Record, load_record
from bayesmake.pipeline.store import Store, StoredResult, link
from bayesmake.pipeline.terminal import say
from bayesmake.steps.job import Status


def not_ours(file: Path | str) -> UserError:
    return UserError(
        f"A result belongs at {file}, but the file that is there is not one that bayesmake has a record of writing, or "
        "is one that the config names. Move it, or give the results a folder of their own under `results:`."
    )


@dataclass(frozen=True)
class CurrentResults:
    results: Results
    digests: Digests
    sources: Collection[str] = ()
    """These are the real paths of the files that the config names. They are the user's, whoever first wrote them."""

    @property
    def store(self) -> Store:
        return Store(self.results.store)

    def ids(self) -> set[str]:
        return {path.stem for path in self.results.record("any").parent.glob("[!.]*.json")}

    def read(self, id: str) -> Record | None:
        return load_record(self.results.record(id))

    def folder_of(self, record: Record) -> Path:
        return self.results.root / record.folder

    def holds(self, record: Record | None, key: str) -> bool:
        return bool(
            record and record.answers(key, self.digests) and record.is_whole(self.folder_of(record), self.digests)
        )

    def put(self, id: str, record: Record, files: Path | None = None) -> None:
        """Shows a result, whose outputs are in `files`, in place of what the task had."""
        self.withdraw(id)
        if files:
            self.store.add(id, record, files, record.outputs)
            folder = self.folder_of(record)
            if taken := [name for name in record.outputs if os.path.lexists(folder / name)]:
                raise not_ours(folder / taken[0])
            # Until the last line the task counts as not run, and yet owns its files.
            record.model_copy(update={"status": Status(state="missing")}).save(self.results.record(id))
            for name in record.outputs:
                link(files / name, folder / name)
        record.save(self.results.record(id))

    def secure(self, id: str) -> list[Path]:
        """Sees that deleting a task's files would lose nothing, and returns those that may be deleted."""
        if (record := self.read(id)) is None:
            return []
        folder, read = self.folder_of(record), {os.path.realpath(file) for file in record.sources}
        intact = []
        for name, output in record.outputs.items():
            real, digest = os.path.realpath(folder / name), self.digests.of(folder / name)
            if digest != ABSENT and real not in read and real not in self.sources:
                if digest == output.digest:
                    intact.append(name)
                else:
                    self.set_aside(folder / name)
        self.store.add(id, record, folder, intact)
        return [folder / name for name in intact]

    def withdraw(self, id: str) -> list[Path]:
        """Leaves a task's result in the store alone, and returns where its files were."""
        for file in (files := self.secure(id)):
            file.unlink()
        self.results.record(id).unlink(missing_ok=True)
        return files

    def mend(self, id: str) -> None:
        """Brings back the files that Snakemake deleted for a job that it never finished."""
        if record := self.read(id):
            kept, folder = self.store.folder_of(id, record), self.folder_of(record)
            for name in record.outputs:
                if (kept / name).exists() and not os.path.lexists(folder / name):
                    link(kept / name, folder / name)

    def clear(self, ids: Iterable[str]) -> None:
        """Withdraws results, and removes the folders that this leaves empty. No task may run meanwhile."""
        for folder in {file.parent for id in ids for file in self.withdraw(id)}:
            with suppress(OSError):
                os.removedirs(folder)

    def earlier(self, deleted_too: bool = False) -> list[StoredResult]:
        """Lists the stored results that are not current, newest first, and perhaps those whose files were deleted."""
        shown = {
            self.store.folder_of(id, record)
            for id in self.ids()
            if (record := self.read(id))
            and (not deleted_too or any((self.folder_of(record) / name).exists() for name in record.outputs))
        }
        return [each for each in self.store.results() if each.folder not in shown]

    def trim_store(self, room: float, wanted: Container[str]) -> None:
        """Keeps the earlier results that fit in so many bytes: the newest first, and before all those with sampling.

        A wanted task with no current result, as after a typing slip, keeps its newest whatever its size.
        """
        newest: dict[str, StoredResult] = {}
        for each in sorted(self.earlier(), key=lambda each: not each.took_sampling):
            is_last = newest.setdefault(each.id, each) is each and each.id in wanted
            if is_last and not ((record := self.read(each.id)) and record.is_result):
                continue
            if (size := each.size) <= room:
                room -= size
            else:
                each.remove()

    def set_aside(self, file: Path) -> None:
        """Keeps a result that was changed, since the change may be the user's own work and not damage."""
        first = self.results.changed / file.relative_to(self.results.root)
        names = itertools.chain([first], (first.with_stem(f"{first.stem}-{n}") for n in itertools.count(2)))
        place = next(name for name in names if not os.path.lexists(name))
        place.parent.mkdir(parents=True, exist_ok=True)
        file.rename(place)
        say(f"{file} was changed after it was written. That version is now {place}.")
