"""A time with a zone is an instant, and is never mixed with clock times."""

import pandas as pd
import pytest
from binding_cases import binder, given, read, refusal, written

from bayesmake.data.storage import load_stored, save_dataset

LINE = "int N; vector[N] t; vector[N] y"
# Chicago's clocks went back between the first two. R's `as.numeric` gives these seconds.
OFFSETS = ["1990-10-28 01:30:00-05:00", "1990-10-28 01:30:00-06:00", "1990-10-28T23:30-0600"]
SECONDS = [657095400, 657099000, 657178200]
FRAME = pd.DataFrame({"t": pd.to_datetime(SECONDS, unit="s", utc=True).tz_convert("America/Chicago"), "y": [1, 2, 4]})
CLOCKS = "t,y\n1990-10-28 01:30,1\n1990-10-28 23:30,2\n"


@pytest.fixture
def files(tmp_path):
    FRAME.to_parquet(tmp_path / "d.parquet")
    FRAME.to_feather(tmp_path / "d.feather")
    FRAME.assign(t=OFFSETS).to_csv(tmp_path / "offsets.csv", index=False)
    FRAME.assign(t=FRAME.t.dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%M:%SZ")).to_csv(
        tmp_path / "z.csv", index=False
    )
    times = f'structure(c{tuple(SECONDS)}, class = c("POSIXct", "POSIXt"), tzone = "America/Chicago")'
    written(tmp_path, f"t <- {times}\ny <- c(1, 2, 4)\n", "d.R")
    return sorted(tmp_path.iterdir())


def test_every_format_gives_the_seconds_that_r_has(files):
    for training in files:
        model = binder(LINE, training, outcomes=["y"])
        assert model.training().values["t"].tolist() == SECONDS, training
        for rows in [*map(read, files), FRAME]:
            assert model.new(rows).values["t"].tolist() == SECONDS, training


def test_instants_at_midnight_stay_seconds_when_stored(tmp_path):
    pd.DataFrame({"t": pd.to_datetime(["1970-01-02", None], utc=True)}).to_parquet(tmp_path / "d.parquet")
    save_dataset(read(tmp_path / "d.parquet"), tmp_path / "stored")
    found = load_stored(tmp_path / "stored")["t"]
    assert (found.kind, found.data[0], found.texts().tolist()) == ("instant", 86_400, ["1970-01-02 00:00:00Z", None])


def test_expressions_have_the_meaning_that_r_gives_them(files):
    expected = {
        "as.Date(t)": [7605, 7605, 7606],
        "as.Date(t, tz = 'America/Chicago')": [7605, 7605, 7605],
        "as.Date(t - 7200, 'America/Chicago')": [7604, 7605, 7605],
        "(t - min(t)) / 3600": [0, 1, 23],
        "t > '1990-10-28 01:45-05:00'": [0, 1, 1],
    }
    for file in files:
        assert {each: read(file).evaluate(each).data.tolist() for each in expected} == expected


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("t > '1990-10-28 01:45'", "`1990-10-28 01:45` has none"),
        ("t > '1990-10-28'", "`1990-10-28` has none"),
        ("clock > '1990-10-28 01:45Z'", "the other times have none"),
        ("t - clock", "mixes times that have a time zone"),
        ("t - as.Date(t)", "mixes dates with times"),
        ("as.Date(as.character(t))", "depends on the time zone"),
        ("as.Date(t, tz = 'Chicago')", "`Chicago` is unknown"),
        ("as.Date(clock, tz = 'UTC')", "only for times that have a time zone"),
        ("mixed", "with a time zone, such as `1990-10-28 01:30Z`, and without"),
    ],
)
def test_what_depends_on_an_unknown_zone_is_refused(tmp_path, expression, said):
    zoned, clock = "1990-10-28 01:30Z", "1990-10-28 01:30"
    file = written(tmp_path, f"t,clock,mixed,y\n{zoned},{clock},{zoned},1\n{zoned},{clock},{clock},2\n")
    assert said in refusal(given, "int N; vector[N] x", file, {"x": expression})


def test_new_rows_have_a_zone_if_and_only_if_the_training_data_do(files, tmp_path):
    clocks, dates = written(tmp_path, CLOCKS), written(tmp_path, "t,y\n1990-10-28,1\n1990-10-29,2\n", "dates.csv")
    FRAME.assign(t=OFFSETS).to_parquet(words := tmp_path / "words.parquet")
    for bare in (clocks, dates, words):
        for training, rows in ((files[1], bare), (bare, files[1])):
            model = binder(LINE, training, {"t": "as.Date(t)"}, outcomes=["y"])
            assert "times with a time zone" in refusal(model.new, read(rows))
