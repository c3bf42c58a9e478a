"""Exactly which tasks do work after each kind of edit."""

import os
import shutil

import pytest
import yaml
from commands import assert_same_draws
from studies import PROGRAMS, run_study, write_study

from bayesmake.pipeline import keys
from bayesmake.toolchain.compiler import Clang

COIN = (PROGRAMS / "coin.stan").read_text()
PRIOR = "theta ~ beta(1, 1);"
CONFIG = """
checks: [loo]
datasets:
  one: {file: one.csv}
  two: {file: two.csv}
models:
  a: {stan: a.stan, datasets: [one, two]}
  b: {stan: b.stan, datasets: [one]}
"""
FILES = {
    "a.stan": COIN,
    "b.stan": COIN.replace(PRIOR, '#include "prior.stan"'),
    "prior.stan": PRIOR,
    "one.csv": "flip\n" + "1\n0\n1\n" * 5,
    "two.csv": "flip\n" + "0\n0\n1\n" * 5,
}
FITS = ["a+one", "a+two", "b+one"]
REPORT = {"report+study"}
COMPARE = {"compare+one"}


def steps(names, *fits):
    return {f"{step}+{fit}" for step in names.split() for fit in fits}


def refitted(*fits):
    return steps("sample diagnose effects loo present", *fits) | REPORT


def replace(file, old, new, keep_time=False):
    def edit(folder):
        path = folder / file
        before, text = path.stat(), path.read_text()
        assert old in text
        path.write_text(text.replace(old, new, 1))
        if keep_time:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    return edit


def configure(old, new):
    return replace("config/config.yaml", old, new)


def touch_everything(folder):
    for name in [*FILES, "config/config.yaml"]:
        os.utime(folder / name, (4e9, 4e9))


def reorder(folder):
    (folder / "config/config.yaml").write_text(yaml.safe_dump(reversed_keys(yaml.safe_load(CONFIG)), sort_keys=False))


def reversed_keys(value):
    return {key: reversed_keys(value[key]) for key in reversed(value)} if isinstance(value, dict) else value


EDITS = {
    "a copy of the study": (lambda folder: None, set()),
    "touching": (touch_everything, set()),
    "a comment": (
        replace("b.stan", "model {", "// Flat.\nmodel    {\n"),
        {"inspect+b"} | steps("diagnose present", "b+one") | REPORT,
    ),
    "an included file": (
        replace("prior.stan", "beta(1, 1)", "beta(2, 1)"),
        steps("inspect compile", "b") | steps("bind explore", "b+one") | refitted("b+one") | COMPARE,
    ),
    "new data under an old time stamp": (
        replace("two.csv", "0", "1", keep_time=True),
        {"convert+two"} | steps("bind explore", "a+two") | refitted("a+two"),
    ),
    "a sampler setting": (configure("stan: b.stan", "stan: b.stan, sampler: {chains: 2}"), refitted("b+one") | COMPARE),
    "the title": (configure("checks", "title: Other\nchecks"), REPORT),
    "the interval": (
        configure("checks", "interval: {mass: 0.9}\nchecks"),
        steps("diagnose effects present", *FITS) | COMPARE | REPORT,
    ),
    "resources": (configure("stan: b.stan", "stan: b.stan, resources: {mem_mb: 9, chain_jobs: true}"), set()),
    "reordering": (reorder, COMPARE | REPORT),
    "another check": (
        configure("stan: b.stan", "stan: b.stan, checks: [loo, sensitivity]"),
        steps("sensitivity present", "b+one") | REPORT,
    ),
    "another model": (
        configure("models:", "models:\n  c: {stan: a.stan, datasets: [two]}"),
        steps("inspect compile", "c") | steps("bind explore", "c+two") | refitted("c+two") | {"compare+two"},
    ),
    "another dataset": (configure("datasets:", "datasets:\n  three: {file: one.csv}"), {"convert+three"} | REPORT),
    "a model removed": (configure("  b: {stan: b.stan, datasets: [one]}", ""), REPORT),
    "a summary deleted": (lambda folder: (folder / "results/fits/a/two/summary.csv").unlink(), {"diagnose+a+two"}),
    "draws deleted": (lambda folder: (folder / "results/fits/a/two/draws.nc").unlink(), {"sample+a+two"}),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("original"), CONFIG, FILES)
    run_study(folder)
    return folder


