"""Describes Stan's distributions: how they vectorise, how to draw from them, and their means."""

import re
from dataclasses import dataclass, replace

from bayesmake.program.additivity import is_additive
from bayesmake.program.description import Support
from bayesmake.program.tree import (
    REAL,
    VECTOR,
    Body,
    Expr,
    Function,
    Increment,
    Statement,
    Tilde,
    Type,
    binary,
    call,
    element,
    name,
)

_DENSITY = re.compile(r"(.+)_(lu?p[dm]f|lc?cdf)")


@dataclass(frozen=True)
class Distribution:
    """In the templates, `{0}` is the first argument after the bar and `{y}` the observation."""

    name: str
    support: Support = "continuous"
    mean: str | None = None
    """For categories, this is the vector of their probabilities."""
    draw: str | None = "{name}_rng({all})"
    ranks: tuple[int | None, ...] = ()
    """These are the ranks in one term of the observation and each argument: 0 by default, None if terms share it."""
    trials: int | None = None
    """This is the position of the argument that is the number of trials."""
    categories: str | None = None
    """This is the template for the number of categories."""
    start: int | None = None
    """This is the position of the argument below which the density is an error, where it should be 0."""
    takes_slices: bool = False
    """If true, the density wants containers even for one term, as the user's own vectorised ones do."""
    size_biased: str | None = None
    """This is the `lcdf` or `lccdf`, at `{x}`, of the distribution in which each value is weighted by its size."""
    pull_of_a_limit: str | None = None
    """A limit at `{x}` moves the mean by this much, times the truncated density there."""

    def rank(self, position: int) -> int | None:
        return self.ranks[position] if position < len(self.ranks) else 0

    def varies(self, position: int, argument: Expr) -> bool:
        """Tells whether the argument holds a value for each term."""
        rank = self.rank(position)
        return rank is not None and argument.type.rank > rank


