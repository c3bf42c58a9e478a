"""What is derived and what is refused, as far as the text of a program shows."""

import cProfile
import pstats

import pytest
from derivation_cases import CASES, program_text

from bayesmake.base.errors import UserError
from bayesmake.config.study import OutcomeSettings
from bayesmake.program.inspection import inspect_text


def inspect(model, outcomes=None, **blocks):
    choices = {name: OutcomeSettings(**entry) for name, entry in (outcomes or {}).items()}
    return inspect_text(program_text(model, **blocks), choices)


def offered(program):
    return {outcome.name: (outcome.has_log_lik, outcome.has_replicate) for outcome in program.outcomes}


BOTH, TERMS_ONLY, NEITHER = (True, True), (True, False), (False, False)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("for (i in 1:N) y[i] ~ normal(a, s * abs(y[i]));", {"y": TERMS_ONLY}),
        ("vector[N] m = a + b * y; y ~ normal(m, s);", {"y": TERMS_ONLY}),
        ("for (i in 1:N) { real m = y[i] > 0 ? a : b; y[i] ~ normal(m, s); }", {"y": TERMS_ONLY}),
        ("for (i in 1:N) if (y[i] > 0) y[i] ~ normal(a, s); else y[i] ~ normal(a, 1);", {"y": TERMS_ONLY}),
        (
            "for (i in 2:N) target += log_mix(0.5, poisson_lpmf(k[i] | s), poisson_lpmf(k[i] | 1 + k[i - 1]));",
            {"k": TERMS_ONLY},
        ),
        (
            "vector[N] m = to_vector(k); for (i in 1:N) target += poisson_lpmf(k[i] | s) * inv_logit(a * m[i]);",
            {"k": TERMS_ONLY},
        ),
        (
            "real t = 0; for (i in 1:N) { t += s; target += log_mix(0.5, normal_lpdf(y[i] | t, 1), -9); }",
            {"y": TERMS_ONLY},
        ),
        ("for (i in 1:N) { k[i] ~ poisson(s); target += -log1m_exp(-s); }", {"k": NEITHER}),
        ("k ~ poisson(s); target += -N * log1m_exp(-s);", {"k": NEITHER}),
        ("y ~ normal(a, s); target += -N * normal_lccdf(0 | a, s);", {"y": NEITHER}),
        ("y ~ normal(a, s); target += one * normal_lccdf(2 | a, s);", {"y": NEITHER}),
        ("pos ~ weibull(2, s); target += weibull_lcdf(pos2 | 2, a);", {"pos": TERMS_ONLY, "pos2": TERMS_ONLY}),
        ("y ~ normal(a, s); for (i in 1:N) 1 ~ bernoulli(Phi(a - x[i]));", {"y": TERMS_ONLY}),
        ("target += log_mix(0.5, normal_lpdf(y | a, s), normal_lpdf(y | b, s));", {"y": NEITHER}),
        (
            """real f = 0; for (t in 1:N) f = log_sum_exp(f + normal_lpdf(y[t] | a, s), normal_lpdf(y[t] | b, s));
            target += f; k ~ poisson(s);""",
            {"y": NEITHER, "k": BOTH},
        ),
        ("(y - a) / s ~ normal(0, 1);", {}),
        ("vector[N] residual = y - b * x; residual *= 2; residual ~ normal(0, s); k ~ poisson(s);", {"k": BOTH}),
        ("y ~ normal(a, s); target += 0.1 * target();", {"y": NEITHER}),
    ],
)
def test_what_would_be_unsound_is_left_out_with_its_line(model, expected):
    inspection = inspect(model)
    assert offered(inspection.program) == expected
    obstacle = inspection.notes.obstacles[0]
    assert bool(inspection.program.no_simulation) != obstacle.may_be_searched
    assert obstacle.place.line >= 7 and obstacle.statement and "generated quantities" in obstacle.advice


