"""Makes those changes to a formula model's parameter draws that depend on how its program lays them out."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesmake.base.draws import Draws, variable_of
from bayesmake.base.errors import UserError
from bayesmake.base.wording import suggestion
from bayesmake.data.bound import Bound
from bayesmake.formula.coefficients import SAMPLED, Coefficients
from bayesmake.formula.families import FAMILIES

_SIDES = ("lower", "upper")


def for_new_rows(draws: Draws, training: Mapping[str, Any], rows: Bound, seed: int) -> Draws:
    """Adds effects for a group's unseen levels, drawn afresh from its population in each draw."""
    new = rows.values
    if "Q" not in training or new["Q"] == training["Q"]:
        return draws
    blocks = zip(training["M"], training["J"], new["J"], strict=True)
    is_seen = np.concatenate([np.arange(width * levels) < width * seen for width, seen, levels in blocks])
    z = np.empty((*draws.values.shape[:2], len(is_seen)))
    z[:, :, is_seen] = draws["z"]
    for at in np.flatnonzero(~is_seen):
        # The name is the seed, so that a new group is the same one in every block of rows.
        name = rows.labels.elements["u"][at].encode()
        z[:, :, at] = np.random.default_rng([seed, *name]).standard_normal(z.shape[:2])
    # The program declares z as its last parameter; what follows it was computed for the old levels.
    before = [at for at, column in enumerate(draws.columns[: draws.positions["z"][0]]) if variable_of(column) != "z"]
    columns = [*(draws.columns[at] for at in before), *(f"z.{at + 1}" for at in range(len(is_seen)))]
    return Draws(columns, np.concatenate([draws.values[:, :, before], z], axis=2), draws.stats)


def with_truth(draws: Draws, truth: Mapping[str, Any], bound: Bound) -> Draws:
    """Returns the draws with these coefficients, sds and auxiliary parameters, given by their names in the report."""
    data, names = bound.values, bound.labels.elements
    values = draws.values.copy()
    raw, cuts = (draws.positions.get(name, np.zeros(0, int)) for name in (SAMPLED, "cuts_centred"))
    beta = data["beta_guess"] + values[:, :, raw] @ data["beta_spread"].T
    shift = data.get("cut_shift", np.zeros(len(raw)))
    thresholds = values[:, :, cuts] + (beta @ shift)[..., None]
    scaled = _scaled_parameters(draws, bound)
    for name, value in truth.items():
        if name in names["beta"]:
            at = names["beta"].index(name)
            bounds = [data[f"beta_raw_{side}"][at] * data["beta_spread"][at, at] for side in _SIDES]
            beta[:, :, at] = _within(name, value, *bounds)
        elif name in names.get("cuts", []):
            thresholds[:, :, names["cuts"].index(name)] = _within(name, value, -np.inf, np.inf)
        elif name in scaled:
            column, unit, *bounds = scaled[name]
            values[:, :, column] = _within(name, value, *bounds) / unit
        else:
            settable = [*names["beta"], *names.get("cuts", []), *scaled]
            raise UserError(f"`recovery.truth` cannot set `{name}`. {suggestion(name, settable)}")
    if (np.diff(thresholds) <= 0).any():
        raise UserError("`recovery.truth` leaves the thresholds out of order. Give a value for each, rising.")
    values[:, :, raw], values[:, :, cuts] = Coefficients(data).raw(beta), thresholds - (beta @ shift)[..., None]
    return Draws(draws.columns, values, draws.stats)


def _scaled_parameters(draws: Draws, bound: Bound) -> dict[str, tuple[Any, ...]]:
    """Returns the column, unit and bounds of each estimate that is a plain multiple of a sampled parameter."""
    data, names, found = bound.values, bound.labels.elements, {}
    for name in dict.fromkeys(each.name for family in FAMILIES.values() for each in family.auxiliaries):
        if f"{name}_prior" in data:
            column = draws.positions[f"{name}_raw" if f"{name}_unit" in data else name]
            found[name] = (int(column), data.get(f"{name}_unit", 1), *(data[f"{name}_{side}"] for side in _SIDES))
    for variable, sampled in {"sds": "sd_raw", "gap_sds": "gap_sds"}.items():
        for at, name in enumerate(names.get(variable, [])):
            unit = data["sd_unit"][at] if variable == "sds" else 1
            found[name] = (
                draws.positions[sampled][at],
                unit,
                *(data[f"{sampled}_{side}"][at] * unit for side in _SIDES),
            )
    return found


def _within(name: str, value: Any, lower: Any, upper: Any) -> float:
    if not isinstance(value, int | float) or not math.isfinite(value) or not lower < value < upper:
        raise UserError(
            f"`recovery.truth` gives `{name}` the value {value}; write one number between {lower:g} and {upper:g}."
        )
    return float(value)
