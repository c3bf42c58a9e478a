import json
import random

import numpy as np
import pandas as pd
import pytest
from binding_cases import FILES, bind, binder, given, program_of, read, refusal, written

from bayesmake.base.errors import NotApplicable, UserError
from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.binding.binder import StanBinder
from bayesmake.data.binding.stan_expression import size_of
from bayesmake.data.bound import Bound

PEOPLE = """id,site,sex,age,y,k,note
11,south,M,30,1.5,0,
12,north,F,40,2.5,1,late
13,south,F,50,NA,1,
14,east,M,60,4.5,0,
"""
TRIALS = "person,age,choice,rt\nbo,30,1,0.5\nal,20,2,0.7\nbo,30,2,0.6\nal,20,NA,0.1\nbo,30,1,0.9\n"
CASES = 600
GROUPS = "int N; int J; array[N] int<lower=1, upper=J> site"
NESTED = "int N; int T; array[N] int<lower=1, upper=T> trials; array[N, T] int<lower=1, upper=2> choice; "
NESTING = {"nest_by": "person", "missing": "drop", "data": {"trials": "count(person)"}}


@pytest.fixture
def people(tmp_path):
    return written(tmp_path, PEOPLE)


@pytest.fixture
def trials(tmp_path):
    return written(tmp_path, TRIALS)


def test_names_columns_expressions_and_constants(people):
    data = {
        "x": "age",
        "X": [1, "k", "age / 10"],
        "scale": 20,
        "w": 1,
        "prior": [0, 2.5],
        "ones": "rep(1, N)",
        "top": "max(x)",
    }
    block = "int N; int K; vector[N] x; matrix[N, K] X; real scale; "
    block += "vector[N] w; vector[2] prior; array[N] int ones; real top"
    bound = bind(block, people, data, where="age < 45")
    assert {name: value.tolist() for name, value in bound.values.items()} == {
        "N": 2,
        "K": 3,
        "x": [30, 40],
        "X": [[1, 0, 3], [1, 1, 4]],
        "scale": 20,
        "w": [1, 1],
        "prior": [0, 2.5],
        "ones": [1, 1],
        "top": 40,
    }
    assert bound.labels.sizes == {"K": ["Intercept", "k", "age / 10"]}
    assert bound.sources["X"] == ["k", "age"]


def test_a_factor_in_a_matrix_becomes_indicators(people):
    bound = bind("int N; int K; matrix[N, K] X", people, {"X": ["age", "site"]})
    assert bound.values["X"].tolist() == [[30, 0, 1], [40, 1, 0], [50, 0, 1], [60, 0, 0]]
    assert bound.labels.sizes["K"] == ["age", "site[north]", "site[south]"]


@pytest.mark.parametrize(("size", "expected"), [("N - 1", 5), ("2 * N", 2), ("N + M", 1)])
def test_sizes_are_solved_for(size, expected):
    assert given(f"int N; int M; vector[{size}] y", values={"y": [1, 2, 3, 4], "M": 3})["N"] == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("sum(n)", 5),
        ("max(n) - 1", 2),
        ("size(n)", 2),
        ("n[2]", 3),
        ("-7 / 2", -3),
        ("K %/% 2", 3),
        ("K % 4", 3),
        ("max(K, 9)", 9),
        ("2 * K %/% 2", 6),
        ("K * (K - 1) %/% 2", 21),
        ("K ? 1 : 2", None),
        ("choose(K, 2)", None),
        ("n[0]", None),
        ("K / 0", None),
        ("2 ^ 2", None),
        ("other", None),
    ],
)
def test_a_size_is_worked_out_as_stan_would_or_not_at_all(expression, expected):
    assert size_of(expression, {"n": np.array([2, 3]), "K": np.array(7)}) == expected


def test_a_column_named_like_a_size_is_no_obstacle(tmp_path):
    file = written(tmp_path, "N,T,K,y\n0.3,10,5,1\n0.7,10,5,2\n")
    assert given("int N; int K; array[N] int<lower=1, upper=K> y; real T", file) == {
        "N": 2,
        "K": 5,
        "y": [1, 2],
        "T": 10,
    }


def test_the_trials_of_a_binomial_are_not_guessed():
    assert "`n` has no value" in refusal(bind, "int n; array[2] int<lower=0, upper=n> y", values={"y": [3, 4]})


