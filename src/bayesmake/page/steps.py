"""Declares the steps that make the report. What each reads is everything before it, so the tasks say."""

from dataclasses import dataclass

from bayesmake.base import files
from bayesmake.config.report import Interval, ReportSettings
from bayesmake.config.study import Study
from bayesmake.steps.declaration import Scope, Step

CONFIG_VARIABLE, FOLDER_VARIABLE = "BAYESMAKE_NOTEBOOK_CONFIG", "BAYESMAKE_NOTEBOOK_STUDY"
"""These tell `load_study` which study runs the notebook. Parameters would not reach one with no cell for them."""
_SECTIONS = ("checks/*/__init__.py", "checks/*/section.py")


@dataclass(frozen=True)
class Presenting:
    interval: Interval
    report: ReportSettings
    focus: list[str]
    detailed: bool
    """If true, the study is small enough for every fit to have its figures."""


@dataclass(frozen=True)
class Reporting:
    study: Study


@dataclass(frozen=True)
class RunningNotebook(Reporting):
    file: str


PRESENT = Step(
    name="present",
    rule="present_fit",
    title="Drawing the figures",
    activity="drawing",
    module="bayesmake.page.present",
    settings=Presenting,
    outputs=(files.SECTIONS, files.details("present")),
    extras=("figures/*", "tables/*"),
    needs_stan=False,
    is_tolerant=True,
    late_imports=("bayesmake.report.drawing",),
    code=_SECTIONS,
)
NOTEBOOK = Step(
    name="notebook",
    rule="run_notebook",
    title="The notebook",
    activity="running the notebook",
    scope=Scope.NOTEBOOK,
    module="bayesmake.page.notebook",
    settings=RunningNotebook,
    outputs=("{part}.ipynb", files.SECTIONS),
    extras=("*",),
    is_announced=True,
    needs_stan=False,
    is_tolerant=True,
)
REPORT = Step(
    name="report",
    rule="render_report",
    title="The report",
    activity="writing the report",
    scope=Scope.STUDY,
    module="bayesmake.page.report",
    settings=Reporting,
    outputs=(files.REPORT_PAGE, files.REPORT_NOTEBOOK, files.details("report")),
    extras=("methods.txt", "references.bib", "tables/*"),
    is_announced=True,
    needs_stan=False,
    is_tolerant=True,
    late_imports=("bayesmake.page.chapters", "bayesmake.page.html", "bayesmake.page.plain"),
    code=(*_SECTIONS, "page/templates/*"),
    shipped=("workflow/notebooks/*",),
)