@pytest.mark.parametrize(
    "model",
    [
        "y ~ normal(a, s); target += -log(s);",
        "y ~ normal(a, s); target += -normal_lccdf(0 | 0, 2);",
        "y ~ normal(a, s); (a + b * mean(x)) ~ normal(0, 1);",
        "y ~ normal(a, s); target += -0.5 * dot_self([a, b, s][level] - [a, b, s][grade]);",
        "y ~ normal(a, s); target += log_mix(0.5, normal_lpdf(a | 0, 1), normal_lpdf(a | 0, 9));",
        "for (i in 1:N) if (y[i] != -99) { real m = a + x[i]; y[i] ~ normal(m, s); }",
        "for (i in 1:N) { if (y[i] == -99) continue; if (hit[i]) y[i] ~ normal(a, s); else y[i] ~ normal(b, s); }",
        "for (t in 2:N) y[t] ~ normal(y[t - 1], s); y[1] ~ normal(a, s);",
        "for (i in 1:N) y[i] ~ normal(a, s); print(target());",
    ],
)
def test_what_only_looks_doubtful_is_derived(model):
    inspection = inspect(model)
    assert offered(inspection.program) == {"y": BOTH}
    assert (inspection.program.no_prior, inspection.program.no_simulation, inspection.notes.obstacles) == (
        None,
        None,
        [],
    )


def roles(inspection):
    return [statement.role for statement in inspection.notes.statements[3:]]


def test_a_bare_statement_about_data_is_never_taken_for_a_prior():
    alone = "for (i in 1:N) target += log(softmax([0, a, b]')[level[i]]);"
    assert roles(inspect(alone)) == ["likelihood"]
    beside = inspect(f"y ~ normal(a, s); {alone}")
    assert roles(beside) == ["likelihood", "unknown"] and beside.program.no_prior
    named = inspect(f"y ~ normal(a, s); {alone}", {"level": {}})
    assert offered(named.program) == {"y": BOTH, "level": BOTH} and not named.program.no_prior


def test_a_transform_that_is_not_monotone_is_an_outcome_of_its_own():
    program = inspect("square(y) ~ gamma(2, s); log(to_vector(n)) ~ normal(a, s);").program
    assert [(outcome.name, outcome.variable) for outcome in program.outcomes] == [("square_y", None), ("log_n", None)]
    assert program.no_refit and not program.no_simulation


def test_the_config_can_exclude_an_outcome():
    program = inspect("x ~ normal(a, 1); y ~ normal(b * x, s);", {"x": {"exclude": True}}).program
    assert offered(program) == {"y": BOTH} and not program.feeds_back and program.outcomes[0].predictors == ["x"]


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [({"yy": {}}, "no outcome or data variable `yy`. Did you mean `y`"), ({"y": {"replicate": "fak"}}, "mean `fake`")],
)
def test_a_misspelt_name_under_outcomes_is_an_error(outcomes, message):
    with pytest.raises(UserError, match=message):
        inspect("y ~ normal(a, s);", outcomes, own="real fake = 1;")


def test_own_quantities_are_found_by_name_and_never_by_guessing():
    own = "array[N] real fake = normal_rng(x, s); vector[N] log_lik = x; real lprior = a; real twice = 2 * a;"
    inspection = inspect("y ~ normal(a, s);", own=own)
    outcome = inspection.program.outcomes[0]
    assert (outcome.own_replicate, outcome.own_log_lik, inspection.program.own_log_prior) == (None, "log_lik", "lprior")
    assert [variable.name for variable in inspection.program.generated] == ["fake", "twice"]
    assert "`outcomes: {y: {replicate: fake}}`" in inspection.notes.suggestions[0]
    named = inspect("y ~ normal(a, s);", {"y": {"replicate": "fake"}}, own=own)
    assert named.program.outcomes[0].own_replicate == "fake" and not named.notes.suggestions
    assert named.program.source == inspection.program.source


def test_with_two_outcomes_own_quantities_must_say_whose_they_are():
    own = "vector[N] log_lik = x; vector[N] log_lik_z = x; vector[N] z_rep = x;"
    outcomes = inspect("y ~ normal(a, s); z ~ normal(b, s);", own=own).program.outcomes
    assert [(found.own_log_lik, found.own_replicate) for found in outcomes] == [(None, None), ("log_lik_z", "z_rep")]


def test_a_replicate_on_the_log_scale_is_not_compared_with_the_data():
    model, draw = "log(pos) ~ normal(x, s);", "normal_rng(x, s)"
    assert inspect(model, own=f"array[N] real y_rep = {draw};").program.outcomes[0].own_replicate is None
    assert inspect(model, own=f"array[N] real y_rep = exp({draw});").program.outcomes[0].own_replicate == "y_rep"


