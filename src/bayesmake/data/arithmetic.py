"""Does R's arithmetic where NumPy's differs in the last digit, which decides `floor`, `==` and the ties of `>`."""

from typing import Any

import numpy as np

from bayesmake.data.value import Floats

_DIGITS = 15


def total(data: Floats, axis: int | None = None) -> Any:
    return np.sum(data, axis, np.longdouble).astype(float)


def average(data: Floats, axis: int) -> Any:
    return (np.sum(data, axis, np.longdouble) / data.shape[axis]).astype(float)


def running_total(data: Floats) -> Floats:
    return np.cumsum(data, dtype=np.longdouble).astype(float)


def mean(data: Floats) -> float:
    rough = np.sum(data, dtype=np.longdouble) / np.longdouble(len(data))
    return float(rough + np.mean(data - rough) if np.isfinite(rough) else rough)


def covariance(columns: Floats) -> Floats:
    centred = columns.astype(np.longdouble) - [mean(column) for column in columns.T]
    return (centred.T @ centred / (len(columns) - 1 if len(columns) > 1 else np.nan)).astype(float)


def quantile(data: Floats, probabilities: Floats) -> Floats:
    ordered, place = np.sort(data), 1 + (len(data) - 1) * probabilities
    below, above = ordered[np.floor(place).astype(int) - 1], ordered[np.ceil(place).astype(int) - 1]
    share = place - np.floor(place)
    return np.where(above == below, below, (1 - share) * below + share * above)


def logarithm(data: Floats, base: float) -> Floats:
    return np.log10(data) if base == 10 else np.log2(data) if base == 2 else np.log(data) / np.log(base)


def rounded(data: Floats, digits: int) -> Floats:
    """Gives the nearer of the two candidates, and the even one at a tie. As a double 0.35 is nearer to 0.3."""
    if digits == 0:
        return np.rint(data)
    size, scale = np.abs(data), 10.0**digits
    steps = np.floor(size * scale)
    down, up = steps / scale, np.ceil(size * scale) / scale
    goes_down = (size - down < up - size) | ((size - down == up - size) & (steps % 2 == 0))
    is_beyond_precision = digits + (np.frexp(size)[1] - 0.5) * np.log10(2) > _DIGITS
    return np.where(is_beyond_precision, data, np.copysign(np.where(goes_down, down, up), data))


def power(base: Floats, exponent: Floats) -> Floats:
    is_undefined = (base < 0) & (np.isinf(exponent) | (exponent != np.floor(exponent)))
    return np.where(is_undefined, np.nan, np.power(base + 0.0, exponent))


def remainder(a: Floats, b: Floats) -> Floats:
    rest = a - np.floor(a / b).astype(np.longdouble) * b
    return np.where(np.isinf(b), np.mod(a, b), rest - np.floor(rest / b) * b).astype(float)


def quotient(a: Floats, b: Floats) -> Floats:
    whole = np.floor(a / b)
    corrected = (whole + np.floor((a - whole.astype(np.longdouble) * b) / b)).astype(float)
    return np.where(np.isinf(b), np.floor_divide(a, b), np.where(np.abs(whole) < 2**52, corrected, a / b))
