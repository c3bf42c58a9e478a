"""Takes the results folder for one run, and clears out what the config no longer asks for."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from filelock import AcquireReturnProxy, FileLock, Timeout

from bayesmake.base.errors import UserError
from bayesmake.base.paths import Results, write_atomically
from bayesmake.pipeline.current import not_ours
from bayesmake.pipeline.plan import StudyPlan
from bayesmake.pipeline.records import WrittenFile


def locked(results: Results) -> AcquireReturnProxy:
    """The system frees this lock when its holder is killed, so nothing needs unlocking by hand."""
    try:
        results.state.mkdir(parents=True, exist_ok=True)
        return FileLock(results.state / "lock", timeout=0, thread_local=False).acquire()
    except Timeout:
        raise UserError(f"Another run is writing to {results.root}. Wait for it, or stop it.") from None


def require_room(plan: StudyPlan) -> None:
    """Snakemake deletes whatever lies where a job's output belongs, so nothing of the user's may lie there."""
    named = {Path(file).name for file in plan.current.sources}
    for id, task in plan.tasks.items():
        for name in task.output_names if id in plan.stale or not named.isdisjoint(task.output_names) else ():
            if os.path.lexists(file := task.path(name)):
                record = plan.current.read(id)
                if not record or name not in record.outputs or os.path.realpath(file) in plan.current.sources:
                    raise not_ours(file)


@contextmanager
def results_folder(plan: StudyPlan) -> Iterator[None]:
    results, current = plan.results, plan.current
    require_room(plan)
    with locked(results):
        shutil.rmtree(results.state / "partial", ignore_errors=True)
        _write_resolved_config(plan)
        current.clear(current.ids() - plan.tasks.keys())
        for id in current.ids():
            if id in plan.stale or not (results.store / id).exists():
                current.secure(id)
        yield
        current.trim_store(plan.study.store_gb * 1e9, plan.tasks)


def accept_as_current(plan: StudyPlan, ids: Iterable[str]) -> None:
    """Does what `--touch` asks: these results, as they are, count as made from the study as it is."""
    with locked(plan.results):
        for id in ids:
            task, record = plan.tasks[id], plan.current.read(id)
            if record and record.is_result and all(Path(task.path(name)).exists() for name in record.outputs):
                record.key = plan.keys.of_result(task, plan.records(task.reads))
                record.sources = {file: plan.digests.of(file) for file in (*record.sources, *task.sources)}
                for name, file in ((name, Path(task.path(name))) for name in record.outputs):
                    record.outputs[name] = WrittenFile(size=file.stat().st_size, digest=plan.digests.of(file))
                # The store must never hand it out as what those inputs really give.
                record.is_accepted = True
                record.save(plan.results.record(id))
                plan.current.secure(id)


def _write_resolved_config(plan: StudyPlan) -> None:
    """No step writes it, so a second copy shows whether the file in its place is still ours."""
    study, file = plan.study, plan.results.resolved_config
    copy = plan.results.state / file.name
    if file.exists() and not copy.exists() and not plan.current.ids():
        raise not_ours(file)
    if file.exists() and copy.exists() and file.read_bytes() != copy.read_bytes():
        plan.current.set_aside(file)
    resolved = study.model_dump(mode="json")
    for name, model in resolved["models"].items():
        model |= {"sampler": study.sampler_of(name).model_dump(), "checks": list(study.checks_of(name))}
    file.unlink(missing_ok=True)
    for path in (copy, file):
        write_atomically(path, yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True).encode())
