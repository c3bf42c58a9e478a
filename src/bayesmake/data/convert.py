"""Makes the datasets of an entry under `datasets:`: reads it, then applies `where`, `columns` and `split_by`."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmake.base.errors import UserError
from bayesmake.base.wording import count, quoted, shortened, suggestion
from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.contents import Contents
from bayesmake.data.dataset import Dataset, History
from bayesmake.data.expression import Memory, UnknownName
from bayesmake.data.formats.reading import read_file
from bayesmake.data.formats.stan_json import values_of
from bayesmake.data.identifiers import check_labels, check_uses
from bayesmake.data.rows import check_dittos, groups_of, with_column
from bayesmake.data.summaries import find_summaries
from bayesmake.data.syntax import Name, names_in
from bayesmake.data.table import table_of, without
from bayesmake.data.value import BadValue, Value, alphabetical, as_factor, to_series

MOST_PARTS = 20_000

# A part does not carry the whole of a longer list of levels, such as one of identifiers.
_MOST_SHARED_LEVELS = 200


def convert(name: str, settings: DatasetSettings) -> dict[str, Dataset]:
    """Gives the datasets by part name, which is just `name` unless it is split."""
    return {part.name: part for part in parts_of(name, settings)}


def part_names(name: str, settings: DatasetSettings) -> list[str]:
    if settings.split_by is None:
        return [name]
    return _folder_names(name, _split_levels(_unsplit(name, settings), settings.split_by).levels)


def parts_of(name: str, settings: DatasetSettings) -> Iterator[Dataset]:
    whole = _unsplit(name, settings)
    if settings.split_by is None:
        yield whole
        return
    assert whole.table is not None
    groups = _split_levels(whole, settings.split_by, settings.missing)
    shared, long = {}, []
    for column, series in whole.table.items():
        if series.dtype == "str" and len(distinct := series.dropna().unique()) <= _MOST_SHARED_LEVELS:
            shared[str(column)] = alphabetical(distinct)
        elif series.dtype == "category" and len(series.cat.categories) > _MOST_SHARED_LEVELS:
            long += [] if column in whole.history.legend.behind else [str(column)]
    order = np.argsort(groups.data, kind="stable")
    ends = np.searchsorted(groups.data[order], np.arange(len(groups.levels) + 1), side="right")
    for place, (part_name, level) in enumerate(zip(_folder_names(name, groups.levels), groups.levels, strict=True)):
        part = whole.take(order[ends[place] : ends[place + 1]])
        assert part.table is not None
        history = whole.history.model_copy(update={"part": (settings.split_by, level), "levels": shared})
        trimmed = {column: _own_levels(part.table[column]) for column in long}
        table = part.table.assign(**trimmed) if long else part.table
        yield replace(part, name=part_name, table=table, history=history)


def _unsplit(name: str, settings: DatasetSettings) -> Dataset:
    dataset = as_read = _with_factors(_as_read(name, settings), settings.factors)
    problems = []
    if settings.where is not None:
        try:
            dataset = _filtered(dataset, settings.where, list(settings.columns))
        except UserError as error:
            problems += error.problems
    problems += _summary_rows(as_read, dataset, settings)
    failed: set[str] = set()
    memory = Memory()
    for column, expression in settings.columns.items():
        try:
            dataset = with_column(dataset, column, str(expression), memory)
        except BadValue as error:
            failed.add(column)
            if not (isinstance(error, UnknownName) and error.name in failed - {column}):
                problems.append(f"{dataset.source}: `columns.{column}: {expression}`: {dataset.explained(error)}")
    for key, by in (("split_by", settings.split_by), ("nest_by", settings.nest_by)):
        if by is not None and by not in failed:
            try:
                groups_of(dataset, by, key)
            except UserError as error:
                problems += error.problems
    if problems:
        raise UserError(*problems)
    return replace(dataset, memory=memory)


def _as_read(name: str, settings: DatasetSettings) -> Dataset:
    contents = Contents() if settings.file is None else read_file(settings.file, settings)
    try:
        written = values_of(settings.values)
    except (BadValue, OverflowError) as error:
        raise UserError(f"datasets.{name}.values: {error}") from None
    table, values = contents.table, contents.values | written
    if table is None and (settings.where or settings.split_by or settings.nest_by or settings.missing == "drop"):
        # Rows are asked for, so the longest vectors are taken for the columns of a table.
        count = max((len(value.data) for value in values.values() if isinstance(value, Value)), default=0)
        columns = {key: value for key, value in values.items() if isinstance(value, Value) and len(value.data) == count}
        table = table_of(columns.items(), count) if count > 1 else None
        values = {key: value for key, value in values.items() if table is None or key not in columns}
    if settings.summary_rows:
        if table is None:
            raise UserError(f"datasets.{name}.summary_rows: the dataset has no table, so it has no rows to leave out")
        table.legend.summary_rows = settings.summary_rows
        # Text and sheets have lost these rows already, before the kinds of their columns were found.
        table = table if table.legend.is_untyped else table.head(len(table.frame) - settings.summary_rows)
    if table is not None and not len(table.frame):
        above = " above `summary_rows`" if settings.summary_rows else ""
        raise UserError(f"{settings.file}: its table has no rows{above}")
    history = History(file=settings.file, object=contents.object)
    history.definitions = {column: str(expression) for column, expression in settings.columns.items()}
    if table is None:
        dataset = Dataset(name, None, values, history)
    else:
        history.legend, history.rows_read, history.rows_kept = table.legend, len(table.frame), len(table.frame)
        frame = table.frame.drop(columns=[key for key in written if key in values], errors="ignore")
        values = {key: value for key, value in (values | table.others).items() if key not in frame.columns}
        dataset = Dataset(name, frame, values | {key: written[key] for key in written if key in values}, history)
    return _without_markers(dataset, settings.na) if settings.na else dataset


def _without_markers(dataset: Dataset, markers: list[str | int | float]) -> Dataset:
    usable = {name: value for name, value in dataset.values.items() if isinstance(value, Value)}
    values = dataset.values | {name: without(value, markers) for name, value in usable.items()}
    if dataset.table is None:
        return replace(dataset, values=values)
    columns = {str(name): without(dataset[name], markers) for name in dataset.table.columns}
    dataset.history.legend.behind = {name: list(column.behind) for name, column in columns.items() if column.behind}
    index = dataset.table.index
    table = pd.DataFrame({name: to_series(column, index) for name, column in columns.items()}, index=index)
    return replace(dataset, table=table, values=values)


def _filtered(dataset: Dataset, where: str, later: list[str]) -> Dataset:
    with dataset.blaming(f"`where: {where}`"):
        if dataset.table is None:
            raise BadValue("the dataset has no table, so it has no rows to choose from")
        try:
            check_uses(dataset, dataset.parse(where))
            keep = dataset.evaluate(where)
        except UnknownName as error:
            if error.name in later:
                raise BadValue(f"`where` comes before `columns`, so write out what `{error.name}` stands for") from None
            raise
        if keep.kind != "logical" or keep.data.shape != (len(dataset.table),):
            raise BadValue("it must be true or false for each row, as `age >= 18` is")
        check_dittos(dataset, names_in(dataset.parse(where)), keep.missing)
        if not (keep.data == 1).any():
            raise BadValue(f"it is true for none of the {len(dataset.table):,} rows")
    counts = {"where": where, "rows_kept": int((keep.data == 1).sum()), "rows_undecided": int(keep.missing.sum())}
    return replace(dataset.take(keep.data == 1), history=dataset.history.model_copy(update=counts))


def _summary_rows(whole: Dataset, kept: Dataset, settings: DatasetSettings) -> list[str]:
    """A total is that of all the rows, and matters only if `where` keeps it."""
    if whole.table is None or settings.file is None or settings.summary_rows == 0:
        return []
    found = find_summaries(whole.table, settings.split_by and whole.spelling(settings.split_by))
    left = list(itertools.compress(found, np.isin(whole.row_numbers[list(found)], kept.row_numbers)))
    if not left:
        return []
    row = whole.history.legend.row(int(whole.row_numbers[left[0]]))
    label = next((f", `{shortened(cell)}`," for cell in whole.table.iloc[left[0]] if isinstance(cell, str)), "")
    more = f" So do {count(len(left) - 1, 'more row')}." if len(left) > 2 else " So does one more." * (len(left) - 1)
    foot = whole.table.iloc[min(found) :].select_dtypes("number").notna().any(axis=1)
    last = len(foot) + (settings.summary_rows or 0)
    remedy = f"set `summary_rows: {last}` to leave out the last {count(last, 'row').removeprefix('1 ')}"
    return [
        f"{whole.source}: {row}{label} sums up the other rows: {found[left[0]]}.{more} Remove such rows from the file, "
        f"or {remedy if foot.sum() <= len(found) else 'leave them out with `where` or `summary_rows`'}. "
        "If they are observations, set `summary_rows: 0`"
    ]


def _with_factors(dataset: Dataset, names: list[str]) -> Dataset:
    """The readers of text and sheets have left these columns as they were typed."""
    for name in names:
        with dataset.blaming(f"`factors: {name}`"):
            if not dataset.is_column(name):
                raise BadValue(f"there is no such column. {suggestion(name, dataset)}")
            check_labels(dataset, Name(name))
        if dataset[name].kind not in ("factor", "ordered"):
            dataset = dataset.overwritten(name, as_factor(dataset[name]))
    return dataset


def _split_levels(dataset: Dataset, column: str, missing: str = "drop") -> Value:
    groups = groups_of(dataset, column, "split_by")
    with dataset.blaming(f"`split_by: {column}`"):
        check_dittos(dataset, [dataset.spelling(column)], groups.missing)
        if missing == "refuse" and groups.missing.any():
            cells = dataset.cells(groups, groups.missing, show=False)
            raise BadValue(f"it is missing in {cells}. Fill it in, or set `missing: drop`")
        if not 0 < len(groups.levels) <= MOST_PARTS:
            found = f"{len(groups.levels):,} levels ({quoted(groups.levels, 3)})"
            raise BadValue(f"it has {found}; there must be 1 to {MOST_PARTS:,}")
    return groups


def _own_levels(series: pd.Series) -> pd.Series:
    """Does what `remove_unused_categories` does, in time that does not grow with the number of levels."""
    codes = series.cat.codes.to_numpy()
    used = np.unique(codes[codes >= 0])
    own = np.where(codes < 0, -1, np.searchsorted(used, codes))
    return pd.Series(pd.Categorical.from_codes(own, series.cat.categories.take(used), series.cat.ordered), series.index)


def _folder_names(name: str, levels: Sequence[str]) -> list[str]:
    """Gives names that are distinct even on a file system that is blind to case."""
    names: dict[str, str] = {}
    for level in levels:
        plain = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFKC", level)).strip("_").rstrip(".")
        stem = f"{name}-{plain.encode()[:80].decode(errors='ignore') or '_'}"
        numbered = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        chosen = next(candidate for candidate in numbered if candidate.casefold() not in names)
        names[chosen.casefold()] = chosen
    return list(names.values())
