"""Bare programs of every kind that people write, each with its likelihood written again in SciPy."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp, softmax

from bayesmake.base.draws import Draws
from bayesmake.engine.model import Model
from bayesmake.program.description import Program
from bayesmake.program.inspection import inspect_text

_rng = np.random.default_rng(5)
N = 8
D = SimpleNamespace(
    N=N,
    x=_rng.normal(size=N),
    X=_rng.normal(size=(N, 2)),
    y=_rng.normal(size=N),
    z=_rng.normal(size=N),
    pos=_rng.gamma(3, 0.5, size=N),
    pos2=_rng.gamma(3, 0.5, size=N),
    unit=_rng.beta(2, 2, size=N),
    k=np.array([0, 3, 1, 0, 2, 5, 1, 0]),
    k2=np.array([1, 3, 1, 2, 2, 4, 1, 3]),
    n=np.array([3, 5, 4, 6, 2, 9, 4, 7]),
    hit=np.array([0, 1, 1, 0, 1, 0, 0, 1]),
    level=np.array([1, 3, 2, 2, 1, 3, 3, 1]),
    grade=np.array([2, 1, 3, 3, 2, 1, 2, 1]),
    rows=np.array([7, 2, 5]),
    lengths=np.array([3, 1, 4]),
    Y=_rng.normal(size=(N, 2)),
    panel=_rng.normal(size=(3, 4)),
    shares=_rng.dirichlet([2, 3, 4], size=N),
    tally=_rng.multinomial(7, [0.2, 0.3, 0.5], size=N),
    choice=np.array([[1, 2, 2, 1], [2, 1, 1, 1], [1, 1, 2, 2]]),
    reward=np.array([[1.0, -1, 1, 1], [1, -1, 1, -1], [-1, -1, 1, 1]]),
    one=4,
)
_DECLARATIONS = {
    "N": "int N",
    **{name: f"vector[N] {name}" for name in ("x", "y", "z")},
    **{name: f"vector<lower=0>[N] {name}" for name in ("pos", "pos2", "unit")},
    **{name: f"array[N] int<lower=0> {name}" for name in ("k", "k2", "n", "hit", "level", "grade")},
    **{name: f"array[3] int {name}" for name in ("rows", "lengths")},
    "X": "matrix[N, 2] X",
    "Y": "array[N] vector[2] Y",
    "panel": "matrix[3, 4] panel",
    "shares": "array[N] vector[3] shares",
    "tally": "array[N, 3] int tally",
    "choice": "array[3, 4] int choice",
    "reward": "array[3, 4] real reward",
    "one": "int one",
}


def program_text(model: str, functions: str = "", prepared: str = "", transformed: str = "", own: str = "") -> str:
    """Declares the data of `D` that the blocks mention, and the parameters `a`, `b` and `s` with their priors."""
    words = {"N", *re.findall(r"\w+", " ".join([model, prepared, transformed, own]))}
    data = " ".join(f"{text};" for name, text in _DECLARATIONS.items() if name in words)
    return f"""functions {{ {functions} }}
        data {{ {data} }}
        transformed data {{ {prepared} }}
        parameters {{ real a; real b; real<lower=0> s; }}
        transformed parameters {{ {transformed} }}
        model {{ a ~ normal(0, 2); target += cauchy_lupdf(b | 0, 1); s ~ exponential(2);
        {model} }}
        generated quantities {{ {own} }}"""


def log_prior(a, b, s):
    return stats.norm.logpdf(a, 0, 2) + stats.cauchy.logpdf(b) + stats.expon.logpdf(s, scale=0.5)


POINTS = np.array([[0.3, 0.6, 0.8], [-0.2, 0.4, 1.3], [0.5, -0.3, 0.6]])


def draws_at(points) -> Draws:
    return Draws(["a", "b", "s"], np.asarray(points, float)[None])


@cache
def inspected(text: str) -> Program:
    return inspect_text(text).program


def model_of(text: str, scratch: Path, **changed) -> Model:
    program = inspected(text)
    data = {variable.name: getattr(D, variable.name) for variable in program.data}
    return Model(program, data | changed, 1, scratch)


@dataclass
class Truth:
    """An outcome's terms: a SciPy distribution with a batch of one for each, or only their log-likelihood."""

    values: Any
    law: Any = None
    index: Any = None
    log_lik: Any = None
    has_mean: bool = True

    def __post_init__(self):
        self.index = np.arange(len(self.values)) * np.size(self.values[0]) if self.index is None else self.index
        if self.log_lik is None:
            self.log_lik = (getattr(self.law, "logpmf", None) or self.law.logpdf)(self.values)


