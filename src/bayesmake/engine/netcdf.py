"""`draws.nc`: ArviZ's layout in netCDF-4, written and read with h5py, which is many times quicker than xarray."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bayesmake.base.draws import Draws, variable_of

_STATS = {
    "lp__": ("lp", float),
    "accept_stat__": ("acceptance_rate", float),
    "stepsize__": ("step_size", float),
    "treedepth__": ("tree_depth", int),
    "n_leapfrog__": ("n_steps", int),
    "divergent__": ("diverging", bool),
    "energy__": ("energy", float),
}
_SAMPLE_AXES = ("chain", "draw")


@dataclass(frozen=True)
class Dimension:
    name: str
    labels: Sequence[str] | None = None
    """Positions without labels are numbered from 1."""


@dataclass(frozen=True)
class VariableLayout:
    """How one variable is shown to ArviZ."""

    axes: list[Dimension]
    whole_numbers: bool = False


def write_netcdf(
    path: Path,
    draws: Draws,
    warmup: Draws | None,
    observed: Mapping[str, np.ndarray],
    layouts: Mapping[str, VariableLayout],
) -> None:
    with h5py.File(path, "w", track_order=True) as file:
        for prefix, part in {"": draws, "warmup_": warmup}.items():
            if part is not None:
                _write_draws(file, prefix, part, layouts)
        if observed:
            group = _NetcdfGroup(file, "observed_data")
            for name, values in observed.items():
                group.add(name, np.atleast_1d(values), layouts[name].axes or [Dimension(f"{name}_dim_0")])


def read_warmup(path: Path) -> Draws | None:
    with h5py.File(path, "r") as file:
        return read_netcdf(path, "warmup_") if "warmup_posterior" in file else None


def read_netcdf(path: Path, prefix: str = "") -> Draws:
    with h5py.File(path, "r") as file:
        posterior, sampler = file[f"{prefix}posterior"], file.get(f"{prefix}sample_stats", {})
        columns = json.loads(posterior.attrs["stan_columns"])
        stats = {own: sampler[name][()].astype(float) for own, (name, _) in _STATS.items() if name in sampler}
        draws = Draws(columns, np.empty((len(posterior["chain"]), len(posterior["draw"]), len(columns))), stats)
        start = 0
        for variable, grid in draws.positions.items():
            values = posterior[_stored_name(variable)][()]
            if variable_of(columns[start]) == variable and (grid.T.ravel() == start + np.arange(grid.size)).all():
                # Stan's usual order, which a slice fills several times faster than an index does.
                values = values.reshape(*values.shape[:2], -1, order="F") if grid.ndim != 1 else values
                draws.values[:, :, start : start + grid.size] = values
            else:
                draws.values[:, :, grid] = values
            start += grid.size
    return draws


def _stored_name(variable: str) -> str:
    return f"{variable}__" if variable in _SAMPLE_AXES else variable


def _write_draws(file: h5py.File, prefix: str, draws: Draws, layouts: Mapping[str, VariableLayout]) -> None:
    sample_axes = [Dimension(name) for name in _SAMPLE_AXES]
    posterior = _NetcdfGroup(file, f"{prefix}posterior")
    posterior.group.attrs["stan_columns"] = json.dumps(draws.columns)
    for axis, length in zip(sample_axes, draws.values.shape, strict=False):
        posterior.scale(axis, length)
    for variable, grid in draws.positions.items():
        values, layout = draws.values.take(grid, axis=2), layouts[variable]
        if layout.whole_numbers and np.isfinite(values).all():
            values = values.astype(np.int64)
        posterior.add(_stored_name(variable), values, [*sample_axes, *layout.axes])
    if draws.stats:
        sampler = _NetcdfGroup(file, f"{prefix}sample_stats")
        for own, (name, kind) in _STATS.items():
            sampler.add(name, draws.stats[own].astype(kind), sample_axes)


class _NetcdfGroup:
    """A netCDF dimension is an HDF5 dimension scale that holds its coordinates."""

    def __init__(self, file: h5py.File, name: str) -> None:
        self.group = file.create_group(name, track_order=True)
        self.group.attrs["inference_library"] = "bayesmake"
        self._scales: dict[str, Any] = {}

    def scale(self, axis: Dimension, length: int) -> Any:
        if axis.name not in self._scales:
            names = np.arange(1, length + 1) if axis.labels is None else np.array(axis.labels, h5py.string_dtype())
            self._scales[axis.name] = self.group.create_dataset(axis.name, data=names)
            self._scales[axis.name].make_scale(axis.name)
        return self._scales[axis.name]

    def add(self, name: str, values: np.ndarray, axes: list[Dimension]) -> None:
        scales = [self.scale(axis, length) for axis, length in zip(axes, values.shape, strict=True)]
        is_flag = values.dtype == bool
        variable = self.group.create_dataset(name, data=values.astype(np.int8) if is_flag else values)
        if is_flag:
            variable.attrs["dtype"] = "bool"
        for dimension, scale in zip(variable.dims, scales, strict=True):
            dimension.attach_scale(scale)
