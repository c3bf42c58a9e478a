"""Works out from the outcome where a linear predictor is expected, which the default priors follow."""

from dataclasses import dataclass

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.formula.approximation import LinearProblem
from bayesmake.formula.links import LINKS

SDS_OF_OUTCOME = 2.5
_FULL_SHARES = 2


@dataclass(frozen=True)
class Scale:
    """This says where the linear predictor is expected, and how far it may stray."""

    centre: float
    width: float
    has_units: bool = False
    is_shared: bool = False
    """If true, extreme values of the linear predictor give absurd outcomes, so its terms must share their room."""
    intercept_width: float | None = None

    def each_of(self, terms: int) -> float:
        """Returns the width for one of this many coefficients, or sds. Those that share have the variance of two."""
        return self.width * (_FULL_SHARES / max(terms, _FULL_SHARES)) ** (0.5 * self.is_shared)


def outcome_sd(problem: LinearProblem, known_share: float = 1) -> float:
    """Censored values pile up at their limits, so the sd is widened by the share that are not."""
    sd = problem.sd_of(problem.means - problem.offsets * (problem.link.name == "identity"))
    return (sd or 1.0) / known_share**0.5


def scale_of(problem: LinearProblem, sd: float, known_share: float = 1, ended_share: float = 1) -> Scale:
    """`sd` is the outcome's. The shares are of the rows that are not censored, and not censored on the right."""
    family, link, offsets, mean = problem.family, problem.link, problem.offsets, np.array(problem.typical_mean)
    # Exposures average on their own scale, and not on that of their logarithms.
    offset = np.logaddexp.reduce(offsets) - np.log(len(offsets)) if link.name == "log" else offsets.mean()
    with np.errstate(all="ignore"):
        eta = link.of_mean(mean)
        spread = problem.sd_of(link.of_mean(problem.means + 0.5 * (family.values == "count")) - offsets)
    if not np.isfinite(eta):
        raise UserError(
            f"The outcome's mean is {mean:.3g}, which the {link.name} link cannot give. Choose another link."
        )
    centre = float(eta - offset)
    if link.name == "log" or family.is_of_logs:
        # Under a constant hazard, the mean time is the time at risk for each event.
        longer = -np.log(ended_share) * (family.values == "positive")
        return Scale(centre + longer, max(LINKS["log"].width or 0, spread / known_share**0.5), is_shared=True)
    if link.width is None:
        return Scale(centre, SDS_OF_OUTCOME * sd / abs(float(link.slope(eta))), has_units=True)
    if family.values == "proportion":
        return Scale(centre, min(link.width, spread or link.width), is_shared=True)
    return Scale(centre, link.width)
