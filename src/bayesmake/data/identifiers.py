"""Lets numbers stand for labels only if reading them as numbers has merged none.

`1.1` and `1.10` are one dose but two questions, so it is the use that is checked, and not the file.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmake.base.wording import in_expression, quoted
from bayesmake.data.dataset import Dataset
from bayesmake.data.syntax import Call, Literal, Name, Node, walk
from bayesmake.data.value import LARGEST_EXACT, BadValue, Floats, Unusable, Value, as_factor, spelled, text

_TAKE_LABELS = {"factor", "as.factor", "ordered", "relevel", "droplevels", "nlevels", "count", "unique"}
_TAKE_LABELS |= {"as.character", "paste", "tolower", "toupper", "trimws"}
_LONG = re.compile(r"[0-9]\.[0-9]+[eE]\+[0-9]+|[0-9]{16,}")
_MATCH = {"==", "!=", "%in%"}


def check_labels(dataset: Dataset, node: Node) -> None:
    """Refuses a column whose values are about to become levels, if different labels have become one number."""
    if not isinstance(node, Name) or not dataset.is_column(node.name):
        return
    column, legend = dataset[node.name], dataset.history.legend
    if column.kind == "number" and (twins := legend.twins.get(node.name)):
        raise BadValue(_which_is_meant(node.name, twins))
    # Among labels, a spreadsheet's damage shows as an exponent, or as zeros after every fifteenth digit.
    long = [level for level in column.levels if len(level) > 7 and _LONG.fullmatch(level)]
    is_damaged = all("." in level or not level[15:].strip("0") for level in long)
    data = column.data if column.kind == "number" else np.array([*map(float, long if is_damaged else ())])
    if (rounded := _rounded(data, node.name in legend.single_precision)) is not None:
        raise BadValue(
            f"`{node.name}` has numbers such as {spelled(rounded)} that seem to have lost their last digits, which "
            "would merge identifiers. Save the column as text, from the original; or, if these are the true values, "
            f"use `as.numeric({in_expression(node.name)})`"
        )


def check_uses(dataset: Dataset, node: Node) -> None:
    """Checks each column that an expression takes for labels."""
    for call in (part for part in walk(node) if isinstance(part, Call)):
        if call.function in _TAKE_LABELS:
            for argument in call.arguments:
                check_labels(dataset, argument)
        elif call.function in _MATCH:
            for column, other in (call.arguments, call.arguments[::-1]):
                if isinstance(column, Name) and dataset.is_column(column.name):
                    literals = [part.value for part in walk(other) if isinstance(part, Literal)]
                    _check_match(dataset, column.name, literals)


def spelled_as_trained(dataset: Dataset, training: Dataset) -> Dataset:
    """`007` is text in a file that also has `A12`, and 7 in one that does not. New rows follow the training data."""
    for name in [name for name in dataset if dataset.is_column(name) and training.is_column(name)]:
        new, old = dataset[name], training[name]
        if new.kind == "number" and old.is_coded and not old.behind:
            codes = by_number(old.levels)
            used = as_factor(new)
            levels = [codes.get(level, [level]) for level in used.levels]
            value = replace(used, kind="text", levels=[level[0] for level in levels])
        elif new.kind == "text" and old.kind == "number":
            codes = by_number(new.levels)
            number_of = {code: number for number, spellings in codes.items() for code in spellings}
            levels = list(codes.values())
            value = replace(new, levels=[number_of.get(level, level) for level in new.levels])
        else:
            continue
        twins = next((level for level in levels if len(level) > 1), None) or dataset.history.legend.twins.get(name)
        if twins:
            advice = f"Set `factors: [{name}]` for the training data and for the new rows"
            refusal = Unusable(f"is numbers in only one file, and has {quoted(twins, 2)}. {advice}")
            dataset = dataset.overwritten(name, refusal)
        elif list(value.levels) != list(as_factor(new).levels):
            dataset = dataset.overwritten(name, text(value.texts()))
    return dataset


def _check_match(dataset: Dataset, name: str, wanted: Sequence[Value]) -> None:
    column, twins = dataset[name], by_number(dataset.history.legend.twins.get(name, ()))
    figures = [spelled(number) for value in wanted if value.kind == "number" for number in value.data.ravel()]
    words = by_number(level for value in wanted for level in value.levels) if column.kind == "number" else {}
    for number in (number for number in [*figures, *words] if number in twins):
        raise BadValue(_which_is_meant(name, twins[number]))
    for number, word in ((plain, word) for plain in words for word in words[plain] if word != plain):
        raise BadValue(
            f"`{name}` was read as numbers, so none of it is the text `{word}`. "
            f"Write {number} without quotes, or set `factors: [{name}]` for the dataset"
        )
    if column.kind == "number" and any(abs(float(number)) >= 1e7 for number in [*figures, *words]):
        check_labels(dataset, Name(name))


def _which_is_meant(name: str, twins: Sequence[str]) -> str:
    return (
        f"`{name}` has both {quoted(twins[:2])}, which are the same number. If they are different labels, set "
        f"`factors: [{name}]` for the dataset; if they are one, use `as.numeric({in_expression(name)})`"
    )


def by_number(labels: Iterable[str]) -> dict[str, list[str]]:
    """Gives the labels that could be read as numbers, under the plain spelling of each number."""
    texts = pd.Series(list(labels), dtype="str")
    found: dict[str, list[str]] = {}
    for label in texts[texts.str.fullmatch(r"[-+]?[0-9]{1,15}([.,][0-9]+)?([eE][-+]?[0-9]+)?")]:
        found.setdefault(spelled(float(label.replace(",", "."))), []).append(label)
    return found


def _rounded(data: Floats, is_single: bool) -> float | None:
    """Gives one of the numbers, if they are longer than whatever stored them could keep."""
    long = np.unique(np.abs(data[np.isfinite(data) & (np.abs(data) > (2**24 if is_single else 1e11))]))
    significant = np.array([len(f"{number:.0f}".rstrip("0")) for number in long[-1000:]])
    # A dose of 2e12 is round because it was meant to be. Excel shows six digits of a long number, and keeps fifteen.
    if not len(long) or significant.max() < 5:
        return None
    is_cut = long[-1] >= LARGEST_EXACT or significant.max() <= 6 or (long[-1] >= 1e15 and significant.max() <= 15)
    return float(long[-1]) if is_single or is_cut else None
