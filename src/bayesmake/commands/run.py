"""`bayesmake run` runs Snakemake, with the shipped workflow and profiles wherever the study has none of its own."""

import gc
import re
from pathlib import Path

from bayesmake.layout import shipped


def main(options: list[str]) -> None:
    # Starting up makes many objects and little garbage, and would spend time in looking for it.
    gc.set_threshold(100_000)
    from snakemake.cli import main as snakemake

    def has(pattern: str) -> bool:
        return any(re.match(pattern, option) for option in options)

    defaults = []
    if not has(r"-s|--snakefile") and not any(Path(file).exists() for file in ("Snakefile", "workflow/Snakefile")):
        defaults.append(f"--snakefile={shipped('workflow/Snakefile')}")
    if not has(r"--workflow-profile"):
        defaults.append(f"--workflow-profile={_own_or_shipped('profiles/default')}")
    if not has(r"-c|-j|-e|--cores|--jobs|--profile|--executor"):
        defaults.append("--cores=all")
    given = [re.sub(r"(?<![^=])profiles/\w+$", lambda found: _own_or_shipped(found[0]), option) for option in options]
    snakemake([*defaults, *given])


def _own_or_shipped(profile: str) -> str:
    return str(shipped(profile)) if shipped(profile).exists() and not Path(profile).exists() else profile
