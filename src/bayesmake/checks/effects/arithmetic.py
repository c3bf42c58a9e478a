"""Turns the averages of an effect's scenarios into differences, ratios and means, draw by draw."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.checks.effects.question import MOST_LEVELS_IN_PAIRS, Question
from bayesmake.checks.shared.predictive.types import Observations


@dataclass(frozen=True)
class Contrast:
    label: str
    start: str
    end: str
    by: str
    category: str
    scale: str
    is_between_levels: bool
    draws: Floats


def may_have_ratio(observed: Observations) -> bool:
    """A ratio means nothing on a scale with no true zero, such as a formula's `log(y)`."""
    return bool(observed.values.min() >= 0) and not re.search(r"\blog\w*\(", observed.name)


def _compared(second: Floats, first: Floats, scale: str) -> Floats:
    """What is equal by the model's form must not show its rounding errors as a probability."""
    is_same = np.allclose(second, first, rtol=1e-9, atol=0)
    second = first if is_same else second
    return second - first if scale == "difference" else second / first


def contrasts(
    question: Question, means: Floats, categories: list[str], has_ratio: bool, part: str
) -> Iterator[Contrast]:
    """`means` is … × stratum × value × category. `part` tells this outcome from others of the same effect."""
    strata, values = list(question.strata), question.values
    levels = list(combinations(range(len(strata)), 2))
    levels = levels if len(strata) <= MOST_LEVELS_IN_PAIRS else levels[: len(strata) - 1]

    def label(scale: str, *parts: str) -> str:
        inside = ",".join(filter(None, [part, *parts]))
        return question.name + ("" if scale == "difference" else f".{scale}") + f"[{inside}]" * bool(inside)

    for number, category in enumerate(categories):
        own = means[..., number]
        for start, end in question.pairs:
            pair = "" if len(question.pairs) == 1 else values[end] + f" - {values[start]}" * (start > 0)
            for scale in ("difference", "ratio")[: 1 + has_ratio]:
                effects = _compared(own[..., end], own[..., start], scale)
                found = [(name, effects[..., at], False) for at, name in enumerate(strata)]
                sign = "-" if scale == "difference" else "/"
                found += [
                    (f"{strata[b]} {sign} {strata[a]}", _compared(effects[..., b], effects[..., a], scale), True)
                    for a, b in levels
                ]
                for by, draws, is_between in found:
                    yield Contrast(
                        label(scale, pair, by, category),
                        values[start],
                        values[end],
                        by,
                        category,
                        scale,
                        is_between,
                        draws,
                    )
        for position, value in enumerate(values if question.is_factor else []):
            for at, by in enumerate(strata):
                yield Contrast(
                    label("mean", value, by, category),
                    value,
                    value,
                    by,
                    category,
                    "mean",
                    False,
                    own[..., at, position],
                )