class Finite:
    """A row of probabilities for each term, over `first`, `first + 1`, and so on."""

    def __init__(self, weights, first=1):
        self.probabilities, self._first = np.asarray(weights) / np.sum(weights, axis=1, keepdims=True), first

    def logpmf(self, values):
        return np.log(self.probabilities[np.arange(len(values)), values - self._first])

    def cdf(self, values):
        sums = np.pad(self.probabilities.cumsum(axis=1), ((0, 0), (1, 0)))
        return sums[np.arange(len(sums)), (values - self._first + 1).astype(int)]

    def mean(self):
        return self.probabilities


class Mixed:
    """A mixture of SciPy distributions, with perhaps a probability of its own at zero."""

    def __init__(self, weights, laws, at_zero=0.0):
        self.parts, self.at_zero = list(zip(weights, laws, strict=True)), at_zero

    def logpdf(self, values):
        density = sum(weight * law.pdf(values) for weight, law in self.parts)
        return np.log(np.where(values == 0, self.at_zero, density))

    def cdf(self, values):
        """The ranks of zeros are spread evenly over their share."""
        below = self.at_zero + sum(weight * law.cdf(values) for weight, law in self.parts)
        return np.where(values == 0, _rng.uniform(size=np.shape(values)) * self.at_zero, below)

    def mean(self):
        return sum(weight * law.mean() for weight, law in self.parts) * np.ones(N)


class Counts(Finite):
    def __init__(self, chances):
        super().__init__(np.broadcast_to(chances, (N, np.shape(chances)[-1])), first=0)

    def mean(self):
        return self.probabilities @ np.arange(self.probabilities.shape[1])


COUNTS = np.arange(400)


class Vectors:
    """A multivariate distribution for each term, with the distribution of every component."""

    def __init__(self, laws, margins):
        self.laws, self.margins = laws, margins
        self.cdf, self.mean = margins.cdf, margins.mean

    def logpdf(self, values):
        return [(getattr(law, "logpmf", None) or law.logpdf)(row) for law, row in zip(self.laws, values, strict=True)]


@dataclass
class Case:
    name: str
    text: str
    truth: Callable[[float, float, float], dict[str, Truth]]
    slow: bool


CASES: dict[str, Case] = {}


def case(model: str, slow: bool = False, **blocks: str):
    def register(truth):
        CASES[truth.__name__] = Case(truth.__name__, program_text(model, **blocks), truth, slow)

    return register


def _negative_binomial(mean, shape):
    return stats.nbinom(shape, shape / (shape + mean))


def _counts_within(law, lower, upper):
    chances = law.pmf(COUNTS) * (lower <= COUNTS) * (upper >= COUNTS)
    return Counts(chances / chances.sum())


class Within:
    """A continuous distribution of SciPy's, truncated, with its mean by quadrature."""

    def __init__(self, law, lower, upper):
        self._law, self._ends, self._mass = law, (lower, upper), law.cdf(upper) - law.cdf(lower)

    def logpdf(self, values):
        return self._law.logpdf(values) - np.log(self._mass)

    def cdf(self, values):
        return (self._law.cdf(values) - self._law.cdf(self._ends[0])) / self._mass

    def mean(self):
        return self._law.expect(lb=self._ends[0], ub=self._ends[1], conditional=True, epsabs=1e-12)


def _ordered(eta, cuts, cdf=expit):
    return Finite(np.diff(cdf(np.array([-np.inf, *cuts, np.inf]) - eta[:, None])))


@case("y ~ normal(a + b * x, s); target += student_t_lpdf(z | 4, a, s * pos); one ~ poisson(s);")
def vectorised(a, b, s):
    return {
        "y": Truth(D.y, stats.norm(a + b * D.x, s)),
        "z": Truth(D.z, stats.t(4, a, s * D.pos)),
        "one": Truth(np.array([4]), stats.poisson([s])),
    }


