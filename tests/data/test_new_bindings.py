"""New rows take the training data's units, and may give a group other values than it had."""

import pandas as pd
import pytest
from binding_cases import binder, read, refusal, written

LINE = "int N; vector[N] when; vector[N] y"
DATES, TIMES = "when,y\n1970-01-02,1\n1970-01-04,2\n", "when,y\n1970-01-02 06:00:00,1\n1970-01-04 00:00:00,2\n"
GROUPS = "int N; int J; array[N] int<lower=1, upper=J> g; vector[J] u; vector[N] y"
SITES = "g,u,v,y\nb,2,0,1\na,1,1,1\nb,2,0,2\nc,3,1,1\n"


def new(tmp_path, block, training, rows, data=None, parameters="vector[J] a", **settings):
    trained = binder(block, written(tmp_path, training), data, parameters * ("J" in block), ["y"], **settings)
    return trained.new(read(written(tmp_path, rows, "new.csv")))


@pytest.mark.parametrize(
    ("training", "when", "expected"),
    [
        (DATES, "1970-01-11 12:00:00", 10.5),
        (DATES, "1970-01-11", 10),
        (TIMES, "1970-01-11", 864_000),
        (TIMES.replace("06:", "00:"), "1970-01-11 12:00:00", 907_200),
        (TIMES, "1970-01-11 00:00:00", 864_000),
    ],
)
def test_dates_and_times_take_the_unit_of_the_training_data(tmp_path, training, when, expected):
    assert new(tmp_path, LINE, training, f"when\n{when}\n").values["when"].tolist() == [expected]


def test_they_do_so_before_columns_are_made_of_them(tmp_path):
    bound = new(tmp_path, LINE, DATES, "when\n1970-01-11 12:00:00\n", columns={"when": "when - min(when)"})
    assert bound.values["when"].tolist() == [9.5]
    trained = binder(LINE, written(tmp_path, TIMES), outcomes=["y"])
    assert trained.new(pd.DataFrame({"when": pd.to_datetime(["1970-01-02"])})).values["when"].tolist() == [86_400]


def test_the_date_of_a_new_time_is_a_whole_day(tmp_path):
    assert new(tmp_path, LINE, DATES, "when\n1970-01-11 12:00:00\n", {"when": "as.Date(when)"}).values["when"] == [10]


def test_a_number_is_no_date(tmp_path):
    assert "holds plain numbers, but dates in the training" in refusal(new, tmp_path, LINE, DATES, "when\n2030\n")
    said = refusal(new, tmp_path, LINE, "when,y\n2000,1\n2001,2\n", "when\n2030-01-01\n")
    assert "holds dates, but plain numbers in the training" in said


def test_a_group_takes_the_value_that_its_new_rows_give_it(tmp_path):
    bound = new(tmp_path, GROUPS, SITES, "g,u\nc,9\nb,2\nc,5\nc,9\n")
    assert (bound.values["u"].tolist(), bound.passes.tolist(), [*bound.regrouped]) == ([1, 2, 9], [0, 0, 1, 0], ["u"])
    for rows in ("g\nc\n", "g,u\nc,3\n"):
        bound = new(tmp_path, GROUPS, SITES, rows)
        assert (bound.values["u"].tolist(), bound.passes, bound.regrouped) == ([1, 2, 3], None, {})


def test_half_of_a_groups_predictors_is_not_passed_over(tmp_path):
    block = GROUPS.replace("vector[J] u", "matrix[J, 2] W")
    assert "needs `v`" in refusal(new, tmp_path, block, SITES, "g,u\nc,9\n", {"W": ["u", "v"]})


def test_the_size_of_a_group_as_a_predictor_is_that_of_the_training_data(tmp_path):
    assert new(tmp_path, GROUPS, SITES, "g\nc\na\nb\n", {"u": "count(g)"}).values["u"].tolist() == [1, 2, 1]


@pytest.mark.parametrize(("sizes", "rows"), [("J, T", [-1, -1, -1, -1, 1, 2]), ("T, J", [-1, -1, 1, -1, -1, 2])])
def test_nested_rows_need_not_have_every_fitted_group(tmp_path, sizes, rows):
    block = f"int J; int T; array[J] int n; array[{sizes}] real y"
    bound = new(tmp_path, block, SITES, "g\nc\nc\n", {"n": "count(g)"}, nest_by="g")
    assert (bound.values["J"], bound.values["n"][2], bound.rows("y", range(6)).tolist()) == (3, 2, rows)
