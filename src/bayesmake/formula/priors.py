"""Gives each parameter the user's prior or a default that is scaled to the data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.base.wording import suggestion
from bayesmake.data.value import BadValue, Floats
from bayesmake.formula.approximation import LinearProblem
from bayesmake.formula.description import PriorInUse
from bayesmake.formula.design import INTERCEPT, Design
from bayesmake.formula.notation import Prior, normal, read_lkj, read_prior
from bayesmake.formula.variables import sentence

ALL_COEFFICIENTS = "coefficients"
SDS_OF_OUTCOME = 2.5
DEFAULT_LKJ = "lkj_corr(2)"


@dataclass(frozen=True)
class Scale:
    """This says where the linear predictor is expected, and how far it may stray."""

    centre: float
    width: float
    outcome_sd: float
    has_units: bool


def scale_of(problem: LinearProblem) -> Scale:
    link, offsets, mean = problem.link, problem.offsets, np.array(problem.typical_mean)
    outcome_sd = float(np.std(problem.observed.y - offsets * (link.name == "identity"))) or 1.0
    # Exposures average on their own scale, and not on that of their logarithms.
    offset = np.logaddexp.reduce(offsets) - np.log(len(offsets)) if link.name == "log" else offsets.mean()
    with np.errstate(all="ignore"):
        eta = link.of_mean(mean)
    if not np.isfinite(eta):
        raise UserError(
            f"The outcome's mean is {mean:.3g}, which the {link.name} link cannot give. Choose another link."
        )
    width = link.width or SDS_OF_OUTCOME * outcome_sd / abs(float(link.slope(eta)))
    return Scale(float(eta - offset), width, outcome_sd, has_units=link.width is None)


class FormulaPriors:
    """Hands out priors, and keeps the record that the report prints."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self.given = given
        self.in_use: list[PriorInUse] = []
        self._keys: list[str] = []
        self._problems: dict[str, str] = {}
        self._spellings: dict[str, list[str]] = {}
        for written in self.given:
            self._spellings.setdefault(_canonical(written), []).append(written)
        for first, *others in self._spellings.values():
            if others:
                self._problems[first] = f"`priors:` names `{first}` twice. Keep one."

    def coefficients(self, design: Design, scale: Scale) -> tuple[Floats, list[Prior]]:
        """Returns a matrix, and an independent prior for each element of its product with the coefficients.

        The defaults are Zellner's g-prior: one that is weak however the columns are scaled or correlated, and yet
        keeps the prior's predictions in range. A prior from the user is on that very coefficient.
        """
        means = design.matrix.mean(axis=0)
        weights = np.ones(len(design.matrix)) if scale.has_units else _balancing_weights(design.matrix)
        inverse = np.linalg.inv(np.linalg.qr(design.matrix * np.sqrt(weights / weights.sum())[:, None], mode="r"))
        constant = inverse @ (inverse.T @ np.average(design.matrix, axis=0, weights=weights))
        centres = np.zeros(len(means)) if design.has_intercept else scale.centre * constant
        chosen = [
            self._given([name] if name == INTERCEPT else [name, term, ALL_COEFFICIENTS], read_prior)
            for name, term in zip(design.names, design.terms, strict=True)
        ]
        slopes = [at for at, prior in enumerate(chosen) if prior is None and design.names[at] != INTERCEPT]
        centring = np.eye(len(means))
        covariance_root = np.linalg.qr(scale.width * inverse[slopes].T, mode="r").T
        conditional_sds = covariance_root.diagonal()
        centring[np.ix_(slopes, slopes)] = conditional_sds[:, None] * np.linalg.inv(covariance_root)
        defaults = {at: normal(centring[at] @ centres, abs(sd)) for at, sd in zip(slopes, conditional_sds, strict=True)}
        for at, (name, prior) in enumerate(zip(design.names, chosen, strict=True)):
            if prior is not None:
                note = "where all predictors are 0" if name == INTERCEPT and len(means) > 1 else ""
                self._record(name, prior.text, False, note)
            elif name == INTERCEPT:
                centring[at], defaults[at] = means, normal(scale.centre, scale.width)
                note = "with the predictors at their means" if len(means) > 1 else ""
                self._record(name, _normal_text(scale.centre, scale.width), True, note)
            else:
                self._record(name, _normal_text(centres[at], scale.width * np.linalg.norm(inverse[at])), True)
        return centring, [prior or defaults[at] for at, prior in enumerate(chosen)]

    def positive(self, keys: list[str], default: str, meaning: str = "", lower: float = 0) -> Prior:
        """Returns a positive parameter's prior. The first key is its name, and the rest are ever wider classes."""
        given = self._given(keys, lambda text: read_prior(text).within(lower))
        prior = given or read_prior(default).within(lower)
        cut = f"cut at {lower:g}" if read_prior(prior.text).lower < lower else ""
        self._record(keys[0], prior.text, given is None, "; ".join(filter(None, [cut, meaning])))
        return prior

    def correlations(self, group: str) -> float:
        eta = self._given([f"cor({group})", "cor"], read_lkj)
        self._record(f"cor({group})", f"lkj_corr({eta:g})" if eta else DEFAULT_LKJ, eta is None)
        return eta or read_lkj(DEFAULT_LKJ)

    def check(self) -> None:
        """Raises the mistakes under `priors:`. Call it once every parameter has been given its prior."""
        known = set(map(_canonical, self._keys))
        # R writes `sexM` for `sex[M]`.
        as_in_r = {key.replace("[", "").replace("]", ""): key for key in self._keys}
        unknown = [
            f"`priors:` names `{key}`, which is not a parameter of this model. "
            + suggestion(as_in_r.get(key, key), dict.fromkeys(self._keys))
            for key in self.given
            if _canonical(key) not in known
        ]
        if unknown or self._problems:
            raise UserError(*unknown, *self._problems.values())

    def _given[Read](self, keys: list[str], read: Callable[[str], Read]) -> Read | None:
        """Returns the prior under the first key that has one. All are read, so that no slip goes unseen."""
        self._keys += keys
        found = []
        for written in (written for key in keys for written in self._spellings.get(_canonical(key), [])):
            try:
                found.append(read(self.given[written]))
            except BadValue as error:
                self._problems[written] = f"In the prior `{written}: {self.given[written]}`, {sentence(str(error))}"
        return found[0] if found else None

    def _record(self, parameter: str, prior: str, is_default: bool, note: str = "") -> None:
        self.in_use.append(PriorInUse(parameter=parameter, prior=prior, is_default=is_default, note=note))


def _balancing_weights(matrix: Floats) -> Floats:
    """Gives more weight to the rows of rare levels, whose priors would else be so wide that `exp` overflows."""
    indicators = matrix[:, ((matrix == 0) | (matrix == 1)).all(axis=0)]
    leverage = np.sum(np.linalg.qr(indicators).Q ** 2, axis=1)
    return np.maximum(leverage / (2 * leverage.mean() or 1), 1)


def three_digits(number: float) -> str:
    return f"{float(f'{number:.3g}'):g}"


def _normal_text(centre: float, width: float) -> str:
    rounded = round(float(centre), 2 - int(np.floor(np.log10(width)))) + 0.0
    return f"normal({rounded:.15g}, {three_digits(width)})"


def _canonical(key: str) -> str:
    """Spaces do not count, and R users may write `(Intercept)`."""
    bare = "".join(key.split())
    return INTERCEPT if bare == f"({INTERCEPT})" else bare
