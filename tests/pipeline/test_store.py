"""No edit loses what took long to compute, and no run touches a file that it did not write."""

import json
import os
import shutil
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from commands import assert_same_draws, command, posterior_draws
from studies import PROGRAMS, run_study, write_study

from bayesmake.base.errors import UserError
from bayesmake.cli import main
from bayesmake.engine.chains import Sampler
from bayesmake.pipeline import digests, keys
from bayesmake.pipeline.store import link

COIN = (PROGRAMS / "coin.stan").read_text()
CONFIG = """
checks: []
sampler: {save_warmup: true}
datasets: {flips: {file: flips.csv}}
models: {coin: {stan: stan/coin.stan}}
"""
FILES = {"stan/coin.stan": COIN, "flips.csv": "flip\n" + "1\n0\n1\n" * 5}
FIT = "results/fits/coin/flips"
TO_THE_SUMMARY = ["diagnose"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("original"), CONFIG, FILES)
    run_study(folder, TO_THE_SUMMARY)
    return folder


@pytest.fixture
def study(original, tmp_path):
    return shutil.copytree(original, tmp_path / "study")


@pytest.fixture
def chains(monkeypatch):
    """Grows with every chain that is sampled."""
    sampled, chain = [], Sampler.chain
    monkeypatch.setattr(Sampler, "chain", lambda *given: sampled.append(1) or chain(*given))
    return sampled


def run_with(study, config=CONFIG, files=None, **options):
    return run_study(write_study(study, config, files), TO_THE_SUMMARY, **options)


def kept_draws(study):
    """Those that are not also the current ones."""
    kept = study.glob("results/.state/store/sample+*/*/draws.nc")
    return [file for file in kept if file.read_bytes() != (study / FIT / "draws.nc").read_bytes()]


def test_any_number_of_edits_can_be_undone_without_computing(study, original):
    edits = [(CONFIG + "seed: 2", {}), (CONFIG, {"flips.csv": "flip\n0\n1\n"}), (CONFIG + "seed: 3", {})]
    for config, files in edits:
        assert "sample+coin+flips" in run_with(study, config, files)
    for config, files in [*edits[:2], (CONFIG, FILES)]:
        assert run_with(study, config, FILES | files) == []
    assert_same_draws(study / "results", original / "results")
    assert (study / FIT / "summary.csv").read_bytes() == (original / FIT / "summary.csv").read_bytes()
    assert len(kept_draws(study)) == 3


def test_an_upgrade_that_leaves_the_sampler_alone_stores_the_same_draws_again(study, original, chains, monkeypatch):
    digest = keys.code_digest
    monkeypatch.setattr(keys, "code_digest", lambda step: digest(step) + "upgraded")
    assert "sample+coin+flips" in run_with(study)
    assert not chains
    for name in ("draws.nc", "provenance.json", "diagnostics.json"):
        assert (study / FIT / name).read_bytes() == (original / FIT / name).read_bytes()

    monkeypatch.setattr(keys, "code_digest", lambda step: digest(step) + "upgraded again")
    monkeypatch.setattr(keys, "sampler_digest", lambda: "another sampler")
    run_with(study)
    assert chains


@pytest.mark.parametrize("resources", ["{}", "{chain_jobs: true}"])
def test_a_new_generated_quantity_costs_no_sampling(study, original, chains, resources):
    program = COIN + "generated quantities { real odds = theta / (1 - theta); }"
    run_with(study, CONFIG.replace("coin.stan}", f"coin.stan, resources: {resources}}}"), {"stan/coin.stan": program})
    draws, theta = posterior_draws(study / "results"), posterior_draws(original / "results")["fits/coin/flips/theta"]
    assert not chains
    np.testing.assert_array_equal(draws["fits/coin/flips/theta"], theta)
    np.testing.assert_allclose(draws["fits/coin/flips/odds"], theta / (1 - theta))


def test_the_store_is_bounded_and_gives_up_draws_last(study):
    # A copy of the study has lost the links between the store and the results.
    shutil.rmtree(study / "results")
    run_with(study)
    size = sum(file.stat().st_size for file in (study / FIT).glob("**/[dps][ra][aom]*") if file.is_file())
    for seed in (2, 3, 4):
        run_with(study, CONFIG + f"seed: {seed}\nstore_gb: {2.2 * size / 1e9:.9f}")
    files = (file.stat() for file in study.glob("results/.state/store/*/*/**/*") if file.is_file())
    assert sum(each.st_size for each in files if each.st_nlink == 1) < 2.2 * size
    assert len(kept_draws(study)) == 2
    assert "sample+coin+flips" not in run_with(study, CONFIG + "seed: 2")
    assert "sample+coin+flips" in run_with(study)


def test_a_typing_slip_loses_no_draws_however_small_the_store(study):
    for slip in ("bernoulli(theta)", "bernoulli(theta;"):
        run_with(
            study, CONFIG + "store_gb: 0", {"stan/coin.stan": COIN.replace("bernoulli(theta);", slip)}, may_fail=True
        )
    assert run_with(study, CONFIG, FILES) == []


