"""Summarises the predictions for new rows, and their errors where the outcome is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.scatter import Scatter, plottable, scatter
from bayesmake.checks.shared.predictive.types import Measure, Numbers, Observations, Support, scored
from bayesmake.checks.shared.psis import column_blocks
from bayesmake.checks.shared.summary import interval
from bayesmake.config.report import Interval
from bayesmake.engine.circle import Circle

COLUMNS = ["mean", "sd", "lower", "upper", "expected_lower", "expected_upper"]
_FIRST_ROWS = 10


class Errors(Result):
    size: int
    rmse: float | None = None
    mae: float | None = None
    bias: float | None = None
    """This is the mean of observed less predicted."""
    coverage: float | None = None
    accuracy: float | None = None
    """In this share of the rows, the most probable category is the observed one."""
    brier: float | None = None
    calibration: Scatter | None = None
    """It has the observed shares by predicted probability."""


class Predicted(Result):
    """Holds one outcome in one new dataset. The lists cover a sample of its rows that starts with the first few."""

    outcome: str
    support: Support
    size: int
    places: list[str]
    """These name the first few rows."""
    columns: dict[str, Numbers]
    """These are the columns of the CSV file."""
    observed: Numbers | None
    observed_names: list[str] = []
    """These are the categories observed in the first few rows."""
    category: str = ""
    target: str
    """The figure and the sentence show this column, which is the mean or the probability of a category."""
    least: float
    greatest: float
    """`least` and `greatest` are the range of that column over all rows."""
    errors: Errors | None


class NewDataset(Result):
    name: str
    outcomes: list[Predicted]
    notes: list[str] = []
    refusals: list[str] = []


class Predictions(Result):
    datasets: list[NewDataset]
    draws: int
    notes: list[str] = []
    refusals: list[str] = []
    """Each says why an outcome cannot be predicted for any new data."""


def summarise(
    replicates: Floats, expected: Floats | None, categories: list[str], settings: Interval, circle: Circle | None = None
) -> pd.DataFrame:
    """Returns a row for each term. `categories` is empty unless the outcome is ordinal or categorical."""
    parts = []
    for block in column_blocks(*replicates.shape):
        drawn = np.asarray(replicates[:, block])
        means = None if expected is None else np.asarray(expected[:, block])
        if circle:
            direction = circle.mean(drawn if means is None else means)
            drawn, means = circle.near(drawn, direction), None if means is None else circle.near(means, direction)
        chances = {}
        for code, category in enumerate(categories, 1):
            chances[f"p[{category}]"] = (drawn == code if means is None else means[..., code - 1]).mean(axis=0)
        if categories:
            measure = Measure("", ordered=tuple(categories))
            drawn, means = measure.of_values(drawn), None if means is None else measure.of_expected(means)
        unknown = np.full(drawn.shape[1], np.nan)
        numbers = [
            # The mean of expected values is the same quantity, without the noise of simulating outcomes.
            direction if circle else (drawn if means is None else means).mean(axis=0),
            drawn.std(axis=0, ddof=1),
            *interval(drawn, settings),
            *((unknown, unknown) if means is None else interval(means, settings)),
        ]
        parts.append(pd.DataFrame(dict(zip(COLUMNS, numbers, strict=True)) | chances))
    return pd.concat(parts, ignore_index=True)


def kept_draws(
    replicates: Floats, expected: Floats | None, categories: list[str], chains: int, kept: np.ndarray
) -> xarray.Dataset:
    """Keeps these draws of each chain, under the numbers that they have in `draws.nc`."""

    def by_chain(values: Floats, *more: str) -> tuple[tuple[str, ...], Floats]:
        return ("chain", "draw", "prediction", *more), values.reshape(chains, -1, *values.shape[1:])[:, kept]

    found = xarray.Dataset({"replicate": by_chain(replicates)}, {"chain": np.arange(chains) + 1, "draw": kept + 1})
    if expected is not None and categories:
        return found.assign(probability=by_chain(expected, "category")).assign_coords(category=categories)
    return found if expected is None else found.assign(expected=by_chain(expected))


def predicted(observed: Observations, is_known: np.ndarray, table: pd.DataFrame) -> Predicted:
    """Picks what the report shows from the summary of all terms. Observed values count only where `is_known`."""
    chances = [column for column in table.columns if column not in COLUMNS]
    target = chances[-1] if observed.support == "categorical" else "mean"
    centre, first = table[target].to_numpy(), np.arange(min(len(table), _FIRST_ROWS))
    if observed.circle:
        observed = replace(observed, values=observed.circle.near(observed.values, centre))
    kept = np.union1d(first, plottable(np.arange(len(table)), centre))
    labels = [] if observed.is_numeric else observed.categories(np.array([len(chances)]))
    ordered = labels if observed.support == "ordinal" else []
    return Predicted(
        outcome=observed.name,
        support=observed.support,
        size=len(table),
        places=observed.places(first.tolist()),
        columns={name: column.to_numpy()[kept] for name, column in table.items()},
        observed=np.where(is_known, scored(observed.values, ordered), np.nan)[kept] if is_known.any() else None,
        observed_names=[
            labels[int(observed.values[term]) - observed.first_code] if is_known[term] else ""
            for term in (first if labels else [])
        ],
        category=labels[len(chances) - 1] if labels else "",
        target=target,
        least=np.nanmin(centre),
        greatest=np.nanmax(centre),
        errors=_errors(observed, observed.values[is_known], table[is_known], chances) if is_known.any() else None,
    )


def _errors(observed: Observations, values: Floats, table: pd.DataFrame, chances: list[str]) -> Errors:
    mean = table["mean"].to_numpy()
    if observed.is_numeric:
        errors = values - mean
        return Errors(
            size=len(values),
            rmse=np.sqrt(np.mean(errors**2)),
            mae=np.abs(errors).mean(),
            bias=errors.mean(),
            coverage=np.mean((table["lower"] <= values) & (values <= table["upper"])),
        )
    probabilities = table[chances].to_numpy() if chances else np.column_stack([1 - mean, mean])
    happened = values[:, None] == observed.first_code + np.arange(probabilities.shape[1])
    # With two categories one tells all. With more, every pair of a row and a category is a forecast.
    events = slice(1 if probabilities.shape[1] == 2 else 0, None)
    forecasts = Observations(observed.name, "binary", happened[:, events].ravel().astype(float))
    return Errors(
        size=len(values),
        accuracy=happened[np.arange(len(values)), probabilities.argmax(axis=1)].mean(),
        brier=((probabilities - happened)[:, events] ** 2).sum(axis=1).mean(),
        calibration=scatter(forecasts, "Predicted probability", pd.Series(probabilities[:, events].ravel())),
    )
