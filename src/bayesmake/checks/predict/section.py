"""Shows the predictions for new rows."""

import numpy as np

from bayesmake.base.draws import evenly_spaced
from bayesmake.base.wording import MISSING, count
from bayesmake.checks.predict.arithmetic import COLUMNS, Errors, NewDataset, Predicted, Predictions
from bayesmake.checks.shared.figures import Axes
from bayesmake.checks.shared.predictive.panels import approximate, between, folded, measured, paragraphs
from bayesmake.report import style
from bayesmake.report.blocks import Block, Figure, Paragraph, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import fixed, interval_name, percent, significant

_MOST_INTERVALS = 150
_MOST_CHANCES = 6


def section(result: Predictions, canvas: Canvas) -> Section:
    blocks: list[Block | None] = []
    for dataset in result.datasets:
        for outcome in dataset.outcomes:
            table = _table(dataset, outcome, result.draws, canvas)
            title = f"The predictions of `{outcome.outcome}` in numbers"
            blocks += [_figure(dataset, outcome, canvas), *folded(title, [table], outcome.size == len(table.rows))]
        blocks += [Paragraph(note, tone="note") for note in dataset.notes]
    return Section(
        lead=paragraphs(_finding(each, outcome, canvas) for each in result.datasets for outcome in each.outcomes),
        attention=[*result.refusals, *(refusal for dataset in result.datasets for refusal in dataset.refusals)],
        blocks=[*blocks, *(Paragraph(note, tone="note") for note in result.notes)],
    )


def _is_chance(outcome: Predicted) -> bool:
    return outcome.support in ("binary", "categorical")


def _quantity(outcome: Predicted, quote: str = "") -> str:
    if _is_chance(outcome):
        return f"chance of {quote}{outcome.outcome} = {outcome.category}{quote}"
    return f"{'mean category of ' * (outcome.support == 'ordinal')}{quote}{outcome.outcome}{quote}"


def _mean(outcome: Predicted, value: float) -> str:
    if _is_chance(outcome):
        return fixed(value, 3)
    return approximate(value, 0, 2 * float(np.median(outcome.columns["sd"])))


def _finding(dataset: NewDataset, outcome: Predicted, canvas: Canvas) -> str:
    quantity = _quantity(outcome, quote="`")
    least, greatest = (_mean(outcome, value) for value in (outcome.least, outcome.greatest))
    span = f"is {least}" if least == greatest else f"runs from {least} to {greatest}"
    rows = "new observation" if outcome.size == 1 else count(outcome.size, "new observation")
    sentence = f"For the {rows} in `{dataset.name}`, the predicted {quantity} {span}."
    errors = outcome.errors
    if errors is None:
        return sentence
    known = "the observed values" if errors.size == outcome.size else f"the {count(errors.size)} that were observed"
    if errors.coverage is None:
        return (
            f"{sentence} The most probable category is right for {percent(errors.accuracy or 0)} of {known}, and the "
            f"Brier score is {fixed(errors.brier, 3)} (0 is perfect)."
        )
    return (
        f"{sentence} Against {known}, the root mean squared error is {significant(errors.rmse)}, the mean absolute "
        f"error {significant(errors.mae)} and the mean error {significant(errors.bias, 2)}; {percent(errors.coverage)} "
        f"lie in their {interval_name(canvas.interval)}."
    )


def _table(dataset: NewDataset, outcome: Predicted, draws: int, canvas: Canvas) -> Table:
    numbers, short = outcome.columns, interval_name(canvas.interval, short=True)
    rows = range(len(outcome.places))

    def spans(lower: str, upper: str) -> list[str]:
        ends = list(zip(numbers[lower], numbers[upper], strict=True))[: len(rows)]
        if _is_chance(outcome):
            return [MISSING if np.isnan(low) else f"{fixed(low, 3)} to {fixed(high, 3)}" for low, high in ends]
        return [MISSING if np.isnan(low) else between(low, high) for low, high in ends]

    cells = {"Observation": outcome.places}
    if outcome.support in ("continuous", "count"):
        cells["Mean"] = [_mean(outcome, numbers["mean"][row]) for row in rows]
        cells["SD"] = [significant(numbers["sd"][row], 2) for row in rows]
        cells[f"{short} of a new value"] = spans("lower", "upper")
        cells[f"{short} of its mean"] = spans("expected_lower", "expected_upper")
    elif outcome.support == "binary":
        cells[f"Chance of {outcome.category}"] = [fixed(numbers["mean"][row], 3) for row in rows]
        cells[f"{short} of the chance"] = spans("expected_lower", "expected_upper")
    else:
        for name in [name for name in numbers if name not in COLUMNS][:_MOST_CHANCES]:
            cells[name] = [fixed(numbers[name][row], 3) for row in rows]
    if outcome.observed is not None:
        cells["Observed"] = outcome.observed_names or [measured(outcome.observed[row], 0, 0) for row in rows]
    cells = {heading: column for heading, column in cells.items() if set(column) != {MISSING}}
    first = "" if len(rows) == outcome.size else f"The first {len(rows)} of {count(outcome.size)} are shown. "
    return Table(
        caption=f"Predictions of `{outcome.outcome}` in `{dataset.name}`.",
        columns=list(cells),
        rows=[list(row) for row in zip(*cells.values(), strict=True)],
        note=f"{first}All are in `predictions/{dataset.name}.csv`, each made from all {count(draws, 'draw')}.",
    )


