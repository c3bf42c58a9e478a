"""Chooses the estimates that lead a fit's report, and makes their table and forest plots."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from bayesmake.base.result import Result
from bayesmake.base.wording import count, listed, suggestion
from bayesmake.config.report import Interval
from bayesmake.data.labels import Labels
from bayesmake.formula.description import Regression
from bayesmake.report import style
from bayesmake.report.blocks import Block, Figure, Paragraph, Section, Table
from bayesmake.report.canvas import Canvas, forest_height
from bayesmake.report.numbers import estimate, fixed, interval_name, probability
from bayesmake.report.tables import read_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LEADING, MOST_IN_FOCUS = 4, 6
MOST_ROWS = 40
MOST_NAMED_IN_FOREST = 40
MOST_IN_CATERPILLAR = 2500
MOST_FORESTS = 4
SMALLEST_FOREST = 3
COEFFICIENTS = "Coefficient"
"""A formula's coefficients go by their own names, but belong together."""
INTERVAL_ERROR = 2.5
"""An interval's end has about this many times the Monte Carlo error of the mean, for a normal posterior."""


class Estimate(Result, extra="ignore"):
    """Holds those columns of a row of `summary.csv` that the report shows."""

    variable: str
    mean: float = math.nan
    sd: float = math.nan
    mcse_mean: float = math.nan
    q25: float = math.nan
    q75: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    ess_bulk: float = math.nan
    ess_tail: float = math.nan
    r_hat: float = math.nan
    p_positive: float = math.nan
    scale: str = ""
    reference: str = ""
    """A formula's coefficient is on the link's scale, and may count from a reference level."""

    @property
    def meaning(self) -> str:
        return ", ".join(filter(None, [self.scale, self.reference and f"vs {self.reference}"]))

    @property
    def title(self) -> str:
        return f"`{self.variable}`" + f" ({self.meaning})" * bool(self.meaning)

    @property
    def chance(self) -> str:
        """Writes the probability of being positive. The effective draws limit how near 0 or 1 it can be known."""
        return probability(self.p_positive, self.ess_bulk)

    def rounded(self, value: float) -> str:
        """Writes one of the row's numbers to the digits that the least certain, the interval's ends, support."""
        return estimate(value, INTERVAL_ERROR * self.mcse_mean, self.sd)

    @property
    def span(self) -> str:
        return f"{self.rounded(self.lower)} to {self.rounded(self.upper)}"

    @property
    def is_drawable(self) -> bool:
        return math.isfinite(self.mean + self.lower + self.upper)


def read_estimates(summary: Path, labels: Labels, regression: Regression | None) -> list[Estimate]:
    rows = [{name: cell for name, cell in row.items() if cell} for row in read_rows(summary)]
    found = TypeAdapter(list[Estimate]).validate_python(rows)
    linear = {
        name for variable in ("beta", "cuts", "sds", "wiggle_sds", "u") for name in labels.elements.get(variable, [])
    }
    for row in found:
        if regression and row.variable in linear:
            row.scale, row.reference = regression.scale_of(row.variable), regression.reference_of(row.variable)
    return found


