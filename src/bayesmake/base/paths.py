"""Builds the paths in the results folder and the user cache."""

import os
from pathlib import Path

import platformdirs

from bayesmake.base.files import REPORT_PAGE

FORMAT_VERSION = 1
NO_DATASET = "none"
DEFAULT_CONFIG = Path("config/config.yaml")


class Results:
    """Knows the layout of one study's output folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.report = root / REPORT_PAGE
        self.resolved_config = root / "config.resolved.yaml"
        self.changed = root / "changed"
        """This folder has the result files that were edited or damaged, and then had to make way."""
        self.state = root / ".state"
        """This folder has the run's own bookkeeping: its lock, its records and half-written outputs."""
        self.store = self.state / "store"
        """This folder has every result by its key, so that an earlier one comes back if the study asks for it again."""
        self.batched = self.state / "batched"
        """This file exists if the last run let fits share jobs."""

    def dataset(self, dataset: str) -> Path:
        return self.root / "datasets" / dataset

    def model(self, model: str) -> Path:
        return self.root / "models" / model

    def fit(self, model: str, dataset: str) -> Path:
        return self.root / "fits" / model / dataset

    def comparison(self, dataset: str) -> Path:
        return self.root / "comparisons" / dataset

    def notebook(self, name: str) -> Path:
        return self.root / "notebooks" / name

    def log(self, step: str, name: str) -> Path:
        return self.root / "logs" / step / f"{name}.log"

    def benchmark(self, step: str, name: str) -> Path:
        return self.root / "benchmarks" / step / f"{name}.tsv"

    def record(self, task: str) -> Path:
        return self.state / "records" / f"{task}.json"


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def user_cache() -> Path:
    """Returns the folder that holds the toolchain, the precompiled header and, in `models/`, the executables."""
    chosen = os.environ.get("BAYESMAKE_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("bayesmake")


def writable_cache() -> Path:
    """Returns the user cache, or a folder in the study if it is read-only, as a home on a compute node may be."""
    nearest = next(folder for folder in [user_cache(), *user_cache().parents] if folder.exists())
    return user_cache() if os.access(nearest, os.W_OK) else Path(".snakemake/bayesmake-cache").absolute()
