"""Records what it would take to make a fit's draws again."""

from bayesmake.base.result import Result
from bayesmake.config.sampler import Plan, SamplerSettings


class Provenance(Result):
    format_version: int
    model: str
    dataset: str
    seed: int
    """This is the fit's own seed, which all its chains share."""
    sha256: dict[str, str]
    """These digests are of the program as compiled, and of the data as Stan received them."""
    given: SamplerSettings
    used: Plan
    """These are the settings of the last attempt."""
    versions: dict[str, str]
    platform: str
