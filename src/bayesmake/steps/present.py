"""Turns a fit's stored numbers into sections: sentences, tables and figures. Needs no toolchain."""

import importlib
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeGuard, get_type_hints

from pydantic import ValidationError

from bayesmake.checks.evidence import Diagnosis
from bayesmake.config.report import Interval, ReportSettings
from bayesmake.data.account import Account
from bayesmake.data.labels import Labels
from bayesmake.formula.description import Regression
from bayesmake.layout import details
from bayesmake.report import estimates
from bayesmake.report.blocks import Code, Fold, Section
from bayesmake.report.canvas import Canvas
from bayesmake.report.digest import Digest, Sampled
from bayesmake.report.files import save_sections
from bayesmake.report.sections import formula
from bayesmake.report.unfinished import TITLES, unfinished, unfinished_steps
from bayesmake.steps.job import Job, Status
from bayesmake.steps.provenance import PROVENANCE_FILE, Provenance

_WITHOUT_SECTION = ("convert", "inspect", "compile", "sample", "present")
_FROM_THE_DRAWS = ("estimates", "formula", "ppc", "curves", "loo", "sensitivity", "mle", "predict")


def run(job: Job) -> None:
    settings = job.settings
    steps = settings["status"].fits[0].steps
    shown = (settings[name] for name in ("interval", "report", "focus", "detailed"))
    Presenter(job.fit, steps, *shown).present(job.out)


@dataclass
class Presenter:
    fit: Path
    steps: Mapping[str, Status]
    interval: Interval
    report: ReportSettings
    focus: Sequence[str]
    detailed: bool
    crashes: list[str] | None = field(default=None, kw_only=True)
    """If given, a section that crashes is shown as that and adds its traceback here, and the others stand."""

    def present(self, out: Path) -> None:
        canvas = Canvas(
            out, self.detailed or self.report.figures == "all", self.report.vector, self.interval, self.focus
        )
        sections = self._sections(canvas)
        if not canvas.enabled and any(section.attention for section in sections):
            canvas.enabled = True
            sections = self._sections(canvas)
        save_sections(sections, out)
        digest = Digest(
            sampled=self._sampled if _has_results({section.id: section for section in sections}) else None,
            attention=[(section.id, text) for section in sections for text in section.attention],
            drawn=canvas.enabled,
        )
        details(out, "present").parent.mkdir(exist_ok=True)
        details(out, "present").write_text(digest.model_dump_json(), encoding="utf-8")

    def _sections(self, canvas: Canvas) -> list[Section]:
        sections = unfinished_steps(self.steps)
        makers: dict[str, tuple[str, Callable[[], Section | None]]] = {
            step: (step, lambda step=step: self._from_details(step, canvas))  # type: ignore[misc]
            for step in TITLES
            if step not in _WITHOUT_SECTION
        }
        makers["estimates"] = ("diagnose", lambda: self._estimates_section(canvas))
        makers["formula"] = ("diagnose" if self._is_done("diagnose") else "bind", lambda: self._formula_section(canvas))
        for id, (step, make) in makers.items():
            if self._is_done(step) and (made := attempted(id, TITLES[id], self.steps[step], make, self.crashes)):
                sections[id] = made
        if _has_results(sections) and self._sampled.verdict == "fail":
            for section in filter(_is_shown, map(sections.get, _FROM_THE_DRAWS)):
                _distrust(section)
        return [sections[id] for id in TITLES if id in sections]

    def _is_done(self, step: str) -> bool:
        return step in self.steps and self.steps[step].state == "done"

    def _from_details(self, step: str, canvas: Canvas) -> Section:
        make = importlib.import_module(f"bayesmake.report.sections.{step}").section
        result = get_type_hints(make)["result"].model_validate_json(details(self.fit, step).read_bytes())
        return make(result, canvas)

    def _estimates_section(self, canvas: Canvas) -> Section:
        return estimates.section(self._estimates, canvas)

    def _formula_section(self, canvas: Canvas) -> Section | None:
        regression = stored_regression(self.fit)
        rows = self._estimates.rows if self._is_done("diagnose") else []
        return formula.section(regression, rows, canvas) if regression else None

    @cached_property
    def _estimates(self) -> estimates.Estimates:
        labels = Labels.model_validate_json((self.fit / "labels.json").read_bytes())
        return estimates.Estimates(estimates.read_estimates(self.fit / "summary.csv"), labels, self.focus)

    @cached_property
    def _sampled(self) -> Sampled:
        diagnosis = Diagnosis.model_validate_json(details(self.fit, "diagnose").read_bytes())
        diagnostics = diagnosis.diagnostics
        return Sampled(
            verdict=diagnostics.verdict,
            statistics=diagnostics.statistics,
            settings=diagnostics.attempts[-1].settings,
            attempts=len(diagnostics.attempts),
            simulated=diagnosis.simulated,
            versions=Provenance.model_validate_json((self.fit / PROVENANCE_FILE).read_bytes()).versions,
            leading=self._estimates.leading,
        )


def _is_shown(section: Section | None) -> TypeGuard[Section]:
    return section is not None and section.problem in (None, "stale")


def _has_results(sections: Mapping[str, Section]) -> bool:
    return _is_shown(sections.get("diagnose")) and _is_shown(sections.get("estimates"))


def _distrust(section: Section) -> None:
    """Advice drawn from bad draws would send the author the wrong way."""
    section.caution = "The fit failed its convergence checks: do not report or rely on this."
    if section.id != "estimates":
        section.attention = []


def stored_regression(fit: Path) -> Regression | None:
    stored = Account.model_validate_json(details(fit, "bind").read_bytes()).extras.get("regression")
    return Regression.model_validate(stored) if stored else None


def attempted(
    id: str, title: str, status: Status, make: Callable[[], Section | None], crashes: list[str] | None
) -> Section | None:
    """The section made from a step's results, marked if they are stale."""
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
        section.blocks.append(Fold(title="Details, for a bug report", blocks=[Code(text=crashes[-1])]))
        return section
    return section.model_copy(update={"problem": "stale"}) if section and status.stale else section
