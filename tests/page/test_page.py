"""The page in a real browser."""

import re
import shutil
import sys
from contextlib import chdir
from urllib.parse import unquote

import nbclient
import nbformat
import pytest
from report_pages import FORMULA_LIKE, HOSTILE
from studies import run_study

from bayesmake.checks.loo import section as loo
from bayesmake.cli import main
from bayesmake.page import html

OPEN_FOLDS = "document.querySelectorAll('main details').forEach(fold => fold.open = true)"


@pytest.fixture
def copy(mixed_study, tmp_path):
    return shutil.copytree(mixed_study, tmp_path / "copy")


def part(page, anchor):
    return page.locator(f'[id="{anchor}"]')


def verdicts(page):
    lines = page.locator(".overview > li").all()
    return {line.locator("a b").inner_text(): line.locator(".badge").inner_text().split()[-1] for line in lines}


def edit(file, old, new):
    file.write_text(file.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("study", ["mixed_study", "many_study"])
def test_it_opens_offline_whole_and_without_sideways_scroll(opened, request, study, width):
    page = opened(request.getfixturevalue(study), width)
    page.evaluate(OPEN_FOLDS)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    images = page.evaluate(
        "Promise.all([...document.images].map(image => image.decode().then(() => [image.naturalWidth, image.alt])))"
    )
    assert len(images) >= 3
    assert all(size > 100 and len(alt) > 15 for size, alt in images)
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)")
    targets = page.evaluate("[...document.querySelectorAll('a[href^=\"#\"]')].map(link => link.getAttribute('href'))")
    assert len(ids) == len(set(ids))
    assert {target[1:] for target in targets} <= set(ids)
    page.evaluate("scrollTo(0, 5000)")
    assert page.locator("nav summary").bounding_box()["y"] >= 0


def test_the_users_text_stays_text(opened, mixed_study):
    page = opened(mixed_study)
    assert page.title() == page.locator("h1").first.inner_text() == HOSTILE
    assert page.locator(".own-words").all_inner_texts() == [HOSTILE, "A second paragraph.", HOSTILE]
    assert f"beta[{FORMULA_LIKE}]" in part(page, "fit:hits:sample:estimates").inner_text()
    assert page.locator("script").count() == 1
    assert page.locator("[onerror], [onclick], img:not([src^='data:'])").count() == 0


def test_a_fit_follows_the_workflow_and_what_fits_share_is_shown_once(opened, mixed_study):
    page = opened(mixed_study)
    ids = part(page, "fit:line:sample").locator(".step").evaluate_all("steps => steps.map(step => step.id)")
    order = "model prior diagnose effects estimates ppc curves loo sensitivity recovery calibration mle predict"
    assert [step for id in ids if (step := id.split(":")[-1]) not in ("bind", "explore")] == order.split()
    assert page.locator("main").inner_text().count("x < 1.5") == 1
    model = part(page, "fit:line:sample:model")
    assert " ".join(model.locator(".notation tr").first.inner_text().split()) == "Likelihood y ∼ Normal(α + β · x, σ)"
    assert "y depends on" in model.locator("svg").get_attribute("aria-label")
    assert model.locator("pre .kt").count() > 3 and not model.locator("pre").is_visible()


def test_failures_show_with_their_cause(opened, mixed_study):
    page = opened(mixed_study)
    assert verdicts(page) == {"line": "pass", "flat": "pass", "hurried": "fail", "hits": "pass", "broken": "error"}
    broken = part(page, "fit:broken:sample").inner_text()
    assert "line 2" in broken and "Traceback" not in broken
    assert (mixed_study / re.search(r"The log is (\S+)\.", broken)[1]).exists()
    assert page.locator(".summary .callout li").first.inner_text().startswith("broken on sample: ")
    assert "do not report" in part(page, "fit:hurried:sample:estimates").inner_text()


def test_a_notebook_runs_in_this_python_and_appears(opened, mixed_study):
    shown = part(opened(mixed_study), "notebook:own")
    assert f"{sys.prefix} pass" in shown.inner_text()
    assert [shown.locator(tag).all_inner_texts() for tag in ("em", "td")] == [["emphasis"], ["a cell"]]
    assert shown.locator("figure img").count() == 1
    nbformat.validate(nbformat.read(mixed_study / "results/notebooks/own/own.ipynb", as_version=4))


