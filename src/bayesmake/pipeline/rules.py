"""What the rules call. The only module that knows Snakemake's objects.

Snakemake is handed only the stale tasks, each with an output that no earlier run has made. It orders, schedules and
submits them; it never has to judge by a time stamp.
"""

import logging
import re
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.logging import logger

from bayesmake.config.fits import missing_files
from bayesmake.config.load import Config, load_config
from bayesmake.errors import UserError
from bayesmake.layout import DEFAULT_CONFIG
from bayesmake.pipeline.batches import batches_of
from bayesmake.pipeline.folder import cannot_write
from bayesmake.pipeline.outcome import closing_words
from bayesmake.pipeline.plan import make_plan
from bayesmake.pipeline.resources import Request, request_for, threads_for
from bayesmake.pipeline.session import RUNS, Run, Session
from bayesmake.pipeline.slurm import status_command
from bayesmake.pipeline.steps import STEPS, TARGETS
from bayesmake.pipeline.tasks import Task
from bayesmake.pipeline.terminal import say

MOST_SEPARATE_JOBS = 200
"""Snakemake spends about 15 ms on a job, and more when many are ready, so a larger study runs as one batch."""
_SECONDS_TO_TIDY = 10


class Pipeline:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._workflow = workflow
        self._in_module = not workflow.modifier.is_main_snakefile()
        self._session: Session | None = None
        self._signalled_at: float | None = None
        self.results = "results"
        if workflow.is_main_process:
            with _plain_errors():
                self._config = self._load(config)
            self.results = Path(self._config.study.results).as_posix()
            if not self._in_module and not workflow.output_settings.verbose:
                for handler in logger.handlers:
                    if handler.name == "DefaultStreamHandler":
                        handler.addFilter(self._is_worth_showing)

    @staticmethod
    def stamp(step: str) -> str:
        return f"{RUNS}/{{run}}/{step}/{{name}}.done"

    def everything(self, wildcards: Any) -> list[str]:
        plan = self._run.plan
        if not plan.stale and self._is_executing:
            say(closing_words(plan, []))
        if self._run.batches and self._workflow.dryrun:
            counts = Counter(STEPS[plan.tasks[id].step].rule for id in plan.tasks if id in plan.stale)
            say(f"The batches hold: {', '.join(f'{count} {rule}' for rule, count in counts.items())}")
        # Snakemake's own --report shows the files that its target asks for.
        is_reporting = _was_given("--report") and not plan.stale
        shown = [plan.results.report, *sorted(plan.results.root.glob("[fc]*/**/figures/*.png"))] if is_reporting else []
        return [*self._ask(plan.tasks), *map(str, shown)]

    def target(self, name: str) -> Callable[[Any], list[str]]:
        return lambda _: self._ask(id for id, task in self._run.plan.tasks.items() if task.step in TARGETS[name])

    def makers(self, wildcards: Any) -> list[str]:
        file = Path(self.results, wildcards.file)
        ids = self._run.plan.makers_of(file)
        if not ids:
            return [f"(no step writes {wildcards.file})"]
        return [] if self._run.plan.stale.isdisjoint(ids) else self._ask(ids)

    def inputs(self, step: str) -> Callable[[Any], list[str]]:
        def of_job(wildcards: Any) -> list[str]:
            run, tasks = self._run_of(wildcards), self._tasks(step, wildcards)
            files = [file for task in tasks for file in task.sources if file in run.remade]
            if step == "batch":
                return [*files, *(self._path(run, "batch", name) for name in sorted(run.batches[wildcards.name].after))]
            return [*files, *self._stamps(tasks[0].after)]

        return of_job

    def threads(self, wildcards: Any) -> int:
        run = self._run_of(wildcards)
        return threads_for(run.plan, self._tasks("batch", wildcards)) if run.on_cluster else self._cores

    def resource(self, step: str, name: str) -> Callable[[Any, int], int]:
        def of_job(wildcards: Any, attempt: int) -> int:
            run = self._run_of(wildcards)
            # One machine has what it has, and a job that asks for more would only be refused.
            request = request_for(run.plan, self._tasks(step, wildcards)) if run.on_cluster else Request(1, 500, 60)
            return getattr(request.on_attempt(attempt), name)

        return of_job

    def do(self, step: str, wildcards: Any, threads: int) -> None:
        session = self._session
        try:
            if session and session.runner and step != "batch":
                session.runner.update(f"{step}+{wildcards.name}")
            else:
                self._run_of(wildcards).do_batch(wildcards.name, threads, session.runner if session else None)
        except OSError as error:
            # Not even a failure could be recorded, so there is no point in going on.
            if session:
                session.stop(cannot_write(error))
            raise

    def on_start(self) -> None:
        if session := self._session:
            session.show_progress()
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, self._on_signal)

    def on_end(self, logs: Iterable[str] = ()) -> None:
        """Given Snakemake's logs when one of its jobs has failed."""
        # The scheduler leaves timers behind, which would keep the process alive for another second.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()
        if self._session:
            # Or it would pile up, and next time Snakemake would see changed inputs and run the user's rules again.
            for job in self._workflow.dag.finished_jobs:
                for output in job.output if job.rule.name in _OUR_RULES else ():
                    self._workflow.persistence.cleanup_metadata(output)
            with _plain_errors():
                all_ran = self._session.end(", ".join(str(Path(log).relative_to(Path.cwd())) for log in logs))
            if logs or not all_ran:
                sys.exit(1)

    def _on_signal(self, number: int, frame: Any) -> None:
        # A second signal would break into Snakemake's own tidying, which then never ends.
        if self._signalled_at is not None:
            if time.monotonic() - self._signalled_at > _SECONDS_TO_TIDY:
                signal.raise_signal(signal.SIGKILL)
            return
        self._signalled_at = time.monotonic()
        if self._session:
            self._session.stop("Stopped.")
        # On this, Snakemake cancels its cluster jobs; on SIGTERM it would wait for them.
        raise KeyboardInterrupt

    def _load(self, config: Mapping[str, Any]) -> Config:
        if self._in_module:
            return load_config([], config) if "models" in config else load_config([DEFAULT_CONFIG])
        from snakemake.cli import parse_config

        files = [Path(file) for file in self._workflow.overwrite_configfiles or [DEFAULT_CONFIG]]
        return load_config(files, parse_config(self._workflow.config_settings.config_args))

    @cached_property
    def _run(self) -> Run:
        """Made when the first input is asked for: only then are the executor and the user's own rules known."""
        workflow, study = self._workflow, self._config.study
        files = [dataset.file for dataset in study.datasets.values()] + [model.stan for model in study.models.values()]
        own_rules = [rule for rule in workflow.rules if rule.output and not rule.name.endswith(_OUR_RULES)]
        remade = {file for file in files if file and any(rule.is_producer(file) for rule in own_rules)}
        with _plain_errors():
            if missing := missing_files(self._config, remade.__contains__):
                raise UserError(*missing)
            plan = make_plan(self._config, self._forced_steps(), remade)
        # A dry run has an executor of its own, but keeps the cluster profile's number of jobs.
        on_cluster = workflow.non_local_exec or (workflow.dryrun and _has_cluster_profile(workflow))
        in_threads = workflow.executor_plugin is None or workflow.execution_settings.use_threads
        is_large = len(plan.stale) > MOST_SEPARATE_JOBS and workflow.executor_plugin is not None
        is_batched = on_cluster or self._in_module or not in_threads or is_large
        batches = batches_of(plan, remade, on_one_machine=not on_cluster) if is_batched else {}
        run = Run(plan, batches, remade, on_cluster, self._in_module)
        if self._is_executing:
            if plan.stale and hasattr(slurm := workflow.executor_settings, "status_command"):
                with _plain_errors():
                    slurm.status_command = status_command(slurm.status_command)
            self._session = Session(run, self._cores, runs_here=in_threads and not on_cluster)
        return run

    def _run_of(self, wildcards: Any) -> Run:
        return self._run if self._workflow.is_main_process else Run.load(wildcards.run)

    def _tasks(self, step: str, wildcards: Any) -> list[Task]:
        run = self._run_of(wildcards)
        ids = run.batches[wildcards.name].tasks if step == "batch" else [f"{step}+{wildcards.name}"]
        return [run.plan.tasks[id] for id in ids]

    def _forced_steps(self) -> set[str]:
        settings = self._workflow.dag_settings
        names = {*settings.forcerun, *(settings.targets if settings.forcetargets else ())}
        named = {step for name in names for step in TARGETS.get(name, ())}
        # A graph shows the whole study, not just what is stale.
        everything = settings.forceall or _was_given("--dag", "--rulegraph", "--filegraph", "--d3dag")
        return {name for name, step in STEPS.items() if everything or step.rule in names or name in named}

    def _ask(self, ids: Iterable[str]) -> list[str]:
        ids = list(ids)
        stamps = self._stamps(ids)
        if self._session:
            with _plain_errors():
                self._session.want(ids)
        # A rule with no input at all would count as work to do.
        return stamps or [__file__]

    def _stamps(self, ids: Iterable[str]) -> list[str]:
        run = self._run
        stale = [id for id in ids if id in run.plan.stale]
        if run.batches:
            return [self._path(run, "batch", name) for name in dict.fromkeys(self._batch_of[id] for id in stale)]
        return [self._path(run, *id.split("+", 1)) for id in stale]

    @cached_property
    def _batch_of(self) -> dict[str, str]:
        return {id: name for name, batch in self._run.batches.items() for id in batch.tasks}

    def _path(self, run: Run, step: str, name: str) -> str:
        return self.stamp(step).format(run=run.id, name=name)

    @property
    def _is_executing(self) -> bool:
        return self._workflow.executor_plugin is not None and not (self._workflow.dryrun or self._workflow.touch)

    @property
    def _cores(self) -> int:
        return self._workflow.resource_settings.cores or 1

    def _is_worth_showing(self, record: logging.LogRecord) -> bool:
        """Snakemake's chatter still goes to its log, in `.snakemake/log/`."""
        event = getattr(record, "event", None)
        if event == "workflow_started" or str(record.msg).startswith("Assuming unrestricted"):
            return False
        if not self._is_executing:
            return True
        if self._session and self._session.stopped_by:
            return False
        on_cluster = self._workflow.non_local_exec
        is_news = re.match(
            r"Nothing to be done|Trying to restart|Job \d+ has been submitted|Submitted job", str(record.msg)
        )
        return record.levelno > logging.INFO or bool(is_news) or (on_cluster and event == "progress")


_OUR_RULES = ("result_file", "batch", *(step.rule for step in STEPS.values()))


def _was_given(*options: str) -> bool:
    """Snakemake keeps no trace of the options that make it describe a workflow instead of running it."""
    return any(word.partition("=")[0] in options for word in sys.argv)


def _has_cluster_profile(workflow: Any) -> bool:
    return _was_given("--profile", "--executor") and (workflow.resource_settings.nodes or 1) > 1


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Snakemake would wrap the message in a traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        say(cannot_write(error) if isinstance(error, OSError) else str(error))
        sys.exit(1)
