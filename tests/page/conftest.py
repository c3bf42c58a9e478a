import os
import shutil

import pytest
from report_pages import line_model, write_many_study, write_mixed_study
from studies import run_study


@pytest.fixture(scope="session")
def mixed_study(tmp_path_factory):
    """Copy it before you change it."""
    folder = write_mixed_study(tmp_path_factory.mktemp("a {mixed} study"))
    run_study(folder, may_fail=True)
    return folder


@pytest.fixture(scope="session")
def many_study(tmp_path_factory):
    folder = write_many_study(tmp_path_factory.mktemp("many"), 7, flat=line_model("sites", data={"beta_sd": 0.05}))
    run_study(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if (chromium := shutil.which("chromium")) is None:
        assert not os.environ.get("CI"), "CI must run the browser tests, and has no chromium."
        pytest.skip("needs chromium on the path")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a study's report offline and away from its folder. Any error or request fails the test."""
    context, complaints = browser.new_context(offline=True), []

    def open_report(study, width=1280):
        address = shutil.copy(study / "results/report.html", tmp_path / "alone.html").as_uri()
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url.startswith((address, "data:")) or complaints.append(asked.url))
        page.goto(address)
        return page

    yield open_report
    context.close()
    assert not complaints
