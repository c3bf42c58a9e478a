"""The settings that steps share. Each field's name is one that `pipeline/tasks.py` can fill."""

from dataclasses import dataclass

from bayesmake.config.dataset import DatasetSettings
from bayesmake.config.report import Interval
from bayesmake.config.sampler import SamplerSettings
from bayesmake.config.study import ModelSettings


@dataclass(frozen=True)
class NoSettings:
    """For a step whose input files are all that it needs."""


@dataclass(frozen=True)
class Converting:
    dataset: DatasetSettings


@dataclass(frozen=True)
class Inspecting:
    model: ModelSettings
    """What the model is, apart from how it is fitted, checked and shown."""


@dataclass(frozen=True)
class Compiling:
    build: dict[str, str]


@dataclass(frozen=True)
class Binding(Inspecting):
    source: str | None
    """The config's entry for the dataset: `sites` for `sites-north`."""
    dataset: DatasetSettings | None


@dataclass(frozen=True)
class Sampling:
    seed: int
    """The fit's own."""
    sampler: SamplerSettings


@dataclass(frozen=True)
class SamplingChain(Sampling):
    part: int
    """The chain's number."""


@dataclass(frozen=True)
class Summarising(Sampling):
    interval: Interval


@dataclass(frozen=True)
class Evaluating(Summarising, Binding):
    """For a step that asks the fitted model about other rows."""
