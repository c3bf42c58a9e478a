"""Runs the real commands, as a user would."""

import os
import subprocess
import sys
import time
from pathlib import Path

import netCDF4
import numpy as np
import psutil

BIN = Path(sys.executable).parent


def command(folder, program, *words, ok=True, **environment):
    ended = subprocess.run(
        [BIN / program, *words], cwd=folder, env=os.environ | environment, capture_output=True, text=True, timeout=900
    )
    said = ended.stdout + ended.stderr
    assert (ended.returncode == 0) == ok, said
    assert "Traceback" not in said, said
    return said


def posterior_draws(results):
    """Every variable of every fit, by path."""
    draws = {}
    for file in sorted(results.glob("fits/*/*/draws.nc")):
        with netCDF4.Dataset(file) as stored:
            stored.set_auto_mask(False)
            variables = stored["posterior"].variables
            draws |= {f"{file.parent.relative_to(results)}/{name}": values[:] for name, values in variables.items()}
    return draws


def assert_same_draws(results, other):
    ours, theirs = posterior_draws(results), posterior_draws(other)
    assert ours and ours.keys() == theirs.keys()
    for name, values in ours.items():
        np.testing.assert_array_equal(values, theirs[name], err_msg=name)


def processes_in(folder):
    """Found by their working folder, since an orphan has no parent to be found by."""
    found = psutil.process_iter(["cwd", "status", "cmdline"])
    return [process for process in found if process.info["cwd"] == str(folder) and process.info["status"] != "zombie"]


def samplers_in(folder):
    return [process for process in processes_in(folder) if "method=sample" in (process.info["cmdline"] or [])]


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result
