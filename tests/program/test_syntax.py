"""Reading programs: the round trip, positions, includes, old syntax and errors."""

from pathlib import Path

import pytest
from derivation_cases import CASES
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesmake.base.errors import UserError
from bayesmake.program.expressions import read_expression
from bayesmake.program.inspection import inspect_source, inspect_text
from bayesmake.program.printing import lines_of, show, text_of
from bayesmake.program.source import MOST_CHARACTERS, Source, read_source
from bayesmake.program.stanc import syntax_tree
from bayesmake.program.tree import Expr, find
from bayesmake.program.upgrade import upgraded

EVERY_CONSTRUCT = r"""
functions {
  real f_lpdf(real y, data real x, array[] vector z);
  real f_lpdf(real y, data real x, array[] vector z) {
    if (y > 0) return 1; else if (y < 0) { reject("a\b $ é // ;", y); }
    return normal_lupdf(y | 0, 1);
  }
  void g_lp(tuple(real, int) a) { target += 1; print("x", target()); if (a.2) fatal_error("x"); return; }
  vector h_jacobian(vector x) { jacobian += sum(x); return x; }
}
data {
  int<lower=0> N; array[N, 2] real<lower=(N > 1 ? 0 : -1), upper=1e3> y;
  tuple(real<lower=0>, array[2] vector[N]) pair; matrix[N, 2] X; array[N] int k; complex_row_vector[2] w;
}
transformed data { real a = 1, b = 2.; complex z = 2i; array[2] real q = {1, 2}; (a, b) = (1.0, .2);
  tuple(real, tuple(int,)) lone = (1.0, (2,)); (a,) = (3.14,); }
parameters {
  real<offset=1, multiplier=2> m; cholesky_factor_cov[3] L; cholesky_factor_cov[3, 2] M; simplex[3] s;
  sum_to_zero_vector[3] u; sum_to_zero_matrix[2, 3] U; row_stochastic_matrix[2, 3] R; cov_matrix[2] C;
  column_stochastic_matrix[2, 3] S; corr_matrix[2] O; cholesky_factor_corr[2] F; unit_vector[2] e;
  ordered[2] beta; positive_ordered[2] c;
}
transformed parameters { vector[2] d = h_jacobian(C \ beta .^ 2); }
model {
  tuple(real, int) t; t.1 = 2; t.2 = 0;
  for (n in 1:N) y[n, 1] ~ normal(-m ^ 2, N > 1 ? 1 : m) T[0, ];
  for (v in k) { v ~ poisson(2) T[1, 4]; continue; }
  profile("a") { while (1) break; ; }
  target += normal_lpdf(y[2:, 1][:3] | ((X * beta)')[k], 1) + f_lpdf(1 | 2, {beta}) + std_normal_lpdf(m);
  g_lp(t); vector[2] r = [1, 2]'; r[1:2] .*= beta; r[1] = !N %/% 2;
}
generated quantities { tuple(real, array[2] int) both = (normal_rng(0, 1), {1, 2}); complex turn = z; }
"""

OLD = """# heights
data {
  int N;
  real y[N];  // in cm
}
parameters { real mu; }
model {
  real d;
  d <- fabs(mu);

  for (n in 1:N)
    increment_log_prob(normal_log(y[n], mu, 1 + d));
}
"""


def inspect_file(path):
    return inspect_source(read_source(path), {})


def tree_of(text):
    return syntax_tree(Source.of_text(text, "model.stan"))


def assert_round_trip(text):
    tree = tree_of(text)
    assert tree_of(text_of(lines_of(tree))) == tree


def test_printing_and_parsing_again_gives_the_same_tree():
    for text in [EVERY_CONSTRUCT, *(case.text for case in CASES.values())]:
        assert_round_trip(text)


def _combined(parts):
    operators = st.sampled_from(["+", "-", "*", "/", "%", "%/%", "<", "==", "&&", "||"])
    return st.one_of(
        st.tuples(parts, operators, parts).map(lambda found: "({} {} {})".format(*found)),
        st.tuples(parts, parts, parts).map(lambda found: "({} ? {} : {})".format(*found)),
        st.tuples(parts, parts, parts).map(lambda found: "({} ^ (-{} ^ {}) > 0)".format(*found)),
        st.tuples(st.sampled_from("-+!"), parts).map(lambda found: "({}{})".format(*found)),
        st.tuples(parts, parts).map(lambda found: "k[{}:{}][1]".format(*found)),
    )


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.lists(st.recursive(st.sampled_from(["n", "2"]), _combined, max_leaves=10), min_size=15, max_size=15))
def test_parentheses_are_kept_wherever_they_matter(expressions):
    body = " ".join(f"real<lower={text}> v{number} = {text};" for number, text in enumerate(expressions))
    assert_round_trip(f"data {{ int n; array[3] int k; }} transformed data {{ {body} }}")


def test_every_construct_can_be_derived_from():
    inspection = inspect_text(EVERY_CONSTRUCT)
    assert [outcome.name for outcome in inspection.program.outcomes] == ["y", "k"]
    assert r'"a\b $ é // ;"' in inspection.program.source
    declarations = {found.name: found for found in [*inspection.program.data, *inspection.program.parameters]}
    assert (declarations["y"].sizes, declarations["y"].upper) == (["N", "2"], "1e3")
    assert (declarations["C"].kind, declarations["C"].sizes) == ("cov_matrix", ["2", "2"])
    assert [(slot.lower, slot.sizes) for slot in declarations["pair"].members] == [("0", []), (None, ["2", "N"])]