@case(
    """for (i in 1:N) { real eta = a + b * x[i]; target += poisson_log_lupmf(k[i] | eta) + gamma_lpdf(pos[i] | 2, s); }
    for (v in hit) v ~ bernoulli_logit(a);"""
)
def loops(a, b, s):
    return {
        "k": Truth(D.k, stats.poisson(np.exp(a + b * D.x))),
        "pos": Truth(D.pos, stats.gamma(np.full(N, 2), scale=1 / s)),
        "hit": Truth(D.hit, stats.bernoulli(np.full(N, expit(a)))),
    }


@case(
    """y[rows] ~ normal(a, s); y[3:4] ~ normal(b, s);
    for (i in 1:3) panel[i, 1:lengths[i]] ~ normal(a * i, s);
    int start = 1;
    for (j in 1:3) { segment(z, start, lengths[j]) ~ normal(b * j, s); start += lengths[j]; }"""
)
def slices(a, b, s):
    rows, cells, group = [6, 1, 4, 2, 3], [0, 1, 2, 4, 8, 9, 10, 11], np.repeat([1, 2, 3], D.lengths)
    return {
        "y": Truth(D.y[rows], stats.norm([a, a, a, b, b], s), rows),
        "panel": Truth(D.panel.ravel()[cells], stats.norm(a * group, s), cells),
        "z": Truth(D.z, stats.norm(b * group, s)),
    }


@case(
    """vector[N] lp = log(pos); lp ~ normal(a + b * x, s); standard ~ normal(b * x, s);
    for (i in 1:N) (hit[i] + 1) ~ categorical([1, s]' / (1 + s));""",
    prepared="vector[N] standard = (y - mean(y)) / sd(y);",
)
def transformed_outcomes(a, b, s):
    spread = D.y.std(ddof=1)
    return {
        "pos": Truth(D.pos, stats.lognorm(s, scale=np.exp(a + b * D.x))),
        "y": Truth(D.y, stats.norm(D.y.mean() + spread * b * D.x, spread * s)),
        "hit": Truth(D.hit, Finite([[1, s]] * N, first=0), has_mean=False),
    }


@case(
    """y ~ normal_id_glm(X, a, [b, 1]', s); hit ~ bernoulli_logit_glm(X, a + x, [b, 1]');
    k ~ poisson_log_glm(X, a, [b, 0.2]');"""
)
def glm(a, b, s):
    return {
        "y": Truth(D.y, stats.norm(a + D.X @ [b, 1], s)),
        "hit": Truth(D.hit, stats.bernoulli(expit(a + D.x + D.X @ [b, 1]))),
        "k": Truth(D.k, stats.poisson(np.exp(a + D.X @ [b, 0.2]))),
    }


@case(
    """k ~ binomial_logit(n, a + b * x); level ~ categorical_logit([0, a, b]');
    grade ~ ordered_logistic(b * x, [a, a + s]');"""
)
def categories(a, b, s):
    return {
        "k": Truth(D.k, stats.binom(D.n, expit(a + b * D.x))),
        "level": Truth(D.level, Finite([softmax([0, a, b])] * N)),
        "grade": Truth(D.grade, _ordered(b * D.x, [a, a + s])),
    }


@case(
    """array[N] vector[2] mu; for (i in 1:N) mu[i] = [a, b * x[i]]';
    Y ~ multi_normal(mu, [[s, 0.5], [0.5, 2]]);
    for (i in 1:N) tally[i] ~ multinomial(softmax([0, a, b]'));"""
)
def multivariate(a, b, s):
    means, p = np.column_stack([np.full(N, a), b * D.x]), softmax([0, a, b])
    normals = [stats.multivariate_normal(mean, [[s, 0.5], [0.5, 2]]) for mean in means]
    return {
        "Y": Truth(D.Y, Vectors(normals, stats.norm(means, np.sqrt([s, 2])))),
        "tally": Truth(D.tally, Vectors([stats.multinomial(7, p)] * N, stats.binom(7, np.tile(p, (N, 1))))),
    }


