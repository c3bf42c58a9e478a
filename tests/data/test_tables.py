"""Text tables, workbooks, Parquet, JSON and the statistical packages' files."""

import datetime
import gzip
import random

import openpyxl
import pandas as pd
import pytest
from binding_cases import FILES, bind, given, read, refusal, written

from bayesmake.base.errors import UserError

BLOCK = "int N; int J; vector[N] height; array[N] int<lower=1, upper=J> town; array[N] int visits"
CLEAN = "height,town,visits\n151.5,Zürich,3\n1139.75,New York,0\n-0.25,Zürich,12\n"
EXPECTED = {"N": 3, "J": 2, "height": [151.5, 1139.75, -0.25], "town": [2, 1, 2], "visits": [3, 0, 12]}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = 'height town visits\n151.5 Zürich 3\n1139.75 "New York" 0\n-0.25 Zürich 12\n'
VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "thousands": GERMAN.replace("1139", "1.139"),
    "quoted thousands": CLEAN.replace("1139.75", '"1,139.75"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": SPACED,
    "aligned": SPACED.replace(" Z", "    Z").replace("\n", " \n  "),
    "write.table": '"height" "town" "visits"\n"a,b" 151.5 "Zürich" 3\n"c,d" 1139.75 "New York" 0\n'
    '"e,f" -0.25 "Zürich" 12\n',
    "write.csv": '"","height","town","visits"\n"a",151.5,"Zürich",3\n"b",1139.75,"New York",0\n"c",-0.25,"Zürich",12\n',
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": GERMAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Heights, by town\n\n" + CLEAN,
    "padded title": "Survey of 2024;;\nExported;12.03.2024;\n;;\n" + GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "comments": "# from the field notes, page 3, line 2\n" + CLEAN + "# end\n",
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces round cells": CLEAN.replace(",", " , ").replace("New York", '"New York"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators under the header": CLEAN.replace("\n", ",\n").replace("visits,", "visits"),
    "capitals": CLEAN.replace("height,town,visits", "Height,TOWN,Visits"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "typeset minus": CLEAN.replace("-", "−"),
    "no last newline": CLEAN.strip(),
    "odd unused columns": 'a,a,height,town,visits,note\n1,x,151.5,Zürich,3,"two\nlines, ""quoted"""\n'
    ',1e999,1139.75,New York,0,5" nail\n1/2/3,é,-0.25,Zürich,12,\n',
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_gives_the_same_numbers(tmp_path, variant):
    bound = bind(BLOCK, written(tmp_path, VARIANTS[variant]))
    assert {name: value.tolist() for name, value in bound.values.items()} == EXPECTED
    assert bound.labels.sizes == {"J": ["New York", "Zürich"]}
    assert bound.table.index.tolist() == [1, 2, 3]


def test_compressed_text(tmp_path):
    assert given(BLOCK, written(tmp_path, gzip.compress(CLEAN.encode()), "d.csv.gz")) == EXPECTED


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("Title\nx\n1\n2\n\n", [1, 2]),
        ("x\nNew York\nSan Jose\n", ["New York", "San Jose"]),
        ('"x"\n"1" 5\n"2" 6\n', [5, 6]),
    ],
)
def test_a_lone_column_is_not_split(tmp_path, content, column):
    assert read(written(tmp_path, content)).table["x"].tolist() == column


def test_years_over_an_empty_corner_are_a_header(tmp_path):
    assert given(
        "vector[2] y", written(tmp_path, '"","1940","1945"\n"a",22.2,44.5\n"b",10.5,15.5\n'), {"y": "1945"}
    ) == {"y": [44.5, 15.5]}


def test_a_file_with_no_header(tmp_path):
    assert given("vector[2] y", written(tmp_path, "1,2\n3,4\n"), {"y": "V2"}) == {"y": [2, 4]}
    assert "no header line" in refusal(bind, "vector[2] y", tmp_path / "d.csv", {"y": "height"})


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("g,x\nNone,1\nnull,2\nN/A,3\n", {}, ["None", "null", "N/A"]),
        ("g,x\nNA,1\nEU,2\nNone,3\n", {}, ["NA", "EU", "None"]),
        ("g,x\nNA,1\nEU,2\n", {"na": "NA"}, [None, "EU"]),
        ("g,x\nNA,1\nnorth,2\n", {}, [None, "north"]),
        ("g,x\nNA,1\nnorth,2\n", {"na": []}, ["NA", "north"]),
        ('"g","x"\n"NA",1\nNA,2\n"EU",3\n', {}, ["NA", None, "EU"]),
        ("g,x\n-99,1\n?,2\n2,3\n", {"na": -99}, [None, None, "2"]),
        ("g,x\n1,1\nNone,2\nn/a,3\n", {}, ["1", None, None]),
    ],
)
def test_na_and_none_can_be_categories(tmp_path, content, options, expected):
    assert read(written(tmp_path, content), **options)["g"].texts().tolist() == expected