def test_own_quantities_remove_the_obstacle():
    model = "(y - a) ~ normal(0, s);"
    inspection = inspect(model, own="vector[N] y_rep = x; vector[N] log_lik = x;")
    assert offered(inspection.program) == {"y": BOTH}
    assert not any("could be derived" in obstacle.problem for obstacle in inspection.notes.obstacles)


@pytest.mark.parametrize(
    ("declaration", "prior", "is_proper"),
    [
        ("real p", "", False),
        ("real<lower=0> p", "target += -log(p);", False),
        ("real<lower=0, upper=1> p", "", True),
        ("real<lower=0, upper=positive_infinity()> p", "", False),
        ("simplex[3] p", "", True),
        ("ordered[3] p", "", False),
        ("real<lower=0> p", "real v = square(p); v ~ gamma(1, 1);", True),
        ("vector[3] p", "p[1] ~ normal(0, 1); p[2] ~ normal(0, 1);", False),
        ("vector[3] p", "p[1] ~ normal(0, 1); p[2:] ~ normal(0, 1);", True),
        ("vector[N] p", "for (t in 2:N) p[t] ~ normal(p[t - 1], 1);", False),
        ("vector[N] p", "p[1] ~ normal(0, 1); for (t in 2:N) p[t] ~ normal(p[t - 1], 1);", True),
        ("matrix[N, 2] p", "p[:, 1] ~ normal(0, 1);", False),
        ("matrix[N, 2] p", "to_vector(p) ~ normal(0, 1);", True),
    ],
)
def test_improper_priors_are_recognised(declaration, prior, is_proper):
    program = inspect_text(f"data {{ int N; }} parameters {{ {declaration}; }} model {{ {prior} }}").program
    assert program.improper == ([] if is_proper else ["p"])


HIERARCHY = """
data { int N; int J; vector[N] y; vector[N] x; array[N] int<lower=1, upper=J> g; }
parameters { real mu; real<lower=0> tau; vector[J] centred; vector[J] offsets; vector[2] beta; vector[N] noise; }
transformed parameters { vector[J] effect = tau * offsets; }
model {
  vector[N] fitted = centred[g] + effect[g] + beta[1] * x + noise;
  mu ~ normal(0, 1); tau ~ exponential(1); beta ~ std_normal(); noise ~ normal(0, 2);
  centred ~ normal(mu, tau); offsets ~ std_normal();
  y ~ normal(fitted, 1);
}
"""


def test_the_structure_of_a_hierarchy():
    inspection = inspect_text(HIERARCHY)
    program, notes = inspection.program, inspection.notes
    assert (program.group_level, program.prior_parents) == (["centred", "offsets"], {"centred": ["mu", "tau"]})
    assert (program.outcomes[0].predictors, program.outcomes[0].per_observation) == (["x", "g"], ["noise"])
    assert program.parameter_sizes == ["N", "J"]
    assert {parent for parent, child in notes.edges if child == "y"} == {"centred", "effect", "beta", "noise", "x", "g"}
    assert {parent for parent, child in notes.edges if child == "effect"} == {"tau", "offsets"}
    assert {node.name: node.plates for node in notes.nodes}["centred"] == ["J"]
    assert [definition.left for definition in notes.definitions] == ["effect", "fitted"]


def test_what_each_outcome_of_a_series_is_conditional_on():
    outcomes = inspect_text(CASES["series"].text).program.outcomes
    assert {found.name: found.conditions_on for found in outcomes} == {
        "k": ["y"],
        "y": ["y"],
        "z": ["z"],
        "pos": ["pos"],
    }


def test_the_work_of_inspecting_grows_as_the_program_does():
    block = """for (i in 1:N) {{
        real state{0} = 0;
        for (t in 2:N) {{
          state{0} += a * y[t - 1] + b * x[i];
          if (hit[t]) z[t] ~ normal(state{0} + {0}, s);
        }}
      }}
      vector[N] m{0} = a + b * x * {0};
      k ~ poisson_log(m{0});
      y ~ normal(m{0}, s);
      """
    calls = []
    for blocks in (10, 30):
        with cProfile.Profile() as profile:
            assert len(inspect("".join(map(block.format, range(blocks)))).program.factors) == 3 * blocks
        calls.append(pstats.Stats(profile).total_calls)
    assert calls[1] < 4 * calls[0]