@case(
    """pos ~ normal(a + b * x - 2, s) T[0, ]; for (i in 1:N) k2[i] ~ poisson(s / 20) T[1, 4];
    for (i in 1:N) target += normal_lpdf(y[i] | 5 + a, s) - normal_lcdf(3 | 5 + a, s);"""
)
def truncated(a, b, s):
    mean = a + b * D.x - 2
    return {
        "pos": Truth(D.pos, stats.truncnorm(-mean / s, np.inf, mean, s)),
        "k2": Truth(D.k2, _counts_within(stats.poisson(s / 20), 1, 4)),
        "y": Truth(D.y, stats.truncnorm(-np.inf, np.full(N, (-2 - a) / s), 5 + a, s)),
    }


@case(
    """for (i in 1:N) {
      pos[i] ~ weibull(1 + s, 2) T[0.1, ];
      pos2[i] ~ gamma(2, s) T[0.2, 5];
      unit[i] ~ lognormal(a, s) T[, 1];
      y[i] ~ student_t(4, a, s) T[-3, 4];
      z[i] ~ student_t(3, b, s) T[-4, ];
      k2[i] ~ neg_binomial_2(s, 3) T[1, ];
      k[i] ~ neg_binomial_2(4 * s, 2) T[0, 5];
      n[i] ~ poisson(9 * s) T[, 9];
    }""",
    slow=True,
)
def means_within_limits(a, b, s):
    return {
        "pos": Truth(D.pos, Within(stats.weibull_min(1 + s, scale=2), 0.1, np.inf)),
        "pos2": Truth(D.pos2, Within(stats.gamma(2, scale=1 / s), 0.2, 5)),
        "unit": Truth(D.unit, Within(stats.lognorm(s, scale=np.exp(a)), 0, 1)),
        "y": Truth(D.y, Within(stats.t(4, a, s), -3, 4)),
        "z": Truth(D.z, Within(stats.t(3, b, s), -4, np.inf)),
        "k2": Truth(D.k2, _counts_within(_negative_binomial(s, 3), 1, np.inf)),
        "k": Truth(D.k, _counts_within(_negative_binomial(4 * s, 2), 0, 5)),
        "n": Truth(D.n, _counts_within(stats.poisson(9 * s), 0, 9)),
    }


@case(
    """for (i in 1:N) {
      if (level[i] == 1) y[i] ~ normal(a + x[i], s);
      else if (level[i] == 2) target += normal_lcdf(y[i] | a + x[i], s);
      else target += log_diff_exp(normal_lcdf(n[i] | a + x[i], s), normal_lcdf(y[i] | a + x[i], s));
    }""",
    slow=True,
)
def censored_on_the_left_and_in_intervals(a, b, s):
    law = stats.norm(a + D.x, s)
    terms = [law.logpdf(D.y), law.logcdf(D.y), np.log(law.cdf(D.n) - law.cdf(D.y))]
    return {"y": Truth(D.y, law, log_lik=np.choose(D.level - 1, terms))}


@case(
    "for (i in 1:N) y[i] ~ peak(a * x[i], s); pos ~ waiting(s); for (i in 1:N) z[i] ~ opaque(b);",
    functions="""
    real peak_lpdf(real v, real m, real w) { return -abs(v - m) / w - log(2 * w); }
    real peak_rng(real m, real w) { return m + w * (exponential_rng(1) - exponential_rng(1)); }
    real peak_mean(real m, real w) { return m; }
    real waiting_lpdf(vector v, real r) { return rows(v) * log(r) - r * sum(v); }
    real waiting_rng(real r) { return -log(uniform_rng(0, 1)) / r; }
    real opaque_lpdf(real v, real m) { return -log(pi()) - log1p(square(v - m)); }""",
)
def own_densities(a, b, s):
    return {
        "y": Truth(D.y, stats.laplace(a * D.x, s)),
        "pos": Truth(D.pos, stats.expon(scale=np.full(N, 1 / s)), has_mean=False),
        "z": Truth(D.z, stats.cauchy(np.full(N, b)), has_mean=False),
    }


def learning_probabilities(choice, b, s):
    probabilities = []
    for person, length in enumerate(D.lengths):
        value = np.zeros(2)
        for chosen, reward in zip(choice[person, :length] - 1, D.reward[person], strict=False):
            probabilities.append(softmax(3 * s * value))
            value[chosen] += expit(b) * (reward - value[chosen])
    return probabilities


