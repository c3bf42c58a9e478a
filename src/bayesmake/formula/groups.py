"""Lays out grouping terms, such as `(1 + x | group)`, for stan/formula/groups.stan."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.data.identifiers import check_labels
from bayesmake.data.value import BadValue, Floats, Integers, as_factor
from bayesmake.formula.design import design
from bayesmake.formula.identification import full_rank_root
from bayesmake.formula.notation import as_data
from bayesmake.formula.parts import Part
from bayesmake.formula.priors import FormulaPriors, three_digits
from bayesmake.formula.terms import Grouping, Term
from bayesmake.formula.variables import Variables, errors_in, label, tree

Level = tuple[str, ...]
"""A level has a label for each variable of `a:b`."""

# Starting values of a raw sd reach e², which must not overflow a log link.
_UNITS_IN_A_DEFAULT_SD = 10


@dataclass(frozen=True)
class EffectBlock:
    """A block has effects that are correlated with each other: a whole `|` term, or one column of a `||` term."""

    part: Part
    grouping: Grouping
    group: str
    columns: list[int]
    effects: list[str]
    """Their names have the part's prefix."""
    levels: list[Level]
    unit_size: Floats
    """An effect of this size would move the linear predictor by about 1."""


class VaryingEffects:
    def __init__(self, parts: list[Part], variables: Variables) -> None:
        self._parts = parts
        self.blocks = [
            block for part in parts for each in part.predictors.groupings for block in _blocks(part, each, variables)
        ]
        varied = Counter((effect, block.group) for block in self.blocks for effect in block.effects)
        for (effect, group), count in varied.items():
            if count > 1:
                raise UserError(
                    f"The formula lets `{effect}` vary by `{group}` twice. A grouping term has an intercept unless "
                    f"it starts with 0, as in `(0 + x | {group})`."
                )

    def names(self) -> dict[str, list[str]]:
        return {
            "sds": [f"sd({effect} | {block.group})" for block in self.blocks for effect in block.effects],
            "cors": [
                f"cor({block.effects[b]}, {block.effects[a]} | {block.group})"
                for block in self.blocks
                for a, b in _pairs(block)
            ],
            "u": self.effect_names(),
        }

    def effect_names(self, variables: Variables | None = None) -> list[str]:
        """Names each effect at each level, with those that only these other rows have."""
        return [
            f"{effect} | {block.group}[{':'.join(level)}]"
            for block in self.blocks
            for level in dict.fromkeys(block.levels + (_levels(block.grouping.by, variables)[0] if variables else []))
            for effect in block.effects
        ]

    def prior_values(self, priors: FormulaPriors) -> dict[str, np.ndarray]:
        chosen, shapes, widths = [], [], []
        for block in self.blocks:
            keys, sharing = block.part.keys, sum(len(each.effects) for each in self.blocks if each.part is block.part)
            for effect, unit_size in zip(block.effects, block.unit_size, strict=True):
                widths.append(block.part.scale.each_of(sharing) * unit_size)
                plain = f"sd({effect.removeprefix(keys.prefix)} | {block.group})"
                names = [f"sd({effect} | {block.group})", *keys.of(plain, f"sd({block.group})", "sd")]
                chosen.append(priors.positive(names, f"normal(0, {three_digits(widths[-1])})"))
            if len(block.effects) > 1:
                # Under an LKJ prior the partial correlations are independent betas.
                eta = priors.correlations(keys.of(f"cor({block.group})", "cor"))
                shapes += [eta + (len(block.effects) - 2 - b) / 2 for _, b in _pairs(block)]
        unit = np.array(widths) / _UNITS_IN_A_DEFAULT_SD
        return {"sd_unit": unit, **as_data("sd", chosen, unit, "sd_raw"), "partial_shape": np.array(shapes, float)}

    def row_values(self, variables: Variables) -> dict[str, np.ndarray]:
        """Levels that the training rows did not have are put after those that they had."""
        columns, positions, level_counts, before = [], [], [], 0
        for block in self.blocks:
            found, codes = _levels(block.grouping.by, variables)
            number = {level: at for at, level in enumerate(dict.fromkeys([*block.levels, *found]))}
            codes = np.array([number[level] for level in found])[codes]
            width = len(block.effects)
            columns += list(design(block.grouping.effects, variables).matrix.T[block.columns])
            positions += [before + codes * width + effect + 1 for effect in range(width)]
            level_counts.append(len(number))
            before += len(number) * width
        values = {
            "G": len(self.blocks),
            "R": len(columns),
            "C": sum(len(_pairs(each)) for each in self.blocks),
            "Q": before,
            "M": [len(each.effects) for each in self.blocks],
            "J": level_counts,
            "Z": columns,
            "effect": positions,
            "Z_part": [self._parts.index(each.part) + 1 for each in self.blocks for _ in each.effects],
        }
        return {name: np.array(value) for name, value in values.items()}


def information_on_effects(values: Mapping[str, np.ndarray], spread: Floats) -> dict[str, np.ndarray]:
    """Returns the precision that rows with these sds give each effect of the mean, and the number of its sd."""
    places, size = values["effect"] - 1, int(values["Q"])
    precisions = (values["Z"] * ((values["Z_part"] == 1) * values["sd_unit"])[:, None] / spread) ** 2
    numbers = np.cumsum(values["M"]) - values["M"]
    owners = [
        np.tile(first + np.arange(width), levels)
        for first, width, levels in zip(numbers, values["M"], values["J"], strict=True)
    ]
    return {"z_information": np.bincount(places.ravel(), precisions.ravel(), size), "z_sd": np.concatenate(owners) + 1}


def _blocks(part: Part, grouping: Grouping, variables: Variables) -> list[EffectBlock]:
    effects, group = design(grouping.effects, variables), ":".join(map(label, grouping.by))
    levels, _ = _levels(grouping.by, variables)
    if len(levels) < 2:
        raise UserError(f"The group `{group}` has only the level `{':'.join(levels[0])}`. Remove its grouping term.")
    unit_size = np.linalg.norm(np.linalg.inv(full_rank_root(effects, f"The grouping term for `{group}`")), axis=1)
    every, names = list(range(len(effects.names))), [part.keys.prefix + name for name in effects.names]
    return [
        EffectBlock(part, grouping, group, columns, [names[at] for at in columns], levels, unit_size[columns])
        for columns in ([every] if grouping.correlated else [[at] for at in every])
    ]


def _levels(by: Term, variables: Variables) -> tuple[list[Level], Integers]:
    """Returns the combinations of levels that occur, in order, and the code of each row's."""
    levels: list[Level] = [()]
    codes = np.zeros(variables.count, np.int64)
    for variable in by:
        value = variables.value(variable)
        variables.check_labels(variable, value, may_be_numbers=True)
        factor = as_factor(value)
        with errors_in(variable):
            check_labels(variables.dataset, tree(variable))
            if factor.data.ndim > 1:
                raise BadValue("a group must be one column")
        count = len(factor.levels)
        combined, codes = np.unique(codes * count + factor.data.astype(np.int64) - 1, return_inverse=True)
        levels = [(*levels[code // count], factor.levels[code % count]) for code in combined]
    return levels, codes


def _pairs(block: EffectBlock) -> list[tuple[int, int]]:
    return [(a, b) for a in range(len(block.effects)) for b in range(a)]