POSITIVE = (
    *("lognormal", "exponential", "gamma", "inv_gamma", "chi_square", "inv_chi_square", "scaled_inv_chi_square"),
    *("weibull", "frechet", "rayleigh", "loglogistic", "pareto", "beta", "beta_proportion"),
)
_MEANS = {
    **dict.fromkeys(["normal", "logistic", "double_exponential", "beta_proportion", "von_mises"], "{0}"),
    "std_normal": "0",
    "student_t": "{0} > 1 ? {1} : not_a_number()",
    "lognormal": "exp({0} + square({1}) / 2)",
    "exponential": "inv({0})",
    "gamma": "{0} * inv({1})",
    "inv_gamma": "{0} > 1 ? {1} * inv({0} - 1) : not_a_number()",
    "chi_square": "{0}",
    "weibull": "{1} * tgamma(1 + inv({0}))",
    "frechet": "{0} > 1 ? {1} * tgamma(1 - inv({0})) : not_a_number()",
    "rayleigh": "{0} * sqrt(pi() / 2)",
    "gumbel": "{0} - {1} * digamma(1)",
    "beta": "{0} * inv({0} + {1})",
    "uniform": "({0} + {1}) / 2.0",
    "exp_mod_normal": "{0} + inv({2})",
    "skew_normal": "{0} + {1} * sqrt(2 / pi()) * {2} / hypot(1, {2})",
    "pareto": "{1} > 1 ? {0} * {1} * inv({1} - 1) : not_a_number()",
}
_SOFTMAX = "softmax({0})"
_VECTORS = (1, 1, None)
_KNOWN = [
    *(Distribution(family, mean=mean) for family, mean in _MEANS.items()),
    Distribution("wiener", draw=None, start=1),
    Distribution("bernoulli", "binary", "{0}"),
    Distribution("bernoulli_logit", "binary", "inv_logit({0})"),
    Distribution("binomial", "count", "{0} * {1}", trials=0),
    Distribution("binomial_logit", "count", "{0} * inv_logit({1})", "binomial_rng({0}, inv_logit({1}))", trials=0),
    Distribution("beta_binomial", "count", "{0} * {1} * inv({1} + {2})", trials=0),
    Distribution("poisson", "count", "{0}"),
    Distribution("poisson_log", "count", "exp({0})"),
    Distribution("neg_binomial", "count", "{0} * inv({1})"),
    Distribution("neg_binomial_2", "count", "{0}"),
    Distribution("neg_binomial_2_log", "count", "exp({0})"),
    Distribution("discrete_range", "count", "({0} + {1}) / 2.0"),
    Distribution("hypergeometric", "count", "{0} * {1} * inv({1} + {2})", trials=0),
    Distribution("poisson_binomial", "count", draw=None, ranks=(0, 1)),
    Distribution("categorical", "categorical", "{0}", ranks=(0, None), categories="rows({0})"),
    # Stan's own generator refuses the logit of −∞ that its density allows.
    Distribution(
        "categorical_logit", "categorical", _SOFTMAX, f"categorical_rng({_SOFTMAX})", (0, None), None, "rows({0})"
    ),
    *(
        Distribution(
            f"ordered_{link}",
            "ordinal",
            f"append_row({cdf}({{1}} - {{0}}), 1) - append_row(0, {cdf}({{1}} - {{0}}))",
            ranks=(0, 0, 1),
            categories="rows({1}) + 1",
        )
        for link, cdf in [("logistic", "inv_logit"), ("probit", "Phi")]
    ),
    *(
        Distribution(family, "multivariate", f"sum({{y}}) * {mean}", "{name}_rng({0}, sum({y}))", (None, None))
        for family, mean in [
            ("multinomial", "{0}"),
            ("multinomial_logit", _SOFTMAX),
            ("dirichlet_multinomial", "{0} / sum({0})"),
        ]
    ),
    Distribution("dirichlet", "multivariate", "{0} / sum({0})", "dirichlet_rng(to_vector({0}))", (1, 1)),
    Distribution("multi_normal", "multivariate", "{0}", ranks=_VECTORS),
    Distribution("multi_normal_cholesky", "multivariate", "{0}", ranks=_VECTORS),
    Distribution("multi_normal_prec", "multivariate", "{0}", "multi_normal_rng({0}, inverse_spd({1}))", _VECTORS),
    Distribution("multi_student_t", "multivariate", ranks=(1, None, 1, None)),
    Distribution("multi_student_t_cholesky", "multivariate", ranks=(1, None, 1, None)),
    *(
        Distribution(family, "multivariate", ranks=(None,) * 3)
        for family in ["wishart", "wishart_cholesky", "inv_wishart", "inv_wishart_cholesky"]
    ),
    *(
        Distribution(family, "multivariate", draw="{name}_rng(rows({y}), {0})", ranks=(None,) * 2)
        for family in ["lkj_corr", "lkj_corr_cholesky"]
    ),
    *(
        Distribution(family, "multivariate", draw=None, ranks=(None,) * 7)
        for family in ["multi_gp", "multi_gp_cholesky", "gaussian_dlm_obs", "lkj_cov"]
    ),
    Distribution("bernoulli_logit_glm", ranks=(0, 1, 0, None)),
    Distribution("poisson_log_glm", ranks=(0, 1, 0, None)),
    Distribution("neg_binomial_2_log_glm", ranks=(0, 1, 0, None, 0)),
    Distribution("normal_id_glm", ranks=(0, 1, 0, None, 0)),
    Distribution("binomial_logit_glm", ranks=(0, 0, 1, 0, None)),
    Distribution("ordered_logistic_glm", ranks=(0, 1, None, None)),
    Distribution("categorical_logit_glm", ranks=(0, 1, None, None)),
]
_SIZE_BIASED = {
    "lognormal": "lognormal_{suffix}({x} | {0} + square({1}), {1})",
    "exponential": "gamma_{suffix}({x} | 2, {0})",
    "gamma": "gamma_{suffix}({x} | {0} + 1, {1})",
    "weibull": "gamma_{suffix}(({x} * inv({1})) ^ {0} | 1 + inv({0}), 1)",
    "poisson": "poisson_{suffix}({x} - 1 | {0})",
    "neg_binomial_2": "neg_binomial_2_{suffix}({x} - 1 | {0} * (1 + inv({1})), {1} + 1)",
}
_PULLS = {"normal": "square({1})", "student_t": "({0} * square({2}) + square({x} - {1})) / ({0} - 1)"}
_FAMILIES = {
    each.name: replace(each, size_biased=_SIZE_BIASED.get(each.name), pull_of_a_limit=_PULLS.get(each.name))
    for each in _KNOWN
}


def parts_of(expr: Expr) -> tuple[str, str] | None:
    """Splits a call of a log density or log distribution function into its distribution and its suffix."""
    found = _DENSITY.fullmatch(expr.text) if expr.op == "call" and expr.args else None
    return (found[1], found[2].replace("lup", "lp")) if found else None


