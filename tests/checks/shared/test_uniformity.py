import numpy as np
import pytest
from arviz_stats.ecdf_utils import get_pointwise_confidence_band, simulate_confidence_bands

from bayesmake.checks.shared.uniformity import GRID, band, ecdf_counts, p_value


@pytest.mark.parametrize("size", [20, 300])
def test_uniform_values_leave_the_band_as_often_as_stated(size):
    lower, upper = band(size, 0.05)
    samples = np.random.default_rng(0).random((5000, size))
    outside = np.array([((counts < lower) | (counts > upper)).any() for counts in map(ecdf_counts, samples)])
    assert outside.mean() == pytest.approx(0.05, abs=0.01)
    assert [p_value(sample) <= 0.05 for sample in samples[:200]] == outside[:200].tolist()


def test_the_band_is_the_one_that_arviz_simulates():
    pointwise = simulate_confidence_bands(200, 1, GRID, 0.95, 3000, np.random.default_rng(0))
    simulated = 200 * np.array(get_pointwise_confidence_band(pointwise, 200, GRID))
    assert np.abs(np.array(band(200, 0.05)) - simulated).max() < 1.01


def test_values_far_from_uniform_get_a_tiny_p():
    assert p_value(np.linspace(0, 0.5, 100)) < 1e-20
