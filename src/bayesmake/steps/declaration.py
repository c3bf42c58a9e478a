"""Defines how a step is declared. Declarations import nothing heavy, so that planning a run takes no time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from fnmatch import fnmatch

from bayesmake.base.files import details
from bayesmake.base.references import Reference
from bayesmake.config.study import ModelSettings


class Scope(Enum):
    """A step is done once for each dataset, model, fit and so on. The value is its folder within the results."""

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
    title: str
    activity: str
    """The terminal says this while the step runs, before the names of the model and dataset."""
    scope: Scope = Scope.FIT
    module: str = ""
    """This module has its `run(job)`. By default it is the one of its name in `steps/`."""
    settings: type
    """The fields of this dataclass are filled by name from the config. The step sees no other settings."""
    reads: Reads = field(default_factory=dict)
    """This has the earlier steps, each with those of its files that this one reads."""
    reads_new_rows: bool = False
    """If true, it reads the datasets under the model's `predict` too."""
    outputs: tuple[str, ...] = ()
    """It always writes these files. Where the step does not apply, they are empty."""
    extras: tuple[str, ...] = ()
    """It may also write files that match these globs."""
    parts: Callable[[ModelSettings, int], Mapping[str, object]] = lambda model, chains: {"": None}
    """Returns its tasks for one fit, by name, each with its setting `part`. With none, the step is left out."""
    cost: float = 0
    """It may do this many fits' worth of sampling."""
    is_announced: bool = False
    """If true, a terminal that is only a log gets a line when the step starts."""
    needs_stan: bool = True
    is_tolerant: bool = False
    """If true, it runs even when steps before it failed, and is told how each ended."""
    is_light: bool = False
    """If true, it needs no heavy import, and so need not wait for the workers to start."""
    late_imports: tuple[str, ...] = ()
    """It imports these modules only as it runs. They count as its code, and the workers' parent loads them."""
    code: tuple[str, ...] = ()
    """These globs, from the package's folder, match code of the step that its imports do not lead to."""
    shipped: tuple[str, ...] = ()
    """These globs, from the repository's top level, match other files that shape its result."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "module", self.module or f"bayesmake.steps.{self.name}")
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
    """This says how the methods paragraph names a check."""

    phrase: str
    """It completes "We assessed the fits by"."""
    reference: Reference | None = None
    sentence: str = ""
    """This adds anything more that must be said of the check."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Check(Step):
    """A check is a step with a folder under `checks/`, whose `section.py` shows the details that it saves."""

    place: int
    """This is its place in the workflow and in the report. Binding is at 10, and sampling at 30."""
    word: str | None = None
    """This is its word under `checks:`, and the model's field that has its `options`. With none, every fit gets it."""
    method: Method | None = None
    trusts_draws: bool = True
    """If true, its section is void when the fit fails its convergence checks."""
    shows_estimates: bool = False
    """If true, its section gets a note on the scale of a formula's coefficients."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "module", f"bayesmake.checks.{self.name}.step")
        object.__setattr__(self, "outputs", (*self.outputs, self.details))