def test_clean_lists_and_frees_the_store_and_nothing_else(study, capsys):
    run_with(study, CONFIG + "seed: 2")
    (draws,) = kept_draws(study)
    with chdir(study):
        assert main(["clean", "--dry-run"]) == 0
        assert str(draws.relative_to(study)) in capsys.readouterr().out and draws.exists()
        assert main(["clean"]) == 0
    assert not kept_draws(study)
    assert run_study(study, TO_THE_SUMMARY) == []


def overwrite_the_middle(file):
    before = file.stat()
    with file.open("r+b") as stream:
        stream.seek(before.st_size // 2)
        stream.write(b"\x01" * 64)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_draws_damaged_at_the_same_size_and_time_are_named_and_made_again(study, original, capsys, monkeypatch):
    monkeypatch.setattr(digests, "_SETTLED_SECONDS", 0)
    (study / ".snakemake").mkdir()
    # In the original study, though not in this copy, the store's draws are the very same file.
    (kept,) = study.glob("results/.state/store/sample+*/*/draws.nc")
    kept.unlink()
    link(study / FIT / "draws.nc", kept)
    assert run_with(study) == []
    assert "draws.nc" in (study / ".snakemake/bayesmake-digests.json").read_text()
    overwrite_the_middle(study / FIT / "draws.nc")
    assert run_with(study) == ["sample+coin+flips"]
    assert f"{FIT}/draws.nc was changed" in capsys.readouterr().err
    assert_same_draws(study / "results", original / "results")


def test_damaged_draws_in_the_store_are_not_brought_back(study, original):
    run_with(study, CONFIG + "seed: 2")
    overwrite_the_middle(*kept_draws(study))
    assert run_with(study) == ["sample+coin+flips"]
    assert_same_draws(study / "results", original / "results")


def test_a_result_that_the_user_edited_is_set_aside_each_time(study, original):
    for note in ("first", "second"):
        (study / FIT / "summary.csv").write_text(note)
        run_with(study)
    changed = study / "results/changed/fits/coin/flips"
    assert {file.name: file.read_text() for file in changed.iterdir()} == {
        "summary.csv": "first",
        "summary-2.csv": "second",
    }
    assert (study / FIT / "summary.csv").read_bytes() == (original / FIT / "summary.csv").read_bytes()


def test_the_resolved_config_is_set_aside_if_the_user_edited_it(study):
    (study / "results/config.resolved.yaml").write_text("mine")
    run_with(study)
    assert (study / "results/changed/config.resolved.yaml").read_text() == "mine"


def test_a_program_that_lies_where_its_copy_belongs_is_never_removed(tmp_path):
    config, program = "results: .\n" + CONFIG.replace("stan/coin", "models/coin/model"), "models/coin/model.stan"
    for text in (COIN, COIN.replace("bernoulli(theta);", "bernoulli(theta)"), COIN.replace("\n", "\r\n")):
        write_study(tmp_path, config, {program: text, "flips.csv": FILES["flips.csv"]})
        assert f"A result belongs at {program}" in command(tmp_path, "bayesmake", "run", ok=False)
        assert (tmp_path / program).read_bytes().decode() == text
    command(tmp_path, "bayesmake", "run", "--delete-all-output", ok=False)
    run_with(tmp_path, config.replace("{coin: {stan: models/coin/model", "{other: {stan: stan/coin"), FILES)
    assert (tmp_path / program).read_bytes().decode() == text


def test_a_program_that_the_user_took_over_from_the_results_is_theirs(study):
    run_with(study, CONFIG.replace("{coin: {stan: stan/coin", "{mine: {stan: results/models/coin/model"))
    assert (study / "results/models/coin/model.stan").read_text() == COIN
    assert not (study / "results/models/coin/derived.stan").exists()


@pytest.mark.parametrize("name", ["references.bib", "report.html", "config.resolved.yaml", "fits/coin/flips/draws.nc"])
def test_a_file_of_the_users_is_not_replaced_by_a_result(tmp_path, name, chains):
    write_study(tmp_path, "results: data\n" + CONFIG, FILES | {f"data/{name}": "mine"})
    (tmp_path / "data/models/empty").mkdir(parents=True)
    (tmp_path / "data/.state/parts").mkdir(parents=True)
    with pytest.raises((AssertionError, UserError), match=f"data/{name}, but the file that is there is not one"):
        run_study(tmp_path)
    assert (tmp_path / "data" / name).read_text() == "mine" and (tmp_path / "data/models/empty").exists()
    (tmp_path / "data" / name).unlink()
    run_study(tmp_path)
    assert len(chains) == json.loads((tmp_path / "data/fits/coin/flips/provenance.json").read_text())["used"]["chains"]


def test_an_include_that_shadows_another_makes_the_fit_stale(tmp_path):
    files = FILES | {"stan/coin.stan": COIN.replace("theta ~ beta(1, 1);", '#include "prior.stan"')}
    run_with(tmp_path, CONFIG, files | {"prior.stan": "theta ~ beta(1, 1);"})
    run_with(tmp_path, CONFIG, {"stan/prior.stan": "theta ~ beta(2, 1);"})
    mean = pd.read_csv(tmp_path / FIT / "summary.csv", index_col="variable").loc["theta"]
    assert "beta(2, 1)" in (tmp_path / "results/models/coin/model.stan").read_text()
    assert mean["mean"] == pytest.approx(12 / 18, abs=4 * mean["mcse_mean"])
