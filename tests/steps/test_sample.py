import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from fits import SCHOOLS, diagnosis_of, failure_of, fitted_folder, line_data
from scipy import stats
from studies import run_study, write_study

from bayesmake.base.paths import FORMAT_VERSION
from bayesmake.checks.diagnose.section import section
from bayesmake.engine.netcdf import read_netcdf
from bayesmake.report.blocks import Table, flattened
from bayesmake.report.canvas import Canvas

SITES = pd.DataFrame({"site": ["north", "south"] * 10, "height": [1.0, 5.0] * 10})


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    return fitted_folder(folder, "shapes", SITES, model={"data": {"y": "height"}}, save_warmup=True)


def test_the_summary_has_a_labelled_row_for_each_scalar(shapes):
    table = pd.read_csv(shapes / "summary.csv", index_col=0)
    headings = "variable mean sd mcse_mean q2.5 q25 q50 q75 q97.5 lower upper ess_bulk ess_tail r_hat p_positive"
    assert [table.index.name, *table] == headings.split()
    assert list(table.index[:3]) == ["alpha[north]", "alpha[south]", "share[1]"]
    known = {"alpha[south]": 5, "share[3]": 4 / 9, "cube[1,2,1]": 12, "cube[2,1,3]": 25, "draw": 3, "z.imag": 5}
    for name, mean in known.items():
        assert table.loc[name, "mean"] == pytest.approx(mean, abs=0.1)
    assert table.loc["distance", "sd"] == pytest.approx(1e-3, rel=0.1)


def test_structural_constants_are_not_failures(shapes):
    diagnosis = diagnosis_of(shapes)
    assert (diagnosis.diagnostics.verdict, diagnosis.diagnostics.findings) == ("pass", [])
    assert diagnosis.constant == 6  # Two of L, two of Omega, is_higher and total.


def test_arviz_opens_the_draws_with_their_labels(shapes):
    import arviz

    tree = arviz.from_netcdf(shapes / "draws.nc")
    posterior = tree["posterior"]
    assert posterior["alpha"].dims == ("chain", "draw", "J")
    assert posterior["alpha"].sel(J="south").mean() == pytest.approx(5, abs=0.1)
    assert posterior["cube"].sel(cube_dim_0=2, cube_dim_1=1, cube_dim_2=3).mean() == pytest.approx(25, abs=0.1)
    assert posterior["chain"].values.tolist() == [1, 2, 3, 4]
    assert posterior["is_higher"].dtype.kind == "i"
    assert tree["sample_stats"]["diverging"].dtype == bool
    assert {"lp", "energy", "tree_depth", "n_steps", "step_size"} <= set(tree["sample_stats"].data_vars)
    assert tree["observed_data"]["height"].values.tolist() == SITES["height"].tolist()
    plan = diagnosis_of(shapes).diagnostics.attempts[-1].settings
    assert tree["warmup_posterior"].sizes["draw"] == plan.warmup
    theirs = arviz.rhat(tree, var_names="alpha")["alpha"].values
    np.testing.assert_allclose(theirs, pd.read_csv(shapes / "summary.csv")["r_hat"][:2])


def test_the_draws_come_back_column_for_column(shapes):
    draws = read_netcdf(shapes / "draws.nc")
    column = dict(zip(draws.columns, draws.pooled.T, strict=True))
    np.testing.assert_allclose(column["pairs.2:2.1"], column["share.2"], rtol=1e-13)
    np.testing.assert_allclose(column["z.imag"], column["alpha.2"], rtol=1e-13)
    assert column["cube.2.1.3"].mean() == pytest.approx(25, abs=0.1)
    assert np.abs(draws["share"].sum(axis=2) - 1).max() < 1e-15


def test_a_fit_records_what_made_it(shapes):
    record = json.loads((shapes / "provenance.json").read_bytes())
    assert record["format_version"] == FORMAT_VERSION
    assert record["sha256"]["data"] == hashlib.sha256((shapes / "data.json").read_bytes()).hexdigest()
    assert (record["given"]["draws"], record["used"]["draws"]) == (None, 1000)
    assert {"bayesmake", "cmdstan"} <= set(record["versions"])


def test_the_section_gives_the_numbers_of_the_summary(shapes, tmp_path):
    shown = section(diagnosis_of(shapes), Canvas(tmp_path, enabled=False))
    table = pd.read_csv(shapes / "summary.csv", index_col=0)
    mixing = next(block for block in flattened(shown.blocks) if isinstance(block, Table) and block.name == "mixing")
    for name, r_hat, bulk, _ in mixing.rows:
        row = table.loc[name.strip("`")]
        assert (r_hat, bulk) == (f"{row['r_hat']:.3f}", f"{row['ess_bulk']:,.0f}")
    assert shown.lead[0].startswith("The fit passes") and not shown.attention


