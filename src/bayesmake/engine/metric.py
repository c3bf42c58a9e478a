"""Estimates the sampler's metric from a few warm-up draws and their gradients.

Stan uses the draws alone, so it must explore a posterior before it can adapt to it, and it shrinks the estimate towards
a fixed scale. Uncentred predictors then cost hundreds of gradients for each draw. The gradients show the curvature at
once: the metric here is the geometric mean of the draws' covariance and the inverse of the gradients' covariance, which
is exact for a Gaussian however little of it was seen.
"""

import numpy as np

from bayesmake.base.draws import Floats

_RIDGE = 1e-8
_TRUSTED_DRAWS_PER_DIMENSION = 5
_NOISE = 3


def next_metric(positions: Floats, gradients: Floats, current: Floats) -> tuple[Floats, float]:
    """Returns a better inverse metric than `current`, and the factor by which that one was out of shape.

    Positions and gradients are draw × dimension, on the unconstrained scale.
    """
    with np.errstate(all="ignore"):
        try:
            metric, change = (_diagonal if current.ndim == 1 else _dense)(positions, gradients, current)
        except np.linalg.LinAlgError:
            return current, np.inf
    return (metric, change) if np.isfinite(metric).all() else (current, np.inf)


def _scales(positions: Floats, gradients: Floats) -> Floats:
    scales = np.sqrt(positions.std(axis=0) / gradients.std(axis=0))
    # A gradient that never changes, as along a flat direction, says nothing of the scale.
    return np.where(np.isfinite(scales) & (scales > 0), scales, 1).clip(1e-10, 1e10)


def _diagonal(positions: Floats, gradients: Floats, current: Floats) -> tuple[Floats, float]:
    scales = _scales(positions / np.sqrt(current), gradients * np.sqrt(current))
    return current * scales**2, float(scales.max() / scales.min())


def _dense(positions: Floats, gradients: Floats, current: Floats) -> tuple[Floats, float]:
    # This works in the current metric's own coordinates, so that each estimate has only to correct the one before.
    root = np.linalg.cholesky(current)
    positions = np.linalg.solve(root, (positions - positions.mean(axis=0)).T).T
    gradients = (gradients - gradients.mean(axis=0)) @ root
    scales = _scales(positions, gradients)
    positions, gradients = positions / scales, gradients * scales
    size = positions.std(axis=0).mean()
    of_positions, of_gradients = (_covariance_root(values / size) for values in (positions, gradients))
    directions, strengths, _ = np.linalg.svd(of_positions.T @ of_gradients)
    correction = scales[:, None] * (of_positions @ directions / np.sqrt(strengths))
    stretches = np.linalg.svd(correction, compute_uv=False)
    metric = (root @ correction) @ (root @ correction).T
    if len(positions) < _TRUSTED_DRAWS_PER_DIMENSION * len(metric):
        metric = _without_noise(metric)
    # The small addition keeps it positive definite when it is rounded.
    return (metric + metric.T) / 2 + 1e-12 * np.diag(np.diag(metric)), float(stretches[0] / stretches[-1])


def _covariance_root(centred: Floats) -> Floats:
    return np.linalg.cholesky(centred.T @ centred / len(centred) + _RIDGE * np.eye(centred.shape[1]))


def _without_noise(metric: Floats) -> Floats:
    """Keeps only the correlations that stand out from what so few draws would show by chance."""
    scales = (np.diag(metric) / np.diag(np.linalg.inv(metric))) ** 0.25
    variances, directions = np.linalg.eigh(metric / np.outer(scales, scales))
    variances = np.where((variances < _NOISE) & (variances > 1 / _NOISE), 1, np.abs(variances))
    return (directions * variances) @ directions.T * np.outer(scales, scales)
