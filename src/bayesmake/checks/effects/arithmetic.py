"""Turns the averages of an effect's scenarios into differences, ratios and means, draw by draw."""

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


def categories_of(observed: Observations, count: int) -> list[str]:
    return observed.categories(np.array([count]))[:count] if observed.support in ("ordinal", "categorical") else [""]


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
            for scale, compare in {"difference": np.subtract, **({"ratio": np.divide} if has_ratio else {})}.items():
                effects = compare(own[..., end], own[..., start])
                found = [(name, effects[..., at], False) for at, name in enumerate(strata)]
                sign = "-" if scale == "difference" else "/"
                found += [
                    (f"{strata[b]} {sign} {strata[a]}", compare(effects[..., b], effects[..., a]), True)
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
