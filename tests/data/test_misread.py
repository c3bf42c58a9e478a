"""Ordinary files that could be misread without a word. `files/make_misread.sh` writes the binary ones."""

import decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
from binding_cases import FILES, bind, binder, given, read, refusal, written
from formula_models import binder_of

from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.convert import convert
from bayesmake.data.summaries import find_summaries

GROUPS = "int N; int J; array[N] int<lower=1, upper=J> id"
Y = "int N; vector[N] y"


def column(folder, cells, separator=",", name="d.csv"):
    """A file with these cells under `id`, beside an outcome."""
    cells = [f'"{cell}"' if separator in cell else cell for cell in cells.split()]
    rows = [f"{cell}{separator}{(7 * place * place) % 23}\n" for place, cell in enumerate(cells, 1)]
    return written(folder, f"id{separator}y\n{''.join(rows)}", name)


def sheet(folder, rows, *merges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(folder / "d.xlsx")
    return folder / "d.xlsx"


def formula(text, file, **settings):
    chosen = DatasetSettings(file=str(file), **settings)
    return binder_of(convert("d", chosen)["d"], chosen, text).training()


@pytest.mark.parametrize("pair", ["1017 001017", "100000 1e5", "10E1 1E2", "12E345 13E345"])
def test_identifiers_that_are_one_number_are_never_merged_unasked(tmp_path, pair):
    file, both = column(tmp_path, f"{pair} 5 {pair} 5"), "both `"
    assert both in refusal(bind, GROUPS, file)
    assert both in refusal(bind, "int N; vector[N] id", file)
    assert both in refusal(formula, "y ~ (1 | id)", file)
    assert both in refusal(read, file, split_by="id")
    assert given(GROUPS, file, {"id": "factor(id)"})["J"] == 3
    assert sorted(bind(GROUPS, file, factors="id").labels.sizes["J"]) == sorted([*pair.split(), "5"])
    assert given(GROUPS, file, {"id": "factor(as.numeric(id))"})["J"] == 2
    assert given(Y, file)["N"] == 6


def test_numbers_that_differ_in_trailing_zeros_serve_as_numbers_and_not_as_labels(tmp_path):
    file, both = column(tmp_path, "1.1 1.10 1.2 1.1 1.10 1.2"), "both `1.1` and `1.10`"
    assert given("vector[6] id", file)["id"] == [1.1, 1.1, 1.2] * 2
    assert formula("y ~ id", file).values["X"].shape == formula("y ~ I(id + 1)", file).values["X"].shape
    assert len(read(file, where="id == 1.2").table) == 2
    for settings in ({"where": "id %in% c(1.1, 2)"}, {"nest_by": "id"}, {"columns": {"a": "id", "b": "factor(a)"}}):
        assert both in refusal(read, file, **settings)
    for text in ("y ~ (1 | id)", "y ~ factor(id)"):
        assert both in refusal(formula, text, file)
        formula(text, file, columns={"id": "as.numeric(id)"})
    assert "`factors: [id]`" in refusal(bind, GROUPS, file, {"id": "factor(id)"})
    assert given(GROUPS, file, factors="id") == {"N": 6, "J": 3, "id": [1, 2, 3, 1, 2, 3]}
    assert "Did you mean `id`?" in refusal(read, file, factors="idd")


@pytest.mark.parametrize(
    "cells", ["2 2.0 +2 7", "0.5 .5 7", "0 -0 7", "100000 1e+05 7", "01 02 01", "1e3 1e4", "2e12 3e12"]
)
def test_other_ways_to_write_a_number_are_one_level(tmp_path, cells):
    file = column(tmp_path, cells)
    assert given(GROUPS, file, {"id": "factor(id)"})["J"] == 2
    assert given("int N; vector[N] id", file)["id"] == [*map(float, cells.split())]


def test_codes_keep_their_spelling(tmp_path):
    assert read(column(tmp_path, "1E1 12E3 2E1"))["id"].texts().tolist() == ["1E1", "12E3", "2E1"]
    file = column(tmp_path, "007 008")
    assert "Write 7 without quotes" in refusal(read, file, where='id != "007"')
    assert read(file, where='id != "007"', factors="id")["id"].texts().tolist() == ["008"]
    assert "both `1017` and `001017`" in refusal(read, column(tmp_path, "1017 001017"), where="id == 1017")


def test_long_identifiers_stay_apart_in_every_format(tmp_path):
    pair = [2**53, 2**53 + 1]
    wide = pa.array([*map(decimal.Decimal, pair)], pa.decimal128(20, 0))
    pyarrow.parquet.write_table(pa.table({"id": wide}), tmp_path / "d.parquet")
    files = [column(tmp_path, f"{pair[0]} {pair[1]}"), column(tmp_path, f"-{pair[0]} -{pair[1]}", name="e.csv")]
    for file in [*files, tmp_path / "d.parquet", written(tmp_path, f'{{"id": {pair}}}', "d.json")]:
        assert given(GROUPS, file, {"id": "factor(id)"})["J"] == 2


def test_identifiers_that_have_lost_digits_make_no_groups(tmp_path):
    pd.DataFrame({"id": np.array([123456789, 123456790], "float32")}).to_stata(tmp_path / "d.dta")
    shown = column(tmp_path, "1.23457E+17 1.23457E+17 1.23459E+17")
    for file in (shown, tmp_path / "d.dta", sheet(tmp_path, [["id"], [1234567890123450.0], [1234567890123460.0]])):
        assert "lost their last digits" in refusal(bind, GROUPS, file, {"id": "factor(id)"})
        assert "lost their last digits" in refusal(read, file, factors="id")
    assert given("vector[3] id", shown)["id"][0] == 1.23457e17
    assert given(GROUPS, column(tmp_path, "4000123412341234 4000123412341235"), {"id": "factor(id)"})["J"] == 2


def test_a_single_precision_number_is_the_one_that_was_typed(tmp_path):
    frame = pd.DataFrame({"y": np.array([0.1, 0.2, 2**24 + 2], "float32")})
    frame.to_stata(tmp_path / "d.dta")
    frame.to_feather(tmp_path / "d.feather")
    for name in ("d.dta", "d.feather"):
        assert given(Y, tmp_path / name, where="y != 0.2")["y"] == [0.1, 2**24 + 2]


def test_new_rows_spell_their_codes_as_the_training_data_do(tmp_path):
    def new(training, rows, data=None, **settings):
        trained = binder(f"{GROUPS}; vector[N] y", column(tmp_path, training), data, "vector[J] a", ["y"], **settings)
        return trained.new(read(column(tmp_path, rows, name="new.csv"))).values["id"].tolist()

    assert new("007 008 007", "008", {"id": "factor(id)"}) == [2]
    assert "no level `A12`;" in refusal(new, "007 008 007", "008 A12", {"id": "factor(id)"})
    assert new("007 008 A12 B1 C1", "008 007") == [2, 1]
    assert "`factors: [id]`" in refusal(new, "1017 001017", "001017", factors="id")


@pytest.mark.parametrize("separator", [",", "\t"])
def test_ticked_boxes_are_not_decimals(tmp_path, separator):
    file = column(tmp_path, "1,2 3 2,4 1", separator)
    for message in (refusal(bind, "vector[4] id", file), refusal(bind, GROUPS, file), refusal(formula, "y ~ id", file)):
        assert "may list ticked boxes: `1,2` in row 1 (line 2)" in message
    assert bind(GROUPS, file, factors="id").labels.sizes["J"] == ["1", "1,2", "2,4", "3"]
    assert given("vector[4] id", file, decimal=",")["id"] == [1.2, 3, 2.4, 1]


def test_ticked_boxes_in_other_tables(tmp_path):
    assert read(column(tmp_path, "1,2 3 2,4 1 2 4 1,3", ";"))["id"].kind == "text"
    assert read(written(tmp_path, 'id\n"1,2"\n3\n"2,4"\n1\n'))["id"].kind == "text"
    assert read(sheet(tmp_path, [["id"], ["2,1"], [3], ["2,4"]]))["id"].kind == "text"
    # They say nothing of the decimal mark of other columns.
    file = written(tmp_path, 'id,y,z\n"1,2",1.234,"1,234"\n3,2.5,7\n')
    assert given("vector[2] y; vector[2] z", file) == {"y": [1.234, 2.5], "z": [1234, 7]}


@pytest.mark.parametrize(
    ("cells", "separator"),
    [("1,2 3 2,4 1", ";"), ("1,5 2 2,5 5 3,5", ";"), ("1,5 2 2,5", "\t"), ("1,2 3 2,05", ","), ("151,5 139,7", ",")],
)
def test_decimal_commas_are_still_read(tmp_path, cells, separator):
    expected = [*map(float, cells.replace(",", ".").split())]
    assert given("int N; vector[N] id", column(tmp_path, cells, separator))["id"] == expected


def test_a_number_in_a_sheet_is_not_read_again_as_text(tmp_path):
    file = sheet(tmp_path, [["y"], [1.234], ["2,5"], ["NA"]])
    assert given(Y, file, decimal=",", missing="drop")["y"] == [1.234, 2.5]
    assert "decimal mark" in refusal(bind, Y, file, missing="drop")


@pytest.mark.parametrize("cells", ["1.5- 2.5- 3", "1 2 3 4 5 6 7 8" + " low" * 9])
def test_numbers_that_could_not_be_read_do_not_become_a_factor(tmp_path, cells):
    assert "text among its numbers" in refusal(formula, "y ~ id", column(tmp_path, cells))


BODY = "g,y\na,12\nb,30\nc,25\nd,45\n"


@pytest.mark.parametrize(
    "foot",
    [
        "Mean,28\nSD,13.64",
        "Mean,4\nSD,2.04",
        ",112",
        ",28",
        ",28\n,13.64",
        "Grand total:,110",
        "Yhteensä,112",
        "St. dev.,13.6",
        "Median,27.5",
        "N,4",
        ",13.64",
        "Min,12\nMax,45",
        "Average,28\nSource: field notes,",
    ],
)
def test_summary_rows_are_refused_with_the_setting_that_leaves_them_out(tmp_path, foot):
    file, count = written(tmp_path, f"{BODY}{foot}\n"), len(foot.splitlines())
    message = refusal(bind, Y, file, missing="drop")
    assert "row 5 (line 6)" in message
    assert f"`summary_rows: {count}`" in message
    assert given(Y, file, summary_rows=count)["y"] == [12, 30, 25, 45]
    assert len(read(file, summary_rows=0).table) == 4 + count


@pytest.mark.parametrize(
    "content",
    [
        "y\n12\n30\n25\n45\n112\n",
        "y\n3\n5\n4\n8\n9\n2\n5.1667\n",
        "id,y\n1,3\n2,5\n3,4\n,4\n",
        "g,y\na,2\n,3\nc,9\nd,14\n,28\n",
        "g,y\na,12\na,31\n,43\nb,25\nb,46\n,71\n",
        "id,y\n1,3\n2,5\n3,4\nTotal,77\n",
        "g,y\nTotal,112\na,12\nb,30\nc,25\nd,45\n",
        "g,y\nN,12\nN,30\nN Total,42\nS,25\nS,45\nS Total,70\nGrand Total,112\n",
    ],
)
def test_other_summary_rows(tmp_path, content):
    assert "sums up the other rows" in refusal(read, written(tmp_path, content))


def test_a_mean_is_named_though_an_unknown_statistic_follows(tmp_path):
    assert "`Mean`, sums up" in refusal(read, written(tmp_path, "g,y\na,2\nb,3\nc,7\nMean,4\nSD,2.65\nCV,0.66\n"))


def test_summary_rows_and_the_other_settings(tmp_path):
    file = written(tmp_path, f"{BODY}Total,112\n")
    assert "sums up" in refusal(read, file, where="y > 20")
    assert given(Y, file, where='g != "Total"')["N"] == 4
    assert "no rows above `summary_rows`" in refusal(read, file, summary_rows=9)
    pd.read_csv(file).to_parquet(tmp_path / "d.parquet")
    assert "`summary_rows: 1`" in refusal(read, tmp_path / "d.parquet")
    assert given(Y, tmp_path / "d.parquet", summary_rows=1)["N"] == 4
    assert given("vector[2] id", written(tmp_path, "id,y\n1,3\n2,5\nTotal,8\n"), summary_rows=1)["id"] == [1, 2]


@pytest.mark.parametrize(
    "content",
    [
        f"{BODY}e,28\n",
        f"{BODY}Total,19\n",
        f"{BODY}Max,45\n",
        f"{BODY}SD,5\nSE,17\n",
        f"{BODY},19\n",
        "y\n1\n2\n3\n",
        "y\n5\n10\n15\n30\n",
        "y\n523.4\n612.8\n480.3\n538.8\n",
        "y\n0\n1\n0\n0\n1\n2\n",
        "x,z,y\n150,1,7\n170,1,9\n150,3,4\n170,3,8\n160,2,7\n",
        "g,y\nGood,3\nAverage,4\nPoor,5\nGood,4\nAverage,4\n",
    ],
)
def test_an_observation_may_happen_to_look_like_a_summary(tmp_path, content):
    assert len(read(written(tmp_path, content)).table) == content.count("\n") - 1


@pytest.mark.parametrize("count", [300, pytest.param(20_000, marks=pytest.mark.slow)])
def test_random_tables_are_seldom_refused_and_their_totals_are_found(count):
    chance, alarms, misses = np.random.default_rng(6), 0, 0
    for _ in range(count):
        rows = chance.choice([5, 8, 20, 60])
        kinds = {
            "count": chance.poisson(chance.choice([0.5, 3, 40]), rows),
            "rating": chance.integers(1, 6, rows),
            "height": chance.normal(170, 9, rows).round(chance.integers(3)),
            "income": chance.lognormal(4, 1.2, rows).round(),
        }
        table = pd.DataFrame({name: kinds[name] for name in chance.permutation([*kinds])[: chance.integers(1, 4)]})
        alarms += bool(find_summaries(table))
        summed = pd.concat([table, table.sum().to_frame().T]).assign(name=[*["a"] * rows, None])
        misses += rows not in find_summaries(summed) and table.to_numpy().any()
    assert alarms <= count / 1000
    assert misses <= count / 100


@pytest.mark.parametrize("ending", ["xlsx", "xls", "ods"])
def test_a_merged_cell_gives_its_value_to_all_that_it_covers(ending):
    dataset = read(FILES / f"merged.{ending}", object="Data")
    assert dataset.table.to_dict("list") == {
        "site": ["north", "north", "north", "south", "south"],
        "pre": [1.5, 2.5, 7, 4, 5],
        "post": [2, 3, 7, 9, 1],
    }
    assert read(FILES / f"merged.{ending}", object="Data", where='site == "north"').row_numbers.tolist() == [5, 6, 7]


def test_rows_that_are_merged_whole_count_once(tmp_path):
    file = sheet(tmp_path, [["g", "y"], [], ["a", 3], [], ["b", 5], []], "A1:A2", "B1:B2", "A3:A4", "B3:B4", "A5:A9")
    assert given(Y, file)["y"] == [3, 5]


def test_merged_cells_saved_as_text_cost_no_rows(tmp_path):
    file = written(tmp_path, "site,soil,y\nnorth,clay,1\n,,2\n,,8\nsouth,clay,4\n,,6\n")
    for settings in (
        {"where": 'site == "north"'},
        {"where": 'soil == "clay"'},
        {"split_by": "site", "missing": "drop"},
    ):
        assert "only at the top of each block" in refusal(read, file, **settings)
    assert "only at the top" in refusal(formula, "y ~ site", file, missing="drop")
    assert given(Y, file)["N"] == 5
    assert given(Y, file, where='!is.na(site) & site == "north"')["y"] == [1]
    unknown = written(tmp_path, "site,y\nnorth,1\nNA,2\nsouth,4\nNA,6\n")
    assert given(Y, unknown, where='site == "north"')["y"] == [1]


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16", "utf-16-be", "utf-8-sig", "gb18030"])
@pytest.mark.parametrize(
    ("name", "content"), [("d.csv", "town,y\r\nŁódź,1\r\n"), ("d.json", '{"town": "Łódź"}'), ("d.R", 'town <- "Łódź"')]
)
def test_a_stated_encoding_is_obeyed_and_none_is_guessed(tmp_path, encoding, name, content):
    file = written(tmp_path, content.encode(encoding), name)
    assert read(file, encoding=encoding)["town"].levels == ["Łódź"]
    assert "is not ascii text" in refusal(read, file, encoding="ascii")
    if encoding != "utf-8-sig":
        assert "is not utf-8 text" in refusal(read, file, encoding="utf-8")
        assert "`encoding:`" in refusal(read, file)


def test_encodings_of_other_formats(tmp_path):
    assert "line 3 is not UTF-8" in refusal(read, written(tmp_path, "town\nBern\nZürich\n".encode("cp1252")))
    assert "is not utf-16 text" in refusal(read, written(tmp_path, "y\n1\n"), encoding="utf-16")
    assert "remove `encoding:`" in refusal(read, sheet(tmp_path, [["y"], [1]]), encoding="cp1250")
    pd.DataFrame({"town": ["Zürich"]}).to_stata(tmp_path / "d.dta", version=114)
    assert read(tmp_path / "d.dta", encoding="latin-1")["town"].levels == ["Zürich"]
    assert "with `encoding: utf-8`" in refusal(read, tmp_path / "d.dta", encoding="utf-8")
    assert read(FILES / "cp1250.rds", encoding="cp1250")["town"].texts().tolist() == ["Łódź", "Kraków"]
    assert "give its `encoding:`" in refusal(bind, "vector[2] town", FILES / "cp1250.rds")
    with pytest.raises(ValueError, match="there is no encoding `hex`"):
        DatasetSettings(file="d.csv", encoding="hex")


def test_the_rarer_formats_of_spss(tmp_path):
    frame = pd.DataFrame({"id": ["b", "a"], "yy": [1.5, -2]})
    pyreadstat.write_por(frame, tmp_path / "d.por")
    pyreadstat.write_sav(frame, tmp_path / "d.zsav", compress=True)
    for name in ("d.por", "d.zsav"):
        assert given(f"{GROUPS}; vector[N] yy", tmp_path / name) == {"N": 2, "J": 2, "id": [2, 1], "yy": [1.5, -2]}
