"""Stores datasets: Arrow for the table, NumPy for the values, JSON for the rest. Nothing is pickled."""

import json
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bayesmake.base.files import DATASET
from bayesmake.data.dataset import Dataset, History
from bayesmake.data.expression import Memory
from bayesmake.data.value import Unusable, Value

_SHARED = Path(DATASET).stem


def save_arrays(arrays: Mapping[str, np.ndarray], path: Path) -> None:
    """Saves as `np.savez` does, but under any names, and with the same bytes every time."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("names.json"), json.dumps(list(arrays)))
        for place, array in enumerate(arrays.values()):
            with archive.open(zipfile.ZipInfo(f"{place}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), allow_pickle=False)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as archive:
        return {name: archive[str(place)] for place, name in enumerate(json.loads(archive["names.json"]))}


def save_parts(parts: Iterable[Dataset], folder: Path) -> None:
    """What the parts of a split have in common is written once."""
    for place, part in enumerate(parts):
        shared = {name: value for name, value in part.values.items() if not part.is_per_row(value)}
        if place == 0:
            save_dataset(Dataset(_SHARED, None, shared, memory=part.memory), folder / _SHARED)
        own = {name: value for name, value in part.values.items() if name not in shared}
        save_dataset(replace(part, values=own, memory=Memory()), folder / "parts" / part.name)


def load_part(folder: Path, name: str) -> Dataset:
    shared, part = load_stored(folder / _SHARED), load_stored(folder / "parts" / name)
    return replace(part, values=shared.values | part.values, memory=shared.memory)


def save_dataset(dataset: Dataset, stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    arrays: dict[str, np.ndarray] = {}

    def described(value: Value | Unusable) -> dict[str, object]:
        if isinstance(value, Unusable):
            return {"reason": value.reason}
        key = str(len(arrays))
        arrays.update({key: value.data} | ({} if value.rows is None else {f"{key} rows": value.rows}))
        return {"key": key, "kind": value.kind, "levels": value.levels, "names": value.names, "behind": value.behind}

    description = {
        "name": dataset.name,
        "history": dataset.history.model_dump(exclude_defaults=True),
        "values": {name: described(value) for name, value in dataset.values.items()},
        "memory": {path: described(value) for path, value in dataset.memory.found.items()},
        "has_table": dataset.table is not None,
    }
    Path(f"{stem}.json").write_text(json.dumps(description), encoding="utf-8")
    if arrays:
        save_arrays(arrays, Path(f"{stem}.npz"))
    if dataset.table is not None:
        table = pa.Table.from_pandas(dataset.table, nthreads=1)
        with pa.ipc.new_file(f"{stem}.arrow", table.schema) as writer:
            writer.write_table(table)


def load_stored(stem: Path) -> Dataset:
    description = json.loads(Path(f"{stem}.json").read_bytes())
    arrays = load_arrays(Path(f"{stem}.npz")) if Path(f"{stem}.npz").exists() else {}

    def restored(key: str, **fields: Any) -> Value:
        return Value(arrays[key], rows=arrays.get(f"{key} rows"), **fields)

    table = None
    if description["has_table"]:
        with pa.ipc.open_file(pa.memory_map(f"{stem}.arrow")) as reader:
            table = reader.read_all().to_pandas(use_threads=False, split_blocks=True)
    values = {
        name: Unusable(**entry) if "reason" in entry else restored(**entry)
        for name, entry in description["values"].items()
    }
    memory = Memory({path: restored(**entry) for path, entry in description["memory"].items()})
    return Dataset(description["name"], table, values, History(**description["history"]), memory)
