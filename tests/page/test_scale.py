import numpy as np
import pandas as pd
import pytest
from report_pages import assert_numbers, write_many_study
from studies import PROGRAMS, run_study, write_study

from bayesmake.data.labels import Labels
from bayesmake.page import estimates
from bayesmake.report.canvas import Canvas


def assert_only_exceptions_are_in_detail(page, study, models, datasets):
    assert page.locator(".fit h3").all_inner_texts() == [f"{model} on sites-s01" for model in models]
    across = page.locator('[id="model:line:across"]')
    assert across.locator("img").count() == 1 and across.locator("tbody tr").count() == datasets
    assert [folder.parent.name for folder in study.glob("results/fits/line/*/figures")] == ["sites-s01"]
    assert (study / "results/report.html").stat().st_size < 1_000_000


def test_models_on_many_datasets(opened, many_study):
    page = opened(many_study)
    chapters = page.locator(".chapter > h2").all_inner_texts()
    assert chapters[:4] == ["line", "flat", "Model comparisons", "Exceptions in detail"]
    assert_only_exceptions_are_in_detail(page, many_study, ["line", "flat"], 7)


@pytest.mark.slow
def test_one_model_on_fifty_datasets(opened, tmp_path):
    run_study(write_many_study(tmp_path, 50))
    assert_only_exceptions_are_in_detail(opened(tmp_path), tmp_path, ["line"], 50)


def row(name, mean):
    spread = {"q25": mean - 0.7, "q75": mean + 0.7, "lower": mean - 2, "upper": mean + 2}
    return estimates.Estimate(variable=name, mean=mean, sd=1, mcse_mean=0.02, **spread)


def test_thousands_of_quantities_give_a_short_table_and_say_what_is_left_out(tmp_path):
    rows = [*(row(f"a[{number}]", number / 10) for number in range(1, 2001)), row("mu", 0), row("tau", 1)]
    section = estimates.section(estimates.Estimates(rows, Labels(), ["a[7]", "tua"]), Canvas(tmp_path))
    table, figure = section.blocks
    assert [cells[0] for cells in table.rows] == ["`a[7]`", "`mu`", "`tau`"]
    assert_numbers(table.note, 1999)
    assert_numbers(figure.caption, 95, 2000, 0.1, 200)
    assert section.attention == ["`focus:` names `tua`, which the model does not estimate. Did you mean `tau`?"]


@pytest.mark.slow
def test_two_thousand_parameters(opened, tmp_path):
    schools = pd.DataFrame({"y": np.random.default_rng(0).normal(0, 10, 2000), "sigma": 8.0})
    config = {"datasets": {"schools": {"file": "data.csv"}}, "models": {"wide": {"stan": "schools.stan"}}}
    config["checks"] = ["posterior", "sensitivity"]
    run_study(write_study(tmp_path, config, {"data.csv": schools, "schools.stan": PROGRAMS / "eight_schools.stan"}))
    page = opened(tmp_path, 360)
    assert (tmp_path / "results/report.html").stat().st_size < 2_000_000
    assert "of the 2,000 elements" in page.locator('[id="fit:wide:schools:estimates"]').inner_text()
    assert page.locator("tr").count() < 200 and page.evaluate("document.documentElement.scrollWidth") <= 360
