"""Binds a Stan program's training data, and new rows under the same rules."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from bayesmake.base.paths import NO_DATASET
from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.binding.new_data import NewBinding
from bayesmake.data.binding.training import BindingPass
from bayesmake.data.bound import Bound
from bayesmake.data.dataset import Dataset
from bayesmake.data.rows import new_rows
from bayesmake.program.description import Program


class StanBinder:
    def __init__(
        self, program: Program, written: Mapping[str, Any], dataset: Dataset | None, settings: DatasetSettings | None
    ) -> None:
        dataset = Dataset(NO_DATASET) if dataset is None else dataset
        self._binding = BindingPass(program, written, dataset, settings or DatasetSettings.model_construct())

    def training(self) -> Bound:
        return self._training

    def new(self, rows: Dataset | pd.DataFrame) -> Bound:
        trained, labels = self._binding, self.training().labels
        binding = NewBinding(trained, new_rows(rows, trained.dataset, trained.settings))
        bound = binding.run()
        kept = {size: names for size, names in labels.sizes.items() if size not in binding.free}
        bound.labels = labels.model_copy(update={"sizes": bound.labels.sizes | kept})
        return bound

    @cached_property
    def _training(self) -> Bound:
        return self._binding.run()