@pytest.mark.parametrize(
    ("declared", "value", "expected"),
    [
        ("real x", [0.4], 0.4),
        ("vector[1] x", 0.4, [0.4]),
        ("array[1, 1] int x", 3.0, [[3]]),
        ("matrix[2, 1] x", [1, 2], [[1], [2]]),
        ("matrix[1, 2] x", [1, 2], [[1, 2]]),
        ("vector[2] x", [[1], [2]], [1, 2]),
        ("matrix[2, 0] x", [], [[], []]),
        ("array[0] vector[3] x", [], []),
        ("array[2] int x", [True, False], [1, 0]),
    ],
)
def test_short_containers_take_the_declared_rank(declared, value, expected):
    assert json.dumps(given(declared, values={"x": value})["x"]).replace(".0", "") == json.dumps(expected)


def test_an_empty_matrix_gives_its_open_size():
    assert given("int N; int K; vector[N] y; matrix[N, K] X", values={"y": [1], "X": []}) == {
        "N": 1,
        "K": 0,
        "y": [1],
        "X": [[]],
    }


def test_codes_start_at_one_or_are_zero_and_one(people):
    bound = bind(f"{GROUPS}; array[N] int<lower=0, upper=1> sex", people)
    assert (bound.values["site"].tolist(), bound.values["sex"].tolist()) == ([3, 2, 3, 1], [1, 0, 0, 1])
    assert bound.labels.sizes == {"J": ["east", "north", "south"]}
    assert bound.codings["site"].counts == [1, 1, 2]


def test_a_factor_keeps_its_codes_unless_filtering_emptied_a_level_of_an_inferred_size():
    file, one = FILES / "frame_gzip.RData", {"where": "x < 2", "missing": "drop"}
    assert given("int N; array[N] int site", file, missing="drop")["site"] == [1, 3]
    assert given("int N; array[N] int<lower=1, upper=3> site", file, missing="drop")["site"] == [1, 3]
    assert given(GROUPS, file, missing="drop") == {"N": 2, "J": 2, "site": [1, 2]}
    assert given("int N; int J; array[N] int<lower=1, upper=J> grade", file, **one) == {"N": 2, "J": 2, "grade": [1, 1]}


def test_indices_up_to_one_size_share_a_coding(tmp_path):
    bound = bind(
        "int J; array[2] int<lower=1, upper=J> home; array[2] int<lower=1, upper=J> away",
        written(tmp_path, "home,away\nb,c\nc,a\n"),
    )
    assert (bound.values["home"].tolist(), bound.values["away"].tolist(), bound.labels.sizes) == (
        [2, 3],
        [3, 1],
        {"J": ["a", "b", "c"]},
    )


def test_levels_follow_the_names_of_a_vector_along_them(people):
    bound = bind(f"{GROUPS}; vector[J] u", people, values={"u": {"south": 1, "north": 2, "west": 3, "east": 4}})
    assert bound.values["site"].tolist() == [1, 2, 1, 4]


def test_names_in_two_orders_are_refused():
    values = {"u": {"a": 1, "b": 2}, "v": {"b": 1, "a": 2}}
    assert "one order" in refusal(bind, "int J; vector[J] u; vector[J] v", values=values)


def test_a_list_with_as_many_groups_as_rows_is_not_rearranged():
    values = {"J": 2, "site": [2, 1], "u": [5, 7]}
    assert given(f"{GROUPS}; vector[J] u", values=values, missing="drop")["u"] == [5, 7]


def test_a_column_is_computed_once_for_new_rows_that_define_it_too():
    trained = binder(
        "int N; vector[N] x; vector[N] y", outcomes=["y"], values={"x": [1, 2], "y": [0, 0]}, columns={"x": "x * 10"}
    )
    assert trained.new(read(values={"x": [3, 4, 5]}, columns={"x": "x * 10"})).values["x"].tolist() == [30, 40, 50]


def test_a_group_level_column_gives_one_value_a_group(tmp_path):
    file = written(tmp_path, "site,u,x\nb,5,1\na,7,2\nb,5,3\n")
    assert given(f"{GROUPS}; vector[J] u", file) == {"N": 3, "J": 2, "site": [2, 1, 2], "u": [7, 5]}
    assert "changes within a group: 3 in row 3" in refusal(bind, f"{GROUPS}; vector[J] x", file)


def test_gaps_in_group_numbers_are_pointed_out(people):
    [warning] = bind(GROUPS, people, {"site": "id"}, parameters="vector[J] alpha").account.warnings
    assert "runs up to 14 but has 4 distinct values" in warning
    assert bind(GROUPS, people, {"site": "factor(id)"}).labels.sizes == {"J": ["11", "12", "13", "14"]}


