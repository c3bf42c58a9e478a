"""Slopes that differ by person, in groups of very unequal size. No effect or curve may be one person's."""

import numpy as np
import pandas as pd
import pytest
from predictive_study import ran

from bayesmake import load_study

RANDOM = np.random.default_rng(3)
PERSON = RANDOM.permutation(np.repeat(np.arange(8), [60, 3, 3, 10, 10, 1, 5, 20]))
ROWS = pd.DataFrame({"person": PERSON + 1, "day": RANDOM.integers(0, 10, 112), "dose": RANDOM.integers(1, 4, 112)})
ROWS["both"] = ROWS.day * ROWS.dose
ROWS["y"] = RANDOM.normal(np.linspace(-1, 3, 8)[PERSON] * ROWS.day + ROWS.both / 2)
NESTED = """
data { int J; int T; array[J] int days; matrix[J, T] day; matrix[J, T] y; }
parameters { vector[J] slope; }
model {
  slope ~ normal(0, 5);
  for (j in 1:J) for (t in 1:days[j]) y[j, t] ~ normal(slope[j] * day[j, t], 3);
}
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    nine = {"of": "day", "from": 0, "to": 9}
    slopes = {"stan": "slopes.stan", "datasets": "d", "data": {"J": 8}}
    models = {
        "unasked": slopes | {"predict": "new"},
        "asked": slopes | {"effects": {groups: nine | {"groups": groups} for groups in ("observed", "typical")}},
        "nested": {
            "stan": "nested.stan",
            "datasets": "nested",
            "data": {"days": "count(person)"},
            "effects": {"nine": nine},
        },
    }
    datasets = {"d": {"file": "d.csv"}, "nested": {"file": "d.csv", "nest_by": "person"}, "new": {"file": "new.csv"}}
    files = {"d.csv": ROWS, "new.csv": "day,dose,both\n2,0,0\n", "nested.stan": NESTED}
    return ran(tmp_path_factory.mktemp("groups"), datasets, models, files, steps=("effects", "curves", "predict"))


def test_an_effect_averages_every_persons_slope_and_recomputes_a_product(study):
    found, draws = load_study(study.folder).fit("asked").effect_draws, study.draws("asked")
    shared = draws["beta"][..., 1] * ROWS.dose.mean()
    observed = 9 * (draws["own"][:, :, PERSON, 1].mean(axis=2) + shared)
    np.testing.assert_allclose(found.sel(effect="observed"), observed, rtol=1e-8)
    np.testing.assert_allclose(found.sel(effect="typical"), 9 * (draws["mu"][..., 1] + shared), rtol=1e-6)
    curve = study.result("asked", "curves").outcomes[0].curves[0]
    assert (curve.axis.name, curve.companions) == ("day", ["both"])
    assert curve.changes[""].mean == pytest.approx(observed.mean(), abs=0.1)


def test_an_index_and_a_product_get_no_effect_of_their_own(study):
    assert set(study.effects("unasked").name) == {"day", "dose"}


def test_nested_rows_are_averaged_over_all_their_groups(study):
    found = load_study(study.folder).fit("nested").effect_draws.sel(effect="nine")
    np.testing.assert_allclose(found, 9 * study.draws("nested")["slope"][:, :, PERSON].mean(axis=2), rtol=1e-8)


def test_a_new_person_has_the_priors_covariance(study):
    found, mean = study.predictions("unasked", "new", "y").iloc[0], study.draws("unasked")["mu"] @ [1, 2]
    assert found["mean"] == pytest.approx(mean.mean(), abs=0.35)
    assert found.sd == pytest.approx(np.sqrt(mean.var() + (4 + 2 * 2 * 1 + 4 * 2) + 1), rel=0.05)
