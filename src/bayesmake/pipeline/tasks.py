"""Turns a study into tasks. Each is a step, its own slice of the config, and the results that it reads."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from bayesmake.checks import compare, loo
from bayesmake.checks.catalogue import FIT_CHECKS
from bayesmake.config.fits import PlannedFit
from bayesmake.config.report import SMALL_STUDY
from bayesmake.config.study import ModelSettings, Resources, Study
from bayesmake.page.steps import NOTEBOOK, PRESENT, REPORT
from bayesmake.pipeline.catalogue import STEPS
from bayesmake.steps.core import BIND, CHAIN, COMPILE, CONVERT, INSPECT, POSTERIOR, SAMPLE
from bayesmake.steps.declaration import ALL_FILES, Reads, Scope, Step

type TaskReads = Mapping[str, tuple[str, ...] | None]
"""This has earlier tasks by id, each with those of its files that matter."""


def task_id(step: Step, model: str = "", dataset: str = "", part: str = "") -> str:
    return f"{step.name}+{'+'.join(filter(None, [model, dataset, part])) or 'study'}"


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    model: str
    dataset: str
    part: str
    folder: str
    """Its results go here. It is text, as a large study has too many tasks to make a `Path` for each."""
    settings: Any
    reads: TaskReads
    sources: tuple[str, ...] = ()
    """These are the user's own files."""
    helpers: tuple[str, ...] = ()
    """These tasks do a share of its work ahead of it, and so make no difference to its result."""
    posterior: TaskReads = field(default_factory=dict)
    """If the task samples a posterior, these are the reads that can change the draws."""

    @property
    def step(self) -> Step:
        return STEPS[self.id.partition("+")[0]]

    @property
    def after(self) -> list[str]:
        return [*self.reads, *self.helpers]

    @property
    def output_names(self) -> list[str]:
        return [name.replace("{part}", self.part) for name in self.step.outputs]

    @property
    def outputs(self) -> list[str]:
        return [self.path(name) for name in self.output_names]

    def path(self, name: str) -> str:
        return name if self.folder == "." else f"{self.folder}/{name}"

    def label(self, activity: str = "") -> str:
        subject = " on ".join(filter(None, [self.model, self.dataset]))
        return " ".join(filter(None, [activity or self.step.activity, subject, self.part and f"({self.part})"]))


