"""Reads a study's results in Python, for your own notebooks and scripts."""

import json
import os
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmake.base import files
from bayesmake.base.errors import UserError
from bayesmake.base.paths import DEFAULT_CONFIG, Results
from bayesmake.base.wording import suggestion
from bayesmake.checks import compare, diagnose, effects, hypotheses, loo, predict
from bayesmake.config.load import load_config
from bayesmake.config.study import Study
from bayesmake.page.steps import CONFIG_VARIABLE, FOLDER_VARIABLE
from bayesmake.pipeline.plan import make_plan
from bayesmake.pipeline.records import load_record, status_of
from bayesmake.pipeline.tasks import task_id
from bayesmake.report.canvas import file_stem
from bayesmake.report.tables import read_frame
from bayesmake.steps.core import BIND, SAMPLE
from bayesmake.steps.declaration import Step

if TYPE_CHECKING:
    from xarray import DataArray, Dataset, DataTree


@dataclass(frozen=True)
class Fit:
    """A fit is one model fitted to one dataset."""

    model: str
    dataset: str
    folder: Path
    _study: "StudyResults"

    def __repr__(self) -> str:
        return f"<Fit of {self.model} to {self.dataset}>"

    @cached_property
    def draws(self) -> "DataTree":
        """Returns the draws for ArviZ, in the groups `posterior`, `sample_stats` and `observed_data`."""
        import xarray

        return xarray.load_datatree(self._file(SAMPLE, files.DRAWS))

    @property
    def summary(self) -> pd.DataFrame:
        """Returns `summary.csv`, indexed by variable."""
        return read_frame(self._file(diagnose.CHECK, diagnose.SUMMARY), text=["variable"]).set_index("variable")

    @property
    def diagnostics(self) -> dict[str, Any]:
        return json.loads(self._file(diagnose.CHECK, diagnose.DIAGNOSTICS).read_bytes())

    @property
    def verdict(self) -> str:
        """Returns `pass`, `warn` or `fail`."""
        return self.diagnostics["verdict"]

    @property
    def data(self) -> dict[str, np.ndarray]:
        """Returns the data as Stan received them, under the program's names."""
        return {name: np.array(value) for name, value in json.loads(self._file(BIND, files.DATA).read_bytes()).items()}

    @property
    def loo(self) -> dict[str, Any]:
        """Returns `loo.json`, which has each outcome's `elpd`, `se` and the rest."""
        return json.loads(self._file(loo.CHECK, loo.TOTALS).read_bytes())

    def predictions(self, dataset: str) -> pd.DataFrame:
        """Returns the predictions for one of the datasets under the model's `predict`."""
        return read_frame(self._file(predict.CHECK, predict.TABLE.format(dataset)), text=["outcome"])

    def prediction_draws(self, dataset: str) -> "Dataset":
        """Returns `replicate`, and `expected` or `probability`, with a `prediction` for each line of `predictions`."""
        import xarray

        return xarray.load_dataset(self._file(predict.CHECK, predict.DRAWS.format(dataset)))

    @property
    def effects(self) -> pd.DataFrame:
        """Returns `effects.csv`, indexed by the label that a hypothesis knows each line by."""
        text = ["name", "outcome", "predictor", "from", "to", "by", "category", "scale", "label"]
        return read_frame(self._file(effects.CHECK, effects.TABLE), text=text).set_index("label")

    @property
    def effect_draws(self) -> "DataArray":
        """Returns chain × draw × effect, under the labels of `effects`."""
        import xarray

        return xarray.load_dataarray(self._file(effects.CHECK, effects.DRAWS))

    @property
    def hypotheses(self) -> pd.DataFrame:
        """Returns `hypotheses.csv`, indexed by name."""
        return read_frame(self._file(hypotheses.CHECK, hypotheses.TABLE), text=["name", "expression"]).set_index("name")

    def _file(self, step: Step, name: str) -> Path:
        return self._study._current(task_id(step, self.model, self.dataset), self.folder / name)