@case(
    """for (i in 1:3) { vector[2] v = rep_vector(0, 2);
      for (t in 1:lengths[i]) {
        choice[i, t] ~ categorical_logit(3 * s * v);
        v[choice[i, t]] += inv_logit(b) * (reward[i, t] - v[choice[i, t]]);
    } }"""
)
def learning(a, b, s):
    cells = [0, 1, 2, 4, 8, 9, 10, 11]
    return {"choice": Truth(D.choice.ravel()[cells], Finite(learning_probabilities(D.choice, b, s)), cells)}


def volatility(series, s):
    sds = [np.full(series.shape[:-1], s)]
    for t in range(N - 1):
        sds.append(np.sqrt(0.2 + 0.5 * series[..., t] ** 2 + 0.3 * sds[-1] ** 2))
    return np.stack(sds, axis=-1)


@case(
    """k ~ poisson_log(a + 0.3 * y); y[2:] ~ normal(a + b * head(y, N - 1), s); z ~ normal(0, spread);
    lp[2:N] ~ normal(b * lp[1:N - 1], s);""",
    prepared="vector[N] lp = log(pos);",
    transformed="""vector<lower=0>[N] spread; spread[1] = s;
    for (t in 2:N) spread[t] = sqrt(0.2 + 0.5 * square(z[t - 1]) + 0.3 * square(spread[t - 1]));""",
)
def series(a, b, s):
    return {
        "k": Truth(D.k, stats.poisson(np.exp(a + 0.3 * D.y))),
        "y": Truth(D.y[1:], stats.norm(a + b * D.y[:-1], s), range(1, N)),
        "z": Truth(D.z, stats.norm(0, volatility(D.z, s))),
        "pos": Truth(D.pos[1:], stats.lognorm(s, scale=D.pos[:-1] ** b), range(1, N)),
    }


@case(
    """array[2] real parts;
    for (i in 1:N) {
      for (j in 1:2) parts[j] = log(0.5) + normal_lpdf(y[i] | j == 1 ? a : b, s);
      target += log_sum_exp(parts);
    }
    for (i in 1:N) {
      if (k[i] == 0) { target += log_mix(inv_logit(a), 0, poisson_lpmf(0 | s)); }
      else { 0 ~ bernoulli_logit(a); k[i] ~ poisson(s); }
    }
    for (i in 1:N) { if (hit[i]) pos[i] ~ weibull(2, s); else target += weibull_lccdf(pos[i] | 2, s); }"""
)
def mixtures_and_censoring(a, b, s):
    weibull = stats.weibull_min(2, scale=np.full(N, s))
    return {
        "y": Truth(D.y, Mixed([0.5, 0.5], [stats.norm(a, s), stats.norm(b, s)])),
        "k": Truth(D.k, Counts(expit(a) * (COUNTS == 0) + expit(-a) * stats.poisson.pmf(COUNTS, s))),
        "pos": Truth(D.pos, weibull, log_lik=np.where(D.hit, weibull.logpdf(D.pos), weibull.logsf(D.pos))),
    }


@case(
    """for (i in 1:N) {
      real rate = exp(a + b * x[i]);
      if (k[i] == 0) 1 ~ bernoulli_logit(b); else { 0 ~ bernoulli_logit(b); k[i] ~ poisson(rate) T[1, ]; }
      k2[i] ~ inflated(rate, s, inv_logit(b));
      target += pos[i] == 0 ? log(0.25) : log(0.75)
        + log_mix(inv_logit(a), lognormal_lpdf(pos[i] | x[i], s), gamma_lpdf(pos[i] | 4, 1));
    }""",
    functions="""real inflated_lpmf(int v, real m, real w, real p) {
      if (v == 0) return log_mix(p, 0, neg_binomial_2_lpmf(0 | m, w));
      return log1m(p) + neg_binomial_2_lpmf(v | m, w); }""",
)
def hurdles(a, b, s):
    rate, p = np.exp(a + b * D.x)[:, None], expit(b)
    beyond = stats.poisson.pmf(COUNTS, rate) / -np.expm1(-rate)
    return {
        "k": Truth(D.k, Counts(np.where(COUNTS == 0, p, (1 - p) * beyond))),
        "k2": Truth(D.k2, Counts(p * (COUNTS == 0) + (1 - p) * _negative_binomial(rate, s).pmf(COUNTS))),
        "pos": Truth(D.pos, Mixed(0.75 * expit([a, -a]), [stats.lognorm(s, scale=np.exp(D.x)), stats.gamma(4)], 0.25)),
    }


