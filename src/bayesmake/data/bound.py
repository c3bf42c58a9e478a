"""Holds values as Stan gets them, and the way back from each element to the user's rows and labels."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesmake.base import files
from bayesmake.base.draws import stan_json
from bayesmake.base.errors import UserError
from bayesmake.base.wording import suggestion
from bayesmake.data.account import Account, Coding
from bayesmake.data.dataset import Dataset
from bayesmake.data.labels import Labels
from bayesmake.data.storage import load_arrays, load_stored, save_arrays, save_dataset
from bayesmake.data.value import Integers, Value, alphabetical, to_series

PADDING = -1

_BLOCK = 20_000
_PLAIN_FIELDS = ("sizes", "sources", "roots", "absent")


@dataclass
class Bound:
    """An element's `index` is its 0-based, row-major position in a variable; -1 stands for one that is unknown."""

    values: dict[str, np.ndarray]
    labels: Labels = field(default_factory=Labels)
    dataset: Dataset | None = None
    """It is cut to the rows that are used."""
    account: Account = field(default_factory=Account)
    sizes: dict[str, list[str]] = field(default_factory=dict)
    """It holds the declared size of each variable's axes."""
    layouts: dict[str, Integers] = field(default_factory=dict)
    """For a variable from the table, it holds each element's row or `PADDING`; it broadcasts to the value."""
    sources: dict[str, list[str]] = field(default_factory=dict)
    """It holds the dataset's columns and values that each variable is made of."""
    roots: dict[str, list[str]] = field(default_factory=dict)
    """It holds the file's own columns behind those."""
    absent: list[str] = field(default_factory=list)
    """It holds the outcomes that new rows lack, wholly or in part, and that hold stand-ins."""
    repadded: dict[str, np.ndarray] = field(default_factory=dict)
    """It holds the padded variables with other padding, which must make no difference to the program."""
    regrouped: dict[str, np.ndarray] = field(default_factory=dict)
    """For new rows, it holds the variables in which they give a fitted group another value than it had."""
    passes: Integers | None = None
    """If new rows give one group several values, it numbers each row. Rows of one number agree; 0 is bound."""

    @property
    def table(self) -> pd.DataFrame | None:
        return None if self.dataset is None else self.dataset.table

    @property
    def own_table(self) -> pd.DataFrame | None:
        """Gives the table with the file's own values where `columns` replaced some, as `Binder.new` takes it."""
        return None if self.dataset is None else self.dataset.as_read().table

    @property
    def codings(self) -> dict[str, Coding]:
        return {coding.variable: coding for coding in self.account.codings}

    def levels(self, variable: str) -> list[str] | None:
        """Gives the levels in the order of their codes."""
        return coding.levels if (coding := self.codings.get(variable)) else None

    def rows(self, variable: str, index: ArrayLike) -> Integers:
        """Gives row numbers in the user's file, with -1 for padding and for a variable that is not from a table."""
        index = np.asarray(index, np.int64)
        if variable not in self.layouts or not self.values[variable].size:
            return np.full(index.shape, PADDING)
        layout = np.broadcast_to(self.layouts[variable], self.values[variable].shape)
        return np.where(index < 0, PADDING, layout.flat[index])

    def is_padding(self, variable: str, index: ArrayLike) -> np.ndarray:
        return (self.rows(variable, index) == PADDING) & (np.asarray(index) >= 0) & (variable in self.layouts)

    def places(self, variable: str, index: ArrayLike) -> list[str]:
        """Names elements as `row 17`, or as `choice[3, 12]` where a row would not say which is meant."""
        name, shape = self.labels.outcomes.get(variable, variable), self.values[variable].shape
        is_one_a_row = variable in self.layouts and self.layouts[variable].shape == shape
        places = []
        for flat, row in zip(np.ravel(index).tolist(), self.rows(variable, index).ravel().tolist(), strict=True):
            if row != PADDING and is_one_a_row:
                places.append(f"row {row}")
            elif flat < 0 or not shape:
                places.append(name)
            else:
                positions = enumerate(np.unravel_index(flat, shape))
                along = [(self._names(variable, axis), int(position)) for axis, position in positions]
                element = f"{name}[{', '.join(names[at] if names else str(at + 1) for names, at in along)}]"
                places.append(element if row == PADDING else f"{element} (row {row})")
        return places

    def along(self, by: str | int, variable: str, index: ArrayLike) -> pd.Series:
        """Gives each element the value of a column or a data variable, or its place along a dimension."""
        index, by = np.asarray(index, np.int64), str(by)
        by = by if self.dataset is None or by in self.values else self.dataset.spelling(by)
        shape, sizes = self.values[variable].shape, self.sizes.get(variable, [])
        positions = np.unravel_index(np.maximum(index, 0), shape) if shape else ()
        columns = [] if self.table is None or variable not in self.layouts else list(self.table.columns)
        axis = sizes.index(by) if by in sizes else int(by) - 1 if by.isdecimal() and 0 < int(by) <= len(shape) else None
        if self.table is not None and by in columns and (axis is None or by not in self.values):
            found = self.table[by].reindex(self.rows(variable, index))
            if found.dtype == "str":
                found = found.astype(pd.CategoricalDtype(alphabetical(found.dropna().unique())))
        elif axis is not None:
            names = self._names(variable, axis)
            found = pd.Series(pd.Categorical.from_codes(positions[axis], names) if names else positions[axis] + 1)
        elif (axes := self._shared_axes(by, variable)) is not None:
            found = self._labelled(by, tuple(positions[axis] for axis in axes))
        else:
            names = [*self.values, *(() if self.dataset is None else self.dataset.values)]
            others = [name for name in names if self._shared_axes(name, variable) is not None]
            known = dict.fromkeys([*columns, *others, *(size for size in sizes if size.isidentifier())])
            raise UserError(f"`by: {by}` is neither a column nor a dimension of `{variable}`. {suggestion(by, known)}")
        return found.reset_index(drop=True).mask(index < 0).rename(by)

    def save(self, folder: Path) -> None:
        (folder / files.ACCOUNT).parent.mkdir(parents=True, exist_ok=True)
        (folder / files.ACCOUNT).write_text(self.account.model_dump_json(), encoding="utf-8")
        _write_json(self.values, folder / files.DATA)
        (folder / files.LABELS).write_text(self.labels.model_dump_json(), encoding="utf-8")
        if self.repadded:
            _write_json(self.values | self.repadded, folder / files.PADDING)
        (stored := folder / "bound").mkdir(exist_ok=True)
        tuples = {name: value.tolist() for name, value in self.values.items() if value.dtype == object}
        fields = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        (stored / "fields.json").write_text(json.dumps(fields | {"tuples": tuples}), encoding="utf-8")
        save_arrays({name: value for name, value in self.values.items() if name not in tuples}, stored / "values.npz")
        save_arrays(self.layouts, stored / "layouts.npz")
        if self.dataset is not None:
            save_dataset(self.dataset, stored / "dataset")

    @classmethod
    def load(cls, folder: Path) -> "Bound":
        stored = folder / "bound"
        fields: dict[str, Any] = json.loads((stored / "fields.json").read_bytes())
        tuples = {name: np.array(value, object) for name, value in fields.pop("tuples").items()}
        return cls(
            load_arrays(stored / "values.npz") | tuples,
            Labels.load(folder / files.LABELS),
            load_stored(stored / "dataset") if (stored / "dataset.json").exists() else None,
            Account.load(folder / files.ACCOUNT),
            layouts=load_arrays(stored / "layouts.npz"),
            **fields,
        )

    def _names(self, variable: str, axis: int) -> list[str] | None:
        sizes = self.sizes.get(variable, [])
        names = self.labels.sizes.get(sizes[axis]) if axis < len(sizes) else None
        return names if names and len(names) == self.values[variable].shape[axis] else None

    def _shared_axes(self, by: str, variable: str) -> list[int] | None:
        """Finds the axes of the variable that another runs along, by their declared sizes or else its first ones."""
        shape, sizes, own = self.values[variable].shape, self.sizes.get(variable, []), self.sizes.get(by, [])
        if own and own != sizes[: len(own)]:
            return [sizes.index(size) for size in own] if set(own) <= set(sizes) else None
        stored = None if self.dataset is None else self.dataset.values.get(by)
        other = self.values[by].shape if by in self.values else stored.data.shape if isinstance(stored, Value) else ()
        return list(range(len(other))) if other and other == shape[: len(other)] else None

    def _labelled(self, by: str, positions: tuple[np.ndarray, ...]) -> pd.Series:
        if by not in self.values:
            assert self.dataset is not None
            return to_series(replace(self.dataset[by], data=self.dataset[by].data[positions]))
        found = pd.Series(self.values[by][positions])
        if coding := self.codings.get(by):
            return pd.Series(pd.Categorical.from_codes(pd.Index(coding.codes).get_indexer(found), coding.levels))
        return found


def _write_json(values: dict[str, np.ndarray], path: Path) -> None:
    """Writes in blocks, as the Python numbers of a whole variable would take four times its memory."""
    with path.open("wb") as file:
        file.write(b"{")
        for place, (name, value) in enumerate(values.items()):
            file.write(b"," * bool(place))
            if value.size <= _BLOCK:
                file.write(stan_json({name: value})[1:-1])
                continue
            opening, step = stan_json({name: []})[1:-2], max(_BLOCK * len(value) // value.size, 1)
            for start in range(0, len(value), step):
                file.write(b"," if start else opening)
                file.write(stan_json({name: value[start : start + step]})[1 + len(opening) : -2])
            file.write(b"]")
        file.write(b"}")


class Binder(Protocol):
    def training(self) -> Bound: ...

    def new(self, rows: Dataset | pd.DataFrame) -> Bound:
        """Binds new rows, with the file's own columns, under the training data's `columns`, codings and summaries."""