def is_density(expr: Expr) -> bool:
    parts = parts_of(expr)
    return parts is not None and parts[1] in ("lpdf", "lpmf")


def is_known_count(density: Expr) -> bool:
    return density.distribution in _FAMILIES and _FAMILIES[density.distribution].support == "count"


def normalised(function: str) -> str:
    """Returns the name of the form of the function that keeps its constants."""
    return re.sub(r"_lup([dm]f)$", r"_lp\1", function)


def _accepts(wanted: Type, given: Type) -> bool:
    return wanted == given or (wanted, given.element) == (Type("real", given.dims), "int")


def definition(functions: Body, function: str, args: tuple[Expr, ...]) -> Function | None:
    """Returns the user's function that a call reaches, if there is one."""
    matches = [
        candidate
        for candidate in functions
        if isinstance(candidate, Function) and candidate.name == normalised(function) and candidate.body is not None
        if len(args) == len(candidate.arguments)
        if all(_accepts(wanted.type, given.type) for wanted, given in zip(candidate.arguments, args, strict=True))
    ]
    return max(matches, key=lambda match: sum(given.type.element == "int" for given in match.arguments), default=None)


def is_built_in(expr: Expr, functions: Body) -> bool:
    """Tells whether it calls one of Stan's own densities or distribution functions."""
    return parts_of(expr) is not None and definition(functions, expr.text, expr.args) is None


def plain_density(statement: Statement, functions: Body) -> Expr | None:
    """Returns the call, if the statement adds one of Stan's own densities with no truncation."""
    match statement:
        case Tilde(found, None, None) | Increment(found) if is_density(found) and is_built_in(found, functions):
            return found
    return None


def family_of(density: Expr, functions: Body) -> Distribution:
    distribution, left = density.distribution, density.args[0]
    own = definition(functions, density.text, density.args)
    support: Support = "count" if left.type.element == "int" else "continuous"
    if own is None:
        return _FAMILIES.get(distribution) or Distribution(distribution, support)
    # A density of many values, with a generator of one, says that they are independent.
    one = tuple(element(given, name("$i")) if given.type.rank == 1 else given for given in density.args)
    single = definition(functions, f"{distribution}_rng", one[1:])
    has_single = single is not None and single.returns == one[0].type
    generator = definition(functions, f"{distribution}_rng", density.args[1:])
    can_draw = generator is not None and generator.returns == own.arguments[0].type
    if left.type.rank == 1 and (has_single or (is_additive(own) and not can_draw)):
        ranks = tuple(0 if given.type.rank == 1 else None for given in density.args)
        divided = Distribution(distribution, support, ranks=ranks, takes_slices=True)
        return _with_own_mean(divided, functions, one) if has_single else replace(divided, draw=None)
    family = Distribution(distribution, "multivariate" if left.type.rank else support, ranks=(None,) * len(one))
    return _with_own_mean(family, functions, density.args) if can_draw else replace(family, draw=None)


def _with_own_mean(family: Distribution, functions: Body, args: tuple[Expr, ...]) -> Distribution:
    """A function `NAME_mean`, with the arguments of `NAME_rng`, gives one observation's expected value."""
    mean = definition(functions, f"{family.name}_mean", args[1:])
    return replace(family, mean="{name}_mean({all})") if mean and mean.returns == REAL and args[0].is_scalar else family


def without_glm(density: Expr) -> Expr:
    """Writes out a `_glm` density as the plain density of its linear predictor."""
    distribution, _, suffix = density.text.rpartition("_")
    if not distribution.endswith("_glm") or distribution not in _FAMILIES:
        return density
    plain = f"{distribution.removesuffix('_glm').removesuffix('_id')}_{suffix}"
    first = 2 if distribution == "binomial_logit_glm" else 1
    before, (design, *rest) = density.args[:first], density.args[first:]
    many = design.type.rank == 2
    if distribution == "ordered_logistic_glm":
        return call(plain, *before, binary(design, "*", rest[0], VECTOR if many else REAL), rest[1])
    if distribution == "categorical_logit_glm":
        row = element(design, name("$i")) if many else design
        return call(plain, *before, binary(rest[0], "+", Expr("transpose", "", (binary(row, "*", rest[1]),)), VECTOR))
    predictor = binary(rest[0], "+", binary(design, "*", rest[1]), VECTOR if many or rest[0].type.rank else REAL)
    return call(plain, *before, predictor, *rest[2:])
