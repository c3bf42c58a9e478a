"""What is known of a program once it is inspected. Stored as JSON, and free of line numbers."""

from typing import Literal

from bayesmake.base.result import Result

Support = Literal["continuous", "count", "binary", "ordinal", "categorical", "multivariate"]


class Declaration(Result):
    name: str
    base: Literal["int", "real", "complex", "tuple"]
    kind: str
    """The element type as written: `int`, `real`, `vector`, `matrix`, `simplex`, `cov_matrix`."""
    sizes: list[str]
    """A Stan expression for each axis, arrays first: `array[J] cov_matrix[K]` has J, K and K."""
    lower: str | None = None
    upper: str | None = None
    text: str
    """The declaration as Stan prints it, for messages."""
    members: list["Declaration"] = []
    """A tuple's slots, named 1, 2 and so on."""


class Factor(Result):
    """A statement that gives terms of an outcome's likelihood. The data decide which of them run."""

    outcome: str
    distribution: str | None
    support: Support
    has_log_lik: bool
    has_replicate: bool
    has_expected: bool
    has_trials: bool
    censored: bool
    is_of_copy: bool
    """Whether its left side was copied in `transformed data`, which may turn one datum into many observations."""
    known_normalised: bool = False
    """Whether the text alone shows each term to be a normalised density, or the probability of a tail."""
    is_mixture: bool = False
    """Whether it is bare, and the outcome enters it only on the left of densities."""
    weighted: bool = False
    has_edge: bool = False
    """Whether its support may end at a place that is estimated."""
    chosen_by: list[str] = []
    """The outcomes whose values decide whether it runs, or what it is about."""


class Limit(Result):
    """A bound of a parameter that is computed from data."""

    parameter: str
    side: str
    sources: list[str]


class Outcome(Result):
    name: str
    """Unique in the program: `y`, or `ly` for a local that is not a known transform of data."""
    variable: str | None
    """The variable of the data block that its observations are elements of, if there is one."""
    distributions: list[str]
    support: Support
    has_log_lik: bool
    has_replicate: bool
    has_expected: bool
    censored: bool = False
    """Whether some of its terms are tail probabilities."""
    own_log_lik: str | None = None
    """The user's quantity that takes the place of the derived one."""
    own_replicate: str | None = None
    predictors: list[str] = []
    """The containers of the data block, other than outcomes, that its distribution depends on."""
    conditions_on: list[str] = []
    """The outcome variables that its distribution reads: its own, in a sequential model."""
    per_observation: list[str] = []
    """The parameters that have an element for each of its observations."""
    in_priors: bool = False
    """Whether a prior reads it, or a summary of it scales a transformed parameter."""
    plugged_in: list[str] = []
    """The single real data that its distribution reads, and its own variable if it reads a summary of that."""
    written_limits: list[float] = []
    """Numbers in the program at which its distribution may be truncated."""
    restated: bool = False
    """Whether a summary of it, such as its mean, is an outcome too."""
    limits: list[Limit] = []
    """The bounds that may have been taken from it, in the program or before the data were passed in."""

    def made_of(self, factors: list[Factor]) -> "Outcome":
        """The outcome as these statements, and the user's own quantities, describe it."""
        stated = [factor for factor in factors if factor.distribution]

        def have(flag: str) -> bool:
            return bool(factors) and all(getattr(factor, flag) for factor in factors)

        update = {
            "distributions": list(dict.fromkeys(factor.distribution for factor in stated)),
            "support": stated[0].support if stated and len(stated) == len(factors) else self.support,
            "has_log_lik": have("has_log_lik") or self.own_log_lik is not None,
            "has_replicate": have("has_replicate") or self.own_replicate is not None,
            "censored": any(factor.censored for factor in factors),
            "has_expected": have("has_expected"),
        }
        return self.model_copy(update=update)


class Program(Result):
    source: str
    """The derived program: the one that is compiled."""
    data: list[Declaration]
    parameters: list[Declaration]
    transformed: list[Declaration]
    generated: list[Declaration]
    """The user's generated quantities that are summarised: all but replicates and pointwise terms."""
    outcomes: list[Outcome]
    improper: list[str]
    """The parameters that have no proper prior."""
    threaded: bool
    """Whether it calls `reduce_sum` or `map_rect`."""
    prior_parents: dict[str, list[str]] = {}
    """For each parameter whose prior has other parameters in its arguments, those others."""
    group_level: list[str] = []
    """The parameters whose prior is model structure: those with parents, and non-centred offsets."""
    no_prior: str | None = None
    """Why the prior cannot be told from the likelihood, if it cannot."""
    no_simulation: str | None = None
    """Why outcomes cannot be simulated forwards, if they cannot."""
    no_refit: str | None = None
    """Why simulated outcomes make no dataset that the program could be fitted to, if they do not."""

    # The rest is how the engine talks to the derived program.
    prefix: str = "bm_"
    """What every added name starts with."""
    factors: list[Factor] = []
    quantities: list[str] = []
    """The user's variables that can be asked for after sampling."""
    own_log_prior: str | None = None
    simulated: list[str] = []
    """The data variables that a simulation replaces."""
    feeds_back: bool = False
    """Whether an outcome feeds later statements, so that simulating is more than replicating."""
    has_summaries: bool = False
    pools_rows: bool = False
    """Whether it computes something across rows of data that cannot be kept at its training value."""
    parameter_sizes: list[str] = []
    """The data variables that the sizes of parameters depend on."""

    @property
    def parameter_names(self) -> frozenset[str]:
        return frozenset(declaration.name for declaration in self.parameters)