def test_it_prints_with_its_folds_open_and_nothing_cut_off(opened, mixed_study):
    page = opened(mixed_study, width=665)  # A4, less its margins
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("main details:not([open])").count() == 0 and not page.locator("nav").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 665
    assert page.pdf(format="A4").startswith(b"%PDF")


def test_what_is_stale_or_missing_is_marked(opened, copy, monkeypatch):
    edit(copy / "logistic.stan", "normal(0, 5)", "normal(0, 4)")
    edit(copy / "config/config.yaml", "  hurried:", "  renamed:")
    monkeypatch.setenv("BAYESMAKE_CACHE", str(copy / "no toolchain"))
    with chdir(copy):
        main(["report"])
    page = opened(copy)
    assert verdicts(page) == {"line": "pass", "flat": "pass", "renamed": "missing", "hits": "stale", "broken": "error"}
    headings = part(page, "fit:hits:sample").locator("h4").all_inner_texts()
    assert len(headings) > 3 and all(heading.endswith("stale") for heading in headings)
    assert "We fitted 2 Bayesian models" in page.locator(".methods").inner_text()
    assert "out of date" in part(page, "notebook:own").inner_text()


def test_a_section_that_crashes_fails_its_step_and_spares_the_rest(opened, copy, monkeypatch):
    monkeypatch.setattr(loo, "_totals", lambda outcomes: 1 / 0)
    (copy / "results/fits/flat/sample/sections.json").unlink()
    shutil.rmtree(copy / "results/.state/store")
    edit(copy / "config/config.yaml", "notebooks:\n- own.ipynb\n", "")
    with pytest.raises(AssertionError, match="Failed while drawing flat"):
        run_study(copy)
    page = opened(copy)
    assert "ZeroDivisionError" in part(page, "fit:flat:sample:loo").inner_text()
    assert part(page, "fit:flat:sample:estimates").locator("tbody tr").count() == 3


def test_a_crash_in_a_models_notation_fails_the_run_and_the_page_is_written(copy, monkeypatch):
    monkeypatch.setattr("bayesmake.page.stored_study.model_section", lambda *given: 1 / 0)
    (copy / "results/report.html").unlink()
    for _ in range(2):
        with pytest.raises(AssertionError, match=r"Failed while writing the report:\n.*ZeroDivisionError"):
            run_study(copy)
    page = (copy / "results/report.html").read_text()
    assert "ZeroDivisionError" in page and "Cross-validation" in page


def run_stored_notebook(study):
    with chdir(study / "results"):
        names = {"display": lambda shown: None}
        for cell in nbformat.read("report.ipynb", as_version=4).cells:
            if cell.cell_type == "code":
                exec(cell.source, names)


def test_the_stored_notebook_shows_the_report_and_runs_again_in_jupyter(mixed_study, copy):
    def shown(notebook):
        return [
            output.get("text") or output.data["text/html"]
            for cell in notebook.cells
            for output in cell.get("outputs", [])
        ]

    stored = nbformat.read(copy / "results/report.ipynb", as_version=4)
    assert stored.metadata.papermill.parameters == {"results": ".", "output": "."}
    findings, chapters = shown(stored)
    assert "What needs attention" in findings and "<table" in chapters
    pictures = [address for address in re.findall(r'<img src="([^"]+)"', chapters) if not address.startswith("data:")]
    assert len(pictures) > 10 and all((copy / "results" / unquote(address)).is_file() for address in pictures)
    (copy / "results/report.html").unlink()
    again = nbclient.execute(stored, cwd=copy / "results")
    assert shown(again) == [findings, chapters]
    assert (copy / "results/report.html").read_bytes() == (mixed_study / "results/report.html").read_bytes()


def test_a_page_that_would_be_too_large_says_what_it_leaves_out(opened, copy, monkeypatch):
    whole = opened(copy).locator("img").count()
    monkeypatch.setattr(html, "MOST_BYTES", 500_000)
    run_stored_notebook(copy)
    assert (copy / "results/report.html").stat().st_size <= 500_000
    page = opened(copy)
    assert f"leaves out {whole} figures" in page.locator(".summary").inner_text()
    paths = page.locator(".note:has-text('A figure is left out') code:first-child").all_text_contents()
    assert len(paths) == whole and all((copy / "results" / path).exists() for path in paths)
