"""Evaluates an expression on a dataset's columns and values."""

import functools
import inspect
import keyword
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

import numpy as np

from bayesmake.base.wording import nearest, quoted, suggestion
from bayesmake.data.dependence import Traced, Tracer
from bayesmake.data.functions import FUNCTIONS
from bayesmake.data.operators import COMPARISONS, OPERATORS, TextForNumber, numeric, operate, subscripted
from bayesmake.data.syntax import Call, Literal, Name, Node
from bayesmake.data.value import BadValue, Integers, Value, as_factor, numbers, text

SHORT_LOGICALS = {"T": numbers(1, "logical"), "F": numbers(0, "logical")}
_MAKE_FACTORS = ("factor", "ordered", "as.factor", "droplevels", "relevel")

_signature = functools.cache(inspect.signature)


class Namespace(Protocol):
    """A namespace says what names stand for, and is a dataset or a dict."""

    def __getitem__(self, name: str, /) -> Value: ...
    def __contains__(self, name: object, /) -> bool: ...
    def __iter__(self) -> Iterator[str]: ...


@runtime_checkable
class _Dataset(Protocol):
    @property
    def row_numbers(self) -> Integers: ...
    def roots(self, names: Iterable[str]) -> list[str]: ...


class UnknownName(BadValue):
    def __init__(self, name: str, known: list[str]) -> None:
        super().__init__(f"nothing is named `{name}`. {suggestion(name, known)}")
        self.name = name


class TiedToOtherRows(BadValue):
    """The expression has no value for a new row."""

    def __init__(self, tie: str) -> None:
        super().__init__(
            f"{tie} makes a row's value depend on the other rows or on their order, so a new row has none. "
            "To predict, put it in a column of both data files"
        )


@dataclass
class Memory:
    """Holds what expressions took from the training rows as a whole, for new rows to take over."""

    found: dict[str, Value] = field(default_factory=dict)
    frozen: bool = False
    sizes: Collection[str] = ()
    """These names count the new rows. Where they serve as numbers, they keep their training values."""

    def freeze(self, sizes: Collection[str] = ()) -> "Memory":
        return Memory(self.found, frozen=True, sizes=sizes)

    def recalled(self, key: str) -> Value | None:
        return self.found.get(key) if self.frozen else None

    def for_gaps(self, node: Node, label: str) -> Node:
        """Gives an expression that is missing in the same new rows but needs no memory, as one row has no `sd(x)`."""
        if not self.frozen or not isinstance(node, Call):
            return node
        if label in self.found:
            return Literal(self.found[label])
        parts = [part and self.for_gaps(part, f"{label}.{place}") for place, part in enumerate(node.arguments)]
        if node.function == "scale" or node.function in _MAKE_FACTORS:
            first = matched(node, parts, FUNCTIONS[node.function])["x"]
            plain_factor = replace(node, function="factor", arguments=(first,), keywords=(None,))
            return first if node.function == "scale" else plain_factor
        return replace(node, arguments=tuple(parts))


def evaluate(node: Node, scope: Namespace, memory: Memory | None = None, label: str = "") -> Value:
    """The label tells this expression's entries in the memory from those of others."""
    evaluation = _Evaluation(scope, memory or Memory(), is_training=memory is not None and not memory.frozen)
    if refusal := evaluation.memory.recalled(f"{label} tie"):
        raise TiedToOtherRows(refusal.levels[0])
    with np.errstate(all="ignore"):
        result = evaluation.of(node, label)
    if evaluation.is_training and (tie := evaluation.tracer.tie_of_result(result, node)):
        evaluation.memory.found[f"{label} tie"] = text(tie)
    return result.value


