"""Shows which data a fit was given: the file, the rows, and the numbers that stand for levels."""

from bayesmake.base.wording import count, listed, shaped
from bayesmake.data.account import Account, BoundVariable, Coding
from bayesmake.report.blocks import Fold, Paragraph, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import percent, plain_number

_MOST_LEVELS = 12
_MOST_FOLDED_LEVELS = 500
_WORRYING_SHARE = 0.05


def section(result: Account, canvas: Canvas) -> Section:
    lead = [_source(result), *_rows(result), *_nesting(result)]
    entries = Table(columns=["Declaration", "Taken from", "Size or value"], rows=[*map(_entry, result.entries)])
    return Section(
        id="bind",
        title="Data",
        lead=lead,
        attention=[*_many_dropped(result), *result.warnings],
        blocks=[
            _definitions(result),
            *map(Paragraph, result.notes),
            *map(_coding, result.codings),
            Fold(title="What Stan was given", blocks=[entries]) if result.entries else None,
        ],
    )


def _source(account: Account) -> str:
    history = account.history
    if history.file is None:
        has_data = account.entries or history.rows_read
        return "The data are written in the config." if has_data else "The model takes no data."
    source = f"`{history.file}`" if history.object is None else f"`{history.object}` in `{history.file}`"
    size = "" if history.rows_read is None else f", which has {count(history.rows_read, 'row')}"
    return f"The data are from {source}{size}."


def _rows(account: Account) -> list[str]:
    history, sentences = account.history, []
    if history.legend.summary_rows:
        sentences.append(f"That is without {count(history.legend.summary_rows, 'summary row')} at its foot.")
    if history.where is not None and history.rows_kept is not None:
        sentences.append(f"The condition `{history.where}` keeps {count(history.rows_kept)} of them.")
        if history.rows_undecided:
            sentences.append(f"For {count(history.rows_undecided)} of the others, it lacks a value that it needs.")
    if history.part is not None and account.rows_offered is not None:
        sentences.append(
            f"This part is the {count(account.rows_offered, 'row')} where `{history.part[0]}` is `{history.part[1]}`."
        )
    if (dropped := _dropped(account)) and account.rows_used is not None:
        several = len(account.missing) > 1
        columns = listed([f"`{name}`" + f" ({count(gaps)})" * several for name, gaps in account.missing.items()])
        sentences.append(
            f"Dropping {count(dropped, 'row')} with missing values in {columns} leaves {count(account.rows_used)}."
        )
    return sentences


def _definitions(account: Account) -> Paragraph | None:
    made = [f"{name} = {expression}".replace("`", "") for name, expression in account.history.definitions.items()]
    return Paragraph(f"Computed from the data: {listed(made, _MOST_LEVELS, code=True)}.") if made else None


def _dropped(account: Account) -> int:
    return (account.rows_offered or 0) - (account.rows_used or 0)


def _many_dropped(account: Account) -> list[str]:
    share = _dropped(account) / (account.rows_offered or 1)
    if share <= _WORRYING_SHARE:
        return []
    outcome = account.extras.get("regression", {}).get("outcome")
    remedy = " `mi()` can keep the rows that lack a numeric predictor." * bool(
        outcome and {*account.missing} - {outcome}
    )
    return [
        f"{percent(share)} of the rows were dropped for missing values: consider whether the rest still represent "
        f"them.{remedy}"
    ]


def _nesting(account: Account) -> list[str]:
    if (nesting := account.nesting) is None:
        return []
    fewest = "" if nesting.fewest == nesting.most else f"{count(nesting.fewest)} to "
    each = fewest + count(nesting.most, "row")
    padded = " Shorter groups are padded with values that the model never reads." if nesting.padded else ""
    return [f"The rows form {count(nesting.groups, 'group')} by `{nesting.column}`, of {each} each.{padded}"]


def _coding(coding: Coding) -> Table | Fold:
    columns = ["Level", "Code", "Count"][: 3 if coding.counts else 2]
    cells = zip(coding.levels, map(str, coding.codes), map(count, coding.counts or coding.codes), strict=True)
    rows = [list(row)[: len(columns)] for row in cells]
    title = f"How `{coding.source}` is coded" + ("" if coding.source == coding.variable else f" in `{coding.variable}`")
    left_out = len(rows) - _MOST_FOLDED_LEVELS
    note = f"The other {count(left_out, 'level')} are in `details/bind.json`." if left_out > 0 else ""
    if len(rows) <= _MOST_LEVELS:
        return Table(caption=f"{title}.", columns=columns, rows=rows)
    return Fold(title=title, blocks=[Table(columns=columns, rows=rows[:_MOST_FOLDED_LEVELS], note=note)])


def _entry(entry: BoundVariable) -> list[str]:
    size = shaped([count(size) for size in entry.shape]) if entry.value is None else f"= {plain_number(entry.value)}"
    return [f"`{entry.declaration}`", entry.source, size]
