import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesmake.base.wording import count, listed
from bayesmake.report.numbers import decimals_for, estimate, fixed, percent, plain_number, significant


@pytest.mark.parametrize(
    ("value", "mcse", "sd", "shown"),
    [
        (113.8794, 0.04, 1.9, "113.9"),
        (0.90503, 0.0009, 0.042, "0.905"),
        (0.90503, 0.002, 0.042, "0.91"),
        (-0.004, 0.02, 1.0, "0.0"),
        (-2.5, 0.002, 0.3, "−2.50"),
        (123456.7, 30, 900, "123,500"),
        (1e9 + 0.123, 0.0004, 0.02, "1.000000000123×10⁹"),
        (3.21e-8, 2e-11, 1e-9, "3.21×10⁻⁸"),
        (12.3456, 0.00001, 2.0, "12.3"),
        (7, 0, 0, "7"),
        (math.pi, 0, 0, "3.14159"),
        (math.nan, 1, 1, "–"),
        (-math.inf, math.nan, math.nan, "−∞"),
    ],
)
def test_digits_follow_the_monte_carlo_error(value, mcse, sd, shown):
    assert estimate(value, mcse, sd) == shown


@settings(derandomize=True, max_examples=200)
@given(st.floats(1e-12, 1e12), st.floats(100, 1e6))
def test_the_last_digit_is_never_finer_than_the_error(sd, effective_draws):
    mcse = sd / math.sqrt(effective_draws)
    assert mcse * (1 - 1e-9) <= 10.0 ** -decimals_for(mcse, sd) <= sd * (1 + 1e-9)


def test_words_and_other_numbers():
    assert [significant(x) for x in (0.012345, 9.996, 1234.5, 0)] == ["0.0123", "10.0", "1234", "0"]
    assert significant(1.79e308, 1).startswith("2")
    assert [plain_number(x) for x in (0.8, 0.1 + 0.2, 1000, 2e-7)] == ["0.8", "0.3", "1000", "2×10⁻⁷"]
    assert [percent(x) for x in (0, 0.001, 0.456, 0.999, 1)] == ["0%", "<1%", "46%", ">99%", "100%"]
    assert [count(1, "draw"), count(4000, "draw"), fixed(None, 2)] == ["1 draw", "4,000 draws", "–"]
    assert [listed(list(letters), most=2) for letters in ("a", "abc", "abcd")] == ["a", "a, b and c", "a, b and 2 more"]