@dataclass
class _Evaluation:
    scope: Namespace
    memory: Memory
    is_training: bool

    @functools.cached_property
    def tracer(self) -> Tracer:
        dataset = self.scope.maps[0] if isinstance(self.scope, ChainMap) else self.scope
        if isinstance(dataset, _Dataset) and len(dataset.row_numbers):
            return Tracer(self.memory.found, dataset.row_numbers, True, lambda name: dataset.roots([name]) != [name])
        lengths = [0]
        for name in self.scope:
            with suppress(BadValue):
                lengths.append(len(self.scope[name].data))
        return Tracer(self.memory.found, np.arange(max(lengths)), False)

    def of(self, node: Node, path: str) -> Traced:
        if kept := self.memory.recalled(path):
            return Traced(kept, path)
        if isinstance(node, Literal):
            return Traced(node.value, path)
        if isinstance(node, Name):
            value = self._named(node.name, path)
            return self.tracer.of_name(value, path) if self.is_training else Traced(value, path)
        if node.function == "[":
            return self._subscripted(node, path)
        parts = self._arguments(node, path)
        value = self._value(node, parts, path)
        if not self.is_training:
            return Traced(value, path)
        return self.tracer.of_call(node, value, path, parts, functools.partial(_call, node))

    def _named(self, name: str, path: str) -> Value:
        if name not in self.scope:
            if name == "pi":
                return numbers(np.pi)
            raise UnknownName(name, list(self.scope))
        value, key = self.scope[name], f"{path} number"
        if value.data.size != 1 or value.rows is not None or value.kind != "number":
            return value
        # A list's own `N` is known by being the number of rows both in the training data and in the new.
        if self.is_training:
            self.memory.found[key] = numbers([value.data.item(), self.tracer.count])
        elif kept := self.memory.recalled(key):
            trained, count = kept.data
            if name in self.memory.sizes or (trained == count and value.data.item() == self.tracer.count):
                return numbers(trained)
        return value

    def _subscripted(self, node: Call, path: str) -> Traced:
        whole = self.of(node.arguments[0], f"{path}.0")
        parts = [part and self.of(part, f"{path}.{n}") for n, part in enumerate(node.arguments[1:], 1)]
        if len(parts) == 2 and whole.value.data.ndim == 1:
            # R's `scale(x)` is a matrix of one column, from which people take `[, 1]`.
            column = replace(whole.value, data=whole.value.data[:, None])
            whole = replace(whole, value=column, owners=None if whole.owners is None else whole.owners[:, None])
        value = subscripted(whole.value, [self._coded_as_trained(part, True) if part else None for part in parts])
        if not self.is_training:
            return Traced(value, path)
        return self.tracer.of_subscript(node.arguments[0], value, path, whole, parts)

    def _arguments(self, node: Call, path: str) -> dict[str, Traced]:
        """Evaluates the arguments, under the names of the function's parameters and in their order."""
        if node.function not in FUNCTIONS and node.function not in OPERATORS:
            close = nearest(node.function, FUNCTIONS)
            advice = f"Did you mean `{close}`?" if close else "Expressions have only a few of R's functions."
            raise BadValue(f"there is no function `{node.function}`. {advice}")
        parts = []
        for position, (name, argument) in enumerate(zip(node.keywords, node.arguments, strict=True)):
            # T and F are taken only as options: elsewhere they are far more often a size or a column that is absent.
            is_option = name is not None and isinstance(argument, Name) and argument.name not in self.scope
            short = SHORT_LOGICALS.get(argument.name) if is_option else None
            parts.append(self.of(Literal(short) if short else argument, f"{path}.{position}"))
        if node.function in (*OPERATORS, "c", "cbind", "rbind"):
            for option in {"recursive", "use.names", "deparse.level"}.intersection(node.keywords):
                raise BadValue(f"`{node.function}()` has no option `{option}` here; leave it out")
            return {str(position): part for position, part in enumerate(parts)}
        return matched(node, parts, FUNCTIONS[node.function])

    def _value(self, node: Call, parts: dict[str, Traced], path: str) -> Value:
        arguments = {name: part.value for name, part in parts.items()}
        if node.function in (*COMPARISONS, "%in%", "ifelse"):
            arguments = {name: self._coded_as_trained(part, may_be_new=True) for name, part in parts.items()}
        if node.function in OPERATORS:
            return operate(node.function, *arguments.values())
        if node.function == "scale":
            scaling = self.memory.recalled(f"{path} scale") or _call(node, arguments)
            if self.is_training:
                self.memory.found[f"{path} scale"] = scaling
            middle, spread = scaling.data
            return arguments["x"].holding((numeric(arguments["x"]) - middle) / spread)
        if node.function in ("as.integer", "as.numeric"):
            arguments["x"] = self._coded_as_trained(parts["x"])
        if node.function in _MAKE_FACTORS and "levels" not in arguments:
            return self._factor(node, arguments, path)
        return _call(node, arguments)

    def _coded_as_trained(self, part: Traced, may_be_new: bool = False) -> Value:
        """Codes and order mean what they did in training, whichever levels the new rows have."""
        value, key = part.value, f"{part.path} levels"
        if self.is_training and value.is_coded and not value.behind and (may_be_new or value.kind != "text"):
            self.memory.found[key] = Value(np.empty(0), value.kind, value.levels)
        if value.behind or not (trained := self.memory.recalled(key)):
            return value
        unseen = _unseen(value, trained.levels) if may_be_new and trained.kind != "ordered" else []
        return replace(under_training(value, [*trained.levels, *unseen]), kind=trained.kind)

    def _factor(self, node: Call, arguments: dict[str, Value], path: str) -> Value:
        """New rows get the level that each label got in training. Whoever needs a known level refuses the others."""
        key = f"{path} factor"
        if not (trained := self.memory.recalled(key)):
            factor = _call(node, arguments)
            if self.is_training:
                given = as_factor(arguments["x"])
                codes = np.empty(len(given.levels))
                codes[given.data[~given.missing].astype(int) - 1] = factor.data[~given.missing]
                self.memory.found[key] = Value(codes, factor.kind, factor.levels, [given.levels])
            return factor
        if "labels" not in arguments:
            is_open = trained.kind != "ordered" and node.function != "droplevels"
            levels = [*trained.levels, *(_unseen(arguments["x"], trained.levels) if is_open else [])]
            return replace(under_training(arguments["x"], levels), kind=trained.kind)
        given = under_training(arguments["x"], trained.names_along(0) or [])
        return replace(given, data=given.by_level(trained.data), kind=trained.kind, levels=trained.levels)


