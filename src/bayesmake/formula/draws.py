"""Makes those changes to a formula model's parameter draws that depend on how its program lays them out."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesmake.base.draws import Draws, variable_of
from bayesmake.base.errors import UserError
from bayesmake.base.wording import suggestion
from bayesmake.data.bound import Bound
from bayesmake.formula.coefficients import Coefficients
from bayesmake.formula.families import FAMILIES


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
    data, values, names = bound.values, draws.values.copy(), bound.labels.elements
    auxiliaries = [
        each.name for family in FAMILIES.values() for each in family.auxiliaries if f"{each.name}_prior" in data
    ]
    beta = data["beta_guess"] + draws["beta_raw"] @ data["beta_spread"].T
    for name, value in truth.items():
        if name in names["beta"]:
            at = names["beta"].index(name)
            bounds = [data[f"beta_raw_{side}"][at] * data["beta_spread"][at, at] for side in ("lower", "upper")]
            beta[:, :, at] = _within(name, value, *bounds)
        elif name in names.get("sds", []):
            at = names["sds"].index(name)
            bounds = [data[f"sd_raw_{side}"][at] * data["sd_unit"][at] for side in ("lower", "upper")]
            values[:, :, draws.positions["sd_raw"][at]] = _within(name, value, *bounds) / data["sd_unit"][at]
        elif name in auxiliaries:
            values[:, :, draws.positions[name]] = _within(name, value, data[f"{name}_lower"], data[f"{name}_upper"])
        else:
            settable = dict.fromkeys([*names["beta"], *auxiliaries, *names.get("sds", [])])
            raise UserError(f"`recovery.truth` cannot set `{name}`. {suggestion(name, settable)}")
    values[:, :, draws.positions["beta_raw"]] = Coefficients(data).raw(beta)
    return Draws(draws.columns, values, draws.stats)


def _within(name: str, value: Any, lower: Any, upper: Any) -> float:
    if not isinstance(value, int | float) or not math.isfinite(value) or not lower < value < upper:
        raise UserError(
            f"`recovery.truth` gives `{name}` the value {value}; write one number between {lower:g} and {upper:g}."
        )
    return float(value)
