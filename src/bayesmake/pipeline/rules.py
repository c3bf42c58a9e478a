"""The rules call this. With `console.py`, it is the only module that knows Snakemake's objects.

A job runs when its output is missing or its key has changed. Inputs are `ancient`, so that time stamps decide nothing.
"""

import atexit
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.cli import parse_config
from snakemake.io import IOFile, ancient
from snakemake.settings.enums import RerunTrigger

from bayesmake.base.errors import UserError, cannot_write
from bayesmake.base.files import REPORT_PAGE
from bayesmake.base.paths import DEFAULT_CONFIG
from bayesmake.config.fits import missing_files
from bayesmake.config.load import Config, load_config
from bayesmake.config.report import SMALL_STUDY
from bayesmake.pipeline import setup
from bayesmake.pipeline.batches import batches_of
from bayesmake.pipeline.catalogue import STEPS
from bayesmake.pipeline.closing import closing_words
from bayesmake.pipeline.console import quieten
from bayesmake.pipeline.folder import accept_as_current, locked, require_room
from bayesmake.pipeline.jobs import Jobs
from bayesmake.pipeline.plan import make_plan
from bayesmake.pipeline.resources import request_for, threads_for
from bayesmake.pipeline.session import Session
from bayesmake.pipeline.slurm import status_command
from bayesmake.pipeline.tasks import task_id
from bayesmake.pipeline.terminal import say
from bayesmake.steps.declaration import Scope, Step
from bayesmake.toolchain.bundles import OFFLINE

JOBS_VARIABLE = "BAYESMAKE_JOBS"
"""This tells a spawned job where the run's plan is."""
_SECONDS_TO_TIDY = 10
_LOCAL_REQUEST = {"mem_mb": 500, "runtime": 60}
"""One machine has what it has, and a job that asks for more would only be refused."""

type Work = Step | str
"""A rule does a step, or the batch of this name."""