@pytest.fixture
def study(original, tmp_path):
    return shutil.copytree(original, tmp_path / "a copy", copy_function=shutil.copy)


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_reruns_exactly_what_it_shapes(study, edit):
    change, expected = EDITS[edit]
    if "deleted" in edit:
        # With the store's copy, a deleted result would come back with no work at all.
        shutil.rmtree(study / "results/.state/store")
    change(study)
    assert set(run_study(study)) == expected
    assert run_study(study) == []


def test_new_code_for_a_step_reruns_that_step(study, monkeypatch):
    digest = keys.code_digest
    monkeypatch.setattr(keys, "code_digest", lambda step: digest(step) + "edited" * (step == "loo"))
    assert set(run_study(study)) == steps("loo", *FITS)


def test_a_new_cmdstan_reruns_all_from_the_compile_on(study, monkeypatch):
    monkeypatch.setattr("bayesmake.toolchain.bundles.cmdstan_version", lambda: "2.40.0")
    assert set(run_study(study)) >= steps("compile", "a", "b") | refitted(*FITS)


def test_new_compiler_flags_rerun_all_from_the_compile_on(study, monkeypatch):
    described = Clang.description
    monkeypatch.setattr(Clang, "description", lambda self: described(self) | {"flags": "-O3"})
    assert set(run_study(study)) >= steps("compile", "a", "b") | steps("sample", *FITS)


def test_a_column_that_no_model_uses_costs_no_sampling(study):
    configure("{file: one.csv}", "{file: one.csv, columns: {tails: 1 - flip}}")(study)
    assert not steps("sample", *FITS) & set(run_study(study))


def test_a_removed_model_leaves_the_results_and_comes_back_unsampled(study, original):
    EDITS["a model removed"][0](study)
    run_study(study)
    assert not (study / "results/fits/b").exists()
    assert not (study / "results/comparisons").exists()
    write_study(study, CONFIG)
    assert run_study(study) == ["report+study"]
    assert_same_draws(study / "results", original / "results")


def test_a_typing_slip_shows_no_old_result_and_loses_none(study, original):
    replace("b.stan", "bernoulli(theta);", "bernoulli(theta)")(study)
    run_study(study, may_fail=True)
    assert not (study / "results/fits/b/one/draws.nc").exists()
    assert not (study / "results/fits/b/one/summary.csv").exists()
    write_study(study, CONFIG, FILES)
    assert not steps("compile", "b") & set(worked := run_study(study)) and not steps("sample", *FITS) & set(worked)
    assert_same_draws(study / "results", original / "results")


def test_new_draws_never_sit_beside_an_old_summary(study):
    configure("checks", "seed: 2\nchecks")(study)
    run_study(study, steps=["sample"])
    assert not list(study.glob("results/fits/*/*/summary.csv"))


def test_draws_do_not_depend_on_cores_order_checks_or_other_entries(original, tmp_path):
    config = """
checks: [prior, posterior]
datasets: {two: {file: two.csv}, one: {file: one.csv}}
models:
  z: {stan: a.stan, datasets: [two]}
  b: {stan: b.stan, datasets: [one], resources: {chain_jobs: true}}
  a: {stan: a.stan, datasets: [two, one]}
"""
    run_study(write_study(tmp_path, config, FILES), steps=["sample"], cores=3)
    shutil.rmtree(tmp_path / "results/fits/z")
    assert_same_draws(tmp_path / "results", original / "results")
