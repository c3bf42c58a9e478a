"""Writes and runs small studies."""

import shutil
from contextlib import chdir
from pathlib import Path
from uuid import uuid4

import yaml

from bayesmake.base.paths import DEFAULT_CONFIG
from bayesmake.config.load import load_config
from bayesmake.pipeline.closing import failures
from bayesmake.pipeline.folder import results_folder
from bayesmake.pipeline.plan import make_plan
from bayesmake.pipeline.runner import TaskRunner
from bayesmake.pipeline.terminal import Terminal

REPOSITORY = Path(__file__).parents[2]
PROGRAMS = REPOSITORY / "tests" / "programs"
SHARED = REPOSITORY.parent / "shared" / "data"


def write_study(folder, config, files=None):
    """`config` is a dict or YAML text. Each of `files` is text, bytes, a Path to copy, or a table to save as CSV."""
    text = config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False)
    for name, content in {DEFAULT_CONFIG: text, **(files or {})}.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copyfile(content, path)
        elif isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            content.to_csv(path, index=False)
    return folder


def stale_up_to(plan, steps):
    """The stale tasks of these steps, and the stale ones before them, in order."""
    needed, waiting = set(), [id for id, task in plan.tasks.items() if task.step.name in steps]
    while waiting:
        if (id := waiting.pop()) in plan.stale and id not in needed:
            needed.add(id)
            waiting += plan.tasks[id].after
    return [id for id in plan.tasks if id in needed]


def run_study(folder, steps=("report",), may_fail=False, cores=1):
    """Runs the given steps, and all before them, in this process. Returns the ids of the tasks that did work."""
    with chdir(folder):
        plan = make_plan(load_config([DEFAULT_CONFIG]))
        wanted = stale_up_to(plan, steps)
        with results_folder(plan):
            runner = TaskRunner(plan, uuid4().hex, cores, Terminal())
            try:
                for id in wanted:
                    runner.update(id)
            finally:
                runner.stop()
        assert may_fail or not failures(plan, wanted), "\n".join([f"In {folder}:", *failures(plan, wanted)])
    return runner.worked
