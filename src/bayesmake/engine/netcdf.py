"""Writes and reads `draws.nc`, which has ArviZ's layout."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray

from bayesmake.base.draws import Draws, variable_of
from bayesmake.base.errors import Interrupted

_STATS: dict[str, tuple[str, Any]] = {
    "lp__": ("lp", float),
    "accept_stat__": ("acceptance_rate", float),
    "stepsize__": ("step_size", float),
    "treedepth__": ("tree_depth", int),
    "n_leapfrog__": ("n_steps", int),
    "divergent__": ("diverging", bool),
    "energy__": ("energy", float),
}


@dataclass(frozen=True)
class Dimension:
    name: str
    labels: Sequence[str] | None = None
    """Positions without labels are numbered from 1."""


@dataclass(frozen=True)
class VariableLayout:
    axes: list[Dimension]
    whole_numbers: bool = False


_SAMPLE_AXES = [Dimension("chain"), Dimension("draw")]


def write_netcdf(
    path: Path,
    draws: Draws,
    warmup: Draws | None,
    observed: Mapping[str, np.ndarray],
    layouts: Mapping[str, VariableLayout],
) -> None:
    groups = {}
    for prefix, part in {"": draws, "warmup_": warmup}.items():
        if part is None:
            continue
        groups[f"{prefix}posterior"] = _posterior(part, layouts)
        if part.stats:
            stats = {name: (part.stats[own].astype(kind), _SAMPLE_AXES) for own, (name, kind) in _STATS.items()}
            groups[f"{prefix}sample_stats"] = _group(stats)
    if observed:
        axes = {name: layouts[name].axes or [Dimension(f"{name}_dim_0")] for name in observed}
        groups["observed_data"] = _group({name: (np.atleast_1d(observed[name]), axes[name]) for name in observed})
    try:
        xarray.DataTree.from_dict(groups).to_netcdf(path, engine="netcdf4")
    except RuntimeError as error:
        # The netCDF library does not pass on the system's own error.
        raise Interrupted(f"The draws could not be written ({error}). See whether the disk is full.") from error


def read_warmup(path: Path) -> Draws | None:
    with netCDF4.Dataset(path) as file:
        return _draws_in(file, "warmup_") if "warmup_posterior" in file.groups else None


def read_netcdf(path: Path) -> Draws:
    with netCDF4.Dataset(path) as file:
        return _draws_in(file, "")


def _draws_in(file: Any, prefix: str) -> Draws:
    file.set_auto_mask(False)
    posterior, sampler = file[f"{prefix}posterior"], file.groups.get(f"{prefix}sample_stats")
    columns = json.loads(posterior.stan_columns)
    stats = {own: sampler[name][:].astype(float) for own, (name, _) in _STATS.items()} if sampler else {}
    draws = Draws(columns, np.empty((len(posterior["chain"]), len(posterior["draw"]), len(columns))), stats)
    start = 0
    for variable, grid in draws.positions.items():
        values = posterior[_stored_name(variable)][:]
        if variable_of(columns[start]) == variable and (grid.T.ravel() == start + np.arange(grid.size)).all():
            # This is Stan's usual order, which a slice fills several times faster than an index does.
            values = values.reshape(*values.shape[:2], -1, order="F") if grid.ndim != 1 else values
            draws.values[:, :, start : start + grid.size] = values
        else:
            draws.values[:, :, grid] = values
        start += grid.size
    return draws


def _stored_name(variable: str) -> str:
    return f"{variable}__" if Dimension(variable) in _SAMPLE_AXES else variable


def _posterior(draws: Draws, layouts: Mapping[str, VariableLayout]) -> xarray.Dataset:
    variables = {}
    for variable, grid in draws.positions.items():
        values, layout = draws.values.take(grid, axis=2), layouts[variable]
        if layout.whole_numbers and np.isfinite(values).all():
            values = values.astype(np.int64)
        variables[_stored_name(variable)] = values, [*_SAMPLE_AXES, *layout.axes]
    numbers = {axis.name: range(1, length + 1) for axis, length in zip(_SAMPLE_AXES, draws.values.shape, strict=False)}
    return _group(variables).assign_coords(numbers).assign_attrs(stan_columns=json.dumps(draws.columns))


def _group(variables: Mapping[str, tuple[np.ndarray, list[Dimension]]]) -> xarray.Dataset:
    coordinates: dict[str, Any] = {}
    for values, axes in variables.values():
        for axis, length in zip(axes, values.shape, strict=True):
            coordinates.setdefault(axis.name, range(1, length + 1) if axis.labels is None else list(axis.labels))
    arrays = {name: ([axis.name for axis in axes], values) for name, (values, axes) in variables.items()}
    return xarray.Dataset(arrays, coordinates, {"inference_library": "bayesmake"})