def test_a_guess_about_na_is_never_silent(tmp_path):
    [warning] = bind("array[2] int g", written(tmp_path, "g,x\nNA,1\nEU,2\n")).account.warnings
    assert "set `na: NA`" in warning
    assert "set `na: []`" in refusal(bind, "array[2] int g", written(tmp_path, "g,x\nNA,1\nnorth,2\n"))


def test_long_identifiers_stay_distinct(tmp_path):
    file = written(tmp_path, "id\n90071992547409921\n90071992547409922\n")
    assert given("int J; array[2] int<lower=1, upper=J> id", file) == {"J": 2, "id": [1, 2]}


@pytest.mark.parametrize(
    "days",
    [
        ("2024-01-02", "2024-03-28"),
        ("02.01.2024", "28.03.2024"),
        ("2/1/2024", "28/3/2024"),
        ("1/2/2024", "3/28/2024"),
        ("2 Jan 2024", "28 Mar 2024"),
    ],
)
def test_dates(tmp_path, days):
    assert given("vector[2] day", written(tmp_path, "day,x\n{},1\n{},2\n".format(*days))) == {"day": [19724, 19810]}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("x;k\n1.234;1\n2.500;2\n", "decimal mark is ambiguous or mixed: `1.234` in row 1 (line 2)"),
        ("x;k\n1,5;1\n2.5;2\n", "decimal mark is ambiguous or mixed: `1,5` in row 1 (line 2)"),
        ('x,k\n"1,234",1\n12,2\n', "decimal mark is ambiguous"),
        ("Title\nx,k\n1,1\n\n2,1\n3o,2\n", "text among its numbers: `3o` in row 3 (line 6)"),
        ("x,k\n01/02/2024,1\n03/04/2024,2\n", "order of day, month and year is not certain"),
        ("x,k\n1,1\n2,2,2\n3,3\n", "line 3 has 3 cells where the table has 2"),
        ("x,k\n1,5,1\n2,5,1\n2,5,2\n", "line 2 has 3 cells where the table has 2"),
        ("x,k\n1,5,1\n2,5,1\n7,5,2\n", "line 2 has 3 cells where the table has 2"),
        ('x,k\n1,"a\n2,b\n3,c\n', "never closed"),
        ("x,x\n1,2\n", "name of columns 1 and 2"),
        ("X,k\n1,2\n", "If it is `X`"),
        ("g,x\na,1\nb,2\nTotal,3\n", "row 3 (line 4), `Total`, sums up the other rows"),
        ("x\tk\n1.234\t1,5\n", "decimal mark is ambiguous"),
        ("x,k\n", "no rows"),
        ("", "empty"),
    ],
)
@pytest.mark.parametrize("declared", ["vector[N] x", "array[N] int x"])
def test_what_is_ambiguous_is_named(tmp_path, content, words, declared):
    assert words in refusal(bind, f"int N; {declared}", written(tmp_path, content))


def test_the_config_settles_an_ambiguity(tmp_path):
    file = written(tmp_path, "x;day\n1.234;01/02/2024\n")
    assert given("real x", file, decimal=",") == {"x": 1234}
    assert given("real x; real day", file, {"day": 'as.Date(day, "%d/%m/%Y")'}, decimal=".") == {
        "x": 1.234,
        "day": 19754,
    }


@pytest.mark.filterwarnings("error")
def test_garbled_text_gives_a_table_or_our_own_message(tmp_path):
    chance, read_well = random.Random(3), 0
    sources = [text for text in VARIANTS.values() if isinstance(text, str)] + ["a,b\n2024-01-02,true\n1/2/2024,1e5\n"]
    for _ in range(400):
        text = chance.choice(sources)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text) + 1)
            text = (
                text[:at]
                + chance.choice(',;\t \n"\\#.-e9') * chance.randrange(3)
                + text[at + chance.choice([0, 1, 30]) :]
            )
        try:
            read_well += read(written(tmp_path, text)).table is not None
        except UserError as error:
            assert error.__cause__ is None, (text, error)
    assert read_well > 100


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_is_numbered_as_its_sheet(tmp_path):
    rows = [[], [None, "Heights"], [], [None, " height ", "town", "visits", "day", "ok"]]
    rows += [
        [None, 151.5, "Zürich", 3, datetime.date(2024, 1, 2), True],
        [],
        [None, "1139.75", "New York ", 0, None, False],
        [None, -0.25, "Zürich", 12.0, None, True],
    ]
    file = workbook(tmp_path / "d.xlsx", Notes=[["Measured in spring."], ["In centimetres."]], Data=rows)
    assert given(BLOCK, file) == EXPECTED
    assert given("real day; int ok", file, missing="drop") == {"day": 19724, "ok": 1}
    assert "in row 7 and row 8." in refusal(bind, "int N; vector[N] day", file)


