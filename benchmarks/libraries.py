"""Times the libraries whose work bayesmake does by hand, on the results of a finished study."""

import time
from pathlib import Path

import numpy as np
import papermill
from arviz_stats.base import array_stats

from bayesmake.engine.netcdf import read_netcdf


def seconds_for_arviz(fit: Path) -> float:
    """Times what one verdict and the summary ask for: R-hat and both ESS twice, the error of the mean and the HDI."""
    values = np.moveaxis(read_netcdf(fit / "draws.nc").values, -1, 0).copy()
    started = time.perf_counter()
    for _ in range(2):
        array_stats.rhat(values)
        array_stats.ess(values)
        array_stats.ess(values, method="tail", prob=(0.05, 0.95))
    array_stats.mcse(values)
    array_stats.hdi(values.reshape(len(values), -1), 0.95)
    return time.perf_counter() - started


def seconds_for_a_kernel(results: Path) -> float:
    started = time.perf_counter()
    papermill.execute_notebook(results / "report.ipynb", None, cwd=results, progress_bar=False)
    return time.perf_counter() - started