@pytest.mark.parametrize(
    ("declared", "entry", "words"),
    [
        ("array[N] int x", "age / 20", ["whole numbers", "1.5 in row 1 (line 2) and 2.5 in row 3 (line 4)"]),
        ("array[N] int x", "age * 5e7", ["overflows", "2500000000 in row 3"]),
        (
            "array[N] int<lower=1, upper=2> x",
            "k",
            ["below its lower bound of 1: 0 in row 1 (line 2) and 0 in row 4", "count from 0", "factor(k)"],
        ),
        ("vector<upper=N * 10>[N] x", "age", ["above its upper bound of N * 10 = 40: 50 in row 3"]),
        ("vector[N] x", "sex", ["column `sex`", "categories `F` and `M`", '== "M"']),
        ("array[N] int<lower=0, upper=1> x", "site", ["3 levels", 'x: site == "south"']),
        ("array[N] int<lower=1, upper=2> x", "site", ["3 levels", "upper bound is 2"]),
        ("array[N] int<lower=0> x", "sex", ["not counts", "upper=1"]),
        ("real x", "age", ["has 4 values, where the program needs one number"]),
        ("matrix[2, N] x", ["age", "k"], ["is 4 × 2", "transposed"]),
        ("vector[N] x", "agee", ["Did you mean `age`?"]),
        ("simplex[2] x", [0.5, 0.6], ["sum to 1"]),
        ("cov_matrix[2] x", [[1, 2], [2, 1]], ["positive definite"]),
    ],
)
def test_a_refusal_names_the_file_the_rows_and_the_declaration(people, declared, entry, words):
    message = refusal(bind, f"int N; vector[N] id; {declared}", people, {"x": entry})
    for word in [str(people), f"`{declared}`", *words]:
        assert word in message


def test_all_problems_come_at_once_and_only_once(people):
    with pytest.raises(UserError) as caught:
        bind("int N; int M; vector[N] y; vector[N] site; vector[M] weight; real s", people, {"t": 1, "s": "log("})
    assert len(caught.value.problems) == 5
    with pytest.raises(UserError) as caught:
        read(people, where="agee > 1", columns={"a": "lg(age)", "b": "a + 1"}, nest_by="persn")
    assert len(caught.value.problems) == 3


def test_one_level_typed_two_ways_is_refused(tmp_path):
    file = written(tmp_path, "site,x\nNorth,1\nnorth,2\n")
    assert "both `north` and `North`" in refusal(bind, GROUPS, file)
    assert given(GROUPS, file, {"site": "factor(site)"})["J"] == 2
    assert given(GROUPS, file, {"site": "tolower(site)"})["J"] == 1


def test_only_the_columns_that_a_model_uses_can_be_missing(people):
    assert given("int N; vector[N] age", people, missing="drop")["N"] == 4
    message = refusal(bind, "int N; vector[N] z", people, columns={"z": "log(y) - mean(y)"})
    assert "column `y` has missing values, in row 3 (line 4)." in message
    assert "`vector[N] z`" in message
    bound = bind("int N; vector[N] age; real total", people, {"total": "sum(y)"}, missing="drop")
    assert (bound.values["age"].tolist(), bound.account.missing, bound.account.rows_used) == ([30, 40, 60], {"y": 1}, 3)
    assert "cannot be computed in row 1" in refusal(bind, "vector[4] z", people, {"z": "sqrt(age - 35)"})


def test_a_program_may_model_what_is_missing(people):
    data = {"seen": "y[!is.na(y)]", "at": "which(is.na(y))", "filled": "ifelse(is.na(y), 0, y)"}
    bound = bind("int N; int M; vector[N] seen; array[M] int at; vector[N + M] filled", people, data)
    assert (bound.values["at"].tolist(), bound.values["filled"].tolist()) == ([3], [1.5, 2.5, 0, 4.5])
    assert bound.rows("seen", [2]).tolist() == [4]


def test_rows_can_be_taken_from_a_list_of_vectors():
    values = {"N": 3, "x": [1, 2, 3], "y": [4, None, 6], "s": 2}
    assert given("int N; vector[N] x; vector[N] y; real s", values=values, missing="drop") == {
        "N": 2,
        "x": [1, 3],
        "y": [4, 6],
        "s": 2,
    }
    assert "needs 4 (`N` is 4, as given)" in refusal(bind, "int N; vector[N] x", values=values | {"N": 4})


