"""Holds what is known of a program once it is inspected. It is stored as JSON, and has no line numbers."""

from typing import Literal

from bayesmake.base.result import Result

Support = Literal["continuous", "count", "binary", "ordinal", "categorical", "multivariate"]
Censoring = Literal["right", "left", "interval"]


class Declaration(Result):
    name: str
    base: Literal["int", "real", "complex", "tuple"]
    kind: str
    """This is the element type as written: `int`, `real`, `vector`, `matrix`, `simplex`, `cov_matrix`."""
    sizes: list[str]
    """Each axis has a Stan expression, arrays first: `array[J] cov_matrix[K]` has J, K and K."""
    lower: str | None = None
    upper: str | None = None
    text: str
    """This is the declaration as Stan prints it, for messages."""
    members: list["Declaration"] = []
    """A tuple's slots are named 1, 2 and so on."""

    @property
    def is_elementwise(self) -> bool:
        """Says whether it holds reals with no constraint that ties one to another."""
        return self.kind in ("real", "vector", "row_vector", "matrix")


class Factor(Result):
    """A factor is a statement that gives terms of an outcome's likelihood. The data decide which factors run."""

    outcome: str
    distribution: str | None
    support: Support
    has_log_lik: bool
    has_replicate: bool
    has_expected: bool
    has_trials: bool
    censored: bool
    censoring: Censoring | None = None
    """If it has this, its replicates are of the value that censoring hid."""
    is_of_copy: bool
    """If true, its left side was copied in `transformed data`, which may turn one datum into many observations."""
    known_normalised: bool = False
    """If true, the text alone shows each term to be a normalised density, or the probability of a tail."""
    is_mixture: bool = False
    """If true, it is bare, and the outcome enters it only on the left of densities."""
    weighted: bool = False
    has_edge: bool = False
    """If true, its support may end at a place that is estimated."""
    chosen_by: list[str] = []
    """These outcomes' values decide whether it runs, or what it is about."""
    probe: int | None = None
    """Statements with one number share a draw, which is found by trying their observation at other values."""


class Limit(Result):
    """A limit is a bound of a parameter that is computed from data."""

    parameter: str
    side: str
    sources: list[str]


class Outcome(Result):
    name: str
    """It is unique in the program: `y`, or `ly` for a local that is not a known transform of data."""
    variable: str | None
    """Its observations are elements of this variable of the data block, if there is one."""
    distributions: list[str]
    support: Support
    has_log_lik: bool
    has_replicate: bool
    has_expected: bool
    has_conditionals: bool = False
    """If true, it is one draw of a multivariate normal, and its terms are of each element given all the others."""
    censored_part_of: str | None = None
    """Its values are the censored ones of this other outcome."""
    may_be_searched: bool = False
    """If true, nothing but its own terms bears on it, so that they may be its distribution."""
    is_searched: bool = False
    """If true, its replicates are found by running the program at many of its values, which only fitted rows allow."""
    failed_to_draw: bool = False
    """If true, trying it at other values has been found to give no replicates."""
    censored: bool = False
    """If true, some of its terms are tail probabilities."""
    own_log_lik: str | None = None
    """This quantity of the user's takes the place of the derived one."""
    own_replicate: str | None = None
    own_expected: str | None = None
    predictors: list[str] = []
    """Its distribution depends on these containers of the data block, which are not outcomes."""
    conditions_on: list[str] = []
    """Its distribution reads these outcome variables: its own, in a sequential model."""
    indicators: list[str] = []
    """These data only say which of its values are censored, so a prediction does not need them."""
    per_observation: list[str] = []
    """These parameters have an element for each of its observations."""
    in_priors: bool = False
    """If true, a prior reads it, or a summary of it scales a transformed parameter."""
    plugged_in: list[str] = []
    """Its distribution reads these single real data, or a summary of its own variable, which is then listed too."""
    written_limits: list[float] = []
    """Its distribution may be truncated at these numbers of the program."""
    restated: bool = False
    """If true, a summary of it, such as its mean, is an outcome too."""
    limits: list[Limit] = []
    """These bounds may have been taken from it, in the program or before the data were passed in."""

    def made_of(self, factors: list[Factor]) -> "Outcome":
        """Returns the outcome as these statements, and the user's own quantities, describe it."""
        stated = [factor for factor in factors if factor.distribution]

        def have(flag: str) -> bool:
            return bool(factors) and all(getattr(factor, flag) for factor in factors)

        update = {
            "distributions": list(dict.fromkeys(factor.distribution for factor in stated)),
            "support": stated[0].support if stated and len(stated) == len(factors) else self.support,
            "has_log_lik": have("has_log_lik") or self.own_log_lik is not None,
            "has_replicate": (have("has_replicate") and not self.failed_to_draw) or self.own_replicate is not None,
            "censored": any(factor.censored for factor in factors),
            "has_expected": (have("has_expected") and not self.failed_to_draw) or self.own_expected is not None,
        }
        return self.model_copy(update=update)


class Program(Result):
    source: str
    """This is the derived program, which is the one that is compiled."""
    data: list[Declaration]
    parameters: list[Declaration]
    transformed: list[Declaration]
    generated: list[Declaration]
    """Only those that are summarised are here: all but replicates and pointwise terms."""
    other_replicates: list[str] = []
    """These of the generated quantities are random and shaped like an outcome. They are stored, but not reported."""
    outcomes: list[Outcome]
    improper: list[str]
    """These parameters have no proper prior."""
    threaded: bool
    """If true, it calls `reduce_sum` or `map_rect`."""
    prior_parents: dict[str, list[str]] = {}
    """This maps each parameter to the other parameters in its prior's arguments, if there are any."""
    group_level: list[str] = []
    """The priors of these are model structure: they have parents, or are non-centred offsets."""
    read_by_group_priors: list[str] = []
    """Those priors read these containers of the data block, such as a group-level predictor."""
    indices: dict[str, str] = {}
    """These integer arrays of the data block number groups or levels, each with the size that counts them."""
    no_prior: str | None = None
    """This says why the prior cannot be told from the likelihood, if it cannot."""
    no_simulation: str | None = None
    """This says why outcomes cannot be simulated forwards, if they cannot."""
    no_refit: str | None = None
    """This says why the program cannot be fitted to simulated outcomes, if it cannot."""

    # The rest is how the engine talks to the derived program.
    prefix: str = "bm_"
    """Every added name starts with this."""
    factors: list[Factor] = []
    quantities: list[str] = []
    """These variables of the user's can be asked for after sampling."""
    own_log_prior: str | None = None
    gathered: list[str] = []
    """The program can add up the terms of these outcomes by observation, whichever statements run."""
    simulated: list[str] = []
    """A simulation replaces these data variables."""
    feeds_back: bool = False
    """If true, an outcome feeds later statements, so that simulating is more than replicating."""
    has_summaries: bool = False
    pools_rows: bool = False
    """If true, it computes something across rows of data that cannot be kept at its training value."""
    has_solver: bool = False
    """If true, it solves equations numerically, to other digits when it also needs gradients."""
    likelihood_hints: list[str] = []
    """These data tell the sampler how sharp the likelihood is, and change no density. Without it they are 0."""
    parameter_sizes: list[str] = []
    """The sizes of parameters depend on these data variables."""

    @property
    def parameter_names(self) -> frozenset[str]:
        return frozenset(declaration.name for declaration in self.parameters)
