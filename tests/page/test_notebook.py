"""The user's own analysis: the public API, and notebooks that go wrong."""

import shutil
from contextlib import chdir

import pytest
from report_pages import FORMULA_LIKE, notebook

import bayesmake
from bayesmake.base.errors import UserError
from bayesmake.base.paths import Results
from bayesmake.page import notebook as step
from bayesmake.page.steps import RunningNotebook
from bayesmake.steps.job import Job


def test_a_study_loads_from_its_folder_its_config_or_within(mixed_study):
    with chdir(mixed_study / "config"):
        studies = [bayesmake.load_study(path) for path in (None, mixed_study, "config.yaml")]
    for study in studies:
        assert [fit.model for fit in study] == ["line", "flat", "hurried", "hits", "broken"]
    fit = studies[0].fit("hits")
    beta = fit.draws.posterior["beta"]
    assert beta.sel(K=FORMULA_LIKE).mean().item() == pytest.approx(fit.summary["mean"][f"beta[{FORMULA_LIKE}]"])
    assert fit.data["X"].shape == (fit.draws.observed_data["hit"].size, 3)
    line = studies[0].fit("line", "sample")
    assert len(line.predictions("new")) == 12
    best = studies[0].comparison("sample", "y").iloc[0]
    assert (best.model, best.elpd) == ("line", pytest.approx(line.loo["y"]["elpd"]))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda study: study.fit("lien"), "Did you mean `line`"),
        (lambda study: study.fit("line", "new"), "not fitted to `new`"),
        (lambda study: study.fit("broken").draws, "line 2"),
        (lambda study: study.fit("hits").loo, "does not ask for"),
        (lambda study: study.fit("line").predictions("nwe"), "Did you mean `new.csv`"),
    ],
)
def test_what_is_not_there_is_explained(mixed_study, ask, message):
    with pytest.raises(UserError, match=message):
        ask(bayesmake.load_study(mixed_study))


def test_stale_results_are_refused_unless_asked_for(mixed_study, tmp_path):
    copy = shutil.copytree(mixed_study, tmp_path / "copy")
    program = copy / "logistic.stan"
    program.write_text(program.read_text(encoding="utf-8").replace("0, 5", "0, 4"), encoding="utf-8")
    assert bayesmake.load_study(copy).fit("line").verdict == "pass"
    with pytest.raises(UserError, match="out of date"):
        bayesmake.load_study(copy).fit("hits").summary  # noqa: B018
    assert bayesmake.load_study(copy, allow_stale=True).fit("hits").verdict == "pass"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("print(1)", "not a Jupyter notebook"),
        ("[1]", "not a Jupyter notebook"),
        (notebook("1", kernelspec={"name": "ir", "display_name": "R", "language": "R"}), "written in R"),
        (notebook("a = 1", "a / 0"), "raised ZeroDivisionError: division by zero\nThe cell:\n    a / 0"),
    ],
    ids=["script", "other JSON", "R", "exception"],
)
def test_a_notebook_that_cannot_run_says_why(tmp_path, content, message):
    file = tmp_path / "mine.ipynb"
    file.write_text(content, encoding="utf-8")
    settings = RunningNotebook(study=None, file=str(file))
    with pytest.raises(UserError, match=message):
        step.run(Job("notebook", Results(tmp_path), "", "", settings, tmp_path, tmp_path))
