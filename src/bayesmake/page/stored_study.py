"""Reads what a study has stored, as the page wants it. Nothing that is not current is passed on unmarked."""

from collections.abc import Callable, Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

from bayesmake.base import files
from bayesmake.base.paths import Results
from bayesmake.base.result import Result
from bayesmake.checks import compare, diagnose
from bayesmake.checks.compare.ranking import Comparison
from bayesmake.config.report import SMALL_STUDY
from bayesmake.config.study import Study
from bayesmake.page.digest import Digest
from bayesmake.page.model.section import model_section
from bayesmake.page.outline import Entry
from bayesmake.page.present import Presenter, attempted, stored_regression
from bayesmake.page.reported import Ranking, ReportedFit, ReportedStudy
from bayesmake.page.steps import NOTEBOOK, PRESENT, REPORT, Presenting
from bayesmake.page.unfinished import unfinished
from bayesmake.report.blocks import Section, load_sections
from bayesmake.steps.core import BIND, INSPECT
from bayesmake.steps.declaration import Step
from bayesmake.steps.inspected import load_notes, load_program
from bayesmake.steps.job import FitStatus, Status, StudyStatus


class Snapshot(Result):
    """Stores the config and each step's status when the report was made, so that its notebook can run again."""

    study: Study
    status: StudyStatus


def stored_study(results: str | Path, output: str | Path) -> ReportedStudy:
    """Reads a study's results. `output` holds the snapshot, and takes the figures and tables that the report adds."""
    return _StudyReader(Results(Path(results)), Results(Path(output))).study()


class _StudyReader:
    def __init__(self, results: Results, output: Results) -> None:
        snapshot = Snapshot.load(output.root / REPORT.details)
        self.config, self.status, self.results, self.output = snapshot.study, snapshot.status, results, output
        self.inspections = {fit.model: fit.steps.get(INSPECT.name) for fit in self.status.fits}
        self.crashes: list[str] = []

    def study(self) -> ReportedStudy:
        return ReportedStudy(
            config=self.config,
            fits=[self._fit(fit) for fit in self.status.fits],
            comparisons=self._stored(compare.CHECK, self.status.comparisons, self.results.comparison),
            rankings=list(self._rankings()),
            notebooks=self._stored(NOTEBOOK, self.status.notebooks, self.results.notebook),
            model=cache(self._model),
            out=self.output.root,
            version=version("bayesmake"),
            crashes=self.crashes,
        )

    def _rankings(self) -> Iterator[Ranking]:
        for dataset in (name for name, status in self.status.comparisons.items() if _is_current(status)):
            for each in Comparison.load(self.results.comparison(dataset) / compare.CHECK.details).outcomes:
                for best, *others in (group.models for group in each.groups if len(group.models) > 1):
                    yield Ranking(each.outcome, best.model, all(other.standing == "worse" for other in others))

    def _stored(self, step: Step, statuses: dict[str, Status], folder_of: Callable[[str], Path]) -> dict[str, Entry]:
        def entry(status: Status, folder: Path) -> Entry:
            if status.state != "done":
                return Entry(unfinished(step.name, step.title, status), folder)
            return self._guarded(step.name, step.title, status, folder, lambda: load_sections(folder)[0])

        return {name: entry(status, folder_of(name)) for name, status in statuses.items()}

    def _fit(self, fit: FitStatus) -> ReportedFit:
        folder = self.results.fit(fit.model, fit.dataset)
        if not _is_current(fit.steps.get(PRESENT.name)):
            folder = self._present_here(fit)
        digest = Digest.load(folder / PRESENT.details)
        steps = {step: status for step, status in fit.steps.items() if step != PRESENT.name}
        return ReportedFit(
            *(fit.model, fit.dataset, fit.source, digest, _badge(steps, digest)),
            current=frozenset(step for step, status in steps.items() if _is_current(status)),
            stale=frozenset(step for step, status in steps.items() if status.stale and status.state == "done"),
            missing=frozenset(step for step, status in steps.items() if status.state == "missing"),
            entries=lambda: [Entry(section, folder) for section in load_sections(folder)],
        )

    def _present_here(self, fit: FitStatus) -> Path:
        """Presents a fit again, so that one section that cannot be drawn does not cost the reader the others."""
        config, model = self.config, self.config.models[fit.model]
        folder = self.output.fit(fit.model, fit.dataset) / "redrawn"
        folder.mkdir(parents=True, exist_ok=True)
        detailed = len(self.status.fits) <= SMALL_STUDY
        settings = Presenting(config.interval, config.report, model.focus, detailed)
        # Its own step has failed for any crash, so the report need not.
        Presenter(self.results.fit(fit.model, fit.dataset), fit.steps, settings, crashes=[]).present(folder)
        return folder

    def _model(self, name: str) -> Entry | None:
        status, folder, out = self.inspections.get(name), self.results.model(name), self.output.model(name)
        if status is None or status.state != "done":
            return None

        def section() -> Section:
            program, notes = load_program(self.results, name), load_notes(self.results, name)
            text = (folder / files.PROGRAM_TEXT).read_text(encoding="utf-8")
            bound = (fit for fit in self.status.fits if fit.model == name and _is_current(fit.steps.get(BIND.name)))
            first = next(bound, None) if self.config.models[name].formula else None
            regression = stored_regression(self.results.fit(name, first.dataset)) if first else None
            return model_section(self.config.models[name], text, program, notes, regression, out)

        return self._guarded("model", "Model", status, out, section)

    def _guarded(self, id: str, title: str, status: Status, folder: Path, make: Callable[[], Section]) -> Entry:
        section = attempted(id, title, status, make, self.crashes)
        assert section is not None
        return Entry(section, folder)


def _is_current(status: Status | None) -> bool:
    return status is not None and status.state == "done" and not status.stale


def _badge(steps: dict[str, Status], digest: Digest) -> str:
    verdict = steps.get(diagnose.CHECK.name, Status(state="missing"))
    if digest.sampled:
        return "stale" if verdict.stale else digest.sampled.verdict
    failed = any(status.state == "failed" for status in steps.values())
    return "missing" if verdict.stale or (verdict.state == "missing" and not failed) else "error"
