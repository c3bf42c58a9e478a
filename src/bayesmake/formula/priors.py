"""Gives each parameter the user's prior or a default that is scaled to the data."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.base.wording import suggestion
from bayesmake.data.value import BadValue, Floats
from bayesmake.formula.description import PriorInUse
from bayesmake.formula.design import INTERCEPT, Design
from bayesmake.formula.notation import Prior, normal, read_dirichlet, read_lkj, read_prior, read_unbounded
from bayesmake.formula.scales import Scale
from bayesmake.formula.variables import sentence

ALL_COEFFICIENTS = "coefficients"
DEFAULT_LKJ = "lkj_corr(2)"
_OF_ZEROS = ("zi ~ ", "hu ~ ")
AT_THE_MEANS = "with the predictors at their means"


@dataclass(frozen=True)
class Keys:
    """This says how the parameters of one linear predictor are named, in the results and under `priors:`."""

    prefix: str = ""
    takes_plain: bool = False
    """If true, a key with no prefix serves too, as one does for every level of a categorical outcome."""

    def of(self, *keys: str) -> list[str]:
        return [prefix + key for prefix in (self.prefix, *[""] * self.takes_plain) for key in keys]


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

    def coefficients(
        self, design: Design, cases: Floats, scale: Scale, keys: Keys, has_thresholds: bool
    ) -> tuple[Floats, list[Prior]]:
        """Returns a matrix, and an independent prior for each element of its product with the coefficients.

        The defaults are Zellner's g-prior: one that is weak however the columns are scaled or correlated, and yet
        keeps the prior's predictions in range. A prior from the user is on that very coefficient. Where thresholds take
        the intercept's place, it keeps a default that is not on record. `cases` has the weight of each row.
        """
        means = np.average(design.matrix, axis=0, weights=cases)
        weights = cases if scale.has_units else _balancing_weights(design.matrix, cases)
        inverse = np.linalg.inv(np.linalg.qr(design.matrix * np.sqrt(weights / weights.sum())[:, None], mode="r"))
        constant = inverse @ (inverse.T @ np.average(design.matrix, axis=0, weights=weights))
        centres = np.zeros(len(means)) if design.has_intercept else scale.centre * constant
        chosen = [
            None
            if name == INTERCEPT and has_thresholds
            else self._given(keys.of(name, *[term, ALL_COEFFICIENTS] * (name != INTERCEPT)), read_prior)
            for name, term in zip(design.names, design.terms, strict=True)
        ]
        slopes = [at for at, prior in enumerate(chosen) if prior is None and design.names[at] != INTERCEPT]
        centring, width = np.eye(len(means)), scale.each_of(len(means) - 1)
        covariance_root = np.linalg.qr(width * inverse[slopes].T, mode="r").T
        conditional_sds = covariance_root.diagonal()
        centring[np.ix_(slopes, slopes)] = conditional_sds[:, None] * np.linalg.inv(covariance_root)
        defaults = {at: normal(centring[at] @ centres, abs(sd)) for at, sd in zip(slopes, conditional_sds, strict=True)}
        for at, (name, prior) in enumerate(zip(design.names, chosen, strict=True)):
            if prior is not None and prior.text.startswith("beta") and name == INTERCEPT and keys.prefix in _OF_ZEROS:
                self._problems[keys.prefix] = (
                    f"`{keys.prefix}{name}` is a log-odds, and `{prior.text}` is a prior for a probability. "
                    "`logistic(0, 1)` makes every probability equally likely."
                )
            if prior is not None:
                note = "where all predictors are 0" if name == INTERCEPT and len(means) > 1 else ""
                self._record(keys.prefix + name, prior.text, False, note)
            elif name == INTERCEPT:
                centring[at], defaults[at] = means, normal(scale.centre, scale.intercept_width or scale.width)
                if not has_thresholds:
                    text = _text("normal(", scale.centre, defaults[at].width)
                    self._record(keys.prefix + name, text, True, AT_THE_MEANS * (len(means) > 1))
            else:
                self._record(
                    keys.prefix + name, _text("normal(", centres[at], width * np.linalg.norm(inverse[at])), True
                )
        return centring, [prior or defaults[at] for at, prior in enumerate(chosen)]

    def thresholds(self, names: list[str], centres: Floats, width: float) -> tuple[list[Prior], bool]:
        """Also tells whether they are the defaults, which hold with the predictors at their means."""
        given = [self._given([name, INTERCEPT], read_unbounded) for name in names]
        if any(given) and not all(given):
            self._problems[INTERCEPT] = f"`priors:` sets only some thresholds. Give `{INTERCEPT}` one for the rest."
        defaults = [read_prior(_text("student_t(3, ", centre, width)) for centre in centres]
        for name, own, default in zip(names, given, defaults, strict=True):
            where = "where all predictors are 0" if own else AT_THE_MEANS
            self._record(name, (own or default).text, own is None, f"kept in order; {where}")
        return [own or default for own, default in zip(given, defaults, strict=True)], not any(given)

    def shares(self, keys: list[str], count: int) -> Floats:
        """Returns the concentrations of a Dirichlet prior."""
        given = self._given(keys, partial(read_dirichlet, count=count))
        text = "1" if given is None else ", ".join(f"{each:g}" for each in (given if np.ptp(given) else given[:1]))
        self._record(keys[0], f"dirichlet({text})", given is None, "each step's share of the whole effect")
        return np.ones(count) if given is None else given

    def positive(
        self, keys: list[str], default: str, meaning: str = "", lower: float = 0, upper: float = np.inf
    ) -> Prior:
        """Returns a positive parameter's prior. The first key is its name, and the rest are ever wider classes."""
        given = self._given(keys, lambda text: read_prior(text).within(lower, upper))
        prior = given or read_prior(default).within(lower, upper)
        whole = read_prior(prior.text)
        ends = [f"{end:g}" for end, is_cut in ((lower, whole.lower < lower), (upper, whole.upper > upper)) if is_cut]
        cut = f"cut at {' and '.join(ends)}" if ends else ""
        self._record(keys[0], prior.text, given is None, "; ".join(filter(None, [cut, meaning])))
        return prior

    def correlations(self, keys: list[str]) -> float:
        eta = self._given(keys, read_lkj)
        self._record(keys[0], f"lkj_corr({eta:g})" if eta else DEFAULT_LKJ, eta is None)
        return eta or read_lkj(DEFAULT_LKJ)

    def check(self) -> None:
        """Raises the mistakes under `priors:`. Call it once every parameter has been given its prior."""
        known = set(map(_canonical, self._keys))
        as_in_r = {spelling: key for key in self._keys for spelling in _as_in_r(key)}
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


