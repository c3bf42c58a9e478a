"""Evaluates a formula's variables on some rows, in the same subset of R as a dataset's expressions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bayesmake.base.errors import UserError
from bayesmake.data.dataset import Dataset
from bayesmake.data.expression import Memory, evaluate, under_training
from bayesmake.data.operators import numeric, single
from bayesmake.data.rows import check_spelling
from bayesmake.data.syntax import Call, Name, Node, names_in, parse
from bayesmake.data.value import BadValue, Floats, Integers, Value, as_factor, numbers
from bayesmake.formula.calls import inside, why_no_value

HIGHEST_DEGREE = 20


@dataclass(frozen=True)
class Categories:
    codes: Integers
    """The codes count from 0."""
    levels: list[str]


@dataclass(frozen=True)
class Numbers:
    columns: Floats
    labels: list[str]
    """These label the columns, if the variable is a matrix such as `poly(x, 2)`."""
    is_estimated: bool = False
    """If true, these only stand in for values that depend on parameters, as those of `mo(x)` and `mi(x)` do."""


@contextmanager
def errors_in(expression: str, dataset: Dataset | None = None) -> Iterator[None]:
    try:
        yield
    except BadValue as error:
        problem = str(error) if dataset is None else dataset.explained(error)
        raise UserError(f"In the formula's `{expression}`: {sentence(problem)}") from None


def sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def tree(expression: str) -> Node:
    """Parses the expression and drops `I()` and `offset()`, which only speak to the formula."""

    def unwrapped(node: Node) -> Node:
        if not isinstance(node, Call):
            return node
        if reason := why_no_value(node.function):
            raise BadValue(reason)
        if node.function == "C" or node.function.startswith("np."):
            raise BadValue(f"formulas are as in R; write `{node.function.partition('.')[2] or 'factor'}`")
        if node.function in ("I", "offset") and len(node.arguments) == 1:
            return unwrapped(node.arguments[0])
        return replace(node, arguments=tuple(map(unwrapped, node.arguments)))

    with errors_in(expression):
        return unwrapped(parse(expression))


def needed_part(expression: str) -> Node:
    """Returns what must be known for a row to be used: the expression, or for a polynomial its variable."""
    node = tree(expression)
    return node.arguments[0] if isinstance(node, Call) and node.function == "poly" and node.arguments else node


def columns_in(*expressions: str) -> list[str]:
    trees = (tree(part) for expression in expressions for part in inside(expression))
    return list(dict.fromkeys(name for node in trees for name in names_in(node)))


def label(expression: str) -> str:
    """Returns a variable's name as it was written, but a lone column's without its back-quotes."""
    with errors_in(expression):
        node = parse(expression)
    return node.name if isinstance(node, Name) else expression


@dataclass
class Variables:
    dataset: Dataset
    memory: Memory = field(default_factory=Memory)
    """This keeps what the training rows settled: means, scales, levels and polynomials."""
    offered: Dataset | None = None
    """These are the rows before `missing: drop`. As in R, expressions are worked out on them."""
    _predictors: dict[str, Categories | Numbers] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return len(self.dataset.row_numbers)

    def on(self, dataset: Dataset) -> "Variables":
        """Returns the variables of new rows, which are treated as the training rows were."""
        return Variables(dataset, self.memory.freeze())

    def value(self, expression: str, node: Node | None = None, may_have_gaps: bool = False) -> Value:
        """Returns one known, finite value for each row, or one row of them."""
        with errors_in(expression, self.dataset):
            value = self._of_all_rows(expression, node or tree(expression))
            if self.offered is not None and len(self.offered.row_numbers) > self.count:
                value = value.take(np.isin(self.offered.row_numbers, self.dataset.row_numbers))
            unusable = ~np.isfinite(value.data).reshape(self.count, -1).all(axis=1)
            if unusable.any() and not may_have_gaps:
                raise BadValue(
                    f"it is undefined or infinite in {self.places(unusable)}. "
                    "Change the expression, or leave those rows out with `where`"
                )
        return value

    def vector(self, expression: str, node: Node | None = None, may_have_gaps: bool = False) -> Floats:
        value = self.value(expression, node, may_have_gaps)
        with errors_in(expression, self.dataset):
            if value.data.size != len(value.data):
                raise BadValue("it has several columns, where one is needed")
            return numeric(value).ravel()

    def predictor(self, expression: str) -> Categories | Numbers:
        if expression not in self._predictors:
            with errors_in(expression, self.dataset):
                self._predictors[expression] = self._predictor(expression)
        return self._predictors[expression]

    def remembered(self, key: str, make: Callable[[], Value]) -> Value:
        """Returns what the training rows gave, so that new rows are treated alike."""
        if not self.memory.frozen:
            self.memory.found[key] = make()
        return self.memory.found[key]

    def places(self, wrong: NDArray[np.bool_], values: Floats | None = None) -> str:
        """Names the wrong rows, as in `row 3 and row 7`, or with their values, as in `-1 in row 3`."""
        column = Value(wrong * 1.0 if values is None else values, rows=self.dataset.row_numbers)
        return self.dataset.cells(column, wrong, show=values is not None)

    def check_labels(self, expression: str, value: Value, may_be_numbers: bool = False) -> None:
        """Text that is more likely a slip than a set of categories must not become a factor unasked."""
        with errors_in(expression):
            if value.kind == "text" and not may_be_numbers and (doubt := self.dataset.doubt_about_text(value)):
                raise BadValue(f"it is text: {doubt}. If these really are categories, use `factor({expression})`")
            check_spelling(value, label(expression))

    def _of_all_rows(self, expression: str, node: Node) -> Value:
        dataset = self.dataset if self.offered is None else self.offered
        value, count = evaluate(node, dataset, self.memory, expression), len(dataset.row_numbers)
        if value.data.shape == (1,) and value.rows is None:
            value = replace(value, data=np.repeat(value.data, count), names=())
        if len(value.data) != count or value.data.ndim > 2:
            raise BadValue(f"it has {len(value.data):,} values, and the dataset has {count:,} rows")
        return value

    def _predictor(self, expression: str) -> Categories | Numbers:
        node = tree(expression)
        if isinstance(node, Call) and node.function == "poly":
            return self._polynomial(expression, node)
        value = self.value(expression)
        if not self.memory.frozen:
            self.check_labels(expression, value)
            is_factor = value.is_coded or value.kind == "logical"
            levels = as_factor(value).levels if is_factor else ()
            if is_factor and len(levels) < 2:
                raise BadValue(f"it is `{levels[0]}` in every row, so its effect cannot be estimated. Remove it")
            self.memory.found[f"{expression} coding"] = Value(np.empty(0), "factor" if is_factor else "number", levels)
        trained = self.memory.found[f"{expression} coding"]
        if trained.is_coded and value.data.ndim == 1:
            return Categories(under_training(value, trained.levels).data.astype(int) - 1, list(trained.levels))
        columns = numeric(value).reshape(self.count, -1)
        names = value.names_along(1) or [str(number + 1) for number in range(columns.shape[1])]
        return Numbers(columns, list(names) if columns.shape[1] > 1 else [])

    def _polynomial(self, expression: str, call: Call) -> Numbers:
        """Computes R's `poly`, which is orthonormal over the training rows unless it is raw."""
        unnamed = [node for name, node in zip(call.keywords, call.arguments, strict=True) if not name]
        options = dict(zip(("x", "degree"), unnamed, strict=False))
        options |= {name: node for name, node in zip(call.keywords, call.arguments, strict=True) if name}
        if len(options) != len(call.arguments) or not {"x"} <= set(options) <= {"x", "degree", "raw"}:
            raise BadValue("write `poly(x, 2)` or `poly(x, 2, raw = TRUE)`")
        x, truths = self.vector(expression, options["x"]), {"T": numbers(1), "F": numbers(0)}
        degree = single(evaluate(options.get("degree", parse("1")), {}), "the degree")
        if degree not in range(1, HIGHEST_DEGREE + 1):
            raise BadValue(f"the degree must be a whole number from 1 to {HIGHEST_DEGREE}")
        powers = np.arange(1, int(degree) + 1)
        labels = [str(power) for power in powers] if degree > 1 else []
        if "raw" in options and single(evaluate(options["raw"], truths), "`raw`"):
            return Numbers(x[:, None] ** powers, labels)
        if not self.memory.frozen:
            if len(np.unique(x)) <= degree:
                raise BadValue(f"the degree must be less than the number of distinct values, {len(np.unique(x))}")
            known = numeric(self._of_all_rows(expression, options["x"])).ravel()
            self.memory.found[f"{expression} recurrence"] = Value(_recurrence(known[np.isfinite(known)], int(degree)))
        steps = self.memory.found[f"{expression} recurrence"].data
        columns = [np.zeros_like(x), np.full_like(x, steps[0, 1])]
        for (_, before), (centre, norm) in pairwise(steps):
            columns.append(((x - centre) * columns[-1] - before * columns[-2]) / norm)
        return Numbers(np.column_stack(columns[2:]), labels)


def _recurrence(x: Floats, degree: int) -> Floats:
    """Returns the centre and norm of each step of the three-term recurrence, after a row for the constant."""
    steps = [(0.0, len(x) ** -0.5)]
    before, last = np.zeros_like(x), np.full_like(x, steps[0][1])
    for _ in range(degree):
        centre = float(np.sum(x * last**2))
        following = (x - centre) * last - steps[-1][1] * before
        steps.append((centre, float(np.linalg.norm(following))))
        before, last = last, following / steps[-1][1]
    return np.array(steps)