def test_nesting_pads_in_bounds_and_knows_the_padding(trials):
    bound = bind(f"{NESTED} vector[N] age; array[N] vector<lower=0>[T] rt", trials, **NESTING)
    assert {name: value.tolist() for name, value in bound.values.items()} == {
        "N": 2,
        "T": 3,
        "trials": [1, 3],
        "choice": [[2, 1, 1], [1, 2, 1]],
        "age": [20, 30],
        "rt": [[0.7, 0.5, 0.5], [0.5, 0.6, 0.9]],
    }
    assert bound.labels.sizes == {"N": ["al", "bo"]}
    assert bound.rows("choice", range(6)).tolist() == [2, -1, -1, 1, 3, 5]
    for name, other in bound.repadded.items():
        assert (other != bound.values[name]).ravel().tolist() == bound.is_padding(name, range(6)).tolist()
    assert bound.repadded.keys() == {"choice", "rt"}
    assert bound.places("choice", [1, 4]) == ["choice[al, 2]", "row 3"]


def test_a_count_under_columns_counts_the_rows_that_are_left(trials):
    columns = {"trials": "count(person)", "T": "max(trials)"}
    assert given(NESTED, trials, nest_by="person", missing="drop", columns=columns)["trials"] == [1, 3]


def test_nesting_follows_the_declared_axes(trials):
    block = "int N; int T; int K; array[N] int trials; matrix[T, N] rt; array[N] matrix[T, K] X"
    values = given(
        block,
        trials,
        {"trials": "count(person)", "X": ["rt", "age"]},
        nest_by="person",
        where="rt > 0.2 & rt < 0.65 | age == 20",
    )
    assert values["rt"] == [[0.7, 0.5], [0.1, 0.6]]
    assert values["X"][1] == [[0.5, 30], [0.6, 30]]
    ragged = given(
        "int N; int M; array[N] int trials; vector[M] rt", trials, {"trials": "count(person)"}, nest_by="person"
    )
    assert (ragged["trials"], ragged["rt"]) == ([2, 3], [0.7, 0.1, 0.5, 0.6, 0.9])


def test_a_program_that_cannot_tell_padding_from_data_is_refused(trials):
    assert "would read the padding as data" in refusal(bind, "int N; int T; matrix[N, T] rt", trials, nest_by="person")
    assert "`trials: count(person)`" in refusal(bind, NESTED, trials, nest_by="person", missing="drop")


def test_elements_lead_back_to_columns_and_dimensions(trials, tmp_path):
    bind(f"{NESTED} vector[N] years", trials, **NESTING | {"data": {"trials": "count(person)", "years": "age"}}).save(
        tmp_path
    )
    bound, index = Bound.load(tmp_path), [0, 3, 5]
    assert bound.along("rt", "choice", index).tolist() == [0.7, 0.5, 0.9]
    assert bound.along("years", "choice", index).tolist() == [20, 30, 30]
    assert bound.along("N", "choice", index).tolist() == ["al", "bo", "bo"]
    assert bound.along("T", "choice", index).tolist() == bound.along(2, "choice", index).tolist() == [1, 1, 3]
    assert "Did you mean `person`?" in refusal(bound.along, "persons", "choice", index)
    assert json.loads((tmp_path / "padding.json").read_bytes())["choice"] == [[2, 2, 2], [1, 2, 1]]


def test_what_stan_is_given_ignores_unused_columns_and_the_format(people, tmp_path):
    pd.read_csv(people).drop(columns=["note", "id"]).assign(extra=0.5).to_parquet(tmp_path / "other.parquet")
    for file in (people, tmp_path / "other.parquet"):
        bind(f"{GROUPS}; vector[N] age", file, outcomes=["age"]).save(tmp_path / file.suffix[1:])
    for name in ("data.json", "labels.json"):
        assert (tmp_path / "csv" / name).read_bytes() == (tmp_path / "parquet" / name).read_bytes()


def test_new_rows_take_the_training_columns_codings_and_summaries(people, tmp_path):
    block = f"{GROUPS}; vector[N] age; vector[N] centred; real middle; vector<lower=0>[N] y; real s; array[N] int kind"
    data = {"centred": "k - mean(k)", "middle": "median(k)", "N": "length(y)", "kind": "as.integer(factor(sex))"}
    columns = {"age": "scale(age) * s"}
    trained = binder(block, people, data, "vector[J] alpha", ["y"], columns=columns, where="age != 50", values={"s": 2})
    new = trained.new(read(written(tmp_path, "site,age,k,sex\nsouth,50,1,M\n", "new.csv")))
    ages = [30, 40, 60]
    assert new.values.pop("age") == pytest.approx([2 * (50 - np.mean(ages)) / np.std(ages, ddof=1)])
    assert {name: value.tolist() for name, value in new.values.items()} == {
        "N": 1,
        "J": 3,
        "site": [3],
        "centred": [1 - 1 / 3],
        "middle": 0,
        "y": [1.5],
        "s": 2,
        "kind": [2],
    }
    assert (new.absent, new.rows("y", [0]).tolist(), new.labels.sizes) == (["y"], [1], trained.training().labels.sizes)
    again = trained.new(trained.training().own_table)
    assert all(np.array_equal(again.values[name], value) for name, value in trained.training().values.items())