def fit_seed(seed: int, model: str, dataset: str) -> int:
    digest = hashlib.sha256(f"{seed}/{model}/{dataset}".encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


class TaskMaker:
    """Fills `tasks` by id, each after all that it reads."""

    def __init__(self, study: Study, fits: Sequence[PlannedFit], build: Mapping[str, str]) -> None:
        self.study = study
        self.tasks: dict[str, Task] = {}
        self.datasets = {name: entry.model_copy(update={"description": None}) for name, entry in study.datasets.items()}
        plain = {name: model.model_copy(update={"resources": Resources()}) for name, model in study.models.items()}
        self.offered: dict[str, Any] = {
            "build": build,
            "interval": study.interval,
            "report": study.report,
            "detailed": len(fits) <= SMALL_STUDY,
            "study": study.model_copy(update={"models": plain, "store_gb": 0}),
        }
        """A step's settings may name these. A model's steps are offered more, and a fit's more again."""
        self.folders = {scope: Path(study.results, scope.value).as_posix() for scope in Scope}
        self.by_model = {name: self._offered_to(name, model) for name, model in study.models.items()}

        for name, dataset in self.datasets.items():
            self._add(CONVERT, {"dataset": dataset}, {}, dataset=name, sources=(dataset.file,) * bool(dataset.file))
        for name, model in study.models.items():
            inspect = self._add(INSPECT, self.by_model[name], {}, name, sources=(model.stan,) * bool(model.stan))
            self._add(COMPILE, self.offered, {inspect: COMPILE.reads[INSPECT]}, name)
        for fit in fits:
            self._add_fit(fit)
        self._add_report(fits)

    def _offered_to(self, name: str, model: ModelSettings) -> dict[str, Any]:
        keys = ("stan", "formula", "family", "link", "priors", "data", "outcomes")
        definition = ModelSettings(**{key: getattr(model, key) for key in keys})
        own = {"model": definition, "sampler": self.study.sampler_of(name)}
        return self.offered | own | {key: getattr(model, key) for key in ("focus", "effects", "hypotheses", "plots")}

    def _add(
        self,
        step: Step,
        offered: Mapping[str, Any],
        reads: TaskReads,
        model: str = "",
        dataset: str = "",
        part: str = "",
        **others: Any,
    ) -> str:
        id, folder = task_id(step, model, dataset, part), self.folders[step.scope]
        folder = folder.replace("{model}", model).replace("{dataset}", dataset).replace("{part}", part)
        settings = step.settings(*(offered[each.name] for each in fields(step.settings)))
        self.tasks[id] = Task(id, model, dataset, part, folder, settings, reads, **others)
        return id

    def _add_fit(self, fit: PlannedFit) -> None:
        model, asked = self.study.models[fit.model], self.study.checks_of(fit.model)
        offered: dict[str, Any] = self.by_model[fit.model] | {
            "seed": fit_seed(self.study.seed, fit.model, fit.dataset),
            "source": fit.source,
            "dataset": self.datasets.get(fit.source or ""),
            "new": {name: (source, self.datasets[source]) for name, source in fit.predicts.items()},
        }
        made = {step: [task_id(step, fit.model)] for step in (INSPECT, COMPILE)}
        made[CONVERT] = [task_id(CONVERT, fit.source)] if fit.source else []

        def resolved(reads: Reads) -> dict[str, tuple[str, ...] | None]:
            return {id: names for earlier, names in reads.items() for id in add(earlier)}

        def add(step: Step) -> list[str]:
            """Adds the step's tasks, after those that they read, unless that is done."""
            if step not in made:
                made[step] = []
                for part, value in step.parts(model, offered["sampler"].chains).items():
                    reads = resolved(step.reads)
                    if step.reads_new_rows:
                        reads |= {task_id(CONVERT, source): ALL_FILES for source in fit.predicts.values()}
                    others: dict[str, Any] = {"posterior": resolved(POSTERIOR)} if step in (CHAIN, SAMPLE) else {}
                    others["helpers"] = tuple(add(CHAIN)) if step is SAMPLE else ()
                    offered["part"] = value
                    made[step].append(self._add(step, offered, reads, fit.model, fit.dataset, part, **others))
            return made[step]

        shown = dict.fromkeys((CONVERT, INSPECT, COMPILE, BIND, SAMPLE), ALL_FILES)
        for check in FIT_CHECKS:
            if check.word is None or check.word in asked:
                offered["options"] = check.word and getattr(model, check.word)
                shown[check] = ALL_FILES
                add(check)
        self._add(PRESENT, offered, resolved(shown), fit.model, fit.dataset)

    def _add_report(self, fits: Sequence[PlannedFit]) -> None:
        shown = dict.fromkeys(id for id, task in self.tasks.items() if not task.part)
        rivals: dict[str, list[str]] = {}
        for fit in fits:
            if fit.source and task_id(loo.CHECK, fit.model, fit.dataset) in self.tasks:
                rivals.setdefault(fit.dataset, []).append(fit.model)
        for dataset, models in rivals.items():
            if len(models) > 1:
                reads = dict.fromkeys(task_id(step, model, dataset) for model in models for step in compare.CHECK.reads)
                shown[self._add(compare.CHECK, self.offered, reads, dataset=dataset)] = ALL_FILES
        numbers = {id: ALL_FILES for id in shown if self.tasks[id].step is not PRESENT}
        for file in self.study.notebooks:
            offered = self.offered | {"file": file}
            shown[self._add(NOTEBOOK, offered, numbers, part=Path(file).stem, sources=(file,))] = ALL_FILES
        self._add(REPORT, self.offered, shown)
