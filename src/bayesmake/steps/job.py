"""What a step is given, and what is kept of how it ended."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bayesmake.base.files import details
from bayesmake.base.paths import Results
from bayesmake.base.result import Result


class Status(Result):
    """How a step stands."""

    state: Literal["done", "inapplicable", "failed", "blocked", "missing"]
    """Blocked: a step before it failed. Missing: it has not run."""
    message: str = ""
    """Why it does not apply, or the cause of the failure, its own or the earlier step's."""
    log: str = ""
    stale: bool = False
    """Its results are stored, but something that shapes them has changed since."""


class FitStatus(Result):
    model: str
    dataset: str
    source: str
    """The config's entry for the dataset: `sites` for `sites-north`."""
    steps: dict[str, Status]
    """Each step of the fit in workflow order, from `convert`, `inspect` and `compile` on."""


class StudyStatus(Result):
    """What the report is told of the run, in the config's order."""

    fits: list[FitStatus] = []
    comparisons: dict[str, Status] = {}
    notebooks: dict[str, Status] = {}


@dataclass(frozen=True)
class Job[Settings]:
    """One run of one step. The working directory is the study folder."""

    step: str
    results: Results
    model: str
    dataset: str
    settings: Settings
    """The step's own slice of the config. It sees no more, so nothing else can make it stale."""
    out: Path
    """An empty folder. What the step writes here moves into its results folder when it returns."""
    scratch: Path
    """An empty folder on the node's own disk, removed afterwards."""
    progress: Callable[[str], None] = lambda text: None
    """Shows a few words beside the step's name in the terminal."""
    uses: Callable[[Path], None] = lambda path: None
    """Names a user's file that the config does not, such as an include, so that edits to it count.

    A file that was looked for and not found counts too, since it may appear.
    """
    crashed: Callable[[str], None] = lambda trace: None
    """Takes the traceback of an error that the step carries on from. Its outputs then stand, and it fails."""
    earlier: Path | None = None
    """For a step that samples a posterior, the folder of a fit that has the very draws it would make."""
    status: StudyStatus = field(default_factory=StudyStatus)
    """For a tolerant step, how each of the steps that it reads has ended."""

    @property
    def fit(self) -> Path:
        return self.results.fit(self.model, self.dataset)

    def output(self, relative: str | Path) -> Path:
        path = self.out / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def save_details(self, result: Result) -> None:
        self.output(details(self.step)).write_text(result.model_dump_json(), encoding="utf-8")
