"""Turns a fit's stored numbers into sections of sentences, tables and figures. It needs no toolchain."""

import importlib
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeGuard, get_type_hints

from pydantic import ValidationError

from bayesmake.base import files
from bayesmake.checks import diagnose, hypotheses
from bayesmake.checks.catalogue import FIT_CHECKS, FIT_STEPS
from bayesmake.checks.diagnose.evidence import Diagnosis
from bayesmake.data.account import Account
from bayesmake.data.labels import Labels
from bayesmake.formula.description import Regression
from bayesmake.page import data_section, estimates, formula_section
from bayesmake.page.digest import Digest, Sampled
from bayesmake.page.steps import PRESENT, Presenting
from bayesmake.page.unfinished import unfinished, unfinished_steps
from bayesmake.report.blocks import Fold, Listing, Section
from bayesmake.report.canvas import Canvas
from bayesmake.report.files import save_sections
from bayesmake.steps.core import BIND
from bayesmake.steps.declaration import Check, Step
from bayesmake.steps.job import Job, Status
from bayesmake.steps.provenance import Provenance

ESTIMATES, FORMULA = "estimates", "formula"
"""These are the ids of the two sections that follow the hypotheses, and are made from `summary.csv`."""
_DIAGNOSE = diagnose.CHECK.name
_FROM_THE_DRAWS = (ESTIMATES, FORMULA, *(check.name for check in FIT_CHECKS if check.trusts_draws))


def run(job: Job[Presenting]) -> None:
    Presenter(job.fit, job.status.fits[0].steps, job.settings).present(job.out)


@dataclass
class Presenter:
    fit: Path
    steps: Mapping[str, Status]
    settings: Presenting
    crashes: list[str] | None = field(default=None, kw_only=True)
    """If this is given, a section that crashes says so and adds its traceback here, and the others stand."""

    def present(self, out: Path) -> None:
        settings = self.settings
        has_figures = settings.detailed or settings.report.figures == "all"
        canvas = Canvas(out, has_figures, settings.report.vector, settings.interval, settings.focus)
        sections = self._sections(canvas)
        if not canvas.enabled and any(section.attention for section in sections):
            canvas.enabled = True
            sections = self._sections(canvas)
        save_sections(sections, out)
        digest = Digest(
            sampled=self._sampled if _has_results({section.id: section for section in sections}) else None,
            answers=[(section.id, text) for section in sections if not section.caution for text in section.answers],
            attention=[(section.id, text) for section in sections for text in section.attention],
            drawn=canvas.enabled,
        )
        (out / PRESENT.details).parent.mkdir(exist_ok=True)
        (out / PRESENT.details).write_text(digest.model_dump_json(), encoding="utf-8")

    def _sections(self, canvas: Canvas) -> list[Section]:
        unfinished_sections, sections = unfinished_steps(self.steps), {}
        for step in (*FIT_STEPS, PRESENT):
            if step.name in unfinished_sections:
                sections[step.name] = unfinished_sections[step.name]
            for id, title, source, make in self._makers(step, canvas):
                if self._is_done(source) and (made := attempted(id, title, self.steps[source], make, self.crashes)):
                    sections[id] = made.model_copy(update={"id": id, "title": made.title or title})
        if _has_results(sections) and self._sampled.verdict == "fail":
            for section in filter(_has_content, map(sections.get, _FROM_THE_DRAWS)):
                _distrust(section)
        return list(sections.values())

    def _makers(self, step: Step, canvas: Canvas) -> Iterator[tuple[str, str, str, Callable[[], Section | None]]]:
        """Gives each section's id and title, the step whose result it needs, and the way to make it."""
        if step is BIND:
            yield step.name, step.title, step.name, lambda: data_section.section(_account(self.fit), canvas)
        elif isinstance(step, Check):
            yield step.name, step.title, step.name, lambda: self._check_section(step, canvas)
        if step is hypotheses.CHECK:
            yield ESTIMATES, "Estimates", _DIAGNOSE, lambda: estimates.section(self._estimates, canvas)
            source = _DIAGNOSE if self._is_done(_DIAGNOSE) else BIND.name
            yield FORMULA, "Priors", source, lambda: self._formula_section(canvas)

    def _is_done(self, step: str) -> bool:
        return step in self.steps and self.steps[step].state == "done"

    def _check_section(self, check: Check, canvas: Canvas) -> Section | None:
        make = importlib.import_module(f"bayesmake.checks.{check.name}.section").section
        section = make(get_type_hints(make)["result"].load(self.fit / check.details), canvas)
        if section and check.shows_estimates and (regression := stored_regression(self.fit)):
            section.blocks += formula_section.scale_notes(regression)
        return section

    def _formula_section(self, canvas: Canvas) -> Section | None:
        regression = stored_regression(self.fit)
        rows = self._estimates.rows if self._is_done(_DIAGNOSE) else []
        return formula_section.section(regression, rows, canvas) if regression else None

    @cached_property
    def _estimates(self) -> estimates.Estimates:
        labels = Labels.load(self.fit / files.LABELS)
        rows = estimates.read_estimates(self.fit / diagnose.SUMMARY, labels, stored_regression(self.fit))
        return estimates.Estimates(rows, labels, self.settings.focus)

    @cached_property
    def _sampled(self) -> Sampled:
        diagnosis = Diagnosis.load(self.fit / diagnose.CHECK.details)
        diagnostics = diagnosis.diagnostics
        return Sampled(
            verdict=diagnostics.verdict,
            statistics=diagnostics.statistics,
            settings=diagnostics.attempts[-1].settings,
            attempts=len(diagnostics.attempts),
            simulated=diagnosis.simulated,
            versions=Provenance.load(self.fit / files.PROVENANCE).versions,
            leading=self._estimates.leading,
        )


def _has_content(section: Section | None) -> TypeGuard[Section]:
    return section is not None and section.problem in (None, "stale")


def _has_results(sections: Mapping[str, Section]) -> bool:
    return _has_content(sections.get(_DIAGNOSE)) and _has_content(sections.get(ESTIMATES))


def _distrust(section: Section) -> None:
    # Advice drawn from bad draws would send the author the wrong way.
    section.caution = "The fit failed its convergence checks: do not report or rely on this."
    if section.id != ESTIMATES:
        section.attention = []


def _account(fit: Path) -> Account:
    return Account.load(fit / files.ACCOUNT)


def stored_regression(fit: Path) -> Regression | None:
    stored = _account(fit).extras.get("regression")
    return Regression.model_validate(stored) if stored else None


def attempted(
    id: str, title: str, status: Status, make: Callable[[], Section | None], crashes: list[str] | None
) -> Section | None:
    """Makes a section from a step's results, and marks it if they are stale."""
    try:
        section = make()
    except Exception as error:
        if status.stale and isinstance(error, OSError | ValidationError):
            lead = "What is stored is incomplete, or from another version of bayesmake. Run the study again."
            return Section(id=id, title=title, lead=[lead], problem="missing")
        if crashes is None:
            raise
        crashes.append(traceback.format_exc())
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        message = f"bayesmake met an error of its own in showing this ({cause})."
        section = unfinished(id, title, Status(state="failed", message=message))
        section.blocks.append(Fold(title="Details, for a bug report", blocks=[Listing(text=crashes[-1])]))
        return section
    return section.model_copy(update={"problem": "stale"}) if section and status.stale else section
