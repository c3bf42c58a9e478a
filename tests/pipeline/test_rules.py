"""Snakemake's own commands, on rules that have their real files."""

import csv
import re
import shutil

import pytest
from commands import assert_same_draws, command, posterior_draws
from studies import PROGRAMS, REPOSITORY, write_study

from bayesmake.checks.catalogue import CHECKS
from bayesmake.config.checks import CheckSettings
from bayesmake.config.load import load_config
from bayesmake.pipeline.catalogue import STEPS
from bayesmake.pipeline.plan import make_plan

COIN = (PROGRAMS / "coin.stan").read_text()
CONFIG = "checks: [loo]\ndatasets: {flips: {file: flips.csv}}\nmodels: {coin: {stan: coin.stan}}\n"
FILES = {
    "coin.stan": COIN.replace("theta ~ beta(1, 1);", '#include "prior.stan"'),
    "prior.stan": "theta ~ beta(1, 1);",
    "flips.csv": "flip\n" + "1\n0\n1\n" * 5,
    "Snakefile": REPOSITORY / "Snakefile",
    "profiles/default/config.yaml": REPOSITORY / "profiles/default/config.yaml",
}
FIT = "results/fits/coin/flips"
AFTER_SAMPLING = {"diagnose_fit", "estimate_effects", "cross_validate", "present_fit", "render_report", "all"}


def snakemake(folder, *words, **options):
    return command(folder, "snakemake", "--cores", "2", *words, **options)


def reasons(folder, *words):
    """Why each rule would run."""
    return dict(
        re.findall(r"^(?:local)?rule (\w+):\n(?:    .*\n)*?    reason: (.*)", snakemake(folder, "-n", *words), re.M)
    )


def summary(folder):
    lines = [line for line in snakemake(folder, "--summary").splitlines() if "\t" in line]
    return {row["output_file"]: row for row in csv.DictReader(lines, delimiter="\t")}


def starts(folder, step="sample"):
    return sum(log.read_text().count("started") for log in folder.glob(f"results/logs/{step}/*.log"))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("original"), CONFIG, FILES)
    snakemake(folder)
    return folder


@pytest.fixture
def study(original, tmp_path):
    return shutil.copytree(original, tmp_path / "study")


def test_every_step_has_a_rule_that_declares_its_outputs(tmp_path, monkeypatch):
    config = f"""
checks: [{", ".join(CheckSettings.model_fields)}]
notebooks: [own.ipynb]
datasets: {{flips: {{file: flips.csv}}}}
models:
  coin: {{stan: coin.stan, predict: flips, resources: {{chain_jobs: true}}}}
  again: {{stan: coin.stan, hypotheses: {{h: theta > 0.5}}, plots: {{y: theta}}}}
"""
    monkeypatch.chdir(write_study(tmp_path, config, FILES | {"own.ipynb": "{}"}))
    tasks = make_plan(load_config([tmp_path / "config/config.yaml"])).tasks.values()
    assert {task.step for task in tasks} == set(STEPS.values())
    assert {check.word for check in CHECKS} == {None, *CheckSettings.model_fields}
    declared = {file: row["rule"] for file, row in summary(tmp_path).items()}
    assert declared == {file: task.step.rule for task in tasks for file in task.outputs}
    assert "good condition" in snakemake(tmp_path, "--lint")


def test_a_job_leaves_its_log_and_its_benchmark_and_the_graphs_show_it(original):
    assert "done" in (original / "results/logs/sample/coin+flips.log").read_text()
    assert (original / "results/benchmarks/sample/coin+flips.tsv").read_text().startswith("s\t")
    graph = snakemake(original, "--dag")
    assert graph.count("[label") == 12 and "sample_fit" in graph
    assert "results/fits/{model}/{dataset}/draws.nc" in snakemake(original, "--filegraph")


def test_a_dry_run_and_the_summary_say_what_will_run_and_why(study):
    write_study(study, CONFIG + "seed: 2")
    why = reasons(study)
    assert why.keys() == {"sample_fit"} | AFTER_SAMPLING
    assert why["sample_fit"].startswith("Params have changed") and f"{FIT}/draws.nc" in why["diagnose_fit"]
    rows = summary(study)
    assert [rows[f"{FIT}/{name}"]["plan"] for name in ("data.json", "draws.nc")] == ["no update", "update pending"]


def test_time_stamps_decide_nothing_and_an_include_does(study):
    for file in [*study.glob("results/models/*/*"), study / "flips.csv", study / "coin.stan"]:
        file.touch()
    assert "Nothing to be done" in snakemake(study, "-n")
    (study / "prior.stan").write_text("theta ~ beta(2, 1);")
    assert "sample_fit" in reasons(study)


def test_a_change_is_seen_without_snakemakes_own_records(study):
    shutil.rmtree(study / ".snakemake")
    write_study(study, CONFIG + "seed: 2", FILES)
    assert reasons(study).keys() == {"sample_fit"} | AFTER_SAMPLING


def test_a_job_whose_key_is_stored_restores_its_result_and_a_forced_one_does_not(study, original):
    snakemake(study, "--config", "seed=2", "--until", "sample_fit")
    assert not (study / FIT / "summary.csv").exists() and starts(study) == 2
    assert "pass   coin on flips" in snakemake(study)
    assert (starts(study), starts(study, "loo")) == (2, 1)
    assert_same_draws(study / "results", original / "results")
    assert reasons(study, "--forcerun", "sample_fit").keys() == {"sample_fit"} | AFTER_SAMPLING
    snakemake(study, "--forcerun", "sample_fit")
    assert (starts(study), starts(study, "loo")) == (3, 1)