def under_training(value: Value, levels: Sequence[str]) -> Value:
    coded = value if value.is_coded else as_factor(value)
    if unseen := _unseen(coded, levels):
        raise BadValue(f"the training data have no level {quoted(unseen)}; theirs are {quoted(levels, 12)}")
    return coded.recoded(levels)


def _unseen(value: Value, levels: Sequence[str]) -> list[str]:
    known = set(levels)
    return [level for level in as_factor(value).levels if level not in known]


def matched[T](node: Call, parts: Sequence[T], function: Callable[..., object]) -> dict[str, T]:
    """As in R, named arguments take their parameters first, and the others fill the rest in order."""
    parameters = _signature(function).parameters
    named = [(_parameter(name), part) for name, part in zip(node.keywords, parts, strict=True) if name]
    unnamed = [part for name, part in zip(node.keywords, parts, strict=True) if not name]
    own = [name for name, each in parameters.items() if each.kind is not each.VAR_POSITIONAL]
    many = len(own) < len(parameters)
    places = list(map(str, range(len(unnamed)))) if many else [name for name in own if name not in dict(named)]
    found = dict([*zip(places, unnamed, strict=False), *named])
    lacks = any(parameters[name].default is inspect.Parameter.empty and name not in found for name in own)
    if lacks or len(found) < len(parts) or any(name not in own for name, _ in named):
        as_in_r = [name.strip("_").replace("_", ".") for name in parameters]
        raise BadValue(f"`{node.function}()` takes {quoted(as_in_r)}")
    return {name: found[name] for name in [*(places if many else []), *own] if name in found}


def _call(node: Call, arguments: dict[str, Value]) -> Value:
    unnamed = [value for name, value in arguments.items() if name.isdigit()]
    named = {name: value for name, value in arguments.items() if not name.isdigit()}
    try:
        result = FUNCTIONS[node.function](*unnamed, **named)
    except TextForNumber:
        raise
    except BadValue as error:
        raise BadValue(f"in `{node.function}()`, {error}") from None
    return _with_names(result, node) if node.function in ("c", "cbind") else result


def _parameter(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name == "length" else name.replace(".", "_")


def _with_names(result: Value, node: Call) -> Value:
    """Gives the names that `c(a = 1)` gives to elements, and `cbind(x, y)` to columns."""
    axis = int(node.function == "cbind")
    names = [
        name or (part.name if axis and isinstance(part, Name) else None)
        for name, part in zip(node.keywords, node.arguments, strict=True)
    ]
    if names and all(names) and len(names) == result.data.shape[axis]:
        return replace(result, names=[*[None] * axis, [str(name) for name in names]])
    return result
