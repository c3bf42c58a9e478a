import numpy as np
import pytest
from scipy.special import log_expit

from bayesmake.checks.mle.arithmetic import NoMaximum, delta_method, free_directions, polish


def test_a_simplex_gets_the_multinomial_standard_errors():
    counts = np.array([10, 30, 60])
    draws = np.random.default_rng(0).dirichlet(counts + 500, 200)
    axes = free_directions(draws)
    maximum = polish(lambda points: np.log(points) @ counts, np.array([0.101, 0.299, 0.6]), axes)
    estimate, se = delta_method(lambda points: np.column_stack([points, np.log(points[:, 0])]), maximum)
    share = counts / 100
    assert len(axes) == 2
    assert estimate[:3] == pytest.approx(share, rel=1e-5)
    assert se == pytest.approx([*np.sqrt(share * (1 - share) / 100), 0.3], rel=1e-4)


def test_scales_far_apart_do_not_matter():
    se = np.array([1e-7, 1e6])
    maximum = polish(
        lambda points: -1e4 - ((points / se - 50) ** 2).sum(axis=1) / 2, 50.1 * se, np.diag(se * [0.01, 30])
    )
    assert delta_method(lambda points: points, maximum)[1] == pytest.approx(se, rel=1e-4)


@pytest.mark.parametrize(
    ("log_lik", "point"),
    [
        pytest.param(lambda a, b: 5 * log_expit(a) - b**2, [15, 0], id="separation"),
        pytest.param(lambda a, b: -((a + b) ** 2), [1, -1], id="ridge"),
        pytest.param(lambda a, b: -((a * b - 1) ** 2), [1, 1], id="curved ridge"),
        pytest.param(lambda a, b: -np.abs(a) - b**2, [0, 0], id="kink"),
        pytest.param(lambda a, b: np.where(a > 0, -a, np.nan) - b**2, [1e-9, 0], id="bound"),
    ],
)
def test_a_point_that_is_no_smooth_peak_is_refused(log_lik, point):
    with pytest.raises(NoMaximum):
        polish(lambda points: log_lik(*points.T), np.array(point, dtype=float), np.eye(2))