@case(
    """vector[N] guess; vector[N] miss; guess[1] = a; miss[1] = y[1] - guess[1];
    for (t in 2:N) { guess[t] = a + b * y[t - 1] + 0.4 * miss[t - 1]; miss[t] = y[t] - guess[t]; }
    miss ~ normal(0, s); z - a - b * x ~ student_t(4, 0.5, s);
    vector[N] left = pos - a; target += logistic_lpdf(left | 0, s);"""
)
def residuals(a, b, s):
    guesses = [a]
    for previous in D.y[:-1]:
        guesses.append(a + b * previous + 0.4 * (previous - guesses[-1]))
    return {
        "y": Truth(D.y, stats.norm(guesses, s)),
        "z": Truth(D.z, stats.t(4, a + b * D.x + 0.5, s)),
        "pos": Truth(D.pos, stats.logistic(np.full(N, a), s)),
    }


@case(
    """scaled ~ normal(a, s); pos ~ weibull(2, s * exp(b * x)); target += weibull_lccdf(pos2 | 2, s * exp(b * unit));
    real miss = z[1] - a + b; miss ~ normal(0, s);
    for (t in 2:N) { miss = z[t] - (a + b * miss); miss ~ normal(0, s); }
    for (i in 1:N) if (k2[i] > 0) target += poisson_lpmf(k2[i] | s) - log1m_exp(-s);
    for (i in 1:N) target += log(softmax([0, a, b]')[level[i]]) + 0 * poisson_lpmf(level[i] | 1);""",
    prepared="vector[N] scaled = y; scaled = scaled - mean(y); for (i in 1:N) scaled[i] /= sd(y);",
)
def rescaled_and_censored_apart(a, b, s):
    spread, late = D.y.std(ddof=1), stats.weibull_min(2, scale=s * np.exp(b * D.unit))
    guesses = [a - b]
    for previous in D.z[:-1]:
        guesses.append(a + b * (previous - guesses[-1]))
    return {
        "y": Truth(D.y, stats.norm(np.full(N, D.y.mean() + spread * a), spread * s)),
        "pos": Truth(D.pos, stats.weibull_min(2, scale=s * np.exp(b * D.x))),
        "pos2": Truth(D.pos2, late, log_lik=late.logsf(D.pos2)),
        "z": Truth(D.z, stats.norm(guesses, s)),
        "k2": Truth(D.k2, Counts(stats.poisson.pmf(COUNTS, s) * (COUNTS > 0))),
        "level": Truth(D.level, Counts([0, *softmax([0, a, b])])),
    }


@case(
    """real total = 0; for (i in 1:N) total += normal_lpdf(y[i] | a, s); target += total;
    target += sum(each); observe_lp(k, a + b * x); target += shifted_lpdf(pos | b, s);""",
    functions="""void observe_lp(array[] int k, vector x) { k ~ poisson_log(x); }
    real shifted_lpdf(vector v, real m, real w) { return lognormal_lpdf(v | m + 1, w); }""",
    transformed="vector[N] each; for (i in 1:N) each[i] = logistic_lpdf(z[i] | b, s);",
)
def totals_and_functions(a, b, s):
    return {
        "y": Truth(D.y, stats.norm(np.full(N, a), s)),
        "z": Truth(D.z, stats.logistic(np.full(N, b), s)),
        "k": Truth(D.k, stats.poisson(np.exp(a + b * D.x))),
        "pos": Truth(D.pos, stats.lognorm(s, scale=np.full(N, np.exp(b + 1)))),
    }