def _figure(dataset: NewDataset, outcome: Predicted, canvas: Canvas) -> Figure | None:
    short, errors = interval_name(canvas.interval, short=True), outcome.errors
    against = errors is not None and errors.calibration is None

    def draw(axes: list[Axes]) -> None:
        if against:
            _against_observed(axes, outcome, short)
            return
        _in_order(axes[0], outcome, short)
        if errors:
            _calibration(axes[1], errors)

    if against:
        reading = "Observed against predicted values, and the errors. Points should scatter evenly about the line."
    else:
        reading = "The predictions, in order of size."
        reading += " Beside them, how often a prediction came true; look for the diagonal." if errors else ""
    plotted = len(outcome.columns["mean"])
    return canvas.figure(
        f"predictions-{dataset.name}-{outcome.outcome}",
        f"`{outcome.outcome}` in `{dataset.name}`. {reading}"
        + (f" A sample of {count(plotted)} is drawn." if plotted < outcome.size else ""),
        f"Predictions of {outcome.outcome} in {dataset.name}{', against the observed values' if errors else ''}.",
        draw,
        columns=2 if errors else 1,
        height=2.5,
    )


def _intervals(axes: Axes, at: np.ndarray, lower: np.ndarray, upper: np.ndarray, is_inner: bool, label: str) -> None:
    if np.isfinite(lower).any():
        width = float(np.clip(90 / len(at), 0.8, 10))
        color, alpha = (style.POSTERIOR, 0.7) if is_inner else (style.REPLICATE, 0.55)
        axes.vlines(at, lower, upper, color=color, alpha=alpha, linewidth=width, label=label)


def _in_order(axes: Axes, outcome: Predicted, short: str) -> None:
    order = np.argsort(outcome.columns[outcome.target], kind="stable")
    spaced = evenly_spaced(len(order), _MOST_INTERVALS)
    numbers = {name: np.array(values)[order[spaced]] for name, values in outcome.columns.items()}
    at = 1 + spaced * (outcome.size - 1) / max(len(order) - 1, 1)
    if outcome.support in ("continuous", "count"):
        _intervals(axes, at, numbers["lower"], numbers["upper"], False, f"{short} of a new value")
    if outcome.support != "categorical":
        of = "chance" if _is_chance(outcome) else "mean"
        _intervals(axes, at, numbers["expected_lower"], numbers["expected_upper"], of == "mean", f"{short} of the {of}")
    axes.set(xlabel="New observations, from lowest prediction to highest", ylabel=f"Predicted {_quantity(outcome)}")
    size, chances = 3.5 if len(at) <= 30 else 2.2, [name for name in numbers if name not in COLUMNS]
    if outcome.support == "categorical" and len(chances) > 2:
        for number, name in enumerate(chances[-_MOST_CHANCES:]):
            axes.plot(at, numbers[name], style.MARKERS[number], color=style.color(number), markersize=size, label=name)
        axes.set(xlabel=f"New observations, by {outcome.target}", ylabel=f"Predicted chance of {outcome.outcome}")
    else:
        axes.plot(at, numbers[outcome.target], "o", color=style.INK, markersize=size)
    if len(at) <= len(outcome.places):
        axes.set_xticks(at, [outcome.places[row] for row in order])
        axes.set_xlim(0.4, len(at) + 0.6)
    else:
        axes.locator_params(axis="x", integer=True)


def _against_observed(axes: list[Axes], outcome: Predicted, short: str) -> None:
    mean, lower, upper = (np.array(outcome.columns[name]) for name in ("mean", "lower", "upper"))
    observed = np.array(outcome.observed)
    for one, less, label in zip(
        axes, (0 * mean, mean), (f"Observed {outcome.outcome}", "Observed − predicted"), strict=True
    ):
        _intervals(one, mean, lower - less, upper - less, False, f"{short} of a new value")
        ends = [mean.argmin(), mean.argmax()]
        one.plot(mean[ends], (mean - less)[ends], color=style.POSTERIOR, linewidth=1, label="Perfect prediction")
        size = 3.5 if len(mean) <= 60 else 2
        one.plot(mean, observed - less, "o", color=style.OBSERVED, markersize=size, label="Observed")
        one.set(xlabel=f"Predicted {outcome.outcome}", ylabel=label)


def _calibration(axes: Axes, errors: Errors) -> None:
    assert errors.calibration
    (shares,) = errors.calibration.means.values()
    axes.plot([0, 1], [0, 1], color=style.REFERENCE, linewidth=0.6)
    axes.plot(errors.calibration.axis.at, shares, "o-", color=style.OBSERVED, linewidth=1, clip_on=False)
    axes.set(xlabel="Predicted chance", ylabel="Observed share", xlim=(0, 1), ylim=(0, 1))
