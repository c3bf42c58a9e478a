"""Defines the whole config, and an entry under `models:`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bayesmake.config.base import FilePath, Names, Settings, as_list
from bayesmake.config.checks import CheckSettings
from bayesmake.config.dataset import DatasetSettings
from bayesmake.config.formula import Family, Formulas
from bayesmake.config.questions import EffectSettings, PlotSettings
from bayesmake.config.report import Interval, ReportSettings
from bayesmake.config.sampler import SamplerSettings

Checks = Annotated[list[Literal[*CheckSettings.model_fields]], BeforeValidator(as_list)]  # type: ignore[valid-type]


def _usable_as_folder(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        better = re.sub(r"[^\w.-]+", "_", name).strip("_.-")[:100] or "first"
        raise ValueError(f"a name becomes a folder, so use letters, digits, `_`, `-` and `.`; try `{better}`")
    return name


Name = Annotated[str, AfterValidator(_usable_as_folder)]


class OutcomeSettings(Settings):
    replicate: str | None = Field(None, description="The generated quantity that holds this outcome's replicates.")
    log_lik: str | None = Field(None, description="The generated quantity that holds its pointwise log-likelihood.")
    expected: str | None = Field(None, description="The program's own quantity that holds its expected values.")
    exclude: bool = Field(False, description="Do not treat this variable as an outcome: a noisy predictor, say.")


class Resources(Settings):
    threads: int | None = Field(None, ge=1, description="Cores for a cluster job that samples.")
    mem_mb: int | None = Field(None, ge=1, description="Memory for each of the model's cluster jobs, in MB.")
    runtime: int | None = Field(None, ge=1, description="Time for each of the model's cluster jobs, in minutes.")
    chain_jobs: bool = Field(False, description="Run each chain as a job of its own. The draws are the same.")


class ModelSettings(CheckSettings):
    stan: FilePath | None = Field(None, description="The Stan program, relative to the study folder.")
    formula: Formulas | None = Field(
        None,
        description="A regression formula, in place of `stan`. Further ones are for the family's other parameters.",
    )
    family: Family | None = Field(None, description="The formula's outcome distribution; gaussian if left out.")
    link: str | None = Field(None, description="The formula's link function; the family's usual one if left out.")
    priors: dict[str, str] = Field({}, description="The formula's priors, by coefficient, in Stan's notation.")
    datasets: Names | None = Field(
        None, description="The datasets to fit. May be left out when there is one dataset, or no data block."
    )
    data: dict[str, Any] = Field(
        {}, description="Values for the data block: a column, a list of columns, an expression or a constant."
    )
    outcomes: dict[str, OutcomeSettings] = Field({}, description="The program's own quantities, by outcome.")
    predict: Names = Field([], description="Datasets of new rows to predict.")
    effects: dict[str, EffectSettings] | None = Field(
        None,
        description="Effects on the outcome's own scale, by your name for them. By default each predictor has one.",
    )
    hypotheses: dict[str, str] = Field({}, description="Statements about estimates and effects, such as `beta > 0`.")
    plots: Annotated[list[PlotSettings], BeforeValidator(as_list)] = Field(
        [], description="Vectors of the program to draw as bands."
    )
    focus: Names = Field([], description="The estimates that lead the report.")
    sampler: SamplerSettings = Field(SamplerSettings(), description="Merged over the study's `sampler`.")
    checks: Checks | None = Field(None, description="Replaces the study's `checks`.")
    resources: Resources = Field(Resources(), description="What to ask of a cluster. Changing it reruns nothing.")
    description: str | None = Field(None, description="Your own words on the model, shown in the report.")

    @property
    def formulas(self) -> list[str]:
        return [self.formula] if isinstance(self.formula, str) else self.formula or []

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.stan is None) == (self.formula is None):
            raise ValueError("a model needs either `stan:` or `formula:`, and not both")
        kind, other_keys = (
            ("stan", ("family", "link", "priors")) if self.stan else ("formula", ("data", "outcomes", "plots"))
        )
        if stray := [key for key in other_keys if getattr(self, key)]:
            raise ValueError(f"`{stray[0]}:` has no meaning for a `{kind}:` model; remove it")
        return self


class Study(Settings):
    title: str = Field("Bayesian analysis", description="The report's title.")
    description: str | None = Field(None, description="Your own words on the study's aims, shown in the report.")
    results: FilePath = Field("results", min_length=1, description="The output folder; a second config names its own.")
    store_gb: float = Field(5, ge=0, description="The most that earlier results may take up in the store, in GB.")
    seed: int = Field(1, description="A fit's seed follows from this and the names of its model and dataset.")
    interval: Interval = Field(Interval(), description="The intervals in tables and figures.")
    sampler: SamplerSettings = Field(SamplerSettings(), description="What is not given is chosen for each model.")
    checks: Checks = Field(
        ["prior", "posterior", "loo", "sensitivity"], description="Also `recovery`, `calibration` and `mle`."
    )
    report: ReportSettings = Field(ReportSettings(), description="Settings of the report.")
    notebooks: Annotated[list[FilePath], BeforeValidator(as_list)] = Field(
        [], description="Your own notebooks, run after the fits and shown in the report."
    )
    datasets: dict[Name, DatasetSettings] = Field({}, description="The datasets, by your name for them.")
    models: dict[Name, ModelSettings] = Field(min_length=1, description="The models, by your name for them.")

    def sampler_of(self, model: str) -> SamplerSettings:
        return self.sampler.model_copy(update=self.models[model].sampler.model_dump(exclude_unset=True))

    def checks_of(self, model: str) -> list[str]:
        own = self.models[model].checks
        return self.checks if own is None else own
