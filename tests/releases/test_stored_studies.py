"""A study that a release stored opens whole. Each archive is a study folder as `bayesmake run` left it."""

import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from studies import run_study

import bayesmake
from bayesmake.base.errors import UserError
from bayesmake.base.paths import Results
from bayesmake.cli import main
from bayesmake.pipeline.current import CurrentResults
from bayesmake.pipeline.digests import Digests


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda file: file.name)
def study(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    return tmp_path


def sections(study):
    """The text of each section of a model, fit, comparison or notebook, by its anchor."""
    page = BeautifulSoup((study / "results/report.html").read_text(), "html.parser")
    parts = page.find_all("section", id=re.compile("^(model|dataset|fit|notebook)s?:"))
    return {part["id"]: part.get_text(" ") for part in parts}


def test_the_report_shows_all_of_it_as_stale(study):
    before, draws = sections(study), (study / "results/fits/line/plots/draws.nc").read_bytes()
    with chdir(study):
        assert main(["report"]) == 0
    after = sections(study)
    assert len(before) > 20 and after.keys() >= before.keys()
    for anchor, text in after.items():
        assert not re.search("another version|error of its own|not been run|Still to do(?!: effects[.])", text), anchor
    estimates = [re.findall(r"\d+\.\d+", text["fit:line:plots:estimates"]) for text in (before, after)]
    assert set(estimates[0]) <= set(estimates[1])
    assert "stale" in after["fit:line:plots:estimates"]
    assert (study / "results/fits/line/plots/draws.nc").read_bytes() == draws
    assert not (study / "results/changed").exists()


def test_the_api_reads_all_of_it_when_asked_to(study):
    with pytest.raises(UserError, match="out of date"):
        _ = bayesmake.load_study(study).fit("line").summary
    results = bayesmake.load_study(study, allow_stale=True)
    for fit in results:
        assert fit.verdict == json.loads((fit.folder / "diagnostics.json").read_bytes())["verdict"]
        assert fit.draws["posterior"].sizes["chain"] == 2 and fit.loo["y"]["n"] == 36 == fit.data["N"]
    line = results.fit("line")
    assert line.summary["mean"]["beta"] == pytest.approx(float(line.draws["posterior"]["beta"].mean()))
    assert len(line.predictions("further")) == 2
    assert set(results.comparison("plots", "y").model) == {"line", "sites"}


@pytest.mark.long
def test_a_rerun_samples_again_and_keeps_the_old_draws(study):
    old = {file.read_bytes() for file in study.glob("results/fits/*/*/draws.nc")}
    assert {"sample+line+plots", "sample+sites+plots"} <= set(run_study(study, ["diagnose"]))
    earlier = CurrentResults(Results(study / "results"), Digests()).earlier()
    assert {(each.folder / "draws.nc").read_bytes() for each in earlier if "draws.nc" in each.record.outputs} == old
    assert bayesmake.load_study(study).fit("line").summary["mean"]["sigma"] > 0
