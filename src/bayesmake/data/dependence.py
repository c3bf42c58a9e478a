"""Traces each element of an expression to the row that it comes from, to settle what new rows may compute afresh.

What comes from the rows as a whole, such as `mean(x)`, `x[1]` or `length(x)`, is kept. What belongs to one row but
depends on others, such as `cumsum(x)`, has no value for a new row. A function that is not known here counts as that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bayesmake.data.functions import ELEMENTWISE, SIZES, SUMMARIES
from bayesmake.data.operators import OPERATORS, aligned, subscripted
from bayesmake.data.syntax import Call, Name, Node
from bayesmake.data.value import Floats, Integers, Value

_TALLY = -1.0
"""This stands for the row of a count or a position, which describes the rows at hand and belongs to none."""

_BY_POSITION = "a vector that is matched to the rows by position"
_REARRANGING = ("c", "cbind", "rbind", "t", "aperm", "as.vector", "rep", "matrix", "array")
_FILLING = ("rep", "matrix", "array", "numeric", "double", "integer", "logical", "character")
_MARGINS = {"rowSums": 1, "rowMeans": 1, "colSums": 0, "colMeans": 0}


@dataclass(frozen=True)
class Traced:
    value: Value
    path: str
    owners: Floats | None = None
    """It holds each element's row, with NaN for a constant, or None if no row matters."""
    tie: str | None = None
    """It says what makes it depend on other rows or on their order, if anything does."""
    sizes: tuple[str, ...] = ()
    """It holds the paths of the counts of rows that it is computed from."""

    @property
    def is_fixed(self) -> bool:
        return self.owners is None and self.tie is None


