"""What is declared of a step. Declarations import nothing heavy, so that planning a run takes no time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from fnmatch import fnmatch

from bayesmake.base.files import details
from bayesmake.base.references import Reference
from bayesmake.config.study import ModelSettings


class Scope(Enum):
    """What a step is done once for. The value is its folder within the results."""

    DATASET = "datasets/{dataset}"
    MODEL = "models/{model}"
    FIT = "fits/{model}/{dataset}"
    COMPARISON = "comparisons/{dataset}"
    NOTEBOOK = "notebooks/{part}"
    STUDY = ""


ALL_FILES = None
type Reads = Mapping[Step, tuple[str, ...] | None]


@dataclass(frozen=True, eq=False, kw_only=True)
class Step:
    name: str
    rule: str
    """The name of its rule in `workflow/rules/`."""
    title: str
    doing: str
    """What the terminal says while it runs, before the names of the model and dataset."""
    scope: Scope = Scope.FIT
    module: str = ""
    """The module that has its `run(job)`."""
    settings: type
    """A dataclass, whose fields are filled by name from the config. The step sees no other settings."""
    reads: Reads = field(default_factory=dict)
    """The earlier steps, each with the files of it that matter."""
    reads_new_rows: bool = False
    """Whether it reads the datasets under the model's `predict` too."""
    outputs: tuple[str, ...] = ()
    """The files that it always writes. Where the step does not apply, they are empty."""
    extras: tuple[str, ...] = ()
    """Globs of the files that it may write besides."""
    parts: Callable[[ModelSettings, int], Mapping[str, object]] = lambda model, chains: {"": None}
    """Its tasks for one fit, by name, each with its setting `part`. With none, the step is left out."""
    cost: float = 0
    """How many fits' worth of sampling it may do."""
    priority: int = 0
    """The long steps, and those that they wait for, start first."""
    is_announced: bool = False
    """Whether a terminal that is only a log gets a line when it starts."""
    needs_stan: bool = True
    is_tolerant: bool = False
    """Whether it runs even when steps before it failed. It is told how each ended."""
    is_light: bool = False
    """Whether it needs no heavy import, and so need not wait for the workers to start."""
    late_imports: tuple[str, ...] = ()
    """Slow modules that it imports only as it runs. The workers' parent loads them once for all."""
    code: tuple[str, ...] = ()
    """Globs, from the package's folder, of code that its imports do not lead to."""
    shipped: tuple[str, ...] = ()
    """Globs, from the repository's top level, of other files that shape its result."""

    def __post_init__(self) -> None:
        for earlier, files in self.reads.items():
            if unknown := [file for file in files or () if not earlier.may_write(file)]:
                raise ValueError(f"`{self.name}` reads {unknown[0]}, which `{earlier.name}` does not write.")

    @property
    def details(self) -> str:
        return details(self.name)

    def may_write(self, file: str) -> bool:
        return file in self.outputs or any(fnmatch(file, glob) for glob in self.extras)


@dataclass(frozen=True)
class Method:
    """How the methods paragraph names a check."""

    phrase: str
    """It completes "We assessed the fits by"."""
    reference: Reference | None = None
    sentence: str = ""
    """Any more that must be said of it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Check(Step):
    """A step with a folder under `checks/`, whose `section.py` shows the result that it saves as its details."""

    place: int
    """Its place in the workflow and in the report. Binding is at 10, and sampling at 30."""
    word: str | None = None
    """Its word under `checks:`, and the model's field that has its `options`. With none, every fit gets it."""
    method: Method | None = None
    trusts_draws: bool = True
    """Whether its section is void when the fit fails its convergence checks."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "module", f"bayesmake.checks.{self.name}.step")
        object.__setattr__(self, "outputs", (*self.outputs, self.details))
