"""Defines the settings that steps share. Each field's name is one that `pipeline/tasks.py` can fill."""

from dataclasses import dataclass

from bayesmake.config.dataset import DatasetSettings
from bayesmake.config.report import Interval
from bayesmake.config.sampler import SamplerSettings
from bayesmake.config.study import ModelSettings


@dataclass(frozen=True)
class NoSettings:
    """A step takes these if its input files are all that it needs."""


@dataclass(frozen=True)
class Converting:
    dataset: DatasetSettings


@dataclass(frozen=True)
class Inspecting:
    model: ModelSettings
    """This has what the model is, and not how it is fitted, checked or shown."""


@dataclass(frozen=True)
class Compiling:
    build: dict[str, str]


@dataclass(frozen=True)
class Binding(Inspecting):
    source: str | None
    """This is the config's entry for the dataset: `sites` for `sites-north`."""
    dataset: DatasetSettings | None


@dataclass(frozen=True)
class Sampling:
    seed: int
    """This is the fit's own seed, and not the study's."""
    sampler: SamplerSettings


@dataclass(frozen=True)
class SamplingChain(Sampling):
    part: int
    """This is the chain's number."""


@dataclass(frozen=True)
class Summarising(Sampling):
    interval: Interval


@dataclass(frozen=True)
class Evaluating(Summarising, Binding):
    """A step takes these if it asks the fitted model about other rows."""