class Pipeline:
    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._workflow, self._in_module = workflow, not workflow.modifier.is_main_snakefile()
        self._targets: dict[str, tuple[Step, ...]] = {}
        self._rules_folder = Path(str(workflow.current_basedir)).resolve()
        self._signalled_at: float | None = None
        if workflow.is_main_process:
            with _plain_errors():
                self._config = self._load(config)
                plan = make_plan(self._config)
                self._planned = Jobs(plan, batches_of(plan, may_queue=(workflow.resource_settings.nodes or 1) > 1))
            os.environ[JOBS_VARIABLE] = f".snakemake/bayesmake-{self._planned.run}.pickle"
            if not self._in_module and not workflow.output_settings.verbose:
                quieten(self._is_running, self._is_stopped, self._is_ours, lambda: closing_words(plan, []))
        else:
            self._planned = pickle.loads(Path(os.environ[JOBS_VARIABLE]).read_bytes())
        self._plan = self._planned.plan
        self.batch_outputs = {name: self._planned.outputs(name) for name in self._planned.batches}

    def folder(self, scope: Scope) -> Path:
        return self._plan.results.root / scope.value

    def log(self, work: Work, name: str = "{model}+{dataset}") -> Path:
        return self._plan.results.log("batch" if isinstance(work, str) else work.name, name)

    def benchmark(self, work: Work, name: str = "{model}+{dataset}") -> Path:
        return self._plan.results.benchmark("batch" if isinstance(work, str) else work.name, name)

    def inputs(self, work: Work, *named: Path) -> list[Any]:
        """Returns the files that the rule names, and any more that this job reads, such as the user's own."""

        def others(wildcards: Any) -> list[str]:
            if not self._jobs.exists(job := _job(work, wildcards)):
                # Snakemake then turns to the other rule that could write the file, if there is one.
                return [f"(this study has no job {job})"]
            already = {str(file).format(**wildcards) for file in named}
            results = [self._result(file) for file in self._jobs.inputs(job) if file not in already]
            return [*map(ancient, self._jobs.sources(job)), *results, *self._jobs.remade_inputs(job)]

        return [*(self._result(file.as_posix()) for file in named), others]

    def _result(self, file: str) -> str:
        """Snakemake never gets past an ancient input to the jobs beyond it, so with work to do no result is one."""
        return file if self._plan.stale else ancient(file)

    def key(self, work: Work) -> Callable[[Any], str]:
        return lambda wildcards: self._jobs.key(job) if self._jobs.exists(job := _job(work, wildcards)) else ""

    def threads(self, work: Work) -> Callable[[Any], int]:
        """On one machine a job holds one core, and borrows idle ones for its chains."""

        def of_job(wildcards: Any) -> int:
            job, jobs = _job(work, wildcards), self._jobs
            return threads_for(self._plan, jobs.tasks(job)) if self._is_spawning and jobs.exists(job) else 1

        return of_job

    def resources(self, work: Work) -> dict[str, Callable[[Any, int], int]]:
        def amount(name: str) -> Callable[[Any, int], int]:
            return lambda wildcards, attempt: self._request(_job(work, wildcards), attempt)[name]

        return {name: amount(name) for name in _LOCAL_REQUEST}

    def _request(self, job: str, attempt: int) -> dict[str, int]:
        is_submitted = self._jobs.on_cluster and self._jobs.exists(job)
        return request_for(self._plan, self._jobs.tasks(job), attempt) if is_submitted else _LOCAL_REQUEST

    def run(self, work: Work, wildcards: Any, threads: int) -> None:
        if not self._workflow.is_main_process:
            self._session.cores = threads
            os.environ.update({OFFLINE: "1"} if self._jobs.on_cluster else {})
        self._session.do(_job(work, wildcards))

    def target(self, name: str, *steps: Step) -> Callable[[Any], list[str]]:
        self._targets[name] = steps
        return lambda _: self._jobs.files_of(id for id, task in self._plan.tasks.items() if task.step in steps)

    def everything(self, wildcards: Any) -> list[str]:
        workflow, plan = self._workflow, self._plan
        files = self._jobs.files_of([next(reversed(plan.tasks))])
        # Of the commands that run nothing, only --report and --delete-all-output mind incomplete files.
        # They must know of every figure and table, which would only clutter a graph.
        if workflow.executor_plugin is None and not workflow.dag.ignore_incomplete:
            with _plain_errors(), locked(plan.results):
                files += [file.as_posix() for id in plan.tasks for file in plan.current.secure(id)]
        return files

    def makers(self, wildcards: Any) -> list[str]:
        ids = self._jobs.makers_of(self._plan.results.root / wildcards.file)
        return self._jobs.files_of(ids) or [f"(no step writes {wildcards.file})"]

    def on_start(self) -> None:
        if self._is_running():
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, self._on_signal)
            with _plain_errors():
                self._session.expect([] if self._is_spawning else self._tasks_of(self._workflow.dag.needrun_jobs()))

    def on_end(self, logs: Iterable[str] = ()) -> None:
        """Ends the run. `logs` are Snakemake's own, and are given when one of its jobs has failed."""
        dag = self._workflow.dag
        if self._workflow.touch:
            with _plain_errors():
                accept_as_current(self._plan, self._tasks_of(dag.finished_jobs))
            return
        cause = f"Its job ended before this step did. {', '.join(map(os.path.relpath, logs))} says why."
        self._session.end(self._tasks_of(dag.jobs), self._tasks_of(dag.needrun_jobs()), cause)
        datasets = self._plan.study.datasets.values()
        if any(each.split_by and each.file in self._planned.remade for each in datasets) and not self._is_stopped():
            with _plain_errors():
                if make_plan(self._config).fits != self._plan.fits:
                    raise UserError("Your rule has changed the levels of `split_by`, which name the fits. Run again.")

    def _on_signal(self, number: int, frame: Any) -> None:
        # A second signal would break into Snakemake's own tidying, which then never ends.
        if self._signalled_at is not None:
            if time.monotonic() - self._signalled_at > _SECONDS_TO_TIDY:
                signal.raise_signal(signal.SIGKILL)
            return
        self._signalled_at = time.monotonic()
        self._session.stop("Stopped.")
        # On this, Snakemake cancels its cluster jobs; on SIGTERM it would wait for them.
        raise KeyboardInterrupt

    def _load(self, config: Mapping[str, Any]) -> Config:
        if self._in_module:
            return load_config([], config) if "models" in config else load_config([DEFAULT_CONFIG])
        files = [Path(file) for file in self._workflow.overwrite_configfiles or [DEFAULT_CONFIG]]
        return load_config(files, parse_config(self._workflow.config_settings.config_args))

    @cached_property
    def _session(self) -> Session:
        return Session(self._planned, self._workflow.resource_settings.cores or 1, not self._workflow.is_main_process)

    @cached_property
    def _jobs(self) -> Jobs:
        """The jobs are settled at the first input, as only then are the executor and the user's own rules known."""
        workflow, jobs, plan = self._workflow, self._planned, self._plan
        if not workflow.is_main_process:
            return jobs
        own_rules = [rule for rule in workflow.rules if rule.output and not self._is_shipped(rule)]
        sources = {file for task in plan.tasks.values() for file in task.sources}
        spellings = ((file, form) for file in sources for form in (file, os.path.relpath(file), os.path.realpath(file)))
        jobs.remade = {file: form for file, form in spellings if any(rule.is_producer(form) for rule in own_rules)}
        jobs.on_cluster = workflow.executor_plugin is not None and workflow.non_local_exec
        with _plain_errors():
            if missing := missing_files(self._config, jobs.remade.__contains__):
                raise UserError(*missing)
            plan.force(self._forced())
            # A run with work to do makes this check as it takes the results folder.
            if not (plan.stale and self._is_running()):
                require_room(plan)
            jobs.used = self._batches_to_use(own_rules)
            self._force_what_snakemake_cannot_see()
            if self._is_running():
                self._prepare()
        return jobs

    def _forced(self) -> list[str]:
        settings = self._workflow.dag_settings
        names = {*map(str, settings.forcerun), *(settings.targets if settings.forcetargets else ())}
        steps = {step for name in names for step in self._targets.get(name, ())}
        # A workflow that imports this one may have put a prefix on the names.
        ours = tuple(filter(self._is_ours, names))
        steps |= {step for step in STEPS.values() if settings.forceall or any(n.endswith(step.rule) for n in ours)}
        tasks = self._plan.tasks.values() if names or steps else ()
        return [task.id for task in tasks if task.step in steps or not names.isdisjoint(task.outputs)]

    def _batches_to_use(self, own_rules: list[Any]) -> set[str]:
        workflow, jobs, plan = self._workflow, self._planned, self._plan
        settings, resources, results = workflow.dag_settings, workflow.resource_settings, f"{plan.results.root}/"
        # A batch can neither stop halfway nor take one rule's resources.
        overridden = [*resources.overwrite_resources, *resources.overwrite_threads]
        stops_early = any(
            target != "report" if target in self._targets else target.startswith(results) and REPORT_PAGE not in target
            for target in map(str, settings.targets)
        )
        is_partial = settings.until or settings.omit_from or stops_early or any(map(self._is_ours, overridden))
        is_large = len(plan.fits) > SMALL_STUDY
        if plan.stale and (is_partial or is_large or self._is_running()):
            is_wanted = not is_partial and (is_large or self._is_spawning)
        else:
            # Snakemake would take a change of rule for a reason to run the job again.
            is_wanted = plan.results.batched.exists()
        # A rule that reads a fit and writes a dataset would make a batch wait for itself.
        reads_fits = any(callable(file) or file.startswith(results) for rule in own_rules for file in rule.input)
        circular = set(jobs.remade) if reads_fits else set()
        clear = (name for name in jobs.batches if all(circular.isdisjoint(task.sources) for task in jobs.tasks(name)))
        return set(clear) if is_wanted else set()

    def _force_what_snakemake_cannot_see(self) -> None:
        """Snakemake cannot see an edited include, a damaged result, or any change once `.snakemake/` is gone."""
        workflow, jobs = self._workflow, self._planned
        sees_keys = RerunTrigger.PARAMS in workflow.rerun_triggers
        for job in {jobs.job_of(id) for id in self._plan.stale} if self._plan.current.ids() else ():
            if there := next((file for file in jobs.outputs(job) if Path(file).exists()), None):
                recorded = workflow.persistence.params(IOFile(there, rule=next(iter(workflow.rules))))
                if not sees_keys or not recorded or repr(jobs.key(job)) in recorded:
                    workflow.dag.forcefiles.add(there)

    def _prepare(self) -> None:
        plan, workflow = self._plan, self._workflow
        if self._planned.on_cluster and plan.stale:
            if any(plan.tasks[id].step.needs_stan for id in plan.stale):
                setup.require_installed()
            if hasattr(slurm := workflow.executor_settings, "status_command"):
                slurm.status_command = status_command(slurm.status_command)
        if not self._planned.on_cluster:
            # The limit spares a cluster's scheduler. Here its timer would only delay the end of the run by a second.
            workflow.scheduling_settings.max_jobs_per_timespan = None
        if plan.stale:
            # The workers load while Snakemake is still building its graph.
            self._session.begin().use_workers(sorted(plan.stale), at_once=not self._is_spawning)
        if self._is_spawning:
            saved = Path(os.environ[JOBS_VARIABLE])
            saved.write_bytes(pickle.dumps(self._planned))
            atexit.register(saved.absolute().unlink, missing_ok=True)

    def _tasks_of(self, snakemake_jobs: Iterable[Any]) -> list[str]:
        """Returns these jobs' tasks in the order of the plan."""
        files = {str(file) for job in snakemake_jobs for file in job.output}
        return [id for id, task in self._plan.tasks.items() if task.outputs[0] in files]

    def _is_ours(self, name: str) -> bool:
        return any(rule.name == name and self._is_shipped(rule) for rule in self._workflow.rules)

    def _is_shipped(self, rule: Any) -> bool:
        return Path(rule.snakefile).resolve().parent == self._rules_folder

    def _is_running(self) -> bool:
        return self._workflow.executor_plugin is not None and not (self._workflow.dryrun or self._workflow.touch)

    def _is_stopped(self) -> bool:
        return bool(self._session.stopped_by)

    @property
    def _is_spawning(self) -> bool:
        """Says whether each job starts a Snakemake of its own."""
        workflow = self._workflow
        return self._is_running() and (self._planned.on_cluster or not workflow.execution_settings.use_threads)


def _job(work: Work, wildcards: Any) -> str:
    return work if isinstance(work, str) else task_id(work, **wildcards)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Snakemake would wrap the message in a traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        say(cannot_write(error) if isinstance(error, OSError) else str(error))
        sys.exit(1)
