import signal

import numpy as np
import pytest
from fits import SCHOOLS
from studies import PROGRAMS

from bayesmake.base.draws import Draws
from bayesmake.base.errors import Interrupted
from bayesmake.config.sampler import SamplerSettings
from bayesmake.engine.chains import Sampler
from bayesmake.engine.failures import failure
from bayesmake.engine.model import Model
from bayesmake.engine.starts import mirrored
from bayesmake.program.inspection import inspect_text


@pytest.fixture
def sampler(tmp_path):
    program = inspect_text((PROGRAMS / "eight_schools.stan").read_text()).program
    return Sampler(Model(program, SCHOOLS, 1, tmp_path).instance(), SamplerSettings(chains=2), program)


def test_a_lengthened_chain_keeps_its_draws_and_its_tuning_and_adds_new_ones(sampler):
    chains = sampler.chains(sampler.first_plan)
    longer = sampler.lengthened(sampler.first_plan.model_copy(update={"draws": 2000}), chains, 1, lambda share: None)
    before, after = sampler.draws_of(chains), sampler.draws_of(longer)
    np.testing.assert_array_equal(after.values[:, :1000], before.values)
    assert not np.isin(after["mu"][:, 1010:], before["mu"]).any()
    np.testing.assert_allclose(after.stats["stepsize__"][:, -1], before.stats["stepsize__"][:, 0], rtol=1e-5)
    steps = after.stats["n_leapfrog__"]
    assert steps[:, 1000:].mean() == pytest.approx(steps[:, :1000].mean(), rel=0.15)


def test_progress_rises_to_the_whole(sampler):
    shares = []
    sampler.chains(sampler.first_plan, shares.append)
    assert shares == sorted(shares) and shares[-1] == 1 and len(shares) > 2 * sampler.settings.chains


def test_mirrored_starts_leave_a_parameter_with_an_offset_to_stan():
    text = "parameters { real a; real<lower=0> s; real<offset=1000> far; real<multiplier=s> scaled; }"
    start = Draws(["a", "s", "far", "scaled"], np.array([[[1.5, 4, 1001, 6]]]))
    assert mirrored(start, inspect_text(text).program) == {"a": -1.5, "s": 0.25}


def test_a_chain_that_the_system_stops_is_worth_another_try():
    with pytest.raises(Interrupted, match=r"Chain 3.*memory"):
        failure(3, -signal.SIGKILL, "")