def test_comments_and_white_space_change_only_the_notes():
    text = CASES["series"].text
    plain, spaced = inspect_text(text), inspect_text("// a note\n" + text.replace(";", " ; /* ~ ; } */\n"))
    assert plain.program.model_dump_json() == spaced.program.model_dump_json()
    assert plain.notes != spaced.notes


@pytest.mark.parametrize("quantity", ["1 - square(s) / variance(y)", "m * mean(y)", "s / sqrt(N)", "normal_rng(m, s)"])
def test_generated_quantities_are_no_part_of_what_is_sampled(quantity):
    text = "data { int N; vector[N] y; } parameters { real m; real<lower=0> s; } model { y ~ normal(m, s); }"
    sampled = inspect_text(text).sampled
    assert inspect_text(f"{text} generated quantities {{ real q = {quantity}; }}").sampled == sampled
    assert inspect_text(text.replace("normal(m, s)", "normal(m, 2 * s)")).sampled != sampled


def test_added_names_never_clash():
    program = inspect_text("data { real bm_prior; real bbm_term; } model { bm_prior ~ normal(bbm_term, 1); }").program
    assert program.prefix == "bbbm_" and program.outcomes[0].has_log_lik


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("stan/parts").mkdir(parents=True)
    return Path("stan")


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def test_includes_nest_and_keep_their_own_lines(folder):
    write(folder / "parts/inner.stan", "\n\ny ~ normal(mu, 1);\n")
    write(folder / "parts/outer.stan", "mu ~ normal(0, 1);\n#include inner.stan\n")
    text = 'data { real y; } parameters { real mu; }\n// #include no.stan\nmodel {\n#include "parts/outer.stan"\n'
    inspection = inspect_file(write(folder / "main.stan", text + "target += -mu;\n}"))
    tried = []
    read_source(folder / "main.stan", tried.append)
    assert [file.name for file in tried] == ["outer.stan", "inner.stan"]
    assert [str(statement.place) for statement in inspection.notes.statements] == [
        "stan/parts/outer.stan, line 1",
        "stan/parts/inner.stan, line 3",
        "stan/main.stan, line 5",
    ]
    line = inspection.program.source.split("\n").index("    y ~ normal(mu, 1);") + 1
    message = f"normal_lpdf: Scale is 0 (in 'derived.stan', line {line}, column 4 to column 22)"
    assert inspection.notes.explain(message) == "normal_lpdf: Scale is 0 (in stan/parts/inner.stan, line 3)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("parameters {\n  real a\n  real b;\n}", r"(?s)stan/main.stan, line [23]: syntax error.*;.*2:   real a"),
        ("parameters { real a; }\nmodel {\n  a ~ normal(0, b);\n}", "stan/main.stan, line 3: semantic error.*b"),
        ("model {\n#include gone.stan\n}", "stan/main.stan, line 2: the included file `gone.stan` was not found"),
        ("#include main.stan", "line 1: `main.stan` includes itself"),
        ("model {\n\n#include parts/bad.stan\n}", "stan/parts/bad.stan, line 1: semantic error"),
        (OLD.replace("fabs(mu);", "fabs(mu)"), "stan/main.stan, line (9|11): syntax error"),
        ("// nothing yet\n", "the program is empty"),
        ("model { /* never closed", "stan/main.stan"),
        (" " * (MOST_CHARACTERS + 1), "may have up to"),
        (f"model {{ target += {'1 + ' * 1500} 1; }}", "stan/main.stan"),
    ],
    ids=range(10),
)
def test_a_mistake_is_shown_against_the_users_own_file(folder, text, message):
    write(folder / "parts/bad.stan", "target += nothing;")
    with pytest.raises(UserError, match=message):
        inspect_file(write(folder / "main.stan", text))


def test_old_syntax_is_converted_on_a_copy_and_keeps_its_lines(folder):
    path = write(folder / "old.stan", OLD)
    inspection = inspect_file(path)
    assert inspection.notes.converted and path.read_text(encoding="utf-8") == inspection.text == OLD
    assert inspection.program.outcomes[0].has_replicate
    assert str(inspection.notes.statements[0].place) == "stan/old.stan, line 12"


def test_upgrading_keeps_comments_and_meaning(folder):
    old = write(folder / "old.stan", OLD)
    text = upgraded(old)
    assert "// heights" in text and "array[N] real y; // in cm" in text
    assert inspect_text(text).program == inspect_file(old).program
    assert upgraded(write(folder / "new.stan", text)) is None


def test_upgrading_keeps_includes(folder):
    write(folder / "parts/f.stan", "real f(real[] x) { return sum(x); }\n")
    main = write(folder / "main.stan", "functions {\n#include parts/f.stan\n}\ndata { real y[2]; }\n")
    text = upgraded(main)
    assert "#include parts/f.stan" in text and "array[2] real y" in text and "sum(x)" not in text
    assert inspect_file(write(main, text)).notes.converted


def test_every_printed_expression_reads_back_as_stanc_read_it():
    def untyped(expr):
        return expr.op, expr.text, [untyped(part) for part in expr.args]

    arithmetic = "data { int K; } transformed data { real r = 2 * K %/% 2 - K % 3 / -2 ^ -K ^ 2 - (1 - K); }"
    trees = [syntax_tree(Source.of_text(text, "model.stan")) for text in (EVERY_CONSTRUCT, arithmetic)]
    whole = [expr for expr in find(Expr, *trees) if expr.op not in ("range", "bound") and '"' not in expr.text]
    assert len(whole) > 150
    assert [untyped(read_expression(show(expr))) for expr in whole] == list(map(untyped, whole))
