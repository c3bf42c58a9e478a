"""Chooses how to ask SLURM about jobs, since the wrong way waits for ever."""

import re
import subprocess

from bayesmake.base.errors import UserError

_LONGEST_POLL_SECONDS = 200
"""Snakemake's SLURM plugin waits up to 180 s between its questions, and a question takes a while too."""


def status_command(wanted: str) -> str:
    """`squeue` forgets a job `MinJobAge` after it ends, and `sacct` knows of none without accounting."""
    shown = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True).stdout
    settings = dict(re.findall(r"^(\w+)\s*= (\S+)", shown, re.MULTILINE))
    if not (age := settings.get("MinJobAge", "")).isdigit():
        return wanted
    has_accounting = "slurmdbd" in settings.get("AccountingStorageType", "")
    # An age of 0 means never, but the plugin takes it for too short, and turns to `sacct`.
    working = ["squeue"] * (int(age) >= _LONGEST_POLL_SECONDS) + ["sacct"] * has_accounting
    if not working:
        raise UserError(
            f"This cluster has no job accounting and `MinJobAge={age}`, so Snakemake's SLURM plugin could miss the end "
            "of a job and wait for ever. Nothing was submitted. Use `--profile profiles/sbatch`, which asks more often."
        )
    return wanted if wanted in working else working[0]
