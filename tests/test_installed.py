"""The package as someone installs it, away from the checkout."""

import subprocess
import sys

import pytest
from commands import BIN
from studies import REPOSITORY


def call(*words, folder=None):
    ended = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout + ended.stderr


def wheel(folder):
    call(BIN / "uv", "build", "--wheel", "--out-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{REPOSITORY.as_uri()}"


@pytest.mark.long
@pytest.mark.parametrize("source", [wheel, git_url])
def test_init_then_run_writes_the_report(tmp_path, source):
    home = tmp_path / "with a space"
    call(BIN / "uv", "venv", "--python", sys.executable, home / "env")
    pins = ["--constraints", REPOSITORY / "requirements.txt"]
    call(BIN / "uv", "pip", "install", "--python", home / "env", *pins, source(tmp_path))
    bayesmake = home / "env/bin/bayesmake"
    call(bayesmake, "init", "my study", folder=home)
    said = call(bayesmake, "run", folder=home / "my study")
    assert "  pass   collider on simulated" in said
    assert "<h1" in (home / "my study/results/report.html").read_text(encoding="utf-8")
