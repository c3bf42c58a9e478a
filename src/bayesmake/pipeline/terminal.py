"""Shows a person at the terminal which steps are running."""

import sys
import threading
import time

from bayesmake.pipeline.tasks import Task

_SECONDS_BETWEEN_LINES = 10


def say(text: str) -> None:
    sys.stderr.write(f"{text}\n")
    sys.stderr.flush()


class Terminal:
    """Shows nothing."""

    def started(self, task: Task, label: str) -> None: ...

    def progress(self, task: Task, text: str) -> None: ...

    def finished(self, task: Task) -> None: ...

    def close(self) -> None: ...


class Lines(Terminal):
    """Writes to a log file or a pipe a line for each long step, and now and then its progress."""

    def __init__(self) -> None:
        self._last_said: dict[str, float] = {}

    def started(self, task: Task, label: str) -> None:
        self._last_said[task.id] = time.monotonic()
        if task.step.is_announced:
            say(f"  {label}")

    def progress(self, task: Task, text: str) -> None:
        if time.monotonic() - self._last_said[task.id] > _SECONDS_BETWEEN_LINES:
            self._last_said[task.id] = time.monotonic()
            say(f"  {task.label()}: {text}")


class Live(Terminal):
    """Shows a bar for the run, and beneath it a line for each running step."""

    def __init__(self, total: int) -> None:
        from rich import progress
        from rich.console import Console

        self._display = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.TextColumn("{task.fields[detail]}", markup=False, style="cyan"),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=5,
        )
        self._total, self._done, self._lock = total, 0, threading.Lock()
        self._whole = self._display.add_task("bayesmake", detail=f"0 of {total} steps")
        self._rows: dict[str, progress.TaskID] = {}
        self._display.start()

    def started(self, task: Task, label: str) -> None:
        self._rows[task.id] = self._display.add_task(f"  {label}", detail="")

    def progress(self, task: Task, text: str) -> None:
        self._display.update(self._rows[task.id], detail=text)

    def finished(self, task: Task) -> None:
        with self._lock:
            self._done += 1
            self._display.update(self._whole, detail=f"{self._done} of {self._total} steps")
        if task.id in self._rows:
            self._display.remove_task(self._rows.pop(task.id))

    def close(self) -> None:
        self._display.stop()
