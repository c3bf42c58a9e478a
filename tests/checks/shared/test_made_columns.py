import numpy as np
import pytest

from bayesmake.checks.shared.predictive.made_columns import along_a_curve, are_dummies_of_one_factor, recipes

RANDOM = np.random.default_rng(0)
X, W = RANDOM.uniform(1, 5, (2, 200))
DOSE, DAY, MALE = 2.0 ** RANDOM.integers(6, size=200), RANDOM.integers(10, size=200), RANDOM.integers(2, size=200)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            {"x": X, "square": (X - 3) ** 2, "log": np.log(X), "near": X + RANDOM.normal(0, 0.1, 200)},
            {"square": "x", "log": "x"},
        ),
        ({"dose": DOSE, "log": np.log(DOSE)}, {"log": "dose"}),
        ({"square": (DAY - 4.5) ** 2, "day": DAY, "copy": DAY}, {"square": "day", "copy": "day"}),
        ({"both": (X * W).round(2), "x": X, "w": W}, {"both": "x w"}),
        ({"x": X, "male": MALE, "both": (X - 3) * (MALE - 0.5)}, {"both": "x male"}),
        ({"year": np.arange(200), "people": RANDOM.exponential(size=200).cumsum()}, {}),
        ({"warmth": np.array([3, 9, 20])[DAY % 3], "rain": np.array([5, 40, 41])[DAY % 3]}, {}),
    ],
)
def test_only_what_follows_from_other_columns_is_made_from_them(columns, expected):
    found = recipes({name: values.astype(float) for name, values in columns.items()}, list(columns))
    assert {name: " ".join(recipe.sources) for name, recipe in found.items()} == expected


def test_a_recipe_holds_beyond_the_files_values():
    recipe = recipes({"dose": DOSE, "log": np.log10(DOSE)}, ["log"])["log"]
    assert np.diff(recipe(np.array([10.0, 1000]))) == pytest.approx([2])


def test_dummies_are_told_from_rare_events_that_never_met():
    assert are_dummies_of_one_factor(1.0 * (DAY < 3), 1.0 * (DAY > 6))
    assert not are_dummies_of_one_factor(1.0 * (np.arange(200) < 5), 1.0 * (np.arange(200) > 190))


def test_a_spline_basis_is_told_from_a_matrix_of_predictors():
    x, others = RANDOM.uniform(size=200), RANDOM.normal(size=(200, 4))
    basis = np.exp(-20 * np.subtract.outer(x, np.linspace(0, 1, 5)) ** 2)
    assert along_a_curve(np.column_stack([basis, x, others[:, 0]]), [0, 1, 2, 3, 4]).tolist() == [True] * 6 + [False]
    assert not along_a_curve(others, [0, 1, 2, 3]).any()
