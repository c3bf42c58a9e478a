"""Keeps results that are no longer current, by key, so that undoing an edit computes nothing."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from bayesmake.pipeline.digests import Digests
from bayesmake.pipeline.records import Record, load_record
from bayesmake.pipeline.steps import STEPS

_RECORD = ".record.json"


@dataclass(frozen=True)
class Kept:
    """One result in the store."""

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
        return step is not None and step.fits > 0

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


@dataclass(frozen=True)
class Store:
    """A folder for each task, and in it one for each of its results."""

    root: Path

    def add(self, id: str, record: Record, source: Path, names: Iterable[str]) -> None:
        """Takes the named outputs from `source`, and leaves them there too, so that no kill can lose them."""
        folder = self.root / id / hashlib.sha256(repr((record.key, record.sources)).encode()).hexdigest()[:12]
        for name in names:
            if source != folder:
                (folder / name).unlink(missing_ok=True)
                link(source / name, folder / name)
        record.save(folder / _RECORD)

    def results(self, id: str = "") -> list[Kept]:
        """Those of one task, or of all, newest first."""
        files = (self.root / id).glob(f"*/{_RECORD}") if id else self.root.glob(f"*/*/{_RECORD}")
        found = ((file, load_record(file)) for file in files)
        kept = [Kept(file.parent, record, file.stat().st_mtime) for file, record in found if record]
        return sorted(kept, key=lambda each: -each.since)

    def find(self, id: str, suits: Callable[[Record], bool], digests: Digests) -> Kept | None:
        whole = (each for each in self.results(id) if suits(each.record) and each.record.is_whole(each.folder, digests))
        return next(whole, None)

    def trim(self, room: float, is_awaited: Callable[[str], bool]) -> None:
        """Keeps what fits in so many bytes: the newest first, and those that took sampling before all others.

        A task that is awaited has no current result, as after a typing slip. Its newest stays, whatever its size.
        """
        newest: dict[str, Kept] = {}
        for each in sorted(self.results(), key=lambda each: not each.took_sampling):
            if newest.setdefault(each.id, each) is each and is_awaited(each.id):
                continue
            if (size := each.size) <= room:
                room -= size
            else:
                each.remove()


def link(source: Path, target: Path) -> None:
    """Gives a file a second name, which takes no time and no space."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        # Some shared and removable drives have no links.
        shutil.copyfile(source, target)