class Estimates:
    """Arranges the rows of a summary by variable, and in the order in which they deserve a reader's attention."""

    def __init__(self, rows: list[Estimate], labels: Labels, focus: Sequence[str]) -> None:
        self.rows = rows
        owners = {name: variable for variable, names in labels.elements.items() for name in names}
        self._is_regression = bool(owners)
        self.variables: dict[str, list[Estimate]] = {}
        for row in rows:
            is_coefficient = owners.get(row.variable) == "beta"
            self.variables.setdefault(COEFFICIENTS if is_coefficient else _stem(row.variable), []).append(row)
        by_name = {row.variable: row for row in rows}
        asked = {name: [by_name[each] for each in in_focus(name, by_name)] for name in focus}
        self.unknown = [name for name, found in asked.items() if not found]
        self.focused = list({row.variable: row for found in asked.values() for row in found}.values())

    @property
    def leading(self) -> list[Estimate]:
        """Returns the estimates for the first screen. Those of a regression include its coefficients, however many."""
        if self.focused:
            return self.focused[:MOST_IN_FOCUS]
        chosen = [
            row
            for name, rows in self.variables.items()
            if name == COEFFICIENTS or len(rows) <= (1 if self._is_regression else MOST_IN_FOCUS)
            for row in rows
            # The straight line of a smooth means little without its bends.
            if row.sd != 0 and not (self._is_regression and row.variable.endswith("linear]"))
        ]
        if len(chosen) > MOST_LEADING:
            chosen = [row for row in chosen if row.variable != "Intercept"]
        return (chosen or self.rows)[:MOST_LEADING]

    @property
    def tabled(self) -> list[Estimate]:
        """Returns those in focus, then in the program's order as many whole variables as fit, preferring small ones."""
        focused = self.focused[:MOST_ROWS]
        chosen = set(_names(focused + (self.variables.get(COEFFICIENTS, [])[:MOST_ROWS] or self.leading)))
        for rows in sorted(self.variables.values(), key=lambda rows: (rows[0].sd == 0, len(rows))):
            if len(more := chosen.union(_names(rows))) <= MOST_ROWS:
                chosen = more
        others = chosen.difference(_names(focused))
        return focused + [row for row in self.rows if row.variable in others]

    def forests(self) -> dict[str, list[Estimate]]:
        """Returns, by title, the variables whose elements are worth seeing side by side, those in focus first."""
        focused = {row.variable for row in self.focused}
        found = {}
        for name, rows in sorted(self.variables.items(), key=lambda each: focused.isdisjoint(_names(each[1]))):
            rows = [row for row in rows if row.is_drawable and row.variable != "Intercept"]
            if len(rows) >= SMALLEST_FOREST and any(row.sd for row in rows):
                found[name] = rows
        return found


def section(estimates: Estimates, canvas: Canvas) -> Section:
    if not estimates.rows:
        return Section(id="estimates", title="Estimates", lead=["The program has no quantities to summarise."])
    forests = estimates.forests()
    blocks: list[Block | None] = [_table(estimates, canvas.interval)]
    blocks += [_forest(title, forests[title], canvas) for title in list(forests)[:MOST_FORESTS]]
    if canvas.enabled and len(forests) > MOST_FORESTS:
        blocks.append(Paragraph(f"Not plotted: {listed(list(forests)[MOST_FORESTS:], code=True)}.", tone="note"))
    attention = [unknown_focus(name, _names(estimates.rows)) for name in estimates.unknown]
    lead = [f"The posterior mean is {in_words(estimates.leading, interval_name(canvas.interval))}."]
    return Section(id="estimates", title="Estimates", lead=lead, attention=attention, blocks=blocks)


def in_words(rows: list[Estimate], interval: str) -> str:
    """Lists each mean with its interval, and names the kind of interval once."""

    def aside(row: Estimate) -> str:
        return f"{row.meaning}; " * bool(row.meaning)

    first, *others = rows
    parts = [f"{first.rounded(first.mean)} for `{first.variable}` ({aside(first)}{interval} {first.span})"]
    parts += [f"{row.rounded(row.mean)} for `{row.variable}` ({aside(row)}{row.span})" for row in others]
    return listed(parts, most=MOST_IN_FOCUS)


def in_focus(name: str, estimates: Iterable[str]) -> list[str]:
    wanted = name.replace(" ", "")
    return [each for each in estimates if wanted in (bare := each.replace(" ", ""), _stem(bare))]


def unknown_focus(name: str, estimates: Iterable[str]) -> str:
    known = list(dict.fromkeys(map(_stem, estimates)))
    return f"`focus:` names `{name}`, which the model does not estimate. {suggestion(name, known)}"


def _table(estimates: Estimates, interval: Interval) -> Table:
    rows, mass = estimates.tabled, interval_name(interval, short=True)
    tabled = set(_names(rows))
    hidden = list(dict.fromkeys(_stem(row.variable) for row in estimates.rows if row.variable not in tabled))
    note = ""
    if hidden:
        left_out = count(len(estimates.rows) - len(rows), "row")
        note = f"Left out: {left_out}, of {listed(hidden, code=True)}. All are in `summary.csv`."
    return Table(
        name="estimates",
        caption=f"Posterior summaries with {interval_name(interval)}s, to the digits that Monte Carlo error allows.",
        columns=["Quantity", "Mean", "SD", mass, "P(> 0)", "R-hat", "Bulk ESS", "Tail ESS"],
        rows=[_cells(row) for row in rows],
        note=note,
    )