@dataclass
class Tracer:
    kept: dict[str, Value]
    """It holds, by path, the values that new rows take over."""
    rows: Integers
    has_table: bool
    derived: Callable[[str], bool] = lambda name: False
    """It tells whether a name is an entry of `columns` or `data`, and so may be a count of the rows at hand."""
    counts: set[str] = field(default_factory=set)
    """These paths of sizes grow with the rows, as `nrow(X)` does and `ncol(X)` does not."""

    @property
    def count(self) -> int:
        return len(self.rows)

    def of_name(self, value: Value, path: str) -> Traced:
        if value.rows is None and (value.data.size == 1 or (self.has_table and len(value.data) != self.count)):
            if value.data.size == 1 and value.data.item() == self.count:
                self.counts.add(f"{path} number")
            return Traced(value, path, sizes=(f"{path} number",) if value.data.size == 1 else ())
        rows = self.rows if self.has_table else np.arange(len(value.data))
        return Traced(value, path, _down_rows(rows if value.rows is None else value.rows, value))

    def of_call(
        self, node: Call, value: Value, path: str, parts: dict[str, Traced], run: Callable[..., Value]
    ) -> Traced:
        """`parts` are the arguments in the order of their parameters, and `run` calls the function on others."""
        function, every = node.function, list(parts.values())
        sizes = tuple(size for part in every for size in part.sizes)
        if function in SUMMARIES or function in SIZES or function == "unique":
            grows = any(_is_wide(part) if function == "ncol" else not part.is_fixed for part in every)
            if grows or self.counts.intersection(sizes):
                self.counts.add(path)
            return self._keep(Traced(value, path, sizes=(path,) if function in (*SIZES, "sum") else ()))
        if function in _FILLING and (filled := self._filled(value, path, parts)):
            return filled
        if all(part.is_fixed for part in every):
            return Traced(value, path, sizes=sizes)
        if function in ELEMENTWISE or function in OPERATORS - {":"}:
            along = 1 if function == "%in%" else ELEMENTWISE.get(function) or len(every)
            for option in (part for part in every[along:] if not part.is_fixed):
                self._keep(option)
            return self._elementwise(f"`{function}`", value, path, every[:along])
        if function in (":", "seq"):
            return Traced(value, path, sizes=tuple(size for part in every for size in self._keep(part).sizes))
        if function in _MARGINS:
            owners = every[0].owners
            if owners is not None and not _runs_along(owners, _MARGINS[function]):
                return Traced(value, path, np.fmax.reduce(owners, _MARGINS[function], initial=np.nan))
            if owners is not None or _MARGINS[function] == 0:
                return self._keep(Traced(value, path))
        if tie := _first_tie(every):
            return Traced(value, path, tie=tie)
        if function in ("count", "which"):
            return Traced(value, path, np.full(value.data.shape, _TALLY))
        if function in _REARRANGING:
            return self._rearranged(function, value, path, parts, run)
        return Traced(value, path, tie=f"`{function}()`")

    def of_subscript(
        self, node: Node, value: Value, path: str, whole: Traced, parts: Sequence[Traced | None]
    ) -> Traced:
        given = [part for part in parts if part is not None]
        moving = [part for part in given if not part.is_fixed]
        if not moving and whole.is_fixed:
            is_derived = isinstance(node, Name) and self.derived(node.name)
            return self._keep(Traced(value, path)) if is_derived else Traced(value, path, sizes=whole.sizes)
        if tie := _first_tie(moving):
            return self._tied(value, path, tie)
        if any(part.value.kind != "logical" and not _is_tally(part) for part in moving):
            return self._looked_up(node, value, path, whole, given)
        if whole.owners is None:
            return self._tied(value, path, whole.tie or _BY_POSITION)
        if not given:
            return replace(whole, value=value, path=path)
        source = whole.owners.ravel("F") if len(parts) == 1 else whole.owners
        subscripts = [part.value if part else None for part in parts]
        owners = subscripted(_shaped_like(whole.value, whole.owners), subscripts).data
        for axis, part in enumerate(parts):
            if part is None or not (part.owners is not None or _runs_along(source, axis) or _is_tally(whole)):
                continue
            if part.owners is not None and _runs_along(source, axis):
                continue
            if part.owners is not None or part.value.data.size != 1 or part.value.data.item() < 0:
                return self._tied(value, path, "a subscript that picks rows by position")
            if self.has_table or value.data.size <= len(source):
                return self._keep(Traced(value, path))
            # With no table, the observations of a wide array such as `Y[1, ]` run along a later axis.
            owners = _down_rows(np.arange(len(value.data)), value)
        return Traced(value, path, owners)

    def tie_of_result(self, result: Traced, node: Node) -> str | None:
        """A sequence that is as long as the rows numbers them, whatever it was made from."""
        data = result.value.data
        is_sequence = result.is_fixed and not isinstance(node, Name) and self.count > 1 and len(data) == self.count
        if is_sequence and (self.has_table or result.sizes) and result.value.names_along(0) is None:
            is_summary = isinstance(node, Call) and node.function in (*SUMMARIES, *_MARGINS)
            return None if is_summary or (data == data[0]).all() else _BY_POSITION
        return result.tie

    def _keep(self, part: Traced) -> Traced:
        self.kept[part.path] = replace(part.value, rows=None)
        return Traced(part.value, part.path, sizes=part.sizes)

    def _keep_singles(self, parts: list[Traced]) -> list[Traced]:
        return [self._keep(part) if part.value.data.size == 1 and not part.is_fixed else part for part in parts]

    def _tied(self, value: Value, path: str, tie: str) -> Traced:
        """One number that is picked from the rows is a summary of them."""
        return self._keep(Traced(value, path)) if value.data.size == 1 else Traced(value, path, tie=tie)

    def _elementwise(self, name: str, value: Value, path: str, parts: list[Traced]) -> Traced:
        # One row's value that is set against all rows, as in `x - x[year == 2000]`, is a summary.
        if value.data.size != 1:
            parts = self._keep_singles(parts)
        if tie := _first_tie(parts):
            return Traced(value, path, tie=tie)
        moving = [Value(part.owners) for part in parts if part.owners is not None]
        if not moving:
            return Traced(value, path)
        widest = aligned(*(part.value for part in parts))[0].data.shape
        if len(moving) == 1 and moving[0].data.shape == widest:
            owners = moving[0].data
        else:
            spread = aligned(Value(np.broadcast_to(np.nan, widest)), *moving)[1][1:]
            owners = np.fmax.reduce(spread)
            if any(((each != owners) & ~np.isnan(each)).any() for each in spread):
                return self._tied(value, path, f"{name} between different rows")
        for part in (part for part in parts if part.owners is None and part.value.data.size > 1):
            if any(_runs_along(owners, axis) for axis in range(part.value.data.ndim)):
                return Traced(value, path, tie=_BY_POSITION)
        return Traced(value, path, owners.reshape(value.data.shape, order="F"))

    def _looked_up(self, node: Node, value: Value, path: str, table: Traced, parts: list[Traced]) -> Traced:
        """In `size[group]`, each row picks from a table, which is that of the training rows if it was made of them."""
        if table.owners is not None and self.has_table and not _is_tally(table):
            return self._tied(value, path, "a subscript that reads other rows")
        is_given = isinstance(node, Name) and not self.derived(node.name)
        if not is_given and (self.has_table or table.owners is None or _is_tally(table)):
            self._keep(table)
        moving = [part.owners for part in parts if part.owners is not None]
        rows = moving[0].ravel("F")
        if moving[0].ndim == 2 and len(moving[0]) == len(value.data):
            rows = np.fmax.reduce(moving[0], 1, initial=np.nan)
        if len(moving) > 1 or len(rows) != len(value.data) or parts[0].owners is None:
            return self._tied(value, path, "a subscript that reads other rows")
        return Traced(value, path, _down_rows(rows, value))

    def _filled(self, value: Value, path: str, parts: dict[str, Traced]) -> Traced | None:
        """A count that only sizes one axis, as in `rep(1, length(y))`, follows the new rows."""
        data = parts.get("x") or parts.get("data")
        shaping = {name: part for name, part in parts.items() if part is not data and part.sizes}
        if not shaping:
            return None
        following = [found for part in shaping.values() if (found := self.counts.intersection(part.sizes))]
        axes = len(following)
        if axes == 1 and not {"nrow", "ncol"} <= parts.keys():
            # One argument gives several axes, as `dim` does, or the data's length gives the other.
            axes = max(len(following[0]), value.data.shape.count(self.count))
        if min(axes, value.data.ndim) > 1:
            return Traced(value, path, tie="a count of the rows that sizes more than one axis")
        if data and not data.is_fixed and data.value.data.size == 1 < self.count:
            data = self._keep(data)
        if data and data.is_fixed and data.value.data.size > 1 and set(shaping) != {"each"}:
            return None
        for size in (size for part in shaping.values() for size in part.sizes):
            self.kept.pop(size, None)
        if data and not data.is_fixed:
            return None
        shape = value.data.shape
        if self.count not in shape:
            return Traced(value, path, np.broadcast_to(np.nan, shape))
        later = [1] * (len(shape) - 1 - shape.index(self.count))
        return Traced(value, path, np.broadcast_to(self.rows.reshape(-1, *later) * 1.0, shape))

    def _rearranged(
        self, function: str, value: Value, path: str, parts: dict[str, Traced], run: Callable[..., Value]
    ) -> Traced:
        """The function moves the elements' rows just as it moves the elements."""
        data = list(parts) if function in ("c", "cbind", "rbind") else list(parts)[:1]
        moved = [parts[name] for name in data]
        if function in ("cbind", "rbind") and any(len(part.value.data) > 1 for part in moved):
            moved = self._keep_singles(moved)
        by_position = f"`{function}()`, which matches values to the rows by position,"
        if all(part.is_fixed for part in moved):
            return Traced(value, path, tie=by_position)
        stand_ins = {
            name: _shaped_like(part.value, np.nan if part.owners is None else part.owners)
            for name, part in zip(data, moved, strict=True)
        }
        owners = run({name: stand_ins.get(name, part.value) for name, part in parts.items()}).data
        axes = [axis for axis in range(owners.ndim) if _varies(owners, axis)]
        is_loose = function in ("cbind", "rbind") and any(
            part.is_fixed and part.value.data.size > 1 and [int(function == "rbind")] == axes for part in moved
        )
        return Traced(value, path, tie=by_position) if is_loose or len(axes) > 1 else Traced(value, path, owners)


def _down_rows(rows: np.ndarray, value: Value) -> Floats:
    """Gives these rows along the value's first axis."""
    return np.broadcast_to(np.asarray(rows, float).reshape(-1, *[1] * (value.data.ndim - 1)), value.data.shape)


def _shaped_like(value: Value, owners: Floats | float) -> Value:
    return Value(np.broadcast_to(owners, value.data.shape), names=value.names)


def _varies(owners: Floats, axis: int) -> bool:
    return bool((np.fmax.reduce(owners, axis, initial=np.nan) > np.fmin.reduce(owners, axis, initial=np.nan)).any())


def _runs_along(owners: Floats, axis: int) -> bool:
    """Where no two rows are told apart, as when there is only one, the first axis is theirs."""
    return _varies(owners, axis) or (axis == 0 and not any(_varies(owners, each) for each in range(owners.ndim)))


def _is_wide(part: Traced) -> bool:
    return part.owners is not None and part.owners.ndim > 1 and _varies(part.owners, 1)


def _is_tally(part: Traced) -> bool:
    return part.owners is not None and bool((part.owners == _TALLY).all())


def _first_tie(parts: Sequence[Traced]) -> str | None:
    return next((part.tie for part in parts if part.tie), None)
