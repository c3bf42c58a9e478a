"""Files that R wrote: see files/make.R."""

import gzip
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadr
import pytest
from binding_cases import FILES, bind, given, read, refusal

from bayesmake.base.errors import UserError
from bayesmake.data.formats import r_binary

FRAMES = [
    "frame_gzip.RData",
    "frame_bzip2.RData",
    "frame_xz.RData",
    "frame_plain.rda",
    "frame_ascii.RData",
    "frame_tibble.rds",
    "frame.R",
]
LISTS = ["list.RData", "list.rds", "list.R"]
NA = np.nan


@pytest.mark.parametrize("file", FRAMES)
@pytest.mark.filterwarnings("error")
def test_a_data_frame_keeps_all_that_r_knows(file):
    dataset = read(FILES / file)
    expected = {
        "x": ("number", [1.5, NA, -3], []),
        "k": ("number", [1, NA, 3], []),
        "flag": ("logical", [1, NA, 0], []),
        "word": ("text", [1, 2, NA], ["é", "NA"]),
        "site": ("factor", [1, 3, NA], ["south", "east", "north"]),
        "grade": ("ordered", [1, 2, 1], ["low", "high"]),
        "day": ("date", [19724, NA, 19783], []),
    }
    for name, (kind, data, levels) in expected.items():
        assert (dataset[name].kind, list(dataset[name].levels)) == (kind, levels)
        np.testing.assert_array_equal(dataset[name].data, data)
    assert (dataset["moment"].kind, dataset["moment"].data[0]) == ("instant", 1704256200)


def test_pyreadr_alone_reads_a_plain_data_frame(monkeypatch, tmp_path):
    frame = pd.DataFrame({"x": [1.5, None, 3], "site": ["north", "south", None]})
    pyreadr.write_rdata(tmp_path / "plain.RData", frame, df_name="frame")
    monkeypatch.delattr(r_binary, "parse_data")
    dataset = read(tmp_path / "plain.RData")
    np.testing.assert_array_equal(dataset["x"].data, [1.5, np.nan, 3])
    assert dataset["site"].texts().tolist() == ["north", "south", None]


def test_a_column_is_the_same_whichever_library_reads_it():
    plain, traps, latin, dated = (
        read(FILES / "twins.RData", object=name) for name in ["plain", "traps", "latin", "dated"]
    )
    assert plain.table.equals(dated.table[plain.table.columns]) and traps.table["id"].equals(dated.table["id"])
    assert latin["word"].texts().tolist() == latin["level"].texts().tolist() == ["Ã©", "a", "b"]


@pytest.mark.parametrize("name", ["survey.sav.gz", "survey.csv.GZ"])
def test_a_packing_that_is_not_read_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"x\n1\n"))
    with pytest.raises(UserError, match="unpack it first"):
        read(tmp_path / name)


def test_zstd(tmp_path):
    with pa.output_stream(tmp_path / "z.RData", compression="zstd") as stream:
        stream.write((FILES / "frame_plain.rda").read_bytes())
    assert read(tmp_path / "z.RData").table.equals(read(FILES / "frame_plain.rda").table)


@pytest.mark.parametrize("file", LISTS)
def test_a_list_is_read_though_pyreadr_passes_over_it(file):
    bound = bind(
        "int J; real w; vector[0] none; int K; matrix[J, K] X; int L; vector[L] named; real sd",
        FILES / file,
        {"sd": "prior$inner$sd"},
    )
    assert {name: value.tolist() for name, value in bound.values.items()} == {
        "J": 2,
        "w": 0.4,
        "none": [],
        "K": 2,
        "X": [[1, 3], [2, 4]],
        "L": 2,
        "named": [1, 2],
        "sd": 2.5,
    }
    assert bound.labels.sizes == {"K": ["age", "dose"], "L": ["b", "a"]}


@pytest.mark.parametrize("file", LISTS)
def test_arrays_are_column_major_and_a_list_of_matrices_stacks_first(file):
    values = bind(
        "array[2, 3, 4] int cube; array[2, 3, 2, 2] int four; array[2] matrix[2, 3] matrices", FILES / file
    ).values
    assert values["cube"][0, 1, 2] == 15
    assert values["four"][1, 2, 0, 1] == 18
    assert values["matrices"].tolist() == [[[1, 3, 5], [2, 4, 6]], [[7, 9, 11], [8, 10, 12]]]


@pytest.mark.parametrize("file", LISTS)
def test_an_integer_na_is_not_a_large_negative_number(file):
    assert "`k` is missing in element 2" in refusal(bind, "array[3] int k", FILES / file)
    assert "differ in size" in refusal(bind, "array[2] vector[2] ragged", FILES / file)