def _cells(row: Estimate) -> list[str]:
    diagnostics = fixed(row.r_hat, 3), count(row.ess_bulk), count(row.ess_tail)
    return [row.title, row.rounded(row.mean), row.rounded(row.sd), row.span, row.chance, *diagnostics]


def draw_intervals(axes: "Axes", rows: Sequence[Estimate], colors: str | Sequence[str] = style.POSTERIOR) -> None:
    """Draws one line for each row, from the top down."""
    places = range(len(rows))
    roomy = len(rows) <= 60
    axes.hlines(places, [row.lower for row in rows], [row.upper for row in rows], colors, lw=1 if roomy else 0.5)
    if roomy:
        axes.hlines(places, [row.q25 for row in rows], [row.q75 for row in rows], colors, lw=2.8)
    means = [row.mean for row in rows]
    axes.scatter(means, places, 15 if roomy else 3, "white" if roomy else style.INK, lw=roomy, ec=colors, zorder=3)
    if min(row.lower for row in rows) < 0 < max(row.upper for row in rows):
        axes.axvline(0, color=style.REFERENCE, lw=0.7, ls=(0, (3, 3)), zorder=0)
    axes.set_ylim(len(rows) - 0.3, -0.7)
    axes.spines["left"].set_visible(False)


def _forest(title: str, rows: list[Estimate], canvas: Canvas) -> Figure | None:
    if len(rows) > MOST_NAMED_IN_FOREST:
        return _caterpillar(title, rows, canvas)

    def draw(axes: list["Axes"]) -> None:
        draw_intervals(axes[0], rows)
        axes[0].set_yticks(
            range(len(rows)), [row.variable + (row.reference and f" vs {row.reference}") for row in rows]
        )
        axes[0].set_xlabel(_on_its_scale(title, rows))

    caption = (
        f"Posterior means (points), middle 50% (thick lines) and {interval_name(canvas.interval)}s (thin lines). "
        "Look for intervals that stand apart from the rest, and for ones too wide to say much."
    )
    return canvas.figure(f"forest-{title}", caption, _alt(title, rows), draw, height=forest_height(len(rows)))


def _caterpillar(title: str, rows: list[Estimate], canvas: Canvas) -> Figure | None:
    numbered, every = list(enumerate(rows, 1)), math.ceil(len(rows) / MOST_IN_CATERPILLAR)
    places, drawn = zip(*numbered[:-1:every], numbered[-1], strict=True)

    def draw(axes: list["Axes"]) -> None:
        ends = [row.lower for row in drawn], [row.upper for row in drawn]
        axes[0].vlines(places, *ends, style.REPLICATE, lw=min(250 / len(drawn) + 0.1, 1.5), snap=False)
        axes[0].plot(places, [row.mean for row in drawn], "o", ms=1.6, color=style.POSTERIOR, mew=0)
        axes[0].set(xlabel="Elements, in their order", ylabel=_on_its_scale(title, rows))
        axes[0].margins(x=0.01)

    thinned = f", one in {every} drawn" if every > 1 else ""
    caption = (
        f"Posterior means and {interval_name(canvas.interval)}s of the {count(len(rows))} elements of `{title}`"
        f"{thinned}. {_extremes(rows)} If the intervals are long beside the spread of the means, the data say little "
        "about how they differ."
    )
    return canvas.figure(f"forest-{title}", caption, _alt(title, rows), draw, width=7.2)


def _on_its_scale(title: str, rows: list[Estimate]) -> str:
    return f"{title} ({rows[0].scale})" if rows[0].scale else title


def _extremes(rows: list[Estimate]) -> str:
    lowest, highest = (pick(rows, key=lambda row: row.mean) for pick in (min, max))
    return (
        f"The means run from {lowest.rounded(lowest.mean)} (`{lowest.variable}`) "
        f"to {highest.rounded(highest.mean)} (`{highest.variable}`)."
    )


def _alt(title: str, rows: list[Estimate]) -> str:
    return f"Forest plot of {count(len(rows), 'estimate')}: {title}. {_extremes(rows)}"


def _names(rows: Sequence[Estimate]) -> list[str]:
    return [row.variable for row in rows]


def _stem(name: str) -> str:
    return name.partition("[")[0]
