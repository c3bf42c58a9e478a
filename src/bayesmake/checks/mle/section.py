"""Shows the maximum-likelihood estimates beside the posterior."""

import numpy as np
from scipy.special import ndtri

from bayesmake.base.wording import count
from bayesmake.checks.mle.arithmetic import MleEstimate, MleResult
from bayesmake.checks.shared.figures import Axes
from bayesmake.report import style
from bayesmake.report.blocks import Section, Table
from bayesmake.report.canvas import Canvas, forest_height
from bayesmake.report.numbers import estimate, fixed, interval_name

_MOST_ROWS = 20
_CLOSE = 0.5


def section(result: MleResult, canvas: Canvas) -> Section:
    furthest = max(result.estimates, key=lambda each: abs(each.shift))
    tabled = result.estimates[:_MOST_ROWS]
    distance = f"{fixed(abs(furthest.shift), 2)} standard errors"
    if abs(furthest.shift) < _CLOSE:
        lead = (
            "Without the priors, the maximum-likelihood estimates agree with the posterior means: the largest "
            f"difference, for `{furthest.variable}`, is {distance}."
        )
    else:
        lead = (
            f"The posterior mean of `{furthest.variable}` is {distance} {'above' if furthest.shift > 0 else 'below'} "
            "its maximum-likelihood estimate, the largest such difference. The priors, or a skewed likelihood, "
            "account for it."
        )
    reach = float(ndtri((1 + canvas.interval.mass) / 2))
    figure = canvas.figure(
        "mle",
        f"Each posterior mean and {interval_name(canvas.interval)}, measured from the maximum-likelihood estimate in "
        f"standard errors. Where the priors add nothing, the line spans the shaded confidence interval.",
        f"Posterior intervals against maximum-likelihood intervals. {lead}",
        lambda axes: _draw(axes[0], tabled, reach),
        height=forest_height(len(tabled) + 1),
    )
    hidden = len(result.estimates) - len(tabled)
    table = Table(
        name="mle",
        caption="Maximum-likelihood estimates, without the priors, beside the posterior.",
        columns=["Estimate", "Maximum likelihood", "SE", "Posterior mean", "Posterior sd", "Difference in SEs"],
        rows=[
            [
                f"`{each.variable}`",
                *(estimate(value, None, each.se) for value in (each.estimate, each.se, each.mean, each.sd)),
                fixed(each.shift, 2),
            ]
            for each in tabled
        ],
        note=f"The maximised log-likelihood is {fixed(result.log_lik, 2)}, with "
        f"{count(result.parameters, 'free parameter')}. Standard errors come from the curvature at the maximum."
        + (f" `mle.csv` has {count(hidden)} more." if hidden else "")
        + (f" Of the largest variables, {count(result.unexamined, 'element')} are left out." * bool(result.unexamined)),
    )
    return Section(lead=[lead], blocks=[figure, table])


def _draw(ax: Axes, estimates: list[MleEstimate], reach: float) -> None:
    lines = np.arange(len(estimates))
    mean, lower, upper = np.array(
        [(np.array([each.mean, each.lower, each.upper]) - each.estimate) / each.se for each in estimates]
    ).T
    ax.axvspan(-reach, reach, color=style.FAINT, alpha=0.6, label="Maximum likelihood")
    ax.axvline(0, color=style.REFERENCE, linewidth=0.8)
    ax.hlines(lines, lower, upper, color=style.POSTERIOR, linewidth=1.6, label="Posterior")
    ax.plot(mean, lines, "o", color=style.POSTERIOR, markerfacecolor="white", ms=5, mew=1.2)
    ax.set_yticks(lines, [each.variable for each in estimates])
    ax.set(ylim=(len(estimates) - 0.4, -0.6), xlabel="Standard errors from the maximum-likelihood estimate")
