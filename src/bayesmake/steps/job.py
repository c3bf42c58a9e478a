"""Defines what a step is given, and what is kept of how it ended."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bayesmake.base.files import details
from bayesmake.base.paths import Results
from bayesmake.base.result import Result


class Status(Result):
    state: Literal["done", "inapplicable", "failed", "blocked", "missing"]
    """A step is blocked if one before it failed, and missing if it has not run."""
    message: str = ""
    """This says why the step does not apply, or gives the cause of its own or the earlier step's failure."""
    log: str = ""
    stale: bool = False
    """If true, its results are stored, but something that shapes them has changed since."""


class FitStatus(Result):
    model: str
    dataset: str
    source: str
    """This is the config's entry for the dataset: `sites` for `sites-north`."""
    steps: dict[str, Status]
    """The steps are in workflow order, from `convert`, `inspect` and `compile` on."""


class StudyStatus(Result):
    """This tells the report how the run ended, in the config's order."""

    fits: list[FitStatus] = []
    comparisons: dict[str, Status] = {}
    notebooks: dict[str, Status] = {}


@dataclass(frozen=True)
class Job[Settings]:
    """A job is one run of one step. The working directory is the study folder."""

    step: str
    results: Results
    model: str
    dataset: str
    settings: Settings
    """The step sees only this slice of the config, so nothing else there can make it stale."""
    out: Path
    """What the step writes in this empty folder moves into its results folder when it returns."""
    scratch: Path
    """This empty folder is on the node's own disk, and is removed afterwards."""
    progress: Callable[[str], None] = lambda text: None
    """Shows a few words beside the step's name in the terminal."""
    depends_on: Callable[[Path], None] = lambda path: None
    """Names a user's file that the config does not, such as an include, so that edits to it count.

    A file that was looked for and not found counts too, since it may appear.
    """
    report_crash: Callable[[str], None] = lambda trace: None
    """Takes the traceback of an error that the step carries on from. Its outputs then stand, and it fails."""
    earlier: Path | None = None
    """For a step that samples a posterior, this is the folder of a fit that has the very draws it would make."""
    status: StudyStatus = field(default_factory=StudyStatus)
    """This tells a tolerant step how each of the steps that it reads has ended."""

    @property
    def fit(self) -> Path:
        return self.results.fit(self.model, self.dataset)

    def output(self, relative: str | Path) -> Path:
        path = self.out / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def save_details(self, result: Result) -> None:
        self.output(details(self.step)).write_text(result.model_dump_json(), encoding="utf-8")
