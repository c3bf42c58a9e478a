"""The training data's `columns` and `data`, on new rows that are bound to a Stan program."""

import pytest
from binding_cases import binder, refusal, written
from formula_models import numbered

BLOCK = "int N; vector[N] x; vector[N] y"
ROWS = "y,x,z,g\n1,2,1,a\n2,4,1,a\nNA,6,2,a\n4,8,2,b\n"


def model(folder, data=None, **columns):
    return binder(BLOCK, written(folder, ROWS), data, outcomes=["y"], columns=columns, missing="drop")


@pytest.mark.parametrize("columns", [{"x": "x / count(g)[g]"}, {"n": "count(g)", "x": "x / n[g]"}])
def test_a_group_keeps_the_size_that_it_was_fitted_with(tmp_path, columns):
    fitted = model(tmp_path, **columns)
    assert fitted.training().values["x"].tolist() == [1, 2, 8]
    assert fitted.new(numbered({"x": [4], "g": ["a"]})).values["x"].tolist() == [2]


def test_one_row_has_no_gap_for_want_of_a_spread_of_its_own(tmp_path):
    fitted = model(tmp_path, {"x": "(x - min(x)) / (max(x) - min(x))"})
    assert fitted.new(numbered({"x": [5]})).values["x"].tolist() == [0.5]


def test_a_column_that_depends_on_other_rows_is_refused_only_if_it_is_used(tmp_path):
    new = numbered({"x": [5]})
    assert model(tmp_path, trial="seq_along(x)", half="trial / 2").new(new).values["x"].tolist() == [5]
    assert "`cumsum()` makes a row's value depend on the other rows" in refusal(model(tmp_path, x="cumsum(x)").new, new)


def test_a_replaced_column_is_never_used_as_it_was_read(tmp_path):
    assert "nothing is named `z`" in refusal(model(tmp_path, x="x - z").new, numbered({"x": [5]}))
