"""Defines the `sampler:` block. A setting left as None is chosen for the model, and may change on a retry."""

from typing import Annotated, Any, Literal

from pydantic import Field

from bayesmake.config.base import Settings

MOST_CHAINS = 64


class SamplerSettings(Settings):
    chains: int = Field(4, ge=1, le=MOST_CHAINS, description="The number of chains.")
    draws: int | None = Field(
        None, ge=10, le=1_000_000, description="Draws kept per chain: 1000, and more on a retry unless you give it."
    )
    warmup: int | None = Field(None, ge=0, le=1_000_000, description="Warm-up iterations per chain.")
    metric: Literal["diag_e", "dense_e", "unit_e"] | None = Field(None, description="The sampler's metric.")
    adapt_delta: float | None = Field(None, gt=0, lt=1, description="The target acceptance rate.")
    max_treedepth: int | None = Field(None, ge=1, le=20, description="The limit on tree depth.")
    inits: Annotated[float, Field(ge=0)] | dict[str, Any] | None = Field(
        None, description="Starting points: a radius on the unconstrained scale, or values by parameter."
    )
    thin: int | None = Field(None, ge=1, description="Keep every nth iteration.")
    attempts: int | None = Field(None, ge=1, le=10, description="The most attempts at a fit; 1 turns retries off.")
    save_warmup: bool = Field(False, description="Keep the warm-up draws in `draws.nc`.")


class Plan(SamplerSettings):
    """A plan has the settings of one attempt, with nothing left to choose."""

    draws: int
    warmup: int
    adapt_delta: float
    max_treedepth: int
    thin: int
    tuning: Literal["staged", "stan"]
    """The metric is tuned either in stages, from draws and gradients, or by Stan in its usual way."""
    restarts: list[int] = []
    """A chain's number is here once for each time that it was stranded and given a new start."""