@case(
    "known ~ normal(a, s); change ~ normal(b, s); for (i in 1:N) target += pos[i] * normal_lpdf(x[i] | a, 1);",
    prepared="""vector[sum(hit)] known; vector[N] change = z - pos; int filled = 0;
    for (i in 1:N) if (hit[i]) { filled += 1; known[filled] = y[i]; }""",
)
def prepared_outcomes(a, b, s):
    kept = np.flatnonzero(D.hit)
    return {
        "y": Truth(D.y[kept], stats.norm(np.full(4, a), s), kept),
        "change": Truth(D.z - D.pos, stats.norm(np.full(N, b), s), np.full(N, -1)),
        "x": Truth(D.x, stats.norm(np.full(N, a)), log_lik=D.pos * stats.norm.logpdf(D.x, a)),
    }


@case(
    "target += reduce_sum(part_lupmf, hit, 1, x, a, b);",
    functions="""real part_lpmf(array[] int some, int first, int last, vector x, real a, real b) {
      return bernoulli_logit_lupmf(some | a + b * x[first:last]); }""",
    slow=True,
)
def threaded(a, b, s):
    return {"hit": Truth(D.hit, stats.bernoulli(expit(a + b * D.x)))}


@case(
    """k ~ neg_binomial_2_log_glm(X, a, [b, 0.1]', s); k2 ~ binomial_logit_glm(n, X, a, [b, 1]');
    grade ~ ordered_logistic_glm(X, [b, 1]', [a, a + s]');
    level ~ categorical_logit_glm(X, [0, a, b]', [[0, 1, a], [b, 0, 1]]);""",
    slow=True,
)
def other_glms(a, b, s):
    logits = np.array([0, a, b]) + D.X @ np.array([[0, 1, a], [b, 0, 1]])
    return {
        "k": Truth(D.k, _negative_binomial(np.exp(a + D.X @ [b, 0.1]), s)),
        "k2": Truth(D.k2, stats.binom(D.n, expit(a + D.X @ [b, 1]))),
        "grade": Truth(D.grade, _ordered(D.X @ [b, 1], [a, a + s])),
        "level": Truth(D.level, Finite(softmax(logits, axis=1))),
    }


@case("pos ~ weibull(2, s * pos2); unit ~ beta_proportion(inv_logit(b * x), 5); y ~ gumbel(a, s);", slow=True)
def positive_and_bounded(a, b, s):
    return {
        "pos": Truth(D.pos, stats.weibull_min(2, scale=s * D.pos2)),
        "unit": Truth(D.unit, stats.beta(5 * expit(b * D.x), 5 * expit(-b * D.x))),
        "y": Truth(D.y, stats.gumbel_r(np.full(N, a), s)),
    }


@case(
    """y ~ skew_normal(a, s, x); z ~ exp_mod_normal(x, s, 2); pos ~ inv_gamma(3, s + unit);
    pos2 ~ rayleigh(s + unit);""",
    slow=True,
)
def skewed(a, b, s):
    return {
        "y": Truth(D.y, stats.skewnorm(D.x, a, s)),
        "z": Truth(D.z, stats.exponnorm(1 / (2 * s), D.x, s)),
        "pos": Truth(D.pos, stats.invgamma(3, scale=s + D.unit)),
        "pos2": Truth(D.pos2, stats.rayleigh(scale=s + D.unit)),
    }


@case("k ~ beta_binomial(n, s, 2); k2 ~ neg_binomial(pos, s); grade ~ ordered_probit(b * x, [a, a + s]');", slow=True)
def overdispersed(a, b, s):
    return {
        "k": Truth(D.k, stats.betabinom(D.n, s, 2)),
        "k2": Truth(D.k2, stats.nbinom(D.pos, s / (1 + s))),
        "grade": Truth(D.grade, _ordered(b * D.x, [a, a + s], stats.norm.cdf)),
    }


@case(
    """shares ~ dirichlet([s, 2, 3]');
    for (i in 1:N) X[i] ~ multi_normal_cholesky([a, b], [[s, 0], [0.5, 1]]);
    Y ~ multi_normal_prec([a, b]', [[s, 0], [0, 2]]);""",
    slow=True,
)
def compositions(a, b, s):
    alpha, factor, means = np.array([s, 2, 3]), np.array([[s, 0], [0.5, 1]]), np.tile([a, b], (N, 1))
    margins, covariance = stats.beta(np.tile(alpha, (N, 1)), alpha.sum() - alpha), factor @ factor.T

    def normals(covariance):
        sds = np.sqrt(np.diag(covariance))
        return Vectors([stats.multivariate_normal([a, b], covariance)] * N, stats.norm(means, sds))

    return {
        "shares": Truth(D.shares, Vectors([stats.dirichlet(alpha)] * N, margins)),
        "X": Truth(D.X, normals(covariance)),
        "Y": Truth(D.Y, normals(np.diag([1 / s, 0.5]))),
    }


