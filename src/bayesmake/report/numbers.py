"""Writes numbers as they appear in sentences and tables."""

import math

from bayesmake.base.wording import MISSING
from bayesmake.config.report import Interval

MINUS = "−"
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def fixed(value: float | None, decimals: int) -> str:
    """Rounds to this many decimals, or to tens, hundreds and so on if that is negative."""
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else f"{MINUS}∞"
    # Rounding up the very largest numbers would overflow.
    rounded = round(float(value), decimals) if abs(value) < 1e308 else float(value)
    if rounded == 0:
        return f"{0:.{decimals}f}" if 0 < decimals <= 6 else "0"
    power = _power(rounded)
    if power >= 9 or power < -5:
        text = f"{rounded / 10.0**power:.{min(max(power + decimals, 0), 15)}f}×10{str(power).translate(_SUPERSCRIPT)}"
    else:
        text = f"{rounded:{',' if power >= 4 else ''}.{max(decimals, 0)}f}"
    return text.replace("-", MINUS)


def significant(value: float | None, digits: int = 3) -> str:
    """Writes a number with no Monte Carlo error at hand. Digits before the point are all kept."""
    if value is None or not math.isfinite(value) or value == 0:
        return fixed(value, 0)
    power = int(f"{value:.{digits - 1}e}".partition("e")[2])
    return fixed(value, digits - 1 - power if power >= 9 else max(digits - 1 - power, 0))


def plain_number(value: float) -> str:
    if value == 0 or not math.isfinite(value):
        return fixed(value, 0)
    digits, power = f"{value:.11e}".split("e")
    return fixed(value, len(digits.partition(".")[2].rstrip("0")) - int(power))


def decimals_for(mcse: float | None, sd: float | None = None) -> int | None:
    """Returns the last decimal worth showing: the Monte Carlo error is under one unit of it.

    The posterior sd, if given, keeps at least one digit and at most two.
    """
    supported = -_power(mcse) - 1 if mcse and math.isfinite(mcse) else None
    if not sd or not math.isfinite(sd):
        return supported
    first = -_power(sd)
    return first + 1 if supported is None else min(max(supported, first), first + 1)


def estimate(value: float | None, mcse: float | None, sd: float | None = None) -> str:
    """Writes a mean, sd or quantile with no more digits than the Monte Carlo error supports."""
    if sd == 0 and value is not None:
        return plain_number(float(f"{value:.6g}") if value % 1 else value)
    decimals = decimals_for(mcse, sd)
    return significant(value) if decimals is None else fixed(value, decimals)


def span(lower: float, upper: float, mcse: float | None = None, sd: float | None = None) -> str:
    """Writes `0.82 to 0.99`. With neither error nor sd, the width decides the digits."""
    if mcse is None and sd is None:
        sd = abs(upper - lower) / 4
    return f"{estimate(lower, mcse, sd)} to {estimate(upper, mcse, sd)}"


def percent(share: float, decimals: int = 0) -> str:
    """Never rounds to 0% or 100% what is not exactly so."""
    step = 10.0**-decimals
    if 0 < share * 100 <= step / 2:
        return f"<{fixed(step, decimals)}%"
    if 0 < 100 - share * 100 <= step / 2:
        return f">{fixed(100 - step, decimals)}%"
    return MISSING if math.isnan(share) else f"{fixed(share * 100, decimals)}%"


def probability(share: float, draws: float = 1000) -> str:
    """A share of the draws never shows a probability to be 0 or 1."""
    if math.isnan(share + draws):
        return MISSING
    digits = min(_power(max(draws, 10)), 3)
    if share < 10.0**-digits:
        return f"under {fixed(10.0**-digits, digits)}"
    if share > 1 - 10.0**-digits:
        return f"over {fixed(1 - 10.0**-digits, digits)}"
    return fixed(share, min(digits, 2) if 0.01 <= share <= 0.99 else digits)


def interval_name(interval: Interval, short: bool = False) -> str:
    long = "highest-density interval" if interval.kind == "hdi" else "equal-tailed interval"
    return f"{interval.mass * 100:g}% {interval.kind.upper() if short else long}"


def _power(value: float) -> int:
    return math.floor(math.log10(abs(value)))
