"""Run by `make test-cluster`, on a real SLURM whose jobs have no network and a home that they cannot write."""

import signal
import subprocess
import uuid
from pathlib import Path

import pytest
from commands import BIN, assert_same_draws, command, eventually, samplers_in
from studies import PROGRAMS, run_study, write_study

pytestmark = pytest.mark.cluster

SLURM = ["--profile", "profiles/slurm", "--slurm-init-seconds-before-status-checks", "1"]
COIN = (PROGRAMS / "coin.stan").read_text()
FLIPS = "checks: []\ndatasets: {flips: {values: {flip: [1, 0, 1, 1]}}}\n"


def start(folder, *options):
    return subprocess.Popen([BIN / "bayesmake", "run", *options], cwd=folder, stderr=subprocess.PIPE, text=True)


def queue(*options):
    return subprocess.check_output(["squeue", "--noheader", *options], text=True).splitlines()


def test_jobs_have_no_network_and_cannot_write_their_home():
    assert subprocess.run(["srun", "sh", "-c", 'test -w "$HOME"']).returncode != 0
    assert [
        line.split()[0]
        for line in subprocess.check_output(["srun", "ip", "-brief", "link", "show", "up"], text=True).splitlines()
    ] == ["lo"]


def test_nothing_is_submitted_before_setup(tmp_path):
    write_study(tmp_path, FLIPS + "models: {coin: {stan: coin.stan}}", {"coin.stan": COIN})
    jobs = queue("--states=all")
    said = command(tmp_path, "bayesmake", "run", *SLURM, ok=False, BAYESMAKE_CACHE=str(tmp_path / "empty"))
    assert "bayesmake setup" in said
    assert len(queue("--states=all")) == len(jobs)


def test_the_example_study_gives_the_draws_of_a_local_run(tmp_path):
    for name in ("local", "on slurm"):
        command(tmp_path, "bayesmake", "init", name)
    command(tmp_path / "local", "bayesmake", "run", "sample")
    said = command(tmp_path / "on slurm", "snakemake", *SLURM)
    assert said.count("has been submitted") == 1
    assert "Report: results/report.html" in said
    assert_same_draws(tmp_path / "on slurm/results", tmp_path / "local/results")


def test_a_cancelled_chain_is_retried_with_more_and_a_broken_model_is_not(tmp_path):
    config = (
        FLIPS
        + """
models:
  slow:
    stan: new.stan
    sampler: {chains: 2, thin: 1500}
    resources: {chain_jobs: true, mem_mb: 777}
  broken: {stan: broken.stan}
"""
    )
    # No cache has this program, and the user's cannot be written from a job.
    new = COIN.replace("parameters", f"transformed data {{ int unseen_{uuid.uuid4().hex} = 0; }}\nparameters")
    files = {"new.stan": new, "broken.stan": COIN.replace("beta(1, 1);", "beta(1, 1)")}
    study = write_study(tmp_path / "cluster", config, files)
    run = start(study, *SLURM)
    sampler = eventually(lambda: [each for each in samplers_in(study) if "thin=1500" in each.info["cmdline"]])[0]
    subprocess.run(["scancel", sampler.environ()["SLURM_JOB_ID"]], check=True)
    said = run.communicate(timeout=400)[1]

    assert run.returncode != 0
    assert said.count("Trying to restart") == 1
    assert "pass   slow on flips" in said
    assert "error  broken on flips" in said
    assert "broken.stan" in (study / "results/report.html").read_text()
    assert {"777M", "1554M"} <= set(queue("--states=all", "--format=%m"))
    starts = {log.stem: log.read_text().count("started") for log in study.glob("results/logs/[ci][hn]*/*.log")}
    assert starts.pop("broken") == starts.pop("slow") == 1
    assert sorted(starts.values()) == [1, 2]

    local = write_study(tmp_path / "local", config.replace("chain_jobs: true", "chain_jobs: false"), files)
    run_study(local, steps=["sample"], may_fail=True, cores=2)
    assert_same_draws(study / "results", local / "results")


def test_cancelling_the_run_cancels_its_jobs_and_another_scheduler_resumes_it(tmp_path):
    config = FLIPS + "models: {coin: {stan: coin.stan, sampler: {thin: 1000000}}}"
    run = start(write_study(tmp_path, config, {"coin.stan": COIN}), *SLURM)
    eventually(lambda: samplers_in(tmp_path))
    run.send_signal(signal.SIGTERM)
    assert "run again to resume" in run.communicate(timeout=60)[1]
    eventually(lambda: not queue() and not samplers_in(tmp_path), seconds=60)

    write_study(tmp_path, config.replace("thin: 1000000", "thin: 1"))
    submit = "sbatch --parsable --cpus-per-task={threads} --mem={resources.mem_mb} --time={resources.runtime}"
    generic = ["--profile", "profiles/generic", "--cluster-generic-submit-cmd", submit]
    said = command(tmp_path, "bayesmake", "run", *generic, "--seconds-between-status-checks", "1")
    assert "pass   coin on flips" in said
    assert (tmp_path / "results/logs/compile/coin.log").read_text().count("started") == 1


@pytest.fixture
def forgetful():
    """A cluster that forgets a job ten seconds after it ends."""
    settings = Path("/etc/slurm/slurm.conf")
    usual = settings.read_text()
    for text in (usual.replace("MinJobAge=3600", "MinJobAge=10"), usual):
        settings.write_text(text)
        subprocess.run(["scontrol", "reconfigure"], check=True)
        if text != usual:
            yield


def test_a_forgetful_cluster_is_refused_and_the_advice_works(forgetful, tmp_path):
    write_study(tmp_path, FLIPS + "models: {coin: {stan: coin.stan}}", {"coin.stan": COIN})
    said = command(tmp_path, "bayesmake", "run", *SLURM, ok=False)
    assert "MinJobAge=10" in said and "--profile profiles/sbatch" in said and "submitted with" not in said
    options = ["--profile", "profiles/sbatch", "--seconds-between-status-checks", "1"]
    assert "pass   coin on flips" in command(tmp_path, "bayesmake", "run", *options)


def test_a_rules_threads_and_resources_can_be_set(tmp_path):
    write_study(tmp_path, FLIPS + "models: {coin: {stan: coin.stan}}", {"coin.stan": COIN})
    run_study(tmp_path, steps=["compile", "bind"])
    options = ["--set-resources", "sample_fit:mem_mb=1234", "--set-threads", "sample_fit=1"]
    command(tmp_path, "bayesmake", "run", "sample", *SLURM, *options)
    (job,) = [line for line in queue("--states=all", "--format=%m %c %k") if line.startswith("1234M")]
    assert job.startswith("1234M 1 rule_sample_fit")


def test_200_small_fits_make_few_submissions(tmp_path):
    rows = "site,flip\n" + "".join(f"s{site},{flip}\n" for site in range(200) for flip in (1, 0, 1, site % 2))
    config = "checks: []\ndatasets: {sites: {file: sites.csv, split_by: site}}\nmodels: {coin: {stan: coin.stan}}"
    write_study(tmp_path, config, {"coin.stan": COIN, "sites.csv": rows})
    before = len(queue("--states=all"))
    command(tmp_path, "bayesmake", "run", *SLURM)
    assert len(list(tmp_path.glob("results/fits/coin/*/summary.csv"))) == 200
    assert len(queue("--states=all")) - before <= 20