def test_touch_accepts_the_results_as_they_are(study, original):
    write_study(study, CONFIG + "seed: 2")
    snakemake(study, "--touch")
    assert "Nothing to be done" in snakemake(study)
    command(study, "bayesmake", "clean")
    write_study(study, CONFIG + "seed: 2", {"coin.stan": FILES["coin.stan"] + "// A comment."})
    snakemake(study, "sample")
    assert starts(study) == 1
    assert_same_draws(study / "results", original / "results")


@pytest.mark.long
def test_chains_that_were_touched_never_make_a_new_fit(tmp_path):
    config = CONFIG.replace("coin.stan}", "coin.stan, resources: {chain_jobs: true}}")
    snakemake(write_study(tmp_path, config, FILES), "sample")
    write_study(tmp_path, config, {"prior.stan": "theta ~ beta(1, 1000);"})
    snakemake(tmp_path, "--until", "bind_data")
    snakemake(tmp_path, "sample", "--touch")
    snakemake(tmp_path, "sample", "--forcerun", "sample_fit")
    assert posterior_draws(tmp_path / "results")["fits/coin/flips/theta"].mean() == pytest.approx(11 / 1016, rel=0.1)


def test_deleting_all_output_keeps_what_the_user_changed(study):
    (study / FIT / "summary.csv").write_text("mine")
    snakemake(study, "--delete-all-output")
    assert (study / "results/changed/fits/coin/flips/summary.csv").read_text() == "mine"


def test_results_of_a_later_format_are_refused_and_kept(study):
    record = study / "results/.state/records/sample+coin+flips.json"
    record.write_text(record.read_text().replace('"format":1', '"format":2,"new":0'))
    assert "written by a later bayesmake" in snakemake(study, ok=False)
    assert (study / FIT / "draws.nc").exists()


def test_deleting_all_output_leaves_no_result_and_loses_none(study, original):
    snakemake(study, "--delete-all-output")
    folders = [study / "results" / name for name in ("fits", "models", "datasets", "tables")]
    assert not [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    assert not (study / "results/report.html").exists()
    snakemake(study)
    assert starts(study) == 1 and list(study.glob(f"{FIT}/figures/*.png"))
    assert_same_draws(study / "results", original / "results")


def test_clean_frees_what_was_deleted(study):
    shutil.rmtree(study / "results/fits")
    command(study, "bayesmake", "clean")
    assert not list(study.rglob("draws.nc"))


@pytest.mark.long
def test_a_users_rule_feeds_the_study_whatever_its_name_its_place_and_the_spelling_of_its_file(tmp_path):
    rule = 'rule batch_of_mine_bind_data:\n    input: "raw.csv"\n'
    rule += '    output: "made.csv"\n    shell: "cp {input} {output}"\n'
    snakefile = FILES["Snakefile"].read_text().replace("rule all:", f"{rule}\nrule all:")
    config = (
        "results: .\nchecks: []\ndatasets: {d: {file: ./made.csv, split_by: site}}\nmodels: {coin: {stan: coin.stan}}"
    )
    rows = "site,flip\na,1\na,0\n"
    write_study(tmp_path, config, FILES | {"Snakefile": snakefile, "raw.csv": rows, "made.csv": rows})
    assert "Error" not in snakemake(tmp_path)
    (tmp_path / "raw.csv").write_text(rows + "a,1\nb,0\n")
    assert "changed the levels" in snakemake(tmp_path, ok=False)
    assert '"N":3' in (tmp_path / "fits/coin/d-a/data.json").read_text().replace(" ", "")
    assert "pass   coin on d-b" in snakemake(tmp_path)
    assert "Nothing to be done" in snakemake(tmp_path)


def test_a_figure_is_a_target_and_is_made_again_when_it_is_deleted(study):
    figure = next(study.glob(f"{FIT}/figures/*.png"))
    figure.unlink()
    snakemake(study, str(figure.relative_to(study)))
    assert figure.exists()


@pytest.mark.long
def test_the_small_fits_of_a_large_study_share_jobs_and_a_broken_one_fails_alone(tmp_path):
    datasets = {f"d{number}": {"values": {"flip": [1, 0, 7 if number == 3 else 1]}} for number in range(14)}
    config = {"checks": [], "datasets": datasets, "models": {"coin": {"stan": "coin.stan", "datasets": [*datasets]}}}
    write_study(tmp_path, config | {"sampler": {"chains": 2}}, FILES)
    rules = {row["rule"] for file, row in summary(tmp_path).items() if file.endswith("draws.nc")}
    assert rules == {f"batch_{number}" for number in range(1, 8)}
    said = snakemake(tmp_path, ok=False)
    assert "Error in rule batch_2" in said and "error  coin on d3" in said and said.count("  pass ") == 13
    assert len(list(tmp_path.glob("results/fits/coin/*/summary.csv"))) == 13
    assert "d3" in (tmp_path / "results/report.html").read_text()
    assert reasons(tmp_path).keys() == {"batch_2", "render_report", "all"}
    partly = reasons(tmp_path, "--until", "sample_fit")
    assert "sample_fit" in partly and partly.keys() <= {"convert_dataset", "bind_data", "sample_fit"}
