"""Keeps every result by its key, so that undoing an edit computes nothing."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from bayesmake.page.steps import REPORT
from bayesmake.pipeline.catalogue import STEPS
from bayesmake.pipeline.digests import Digests
from bayesmake.pipeline.records import Record, load_record

_RECORD = ".record.json"


@dataclass(frozen=True)
class StoredResult:
    folder: Path
    record: Record
    since: float

    @property
    def id(self) -> str:
        return self.folder.parent.name

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.rglob("*") if file.is_file())

    @property
    def took_sampling(self) -> bool:
        step = STEPS.get(self.id.partition("+")[0])
        return step is not None and step.cost > 0

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


@dataclass(frozen=True)
class Store:
    """The store has a folder for each task, and in it one for each of its results."""

    root: Path

    def folder_of(self, id: str, record: Record) -> Path:
        name = hashlib.sha256(repr((record.key, record.sources, record.is_accepted)).encode()).hexdigest()[:12]
        return self.root / id / name

    def add(self, id: str, record: Record, source: Path, names: Iterable[str]) -> None:
        """Takes the named outputs from `source`, and leaves them there too, so that no kill can lose them."""
        # A result with no key was made for one occasion, and the report is large and soon made again.
        if not (record.is_result and record.key) or id.partition("+")[0] == REPORT.name:
            return
        folder = self.folder_of(id, record)
        for name in names if source != folder else ():
            (folder / name).unlink(missing_ok=True)
            link(source / name, folder / name)
        record.save(folder / _RECORD)

    def results(self, id: str = "") -> list[StoredResult]:
        """Lists the results of one task, or of all, newest first."""
        files = (self.root / id).glob(f"*/{_RECORD}") if id else self.root.glob(f"*/*/{_RECORD}")
        found = ((file, load_record(file)) for file in files)
        kept = [StoredResult(file.parent, record, file.stat().st_mtime) for file, record in found if record]
        return sorted(kept, key=lambda each: -each.since)

    def find(self, id: str, suits: Callable[[Record], bool], digests: Digests) -> StoredResult | None:
        suited = (each for each in self.results(id) if suits(each.record) and not each.record.is_accepted)
        return next((each for each in suited if each.record.is_whole(each.folder, digests)), None)


def link(source: Path, target: Path) -> None:
    """Gives a file a second name, which takes no time and no space."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        # Some shared and removable drives have no links.
        shutil.copyfile(source, target)
