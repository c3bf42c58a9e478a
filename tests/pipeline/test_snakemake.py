"""The pipeline as Snakemake and the command line show it."""

import json
import shutil

import pytest
from commands import command
from studies import PROGRAMS, REPOSITORY, run_study, write_study

COIN = (PROGRAMS / "coin.stan").read_text()
CONFIG = """
checks: [posterior, loo]
datasets: {flips: {file: flips.csv}}
models:
  coin: {stan: coin.stan}
  again: {stan: coin.stan}
"""
FILES = {
    "coin.stan": COIN,
    "flips.csv": "flip\n" + "1\n0\n1\n" * 5,
    "Snakefile": REPOSITORY / "Snakefile",
    "profiles/default/config.yaml": REPOSITORY / "profiles/default/config.yaml",
}
FIT = "results/fits/coin/flips"


def snakemake(folder, *words, **options):
    return command(folder, "snakemake", "--cores", "2", *words, **options)


def times(folder):
    return {file: file.stat().st_mtime_ns for file in (folder / "results").rglob("*") if file.is_file()}


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path, CONFIG, FILES)


@pytest.fixture(scope="module")
def finished_once(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("finished"), CONFIG, FILES)
    run_study(folder)
    return folder


@pytest.fixture
def finished(finished_once, tmp_path):
    return shutil.copytree(finished_once, tmp_path / "study")


@pytest.mark.long
def test_each_named_target_goes_just_as_far_as_its_name(study):
    stages = {
        "convert": "results/datasets/flips",
        "compile": "results/models/coin/build.json",
        "sample": f"{FIT}/draws.nc",
        "diagnose": f"{FIT}/summary.csv",
        "ppc": f"{FIT}/details/ppc.json",
        "compare": "results/comparisons/flips/flip.csv",
        "report": "results/report.html",
    }
    for done, target in enumerate(stages, start=1):
        said = snakemake(study, target)
        assert [(study / file).exists() for file in stages.values()] == [i < done for i in range(len(stages))], target
    assert said.splitlines()[-3:] == [
        "  pass   coin on flips",
        "  pass   again on flips",
        "Report: results/report.html",
    ]
    assert "jobid" not in said

    shutil.rmtree(study / ".snakemake")
    before = times(study)
    assert "Nothing to be done" in snakemake(study)
    assert times(study) == before


@pytest.mark.long
def test_a_first_run_installs_the_toolchain(study):
    said = snakemake(study, "sample", BAYESMAKE_CACHE=str(study / "a new cache"))
    assert "Installing cmdstan" in said
    assert (study / FIT / "draws.nc").exists()
    assert len(list(study.glob("a new cache/models/*"))) == 1
    shutil.rmtree(study / "a new cache")


def test_another_config_runs_alone_and_any_result_is_a_target(study):
    other = "results: other\ndatasets: {few: {values: {flip: [1, 0, 1]}}}\nmodels: {mine: {stan: coin.stan}}"
    write_study(study, CONFIG, {"other.yaml": other})
    snakemake(study, "other/fits/mine/few/summary.csv", "--configfile", "other.yaml")
    assert [path.name for path in (study / "other/fits").iterdir()] == ["mine"]
    assert (study / "other/fits/mine/few/summary.csv").exists()
    assert not (study / "other/fits/mine/few/loo.json").exists()
    assert not (study / "results").exists()


def test_a_rule_can_be_forced_and_a_dry_run_changes_nothing(finished):
    before = times(finished)
    assert "sample_fit" in snakemake(finished, "--dry-run", "--config", "seed=5")
    assert "cross_validate" in snakemake(finished, "--rulegraph")
    assert times(finished) == before
    assert "sampling coin on flips" in snakemake(finished, "--forcerun", "sample_fit")


def test_a_run_that_stops_short_gives_no_verdict(finished):
    assert "pass" not in snakemake(finished, "--config", "seed=5", "--until", "bind_data", "sample_fit")


def test_a_broken_model_fails_alone_and_the_report_says_why(finished):
    config = CONFIG.replace("again: {stan: coin.stan}", "again: {stan: broken.stan}")
    write_study(finished, config, {"broken.stan": COIN.replace("beta(1, 1);", "beta(1, 1)")})
    said = command(finished, "bayesmake", "run", ok=False)
    assert "broken.stan" in said
    assert "pass   coin on flips" in said
    assert "error  again on flips" in said
    assert "broken.stan" in (finished / "results/report.html").read_text()
    assert not (finished / "results/fits/again/flips/summary.csv").exists()


