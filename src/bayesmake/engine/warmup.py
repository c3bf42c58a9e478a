"""Runs a chain whose metric is tuned in stages, each a short run of Stan that starts where the one before ended."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesmake.config.sampler import Plan
from bayesmake.engine.failures import CannotStart
from bayesmake.engine.metric import next_metric
from bayesmake.engine.sampler import Chain, ChainRunner, Inits

SHORTEST_STAGED = 200
_FEW_DIMENSIONS = 25
# Each stage's share of the warm-up, and its limit on tree depth: long paths are wasted while the metric is poor.
_STAGES_FOR_FEW = ((0.17, 6), (0.13, 6), (0.17, 7), (0.17, 8), (0.2, 10))
_STAGES_FOR_MANY = ((0.125, 6), (0.125, 7), (0.125, 7), (0.5, 10))
_SETTLED = 3


def staged_chain(
    runner: ChainRunner, plan: Plan, inits: Inits, dimension: int, progress: Callable[[int], None]
) -> Chain:
    """The iterations that the stages leave over tune the step size."""
    metric = np.eye(dimension) if plan.metric == "dense_e" else np.ones(dimension)
    is_small, done, warmup = dimension <= _FEW_DIMENSIONS, 0, []
    for stage, (share, depth) in enumerate(_STAGES_FOR_FEW if is_small else _STAGES_FOR_MANY):
        length = round(share * plan.warmup)
        short = plan.model_copy(update={"max_treedepth": min(depth, plan.max_treedepth)})
        rows, positions, gradients, inits = runner.explore(short, stage, inits, metric, length)
        if (positions[length // 2 :] == positions[-1]).all():
            raise CannotStart("The chain did not move.")
        warmup.append(rows)
        progress(done := done + length)
        # A stage opens by finding its step size, and the first by finding the posterior.
        start = length // (5 if stage else 2)
        metric, change = next_metric(positions[start:], gradients[start:], metric)
        if is_small and change < _SETTLED:
            break
    rest = plan.model_copy(update={"warmup": plan.warmup - done})
    chain = runner.sample(rest, len(warmup), inits, lambda iteration: progress(done + iteration), metric)
    if not plan.save_warmup:
        return chain
    rows = np.vstack([np.vstack(warmup)[:: plan.thin], chain.warmup])
    return replace(chain, warmup=rows[: plan.warmup // plan.thin])
