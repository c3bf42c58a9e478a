from contextlib import chdir, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import PROGRAMS, REPOSITORY

from bayesmake.base.errors import UserError
from bayesmake.config.fits import fits_of, missing_files
from bayesmake.config.load import load_config
from bayesmake.config.reference import reference
from bayesmake.program.source import takes_data

MODEL = "models:\n  coin: {stan: coin.stan}\n"


def load(folder, text):
    (folder / "coin.stan").write_bytes((PROGRAMS / "coin.stan").read_bytes())
    (folder / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    with chdir(folder):
        config = load_config([Path("c.yaml")])
        fits, mistakes = fits_of(config, {name: [name] for name in config.study.datasets}, takes_data)
        if problems := mistakes + missing_files(config):
            raise UserError(*problems)
        return config.study, fits


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MODEL + "samplr: {chains: 2}", ["line 3", "Did you mean `sampler`"]),
        (MODEL + "sampler:\n  Chains: 2", ["line 4", "Did you mean `chains`"]),
        (MODEL + "  coin: {stan: coin.stan}", ["line 3", "repeated from line 2"]),
        (MODEL + "  no: {stan: coin.stan}", ["line 3", 'Write "no" in quotes']),
        (MODEL + "datasets:\n  2024: {values: {N: 1}}", ["line 4", 'Write "2024" in quotes']),
        ("models:\n  m:\n    formula: y ~ x\n    priors: {x: normal(0, 1)}", ["line 4", "at its comma", "quotes"]),
        (
            "datasets: {flips: {values: {N: 1}}}\nmodels:\n  m:\n    stan: coin.stan\n    datasets: [flip]",
            ["line 5", "`flips`"],
        ),
        ("models:\n  m:\n    stan: stan/Coin.stan", ["line 3", "Did you mean `coin.stan`"]),
        (MODEL + "checks: [posterior, lo]", ["line 3", "Did you mean `loo`"]),
        (MODEL + "interval: {mass: 95}", ["line 3", "less than 1", "95"]),
        (MODEL + "datasets:\n  d:\n    values: {N: 1}\n    where: !is.na(x)", ["line 6", "quotes"]),
        (MODEL + "datasets:\n  a: {values: {N: 1}}\n  b: {values: {N: 2}}", ["line 2", "datasets: [a]"]),
        (MODEL + "  Coin: {stan: coin.stan}", ["line 3", "share a folder"]),
        (MODEL + "  ../up: {stan: coin.stan}", ["line 3", "try `up`"]),
        (MODEL + "  both: {stan: coin.stan, formula: y ~ x}", ["line 3", "not both"]),
        ("models:\n\tcoin: {stan: coin.stan}", ["line 2", "not tabs"]),
        ("title: A: B\n" + MODEL, ["line 1", "quotes"]),
        ("seed:\N{NO-BREAK SPACE}1\n" + MODEL, ["line 2", "no-break spaces"]),
        ("title: Empty", ["at least one model"]),
        ("a: &a [*a]", ["without end"]),
        ("title: Größe\n".encode("cp1252") + MODEL.encode(), ["UTF-8"]),
    ],
)
def test_a_mistake_is_named_with_its_line_and_its_fix(tmp_path, text, expected):
    with pytest.raises(UserError) as error:
        load(tmp_path, text)
    for words in expected:
        assert words in str(error.value)


def test_all_mistakes_are_listed_at_once(tmp_path):
    with pytest.raises(UserError) as error:
        load(tmp_path, MODEL + "seed: many\nseed: lots\ntitel: x\nchecks: [all]")
    assert len(error.value.problems) == 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_mean_what_people_mean_by_them(tmp_path, encoding):
    text = """title: 2027-01-02
checks:
sampler: {adapt_delta: 9e-1, save_warmup: yes}
datasets: {d: {values: {x: 1:10}}}
models:
  coin: {stan: coin.stan, focus: theta, data: {flip: no}, sampler: {chains: 2}}
"""
    study, _ = load(tmp_path, text.replace("\n", "\r\n").encode(encoding))
    assert (study.title, study.checks) == ("2027-01-02", ["prior", "posterior", "loo", "sensitivity"])
    assert study.datasets["d"].values == {"x": "1:10"}
    assert (study.models["coin"].focus, study.models["coin"].data) == (["theta"], {"flip": "no"})
    sampler = study.sampler_of("coin")
    assert (sampler.chains, sampler.adapt_delta, sampler.save_warmup) == (2, 0.9, True)


def test_a_program_without_a_data_block_needs_no_dataset(tmp_path):
    (tmp_path / "dice.stan").write_text("// data { int N; }\ntransformed data { int k = 6; }")
    _, fits = load(tmp_path, MODEL + "  dice: {stan: dice.stan}\ndatasets: {flips: {values: {flip: [1]}}}")
    assert [(fit.model, fit.dataset) for fit in fits] == [("coin", "flips"), ("dice", "none")]


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    study, _ = load(tmp_path, "models: {m: {stan: ~/coin.stan}}\ndatasets: {d: {values: {N: 1}}}")
    assert study.models["m"].stan == str(tmp_path / "coin.stan")


PIECES = [
    "models:",
    "\n",
    "  ",
    "m: ",
    "{",
    "}",
    "[",
    "]",
    "stan: x",
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "? ",
    "- ",
    "1",
    ", ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
@settings(max_examples=400, derandomize=True, deadline=None, database=None)
def test_any_text_gives_a_study_or_a_message(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "any.yaml"
    file.write_text(text)
    with suppress(UserError):
        assert load_config([file]).study.models


def test_the_reference_follows_the_schema():
    assert (REPOSITORY / "config" / "README.md").read_text(encoding="utf-8") == reference(), "run `make reference`"
