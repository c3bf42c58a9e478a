"""Computes the table of estimates."""

import numpy as np
import pandas as pd

from bayesmake.base.draws import Floats
from bayesmake.config.report import Interval
from bayesmake.engine.mixing import Mixing, blocks, ess_of_mean, sorted_quantile, varies

_QUANTILES = {"q2.5": 0.025, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q97.5": 0.975}


def interval(draws: Floats, settings: Interval) -> tuple[Floats, Floats]:
    """Returns the lower and upper ends over the first axis, which are NaN where any draw is."""
    ordered = np.sort(np.asarray(draws, dtype=float).reshape(len(draws), -1).T, axis=1)
    lower, upper = _sorted_interval(ordered, settings)
    return lower.reshape(draws.shape[1:]), upper.reshape(draws.shape[1:])


def summary(values: Floats, mixing: Mixing, settings: Interval) -> pd.DataFrame:
    """Returns a row for each scalar of chain × draw × scalar."""
    headings = ["mean", "sd", "mcse_mean", *_QUANTILES, "lower", "upper"]
    numbers = np.empty((len(headings), values.shape[2]))
    with np.errstate(all="ignore"):
        for part, block in blocks(values):
            ordered = np.sort(block.reshape(len(block), -1), axis=1)
            ordered[np.isnan(ordered[:, -1])] = np.nan
            constant = ~varies(block) & np.isfinite(ordered[:, [0, -1]]).all(axis=1)
            quantiles = [sorted_quantile(ordered, probability) for probability in _QUANTILES.values()]
            mean = np.where(constant, sorted_quantile(ordered, 0.5), ordered.mean(axis=1))
            sd = np.where(constant, 0, ordered.std(axis=1, ddof=1))
            error = np.where(constant, 0, sd / np.sqrt(ess_of_mean(block)))
            numbers[:, part] = [mean, sd, error, *quantiles, *_sorted_interval(ordered, settings)]
    diagnostics = {"ess_bulk": mixing.ess_bulk, "ess_tail": mixing.ess_tail, "r_hat": mixing.r_hat}
    p_positive = np.where(np.isnan(numbers[headings.index("q50")]), np.nan, (values > 0).mean(axis=(0, 1)))
    return pd.DataFrame(dict(zip(headings, numbers, strict=True)) | diagnostics | {"p_positive": p_positive})


def mean_error(draws: Floats) -> float:
    """Returns the Monte Carlo standard error of the mean of chain × draw."""
    with np.errstate(all="ignore"):
        size = ess_of_mean(draws[None].astype(float))[0]
    return float(draws.std(ddof=1) / np.sqrt(size if np.isfinite(size) else draws.size))


def _sorted_interval(ordered: Floats, settings: Interval) -> tuple[Floats, Floats]:
    with np.errstate(all="ignore"):
        if settings.kind == "eti":
            lower, upper = (sorted_quantile(ordered, (1 + side * settings.mass) / 2) for side in (-1, 1))
        else:
            span = int(settings.mass * ordered.shape[1])
            widths = ordered[:, span:] - ordered[:, : ordered.shape[1] - span]
            start, rows = np.where(np.isnan(widths), np.inf, widths).argmin(axis=1), np.arange(len(ordered))
            lower, upper = ordered[rows, start], ordered[rows, start + span]
    undefined = np.isnan(ordered[:, -1])
    return np.where(undefined, np.nan, lower), np.where(undefined, np.nan, upper)