@case("(y + 0) ~ multi_normal(a + b * x, diag_matrix(rep_vector(s, N)) + 0.3);", slow=True)
def one_joint_observation(a, b, s):
    mean = a + b * D.x
    law = stats.multivariate_normal(mean, s * np.eye(N) + 0.3)
    return {"y": Truth(D.y[None], Vectors([law], stats.norm(mean[None], np.sqrt(s + 0.3))))}


@case("to_vector(panel) ~ normal(a, s); col(X, 2) ~ normal(b * X[:, 1], s); Y[:, 1] ~ normal(a, 1);", slow=True)
def matrices(a, b, s):
    by_column = np.arange(12).reshape(3, 4).T.ravel()
    return {
        "panel": Truth(D.panel.T.ravel(), stats.norm(np.full(12, a), s), by_column),
        "X": Truth(D.X[:, 1], stats.norm(b * D.X[:, 0], s), range(1, 2 * N, 2)),
        "Y": Truth(D.Y[:, 0], stats.norm(np.full(N, a)), range(0, 2 * N, 2)),
    }


@case(
    """int i = 0;
    while (1) {
      i += 1;
      if (i > N) break;
      if (level[i] == 2) continue;
      if (hit[i]) y[i] ~ normal(a, s); else y[i] ~ normal(b, 1);
    }
    for (j in 1:N) if (k[j] != 5) k[j] ~ poisson(s);""",
    slow=True,
)
def conditions(a, b, s):
    kept, counted = np.flatnonzero(D.level != 2), np.flatnonzero(D.k != 5)
    return {
        "y": Truth(D.y[kept], stats.norm(np.where(D.hit, a, b)[kept], np.where(D.hit, s, 1)[kept]), kept),
        "k": Truth(D.k[counted], stats.poisson(np.full(7, s)), counted),
    }


@case(
    """vector[N] guess; vector[N] miss; guess[1] = a; miss[1] = y[1] - a;
    for (t in 2:N) { guess[t] = a + b * y[t - 1] + 0.4 * miss[t - 1]; miss[t] = y[t] - guess[t]; }
    y ~ normal(guess, s);""",
    slow=True,
)
def moving_average(a, b, s):
    guesses = [a]
    for previous in D.y[:-1]:
        guesses.append(a + b * previous + 0.4 * (previous - guesses[-1]))
    return {"y": Truth(D.y, stats.norm(guesses, s))}


@case(
    """logit(unit) ~ normal(a, s); log10(pos) ~ normal(b, s); (2 - y / 3) ~ normal(a, s);
    target += normal_lpdf(log(pos2) | a, s) - sum(log(pos2));""",
    slow=True,
)
def other_transforms(a, b, s):
    on_logit = stats.johnsonsb(np.full(N, -a / s), 1 / s)
    return {
        "unit": Truth(D.unit, on_logit, has_mean=False),
        "pos": Truth(D.pos, stats.lognorm(s * np.log(10), scale=np.full(N, 10**b)), has_mean=False),
        "y": Truth(D.y, stats.norm(np.full(N, 3 * (2 - a)), 3 * s)),
        "pos2": Truth(D.pos2, stats.lognorm(s, scale=np.full(N, np.exp(a)))),
    }


@case(
    """for (i in 1:3) {
      vector[2] classes = rep_vector(log(0.5), 2);
      for (t in 1:4) { classes[1] += normal_lpdf(panel[i, t] | a, s); classes[2] += normal_lpdf(panel[i, t] | b, s); }
      target += log_sum_exp(classes);
    }""",
    slow=True,
)
def latent_classes(a, b, s):
    each = [stats.norm.logpdf(D.panel, mean, s).sum(axis=1) for mean in (a, b)]
    return {"panel": Truth(D.panel, log_lik=logsumexp(each, axis=0, b=0.5))}