def test_new_rows_are_refused_what_training_never_saw(people):
    trained = binder(f"{GROUPS}; vector[N] age", people, parameters="vector[J] alpha")
    assert "no level `west`" in refusal(trained.new, pd.DataFrame({"site": ["west"], "age": [1]}))
    assert "which the new data lack" in refusal(trained.new, pd.DataFrame({"site": ["east"]}))
    assert "above its upper bound of J = 14" in refusal(
        binder(GROUPS, people, {"site": "id"}).new, pd.DataFrame({"id": [15]})
    )
    with pytest.raises(NotApplicable):
        binder("int N; vector[N] age", people, parameters="vector[N] latent").new(pd.DataFrame({"age": [1]}))


def test_new_rows_for_a_list_of_vectors():
    trained = binder(
        "int N; vector[N] x; vector[N] y; vector[3] prior",
        outcomes=["y"],
        values={"N": 3, "x": [1, 2, 3], "y": [4, 5, 6], "prior": [7, 8, 9]},
    )
    new = trained.new(pd.DataFrame({"x": [0.5, 1.5]}, index=[1, 2]))
    assert {name: value.tolist() for name, value in new.values.items()} == {
        "N": 2,
        "x": [0.5, 1.5],
        "y": [4, 4],
        "prior": [7, 8, 9],
    }


def test_new_trials_of_the_same_people(trials):
    trained = binder(f"{NESTED} matrix[N, T] rt", trials, parameters="vector[N] rate", outcomes=["choice"], **NESTING)
    new = trained.new(pd.DataFrame({"person": ["bo", "al", "al"], "rt": [1, 2, 3]}, index=[1, 2, 3]))
    assert (new.values["trials"].tolist(), new.rows("choice", range(4)).tolist()) == ([2, 1], [2, 3, 1, -1])
    with pytest.raises(NotApplicable):
        trained.new(pd.DataFrame({"person": ["bo", "cy"], "rt": [1, 2]}))


@pytest.mark.filterwarnings("error")
def test_random_pairs_of_declarations_and_entries_bind_or_are_refused(people):
    chance, dataset, bound_well = random.Random(5), read(people), 0
    types = [
        "int",
        "real",
        "int<lower=1, upper=J>",
        "vector[N]",
        "vector[J]",
        "vector<lower=0>[N - 1]",
        "array[N] int",
        "matrix[N, J]",
    ]
    types += [
        "array[N] int<lower=1, upper=J>",
        "array[N] int<lower=0, upper=1>",
        "array[N, J] int",
        "array[N] matrix[J, 2]",
        "simplex[J]",
    ]
    entries = [
        "age",
        "site",
        "sex",
        "y",
        "k",
        "note",
        "factor(id)",
        "count(sex)",
        "mean(y)",
        "y[!is.na(y)]",
        "age[age > 99]",
        "N",
        "a",
    ]
    entries += [
        0,
        2,
        -1.5,
        True,
        None,
        [],
        [[]],
        [1, 2],
        [[1, 2], [3]],
        ["age", "k"],
        ["sex", "site"],
        ["age", "sex"],
        {"a": 1},
        "Inf",
        "NA",
    ]
    for _ in range(CASES):
        declared = dict(zip("ab", chance.choices(types, k=2), strict=True))
        sizes = [size for size in "NJ" if size in "".join(declared.values())]
        block = "; ".join([*(f"int {size}" for size in sizes), *(f"{kind} {name}" for name, kind in declared.items())])
        data = {
            name: chance.choice(entries) for name in ["a", "b", *(size for size in sizes if chance.random() < 0.15)]
        }
        settings = DatasetSettings(file="d", missing="drop", nest_by=chance.choice([None, None, "sex", "site"]))
        trained = StanBinder(program_of(block, outcomes=["b"]), data, dataset, settings)
        try:
            values = trained.training().values
            assert not any(np.isnan(value).any() for value in values.values())
            bound_well += 1
            trained.new(dataset.table.drop(columns=chance.choice(["y", "k", "age"])).iloc[: chance.randint(1, 4)])
        except (UserError, NotApplicable):
            continue
        except Exception as error:
            raise AssertionError((block, data, settings.nest_by)) from error
    assert bound_well > CASES / 20
