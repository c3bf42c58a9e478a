"""Takes the results folder for one run, and clears out what the config no longer asks for."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import yaml
from filelock import AcquireReturnProxy, FileLock, Timeout

from bayesmake.errors import UserError
from bayesmake.layout import Results, write_atomically
from bayesmake.pipeline.current import not_ours
from bayesmake.pipeline.plan import Plan


def cannot_write(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full."
    return f"{error.filename or 'A file'}: {error.strerror or error}."


def locked(results: Results) -> AcquireReturnProxy:
    """The system frees this lock when its holder is killed, so nothing needs unlocking by hand."""
    try:
        results.state.mkdir(parents=True, exist_ok=True)
        return FileLock(results.state / "lock", timeout=0, thread_local=False).acquire()
    except Timeout:
        raise UserError(f"Another run is writing to {results.root}. Wait for it, or stop it.") from None


@contextmanager
def results_folder(plan: Plan) -> Iterator[None]:
    results, current = plan.results, plan.current
    with locked(results):
        shutil.rmtree(results.state / "partial", ignore_errors=True)
        _write_resolved_config(plan)
        current.clear(set(current.ids()) - set(plan.tasks))
        yield

        def is_awaited(id: str) -> bool:
            return id in plan.tasks and not ((record := current.read(id)) and record.is_result)

        current.store.trim(plan.study.store_gb * 1e9, is_awaited)


def _write_resolved_config(plan: Plan) -> None:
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