def test_a_config_mistake_stops_the_run_before_any_job(study):
    write_study(study, CONFIG + "sede: 3")
    assert "line 7" in snakemake(study, ok=False)
    assert not (study / "results").exists()


def test_the_users_rules_can_feed_a_dataset_and_read_a_fit(study):
    rules = f"""
rule make_flips:
    input: "flips.csv"
    output: "made.csv"
    shell: "cp {{input}} {{output}}"

rule read_fit:
    input: "{FIT}/summary.csv"
    output: "mine.csv"
    shell: "cp {{input}} {{output}}"
"""
    write_study(study, CONFIG.replace("flips.csv", "made.csv"), {"Snakefile": FILES["Snakefile"].read_text() + rules})
    snakemake(study, "mine.csv")
    first = (study / "mine.csv").read_text()
    (study / "flips.csv").write_text("flip\n" + "0\n" * 9)
    snakemake(study, "mine.csv")
    assert first != (study / "mine.csv").read_text() == (study / FIT / "summary.csv").read_text()


def test_another_workflow_can_import_this_one_as_a_module(tmp_path):
    config = {"checks": [], "datasets": {"few": {"values": {"flip": [1, 0]}}}, "models": {"m": {"stan": "coin.stan"}}}
    snakefile = f"""
module bayes:
    snakefile: "{REPOSITORY}/workflow/Snakefile"
    config: {config}

use rule * from bayes as bayes_*
"""
    write_study(tmp_path, "", {"Snakefile": snakefile, "coin.stan": COIN})
    snakemake(tmp_path, "bayes_all")
    assert json.loads((tmp_path / "results/fits/m/few/diagnostics.json").read_text())["verdict"] == "pass"
    assert (tmp_path / "results/report.html").exists()


def test_a_current_study_is_reported_without_a_toolchain(finished, tmp_path):
    write_study(finished, "title: Renamed\n" + CONFIG)
    snakemake(finished, "report", BAYESMAKE_CACHE=str(tmp_path / "empty"))
    assert "Renamed" in (finished / "results/report.html").read_text()
    assert not (tmp_path / "empty").exists()
    snakemake(finished, "--report", "snakemake.html")
    assert "report.html" in (finished / "snakemake.html").read_text()


def test_the_report_command_marks_stale_fits_and_never_samples(finished, tmp_path):
    draws = (finished / FIT / "draws.nc").read_bytes()
    write_study(finished, CONFIG.replace("coin: {stan: coin.stan}", "coin: {stan: coin.stan, sampler: {chains: 2}}"))
    said = command(finished, "bayesmake", "report", BAYESMAKE_CACHE=str(tmp_path / "empty"))
    assert "1 of 2 fits are stale" in said
    assert "stale" in (finished / "results/report.html").read_text().lower()
    assert (finished / FIT / "draws.nc").read_bytes() == draws

    write_study(finished, CONFIG)
    assert not [id for id in run_study(finished) if id.startswith("sample")]
    assert "stale" not in (finished / "results/report.html").read_text().lower().partition("</style>")[2]


def test_check_lists_every_problem_at_once_without_compiling(study):
    config = """
datasets:
  flips: {file: flips.csv}
  halves: {values: {flip: [0.5, 1]}}
  lost: {file: flisp.csv}
models:
  coin: {stan: coin.stan, datasets: [flips, halves, flops], posterior: {by: flipp}}
  broken: {stan: broken.stan, datasets: [flips]}
"""
    assert "No problems in 2 fits" in command(study, "bayesmake", "check")
    write_study(study, config, {"broken.stan": COIN.replace("beta(1, 1);", "beta(1, 1)")})
    said = command(study, "bayesmake", "check", ok=False)
    for words in ("5 problems", "`by: flipp`", "Did you mean `flips.csv`", "no dataset `flops`", "0.5", "broken.stan"):
        assert words in said
    assert not (study / "results").exists()


def test_upgrade_rewrites_old_syntax_and_keeps_the_original(tmp_path):
    old = (
        "data { int N; int y[N]; } # flips\nparameters { real p; }\nmodel { real q; q <- p; y ~ bernoulli_logit(q); }\n"
    )
    (tmp_path / "old.stan").write_text(old)
    command(tmp_path, "bayesmake", "upgrade", "old.stan")
    assert "array[N] int y;" in (tmp_path / "old.stan").read_text()
    assert (tmp_path / "old.stan.old").read_text() == old
    assert "already" in command(tmp_path, "bayesmake", "upgrade", "old.stan")


def test_init_replaces_nothing(study):
    assert "Nothing was written" in command(study, "bayesmake", "init", ".", ok=False)
    assert (study / "config/config.yaml").read_text() == CONFIG
