"""Holds what one run needs from start to end: the results folder, the workers and the terminal."""

import atexit
import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress

from bayesmake.base.errors import UserError, cannot_write
from bayesmake.pipeline import setup
from bayesmake.pipeline.closing import closing_words, failures
from bayesmake.pipeline.folder import results_folder
from bayesmake.pipeline.jobs import Jobs
from bayesmake.pipeline.runner import TaskRunner
from bayesmake.pipeline.terminal import Lines, Live, say
from bayesmake.pipeline.workers import Stopped


class StepFailed(Exception):
    """Fails a job. The cause is in the step's record, and is told at the end of the run."""


class Session:
    def __init__(self, jobs: Jobs, cores: int, is_spawned: bool) -> None:
        self.jobs, self.plan, self.cores, self.is_spawned = jobs, jobs.plan, cores, is_spawned
        self.stopped_by = ""
        self._runner: TaskRunner | None = None
        self._held, self._beginning = ExitStack(), threading.Lock()
        atexit.register(self._held.close)

    def begin(self) -> TaskRunner:
        """Takes the results folder, unless that is done. A spawned job's is held by the run that spawned it."""
        with self._beginning:
            if self._runner is None:
                if not self.is_spawned:
                    self._held.enter_context(results_folder(self.plan))
                    self.plan.results.batched.unlink(missing_ok=True)
                    if self.jobs.used:
                        self.plan.results.batched.touch()
                self._runner = TaskRunner(self.plan, self.jobs.run, self.cores, Lines(), self.is_spawned)
                self._runner.use_workers(self.plan.stale or self.plan.tasks, at_once=False)
                self._held.callback(self._runner.stop)
            return self._runner

    def expect(self, ids: Sequence[str]) -> None:
        """Gets ready for tasks that will run in this process."""
        runner, stale = self.begin(), [id for id in ids if id in self.plan.stale]
        if stale:
            runner.use_workers(stale)
        if not self.is_spawned:
            if any(self.plan.tasks[id].step.needs_stan for id in stale):
                setup.prepare_compiler()
            runner.terminal = Live(len(ids)) if sys.stderr.isatty() else Lines()

    def do(self, job: str) -> None:
        """Does a job's tasks in turn. One that breaks does not stop those that do not read it."""
        runner, ids = self.begin(), [task.id for task in self.jobs.tasks(job)]
        if self.is_spawned:
            self.expect(ids)
        try:
            records = [runner.update(id) for id in ids]
        except OSError as error:
            # Not even a failure could be recorded, so there is no point in going on.
            self.stop(cannot_write(error))
            raise
        if not all(record.is_result for record in records):
            raise StepFailed("\n".join(failures(self.plan, ids)))

    def stop(self, cause: str) -> None:
        self.stopped_by = self.stopped_by or cause
        if self._runner:
            self._runner.stop()

    def end(self, wanted: Sequence[str], unfinished: Iterable[str] = (), cause: str = "") -> None:
        """Says how the run went. Snakemake skips all that follows a failed job, and deletes that job's outputs."""
        runner = self.begin()
        try:
            for id in unfinished:
                if self.stopped_by:
                    self.plan.current.mend(id)
                else:
                    with suppress(Stopped):
                        runner.update(id, lost=cause)
        except OSError as error:
            self.stop(cannot_write(error))
        finally:
            runner.terminal.close()
            with suppress(OSError, UserError):
                self._held.close()
        stopped = f"{self.stopped_by} What had finished is kept; run again to resume."
        say(stopped if self.stopped_by else closing_words(self.plan, wanted))