def test_a_workbook_with_two_sheets_needs_a_choice(tmp_path):
    file = workbook(tmp_path / "d.xlsx", first=[["x"], [1.234]], second=[["x"], [2]])
    assert "choose one with `object: first`" in refusal(read, file)
    assert given("real x", file, object="first", decimal=",") == {"x": 1.234}
    assert "Did you mean `second`?" in refusal(read, file, object="Second")


def test_parquet_keeps_the_order_of_categories(tmp_path):
    size = pd.Categorical(["small", "large"], ["small", "medium", "large"])
    pd.DataFrame({"size": size, "k": pd.array([1, None]), "lists": [[1], []], "raw": [b"\xff", b""]}).to_parquet(
        tmp_path / "d.parquet"
    )
    assert given("int J; array[2] int<lower=1, upper=J> size", tmp_path / "d.parquet") == {"J": 3, "size": [1, 3]}
    assert "row 2" in refusal(bind, "array[2] int k", tmp_path / "d.parquet")


@pytest.mark.parametrize("ending", ["sav", "dta", "xpt", "sas7bdat"])
def test_an_empty_string_of_a_statistical_package_is_missing(ending):
    assert "`town` has missing values, in row 2." in refusal(
        bind, "int N; array[N] int town", FILES / f"survey.{ending}"
    )
    bound = bind("int N; vector[N] score; vector[N] day", FILES / f"survey.{ending}", missing="drop")
    assert (bound.values["score"].tolist(), bound.values["day"].tolist()) == ([1.5, 2.5, 4], [19724, 19725, 19727])
    assert bound.account.entries[1].source == "`score` (Total score)"


@pytest.mark.parametrize("ending", ["sav", "dta", "rds"])
def test_labelled_numbers_serve_as_numbers_and_as_factors(ending):
    file = FILES / f"survey.{ending}"
    bound = bind(
        "int J; array[4] int<lower=1, upper=J> region; array[4] int<lower=0, upper=1> sex; vector[4] mood", file
    )
    assert {name: value.tolist() for name, value in bound.values.items()} == {
        "J": 3,
        "region": [3, 1, 2, 1],
        "sex": [1, 0, 0, 1],
        "mood": [1, 3, 5, 4],
    }
    assert (bound.labels.sizes, bound.levels("sex")) == ({"J": ["west", "east", "alps"]}, ["male", "female"])
    for where in ("sex == 2", "sex == 'female'", "sex > 1"):
        assert given("vector[2] region", file, where=where) == {"region": [30, 10]}
    assert given("vector[3] region", file, na=30, missing="drop") == {"region": [10, 20, 10]}


def test_json(tmp_path):
    file = written(
        tmp_path,
        '{"M": [[1, 2, 3], [4, 5, 6]], "x": ["Inf", -Infinity, 1e2], "z": [[1, 2], [3, 4]], "odd": [[1], 2]}',
        "d.json",
    )
    assert given("matrix[2, 3] M; vector[3] x; complex_vector[2] z", file) == {
        "M": [[1, 2, 3], [4, 5, 6]],
        "x": [float("inf"), -float("inf"), 100],
        "z": [[1, 2], [3, 4]],
    }
    assert given("vector[2] y", written(tmp_path, '[{"y": 1, "g": "a"}, {"y": 2}]', "d.json")) == {"y": [1, 2]}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"y": [1, 2,\n]}', "line 2"),
        ('{"y": 1, "y": 2}', "twice"),
        ('{"y": [[1], [1, 2]]}', "different lengths"),
        ('{"y": [1, null]}', "element 2"),
        ("[1]", "named values"),
        ('{"y": ' + "[" * 40 + "]" * 40 + "}", "the limit"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_json(tmp_path, content, words):
    assert words in refusal(bind, "vector[2] y", written(tmp_path, content, "d.json"))


def test_a_missing_file_gets_a_suggestion(tmp_path):
    written(tmp_path, CLEAN, "Heights.csv")
    assert "Did you mean `Heights.csv`?" in refusal(read, tmp_path / "heights.cvs")
