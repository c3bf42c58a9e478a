import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bayesmake.base import cores
from bayesmake.base.draws import Draws
from bayesmake.base.errors import UserError
from bayesmake.base.paths import user_cache
from bayesmake.engine.cmdstan import Instance
from bayesmake.toolchain import bundles
from bayesmake.toolchain.build import executable

PROGRAM = """
functions { real sq(real z) { return z * z; } }
parameters { real<lower=0> x; }
model { x ~ gamma(3, 2); }
generated quantities { real twice = 2 * x; real square = sq(normal_rng(0, 1)); if (x > 5) reject("too large"); }
"""
POINTS = Draws(["x"], np.array([[[0.5], [2.0], [7.0]]]))


@pytest.fixture
def no_executables(tmp_path, monkeypatch):
    cache = tmp_path / "a cache"
    cache.mkdir()
    for name in ("toolchain", "headers"):
        (cache / name).symlink_to(user_cache() / name)
    monkeypatch.setenv("BAYESMAKE_CACHE", str(cache))
    return cache / "models"


def assert_is_the_gamma_model(built, folder):
    (folder / "data.json").write_text("{}")
    instance, x = Instance(built, folder / "data.json", 1, folder), POINTS.pooled[:, 0]
    for jacobian in (False, True):
        density, gradient = instance.log_density(POINTS, jacobian)
        np.testing.assert_allclose(density, (2 + jacobian) * np.log(x) - 2 * x)
        np.testing.assert_allclose(gradient[:, 0], 2 + jacobian - 2 * x)
    generated = instance.generate(POINTS)
    np.testing.assert_allclose(generated.draws["twice"], [[1, 4, np.nan]])
    assert "too large" in generated.complaints[0]
    # stanc's optimiser would draw twice, and multiply the two.
    assert instance.generate(Draws(["x"], np.ones((1, 50, 1)))).draws["square"].min() >= 0


def test_builds_at_once_give_one_executable_which_is_then_reused(no_executables, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        (built,) = set(pool.map(executable, [PROGRAM] * 3))
    made = built.stat().st_mtime_ns
    assert list(no_executables.iterdir()) == [built]
    assert executable(PROGRAM).stat().st_mtime_ns == made
    assert_is_the_gamma_model(built, tmp_path)


@pytest.mark.long
def test_the_users_own_cmdstan_builds_the_program_as_written(no_executables, tmp_path, monkeypatch):
    compiler = next((bundles.FULL.prefix / "bin").glob("*-gnu-c++"))
    monkeypatch.setenv("CMDSTAN", str(bundles.FULL.cmdstan))
    monkeypatch.setenv("CXX", str(compiler))
    monkeypatch.setenv("STANCFLAGS", "--O1")
    # gcc's optimiser would take most of this test's time.
    monkeypatch.setenv("O", "0")
    monkeypatch.setenv("PATH", f"{compiler.parent}{os.pathsep}{os.environ['PATH']}")
    built = executable(PROGRAM)
    assert b"clang version" not in built.read_bytes()
    assert "stan_version_minor = 39" in subprocess.check_output([built, "info"], text=True)
    assert_is_the_gamma_model(built, tmp_path)


@pytest.mark.parametrize(("makefile", "words"), [("", "not a CmdStan folder"), ("CMDSTAN_VERSION := 2.31.0", "2.37")])
def test_an_unusable_cmdstan_is_named(tmp_path, monkeypatch, makefile, words):
    (tmp_path / "makefile").write_text(makefile)
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(UserError, match=words):
        bundles.cmdstan_version()


def test_nested_parallel_work_never_uses_more_cores_than_there_are(tmp_path):
    busy, most, lock = set(), [], threading.Lock()

    def work(item):
        with lock:
            busy.add(item)
            most.append(len(busy))
        time.sleep(0.02)
        with lock:
            busy.remove(item)
        return item

    with cores.one_of(cores.Cores(tmp_path, 3)):
        done = cores.in_parallel(lambda tens: cores.in_parallel(work, range(tens, tens + 5)), [0, 10, 20, 30])
    assert done == [list(range(tens, tens + 5)) for tens in (0, 10, 20, 30)]
    assert 1 < max(most) <= 3