def test_a_line_far_from_the_origin_matches_its_closed_form_at_the_first_attempt(tmp_path):
    data = line_data(centre=2000)
    folder = fitted_folder(tmp_path, "line", data)
    diagnostics = diagnosis_of(folder).diagnostics
    assert (diagnostics.verdict, len(diagnostics.attempts)) == ("pass", 1)
    draws = read_netcdf(folder / "draws.nc")
    assert draws.stats["n_leapfrog__"].mean() < 10
    # Under flat priors on the coefficients and on sigma, the slope is Student's t with n − 3 degrees of freedom.
    least_squares = stats.linregress(data["x"], data["y"])
    exact = stats.t(97, least_squares.slope, least_squares.stderr * np.sqrt(98 / 97))
    assert stats.kstest(draws["beta"].ravel()[::2], exact.cdf).pvalue > 0.001


def test_the_draws_do_not_depend_on_cores_or_on_chains_being_jobs(tmp_path):
    ways = [{}, {"cores": 2}, {"model": {"resources": {"chain_jobs": True}}}]
    folders = [fitted_folder(tmp_path / str(n), "eight_schools", SCHOOLS, **way) for n, way in enumerate(ways)]
    assert len({(folder / "draws.nc").read_bytes() for folder in folders}) == 1
    assert len(list((folders[2] / "chains").iterdir())) == 4


def test_given_settings_are_kept_even_when_the_fit_misses(tmp_path):
    given = {"draws": 50, "warmup": 100, "adapt_delta": 0.5, "metric": "unit_e", "thin": 2, "max_treedepth": 5}
    folder = fitted_folder(tmp_path, "eight_schools", SCHOOLS, chains=2, **given)
    diagnostics = diagnosis_of(folder).diagnostics
    assert diagnostics.verdict != "pass"
    for attempt in diagnostics.attempts:
        assert attempt.settings.model_dump(include=set(given)) == given
    assert read_netcdf(folder / "draws.nc").values.shape[:2] == (2, 50)


def test_the_findings_on_a_formula_name_its_terms_and_not_what_it_samples(tmp_path):
    table = pd.DataFrame(line_data(centre=0))[["x", "y"]]
    config = {"sampler": {"draws": 20}, "datasets": {"d": {"file": "d.csv"}}, "models": {"m": {"formula": "y ~ x"}}}
    run_study(write_study(tmp_path, config, {"d.csv": table}), steps=("diagnose",))
    folder = tmp_path / "results" / "fits" / "m" / "d"
    assert pd.read_csv(folder / "summary.csv")["variable"][:3].tolist() == ["Intercept", "x", "sigma"]
    named = {name for finding in diagnosis_of(folder).diagnostics.findings for name in finding.variables}
    assert {"Intercept", "x"} <= named and not any("raw" in name for name in named)


def test_a_misspelt_initial_value_is_an_error(tmp_path):
    assert "Did you mean `tau`?" in failure_of(tmp_path, "eight_schools", SCHOOLS, inits={"tua": 1, "taau": 1})


@pytest.mark.parametrize("inits", [{"tau": -1}, {"z": [1, 2]}, {"mu": "high"}])
def test_an_impossible_initial_value_is_an_error_that_names_the_setting(tmp_path, inits):
    assert "sampler.inits" in failure_of(tmp_path, "eight_schools", SCHOOLS, inits=inits)


def test_a_program_without_parameters_is_simulated(tmp_path):
    folder = fitted_folder(tmp_path, "simulator", None)
    waiting = read_netcdf(folder / "draws.nc")["waiting"]
    assert len(np.unique(waiting)) == 4000
    assert stats.kstest(waiting.ravel(), stats.expon(scale=0.5).cdf).pvalue > 0.001
    assert diagnosis_of(folder).diagnostics.verdict == "pass"


def test_a_program_that_reads_padding_is_refused(tmp_path):
    rows = pd.DataFrame({"person": [1, 1, 1, 2, 2], "y": [0.3, 1.2, 0.8, 2.0, 1.1]})
    lengths = {"data": {"trials": "count(person)"}}
    message = failure_of(tmp_path, "gallery/reads_padding", rows, dataset={"nest_by": "person"}, model=lengths)
    assert "`y` had to be padded" in message


@pytest.mark.slow
def test_constrained_types_are_tuned_in_stages_and_threads_change_nothing(tmp_path):
    data = {"N": 200, "y": np.random.default_rng(1).normal(size=200).tolist()}
    folders = [fitted_folder(tmp_path / str(n), "constrained", data, cores=n, chains=2) for n in (1, 4)]
    assert len({(folder / "draws.nc").read_bytes() for folder in folders}) == 1
    diagnostics = diagnosis_of(folders[0]).diagnostics
    assert (diagnostics.verdict, diagnostics.attempts[-1].settings.tuning) == ("pass", "staged")
    means = pd.read_csv(folders[0] / "summary.csv", index_col=0)["mean"]
    assert means[["Sigma[1,1]", "shares[2,1]", "rows_[1,4]"]].tolist() == pytest.approx([10, 1 / 3, 1 / 4], rel=0.06)
