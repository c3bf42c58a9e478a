"""Shares a run's cores between its jobs, so that chains use the idle ones and none is oversubscribed.

A core is a lock on a file, which the system frees however its holder ends.
"""

import fcntl
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Cores:
    folder: Path
    count: int

    def take(self) -> int:
        """Waits for a free core. Closing the returned descriptor gives it back."""
        while True:
            for number in range(self.count):
                descriptor = os.open(self.folder / f"core-{number}", os.O_CREAT | os.O_RDWR, 0o600)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    os.close(descriptor)
                else:
                    return descriptor
            time.sleep(_POLL_SECONDS)


class _Held(threading.local):
    cores: Cores | None = None
    descriptor = -1


_held = _Held()


@contextmanager
def one_of(cores: Cores) -> Iterator[None]:
    """Holds a core for this thread."""
    _held.cores, _held.descriptor = cores, cores.take()
    try:
        yield
    finally:
        os.close(_held.descriptor)
        _held.cores = None


def count() -> int:
    """Returns how many cores `in_parallel` may get."""
    return _held.cores.count if _held.cores else 1


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Maps in threads, one for each core that is or becomes free. Suits work that waits on a process. May nest."""
    items, cores = list(items), _held.cores
    if cores is None or min(cores.count, len(items)) < 2:
        return [work(item) for item in items]
    results: dict[int, Result] = {}
    waiting = enumerate(items)

    def drain() -> None:
        with one_of(cores):
            try:
                for position, item in waiting:
                    results[position] = work(item)
            except BaseException:
                # The other threads then find nothing more to do.
                items.clear()
                raise

    os.close(_held.descriptor)
    try:
        with ThreadPoolExecutor(cores.count) as pool:
            for thread in [pool.submit(drain) for _ in range(min(cores.count, len(items)))]:
                thread.result()
    finally:
        _held.descriptor = cores.take()
    return [results[position] for position in range(len(items))]