def test_a_bare_vector_goes_by_the_name_of_its_file():
    assert given("int N; array[N] int flips", FILES / "flips.rds") == {"N": 3, "flips": [1, 0, 1]}


def test_odd_columns_fail_only_a_model_that_uses_them():
    values = given("int N; vector[N] z; matrix[N, 2] basis; array[N] int latin", FILES / "odd.RData", where="y > 2")
    assert values["z"] == pytest.approx([-0.2773501, 1.1094004])
    assert (values["basis"], values["latin"]) == ([[2, 5], [3, 6]], [2, 1])
    dataset = read(FILES / "odd.RData")
    assert dataset["id"].texts().tolist() == ["10", None, "30"]
    assert dataset.table["row.names"].tolist() == ["a", "b", "c"]
    assert "column of lists" in refusal(bind, "vector[3] nested", FILES / "odd.RData")


def test_a_workspace_needs_an_object_only_when_there_is_a_choice():
    assert given("int N; vector[N] age; real prior_sd", FILES / "workspace.RData") == {
        "N": 2,
        "age": [30, 40],
        "prior_sd": 20,
    }
    assert "`people` and `visits`; choose one with `object: people`" in refusal(read, FILES / "two_tables.RData")
    assert given("int N; array[N] int count", FILES / "two_tables.RData", object="visits")["N"] == 3
    assert given("real sd", FILES / "two_tables.RData", object="stan$prior$inner") == {"sd": 2.5}
    assert "Did you mean `visits`?" in refusal(read, FILES / "two_tables.RData", object="Visit")


def test_a_dump_keeps_what_rload_loses(tmp_path):
    (tmp_path / "d.data.R").write_text(
        '# by hand\n"N" <- 3L; g = 1:3\nm <-\nstructure(c(5, 6, 7,\n 8, 9, 1e1), .Dim = 2:3)\nk <- c(1, NA)\n'
        "e <- integer(0)\nb <- c(T, F)\nr <- matrix(c(1, 2, -3, -Inf), nrow = 2, byrow = TRUE)\n",
        encoding="utf-8",
    )
    block = "int N; array[N] int g; matrix[2, 3] m; array[0] int e; array[2] int b; matrix[2, 2] r"
    assert given(block, tmp_path / "d.data.R") == {
        "N": 3,
        "g": [1, 2, 3],
        "m": [[5, 7, 9], [6, 8, 10]],
        "e": [],
        "b": [1, 0],
        "r": [[1, 2], [-3, -np.inf]],
    }
    assert "missing in element 2" in refusal(bind, "vector[2] k", tmp_path / "d.data.R")


@pytest.mark.parametrize(
    "line", ["y <- rnorm(N)", "library(MASS)", "y <- N * 2", "for (i in 1:N) y[i] <- i", "d <- read.csv('a')"]
)
def test_a_script_is_refused_with_the_line_that_saves_it(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "make.R").write_text(f"N <- 10\n{line}\n", encoding="utf-8")
    message = refusal(read, "make.R")
    assert message.startswith("make.R: line 2 ")
    assert 'source("make.R"); save.image("make.RData")' in message


def test_deep_nesting_is_refused(tmp_path):
    (tmp_path / "deep.R").write_text("x <- " + "list(a = " * 5000 + "1" + ")" * 5000, encoding="utf-8")
    assert "which is the limit" in refusal(read, tmp_path / "deep.R")


@pytest.mark.parametrize("file", ["list.R", "frame.R"])
@pytest.mark.filterwarnings("error")
def test_a_garbled_dump_gives_values_or_our_own_message(tmp_path, file):
    chance, source, read_well = random.Random(2), (FILES / file).read_text(encoding="utf-8"), 0
    pieces = [*"(),=-:\"'`L019\n#", "NULL", "NA", "list(", "c(", "dim = ", "structure(", "1e99", "list()", "'factor'"]
    for _ in range(250):
        at = chance.randrange(len(source))
        (tmp_path / file).write_text(
            source[:at] + chance.choice(pieces) + source[at + chance.randrange(3) :], encoding="utf-8"
        )
        try:
            read_well += bool([*read(tmp_path / file)])
        except UserError as error:
            assert error.__cause__ is None, error
    assert read_well > 25


def test_a_damaged_or_misnamed_file_is_refused(tmp_path):
    whole = gzip.decompress((FILES / "list.RData").read_bytes())
    (tmp_path / "cut.RData").write_bytes(whole[: len(whole) // 2])
    assert "damaged" in refusal(read, tmp_path / "cut.RData")
    (tmp_path / "table.RData").write_text("x,y\n1,2\n", encoding="utf-8")
    assert "not written by R" in refusal(read, tmp_path / "table.RData")
