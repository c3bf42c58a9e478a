"""The results that a study shows. Only files that a step wrote, still as it wrote them, are ever replaced.

Every change here survives a kill at any moment.
"""

import itertools
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bayesmake.errors import UserError
from bayesmake.layout import Results
from bayesmake.pipeline.digests import ABSENT, Digests
from bayesmake.pipeline.records import Record, load_record
from bayesmake.pipeline.store import Store, link
from bayesmake.pipeline.terminal import say
from bayesmake.steps.job import Status


def not_ours(file: Path) -> UserError:
    return UserError(
        f"A result belongs at {file}, but the file that is there is not one that bayesmake has a record of writing. "
        "Move it, or give the results a folder of their own under `results:`."
    )


@dataclass(frozen=True)
class Current:
    results: Results
    digests: Digests
    sources: Collection[str] = ()
    """The real paths of the files that the config names. They are the user's, whoever first wrote them."""

    @property
    def store(self) -> Store:
        return Store(self.results.store)

    def ids(self) -> list[str]:
        return [path.stem for path in self.results.record("any").parent.glob("[!.]*.json")]

    def read(self, id: str) -> Record | None:
        return load_record(self.results.record(id))

    def folder_of(self, record: Record) -> Path:
        return self.results.root / record.folder

    def is_whole(self, record: Record) -> bool:
        return record.is_whole(self.folder_of(record), self.digests)

    def holds(self, record: Record | None, key: str) -> bool:
        return record is not None and record.answers(key, self.digests) and self.is_whole(record)

    def put(self, id: str, record: Record, files: Path | None = None) -> None:
        """Shows a result, whose outputs are in `files`, in place of what the task had."""
        self.withdraw(id)
        folder = self.folder_of(record)
        for name, output in record.outputs.items():
            output.was_there = os.path.lexists(folder / name)
            if output.was_there and self.digests.of(folder / name) != output.digest:
                raise not_ours(folder / name)
        if files and record.outputs:
            # Until the last line the task counts as not run, and yet owns its files.
            record.model_copy(update={"status": Status(state="missing")}).save(self.results.record(id))
            for name in (name for name, output in record.outputs.items() if not output.was_there):
                link(files / name, folder / name)
        record.save(self.results.record(id))

    def withdraw(self, id: str) -> list[Path]:
        """Moves a task's result to the store, and returns where its files were."""
        if (record := self.read(id)) is None:
            return []
        folder, read = self.folder_of(record), {os.path.realpath(file) for file in record.sources}
        paths = {name: os.path.realpath(folder / name) for name, out in record.outputs.items() if not out.was_there}
        ours = [name for name, path in paths.items() if path not in read and path not in self.sources]
        found = {name: digest for name in ours if (digest := self.digests.of(folder / name)) != ABSENT}
        intact = [name for name, digest in found.items() if digest == record.outputs[name].digest]
        # A result with no key was made for one occasion, and the report is large and soon made again.
        if record.is_result and record.key and not id.startswith("report+"):
            self.store.add(id, record, folder, intact)
        for name in found:
            if name in intact:
                (folder / name).unlink()
            else:
                self.set_aside(folder / name)
        self.results.record(id).unlink()
        return [folder / name for name in ours]

    def clear(self, ids: Iterable[str]) -> None:
        """Withdraws results, and removes the folders that this leaves empty. Only while no task runs."""
        for folder in {file.parent for id in ids for file in self.withdraw(id)}:
            with suppress(OSError):
                os.removedirs(folder)

    def set_aside(self, file: Path) -> None:
        """The change may be damage, or the user's own work."""
        first = self.results.changed / file.relative_to(self.results.root)
        names = itertools.chain([first], (first.with_stem(f"{first.stem}-{n}") for n in itertools.count(2)))
        place = next(name for name in names if not os.path.lexists(name))
        place.parent.mkdir(parents=True, exist_ok=True)
        file.rename(place)
        say(f"{file} was changed after it was written. That version is now {place}.")