def _as_in_r(key: str) -> tuple[str, str]:
    """R writes `sexM` for `sex[M]`, and brms `b_zi_x` for `zi ~ x` and `sd_g__x` for `sd(x | g)`."""
    plain = re.sub(r"sd\((.*) \| (.*)\)", r"sd_\2__\1", key.replace("[", "").replace("]", "").replace(" ~ ", "_"))
    return plain, f"b_{plain}"


def _balancing_weights(matrix: Floats, cases: Floats) -> Floats:
    """Gives more weight to the rows of rare levels, whose priors would else be so wide that `exp` overflows."""
    indicators = matrix[:, ((matrix == 0) | (matrix == 1)).all(axis=0)]
    leverage = np.sum(np.linalg.qr(indicators * np.sqrt(cases)[:, None]).Q ** 2, axis=1)
    return np.maximum(leverage * cases.sum() / (2 * leverage.sum() or 1), cases)


def three_digits(number: float) -> str:
    return f"{float(f'{number:.3g}'):g}"


def _text(opening: str, centre: float, width: float) -> str:
    rounded = round(float(centre), 2 - int(np.floor(np.log10(width)))) + 0.0
    return f"{opening}{rounded:.15g}, {three_digits(width)})"


def _canonical(key: str) -> str:
    """Spaces do not count, and R users may write `(Intercept)`."""
    return re.sub(rf"(^|~)\({INTERCEPT}\)$", rf"\1{INTERCEPT}", "".join(key.split()))