class StudyResults:
    """Iterates over the study's fits, in the config's order."""

    def __init__(self, config: Path, folder: Path, allow_stale: bool) -> None:
        with chdir(folder):
            self._plan = make_plan(load_config([config]))
            self._refused = set() if allow_stale else self._plan.outdated()
        self.config: Study = self._plan.study
        self.folder = folder / self.config.results
        results = Results(self.folder)
        self.fits = [Fit(f.model, f.dataset, results.fit(f.model, f.dataset), self) for f in self._plan.fits]

    def __repr__(self) -> str:
        return f"<Results of {self.config.title!r}: {len(self.fits)} fit{'s' * (len(self.fits) > 1)}>"

    def __iter__(self) -> Iterator[Fit]:
        return iter(self.fits)

    def fit(self, model: str, dataset: str | None = None) -> Fit:
        """The dataset may be left out if the model has just one."""
        fits = {fit.dataset: fit for fit in self.fits if fit.model == model}
        if not fits:
            raise UserError(f"There is no model `{model}`. {suggestion(model, self.config.models)}")
        if dataset is None and len(fits) > 1:
            raise UserError(f"`{model}` has {len(fits)} fits. Name one: `fit({model!r}, {next(iter(fits))!r})`.")
        if dataset is not None and dataset not in fits:
            raise UserError(f"`{model}` is not fitted to `{dataset}`. {suggestion(dataset, fits)}")
        return fits[dataset or next(iter(fits))]

    def comparison(self, dataset: str, outcome: str) -> pd.DataFrame:
        """Ranks the models of one outcome, best first."""
        file = Results(self.folder).comparison(dataset) / f"{file_stem(outcome, set())}.csv"
        return read_frame(self._current(task_id(compare.CHECK, dataset=dataset), file), text=["model", "unit", "note"])

    def _current(self, task: str, file: Path) -> Path:
        name = file.relative_to(self.folder)
        if task not in self._plan.tasks:
            raise UserError(f"The config does not ask for {name}.")
        status = status_of(load_record(Results(self.folder).record(task)))
        if status.state == "missing":
            raise UserError(f"{name} has not been made yet. Run `bayesmake run`.")
        if status.state != "done":
            raise UserError(f"There is no {name}: {status.message}")
        if task in self._refused:
            raise UserError(
                f"{name} is out of date. Run `bayesmake run`, or read it anyway with `load_study(allow_stale=True)`."
            )
        if not file.exists():
            raise UserError(f"There is no {name}. {suggestion(file.name, (p.name for p in file.parent.glob('*')))}")
        return file


def load_study(path: str | Path | None = None, *, allow_stale: bool = False) -> StudyResults:
    """Returns the results of a study, given its folder or its config file.

    Without a path it is the study that is running this notebook, or else the one in or above the current folder.
    Reading a result that is out of date is an error, unless `allow_stale`.
    """
    running = os.environ.get(CONFIG_VARIABLE)
    if running and Path(path or running).absolute() == Path(running):
        # The run that started this notebook has just brought the results up to date.
        return StudyResults(Path(running), Path(os.environ[FOLDER_VARIABLE]), allow_stale=True)
    place = Path(path or ".").absolute()
    if not place.exists():
        raise UserError(f"There is no {path}. Give a study's folder or its config file.")
    # A config's paths count from the study folder, which is not always the one that holds it.
    around = [place, *place.parents] if path is None or place.is_file() else [place]
    folder = next((each for each in around if (each / DEFAULT_CONFIG).is_file()), None)
    if place.is_file():
        return StudyResults(place, folder or Path.cwd(), allow_stale)
    if folder is None:
        raise UserError(f"There is no {DEFAULT_CONFIG} in {place}. Give `load_study` the study's folder.")
    return StudyResults(folder / DEFAULT_CONFIG, folder, allow_stale)
