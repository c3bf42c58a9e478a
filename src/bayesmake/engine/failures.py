"""Says why a chain ended without draws, in Stan's own words, and what to do."""

import re
from collections.abc import Iterable

from bayesmake.base.errors import UserError, raise_if_killed
from bayesmake.engine.cmdstan import StanError, last_words


class CannotStart(StanError):
    """Stan found no starting point that it could move from."""


def failure(number: int, status: int, console: str) -> UserError:
    raise_if_killed(f"Chain {number}", status)
    if "Rejecting initial value" in console and "Iteration:" not in console:
        return CannotStart(_why_no_start(console))
    if "Posterior is improper" in console:
        return CannotStart(
            f"Chain {number} stopped, because the density does not fall off. Stan said: Posterior is improper.\n"
            "Give every parameter a proper prior, and see that each one is used in the model block."
        )
    if "Exception initializing step size" in console:
        return CannotStart(
            f"Chain {number} could not move from its start. Stan said: {last_words(console).splitlines()[-1]}\n"
            "Declare as bounds the limits outside which the density jumps or explodes, or give a better start under "
            "`sampler.inits`."
        )
    if "Iteration:" not in console and (said := last_words(console)):
        return StanError(f"Stan said: {said}")
    return StanError(f"Chain {number} stopped. Stan said: {last_words(console) or f'nothing (status {status}).'}")


def distinct(complaints: Iterable[str]) -> list[str]:
    """Keeps the first few kinds. The same complaint comes a hundred times, each with other numbers."""
    return list({re.sub(r"-?\d[\d.e+-]*", "", complaint): complaint for complaint in complaints}.values())[:3]


def _why_no_start(console: str) -> str:
    reasons = re.findall(
        r"^\s*(?:Exception: )+(.+)|^\s*((?:Log probability evaluates|Gradient evaluated).+)", console, re.MULTILINE
    )
    said = "".join(f"  {reason}\n" for reason in distinct("".join(reason).strip() for reason in reasons))
    return (
        f"Initialization failed: Stan rejected every starting point that it tried. It said:\n{said}"
        "Declare the bounds that each parameter needs (`real<lower=0> sigma`), and see that the data are possible "
        "under the model. If only large values are at fault, rescale the predictors, or set "
        "`sampler: {inits: 0.1}`, or give values, as in `sampler: {inits: {sigma: 1}}`."
    )
