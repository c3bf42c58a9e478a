"""Real runs, stopped in the ways that real runs are."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest
from commands import BIN, assert_same_draws, command, eventually, processes_in, samplers_in
from studies import PROGRAMS, run_study, write_study

CONFIG = """
checks: [loo]
datasets: {a: {values: {flip: [1, 0, 1]}}, b: {values: {flip: [0, 0, 1]}}, c: {values: {flip: [1, 1, 1, 0]}}}
models: {coin: {stan: coin.stan, datasets: [a, b, c]}}
"""
ENDLESS = CONFIG + "sampler: {chains: 2, draws: 1000, thin: 1000000}"
FILES = {"coin.stan": PROGRAMS / "coin.stan"}


def start(folder):
    return subprocess.Popen([BIN / "bayesmake", "run"], cwd=folder, stderr=subprocess.PIPE, text=True, process_group=0)


def public_files(folder):
    files = (folder / "results").glob("fits/**/*")
    return {file.relative_to(folder): file.read_bytes() for file in files if file.is_file()}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("undisturbed"), CONFIG, FILES)
    command(folder, "bayesmake", "run")
    return folder


@pytest.mark.long
def test_runs_killed_at_random_moments_resume_to_the_same_results(undisturbed, tmp_path):
    write_study(tmp_path, CONFIG, FILES)
    moments, records = random.Random(4), tmp_path / "results/.state/records"
    # Moments are counted in finished tasks, so that they fall inside the run on a machine of any speed.
    for finished in sorted(moments.sample(range(1, 22), 5)):
        run = start(tmp_path)
        eventually(lambda: run.poll() is not None or len(list(records.glob("*.json"))) >= finished)  # noqa: B023
        time.sleep(moments.random() * 0.03)
        with suppress(ProcessLookupError):
            moments.choice([os.kill, os.killpg])(run.pid, signal.SIGKILL)
        run.communicate()
        eventually(lambda: not processes_in(tmp_path), seconds=20)
    command(tmp_path, "bayesmake", "run")
    assert public_files(tmp_path) == public_files(undisturbed)


@pytest.mark.parametrize(
    ("number", "times"), [(signal.SIGINT, 1), (signal.SIGINT, 30), (signal.SIGTERM, 2), (signal.SIGKILL, 1)]
)
def test_a_signal_leaves_no_sampler_running_and_the_last_results_whole(undisturbed, tmp_path, number, times):
    study = write_study(shutil.copytree(undisturbed, tmp_path / "study"), ENDLESS)
    run = start(study)
    try:
        eventually(lambda: samplers_in(study))
        if (number, times) == (signal.SIGINT, 1):
            assert "Another run" in command(study, "bayesmake", "run", ok=False)
    finally:
        for _ in range(times):
            run.send_signal(number)
            time.sleep(0.02)
    said = run.communicate(timeout=60)[1]
    eventually(lambda: not processes_in(study), seconds=20)
    assert run.returncode != 0
    assert "Traceback" not in said
    assert not [id for id in run_study(write_study(study, CONFIG)) if id.startswith("sample")]
    assert_same_draws(study / "results", undisturbed / "results")


def test_a_chain_that_dies_fails_its_fit_alone(tmp_path):
    config = CONFIG.replace(
        "[a, b, c]}", "[a]}, slow: {stan: coin.stan, datasets: [a], sampler: {chains: 1, thin: 999999}}"
    )
    run = start(write_study(tmp_path, config, FILES))
    try:
        eventually(lambda: [each for each in samplers_in(tmp_path) if "thin=999999" in each.info["cmdline"]])[0].kill()
        said = run.communicate(timeout=120)[1]
    finally:
        run.kill()
    assert run.returncode != 0
    assert "pass   coin on a" in said
    assert "error  slow on a" in said
    assert "Killed" in (tmp_path / "results/report.html").read_text()


@pytest.mark.long
def test_a_full_disk_gives_a_plain_message_and_the_run_resumes(undisturbed, tmp_path):
    write_study(tmp_path, CONFIG, FILES)
    (tmp_path / "results").mkdir()
    script = f"""
        mount -t tmpfs -o size=400k tmpfs results || exit 77
        "{BIN}/bayesmake" run 2>full.txt && exit 1
        mount -o remount,size=100m results && "{BIN}/bayesmake" run && cp -r results kept
    """
    ended = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script], cwd=tmp_path, capture_output=True
    )
    if not (tmp_path / "full.txt").exists():
        pytest.skip("needs a mount namespace")
    said = (tmp_path / "full.txt").read_text()
    assert ended.returncode == 0, ended.stderr
    assert "disk is full" in said
    assert "Traceback" not in said
    assert_same_draws(tmp_path / "kept", undisturbed / "results")