def test_data_less_a_parameter_each_may_be_the_means_of_a_prior():
    text = """data { int K; vector[K] b0; vector[9] y; } parameters { vector[K] b; }
    model { b0 - b ~ normal(0, 1); y ~ normal(sum(b), 1); }"""
    assert [outcome.name for outcome in inspect_text(text).program.outcomes] == ["y"]


def test_a_bounded_count_is_no_category():
    text = """data { array[5] int<lower=1, upper=1000> y; } parameters { real<lower=0> s; }
    model { for (n in 1:5) target += poisson_lpmf(y[n] | s) - log1m_exp(-s); }"""
    assert inspect_text(text).program.outcomes[0].support == "count"


def test_only_a_solver_that_the_density_needs_counts():
    functions = """real ode_like(real v) { return v; } vector rate(real t, vector v) { return -v; }
    real solved(real v) { return ode_rk45(rate, [v]', 0.0, {1.0})[1, 1]; }"""
    assert inspect("y ~ normal(solved(a), s);", functions=functions).program.has_solver
    assert not inspect("y ~ normal(ode_like(a), s);", functions=functions, own="real v = solved(a);").program.has_solver


def test_advice_names_the_programs_own_data():
    advice = [each.advice for each in inspect("(pos - a) / s ~ normal(0, 1);").notes.obstacles]
    assert "`outcomes: {pos: {}}`" in advice[-1] and not any("`y`" in each for each in advice)


def test_replicates_under_another_name_are_not_reported():
    own = "array[N] real made = normal_rng(a + b * x, s); vector[N] mean_of = a + b * x; real next = normal_rng(a, s);"
    assert inspect("y ~ normal(a + b * x, s);", own=own).program.other_replicates == ["made"]


def test_a_mixture_over_an_array_has_a_term_for_each_row():
    model = """array[N] vector[2] parts; for (i in 1:N) for (j in 1:2) parts[i][j] = normal_lpdf(y[i] | j * a, s);
    target += log_mix([0.5, 0.5]', parts);"""
    (outcome,) = inspect(model).program.outcomes
    assert outcome.has_log_lik and outcome.may_be_searched


@pytest.mark.parametrize(
    ("model", "outcomes"),
    [
        ("vector[3] v; v[1] = x[1]; v[2:] = rest; v ~ std_normal(); y ~ normal(sum(v), 1);", ["y"]),
        ("vector[3] v = append_row(zero, rest); v ~ std_normal(); y ~ normal(sum(v), 1);", ["y"]),
        ("vector[7] v = append_row(y, below); v ~ normal(sum(rest), 1);", []),
        ("vector[7] v = append_row(y, rest); v ~ normal(sum(below), 1);", ["y"]),
    ],
)
def test_pinned_elements_and_censored_values_are_not_missing_data(model, outcomes):
    text = f"""data {{ vector[5] x; vector[5] y; }} transformed data {{ vector[1] zero = [0]'; }}
    parameters {{ vector[2] rest; vector<upper=0>[2] below; }} model {{ {model} }}"""
    assert [each.name for each in inspect_text(text).program.outcomes if each.has_replicate] == outcomes


def test_a_copy_from_before_a_rescaling_does_not_take_its_transform():
    prepared = "vector[N] scaled = log(pos); vector[N] early = scaled; scaled = scaled / 2;"
    assert inspect("early ~ normal(a, s);", prepared=prepared).program.outcomes[0].variable is None


def test_an_estimate_that_is_drawn_is_still_reported():
    own = "array[N] real theta = normal_rng((y + a) / 2, s);"
    assert inspect("y ~ normal(a, s);", own=own).program.other_replicates == []


@pytest.mark.parametrize(
    ("model", "outcome"),
    [
        (
            """for (i in 1:3) {
              vector[4] so_far = rep_vector(1, 4);
              for (t in 2:4) so_far[t] = so_far[t - 1] * [inv_logit(a), inv_logit(-a)][choice[i, t]];
              target += log(so_far[4]);
            }""",
            "choice",
        ),
        (
            "matrix[3, 3] p = rep_matrix(softmax([a, b, 0]')', 3);for (i in 1:N) target += log(p[level[i], grade[i]]);",
            "grade",
        ),
    ],
)
def test_an_observation_that_only_picks_its_chance_has_a_term(model, outcome):
    assert [(each.name, each.has_log_lik) for each in inspect(model).program.outcomes] == [(outcome, True)]
