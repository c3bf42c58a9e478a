"""A study as tasks: each a step, its own slice of the config, and the results that it reads."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bayesmake.config.fits import Fit
from bayesmake.config.study import ModelSettings, Resources, Study
from bayesmake.layout import Results
from bayesmake.pipeline.steps import STEPS

MOST_DETAILED_FITS = 12
SIMULATIONS_PER_BATCH = 25

Reads = Mapping[str, tuple[str, ...] | None]
"""Earlier tasks by id, each with the files of it that matter; None for all."""


@dataclass(frozen=True)
class Task:
    step: str
    folder: Path
    model: str = ""
    dataset: str = ""
    part: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    reads: Reads = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    """The user's own files."""
    helpers: tuple[str, ...] = ()
    """Tasks that do a share of its work ahead of it, and so make no difference to its result."""
    samples: Reads = field(default_factory=dict)
    """For a task that samples a posterior, those of its reads that can change the draws."""

    @property
    def name(self) -> str:
        return "+".join(word for word in (self.model, self.dataset, self.part) if word) or "study"

    @property
    def id(self) -> str:
        return f"{self.step}+{self.name}"

    @property
    def after(self) -> list[str]:
        return [*self.reads, *self.helpers]

    @property
    def label(self) -> str:
        return self.described(STEPS[self.step].doing)

    def described(self, doing: str) -> str:
        subject = " on ".join(word for word in (self.model, self.dataset) if word)
        return " ".join(word for word in (doing, subject, self.part and f"({self.part})") if word)


def fit_seed(seed: int, model: str, dataset: str) -> int:
    digest = hashlib.sha256(f"{seed}/{model}/{dataset}".encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


def tasks_of(study: Study, fits: Sequence[Fit], build: Mapping[str, str]) -> dict[str, Task]:
    """By id, each after all that it reads."""
    return _Builder(study, fits, build).tasks


class _Builder:
    def __init__(self, study: Study, fits: Sequence[Fit], build: Mapping[str, str]) -> None:
        self.study, self.results = study, Results(Path(study.results))
        self.tasks: dict[str, Task] = {}
        self.detailed = len(fits) <= MOST_DETAILED_FITS
        self.datasets = {name: entry.model_copy(update={"description": None}) for name, entry in study.datasets.items()}
        self.models = {name: _definition(model) for name, model in study.models.items()}
        self.samplers = {name: study.sampler_of(name) for name in study.models}

        for name, dataset in self.datasets.items():
            files = (dataset.file,) if dataset.file else ()
            self._add(Task("convert", self.results.dataset(name), "", name, "", {"dataset": dataset}, sources=files))
        for name, model in self.models.items():
            folder, files = self.results.model(name), (model.stan,) if model.stan else ()
            inspect = self._add(Task("inspect", folder, name, settings={"model": model}, sources=files))
            self._add(Task("compile", folder, name, settings={"build": build}, reads={inspect: ("program.json",)}))
        for fit in fits:
            self._add_fit(fit)
        self._add_report(fits)

    def _add(self, task: Task) -> str:
        self.tasks[task.id] = task
        return task.id

    def _add_fit(self, fit: Fit) -> None:
        study, model, checks = self.study, self.study.models[fit.model], self.study.checks_of(fit.model)
        folder, inspect = self.results.fit(fit.model, fit.dataset), f"inspect+{fit.model}"
        converted: Reads = {f"convert+{fit.source}": None} if fit.source else {}
        everything: dict[str, Any] = {**converted, inspect: None, f"compile+{fit.model}": None}
        posterior: Reads = {
            inspect: ("sampled.json",),
            f"compile+{fit.model}": None,
            f"bind+{fit.model}+{fit.dataset}": ("data.json",),
        }

        def add(step: str, reads: Reads, part: str = "", helpers: Sequence[str] = (), **settings: Any) -> Reads:
            samples = posterior if step in ("chain", "sample") else {}
            task = Task(step, folder, fit.model, fit.dataset, part, settings, reads, (), tuple(helpers), samples)
            if not part:
                everything[task.id] = None
            return {self._add(task): None}

        binding: dict[str, Any] = {
            "model": self.models[fit.model],
            "source": fit.source,
            "dataset": self.datasets.get(fit.source or ""),
        }
        drawing: dict[str, Any] = {
            "seed": fit_seed(study.seed, fit.model, fit.dataset),
            "sampler": self.samplers[fit.model],
        }
        summarising = {**drawing, "interval": study.interval}

        program: Reads = {inspect: ("program.json",)}
        bind = add("bind", {**converted, **program}, **binding)
        add("explore", {**program, **bind})
        compiled = {**program, f"compile+{fit.model}": None}
        stan_sees = {**compiled, **dict.fromkeys(bind, ("data.json", "labels.json", "padding.json"))}
        stan_sees[inspect] = ("program.json", "sampled.json")
        own_jobs = range(1, drawing["sampler"].chains + 1) if model.resources.chain_jobs else ()
        chains = [id for chain in own_jobs for id in add("chain", stan_sees, str(chain), chain=chain, **drawing)]
        fitted = {**compiled, **bind, **add("sample", stan_sees, helpers=chains, **drawing)}
        add("diagnose", {**fitted, inspect: None}, interval=study.interval, sampler=drawing["sampler"])

        if "prior" in checks:
            add("prior", fitted, options=model.prior, **summarising)
        if "posterior" in checks:
            add("ppc", fitted, options=model.posterior, **summarising)
            add("curves", {**fitted, **converted}, **summarising, **binding)
        if "loo" in checks:
            add("loo", fitted, options=model.loo, **drawing)
        if "sensitivity" in checks:
            add("sensitivity", fitted, **drawing)
        if "recovery" in checks:
            add("recovery", fitted, options=model.recovery, **summarising)
        if "calibration" in checks:
            batches: dict[str, Any] = {**program, **bind}
            for share in _shares(model.calibration.simulations):
                batches |= add("calibration_batch", {**compiled, **bind}, str(share[0]), simulations=share, **drawing)
            add("calibration", batches, options=model.calibration)
        if "mle" in checks:
            add("mle", fitted, **summarising)
        if fit.predicts:
            new = {name: (source, self.datasets[source]) for name, source in fit.predicts.items()}
            sources = dict.fromkeys(f"convert+{source}" for source in fit.predicts.values())
            add("predict", {**fitted, **converted, **sources}, new=new, **summarising, **binding)
        shown: dict[str, Any] = {"interval": study.interval, "report": study.report, "detailed": self.detailed}
        add("present", dict(everything), focus=model.focus, formula=model.formula, **shown)

    def _add_report(self, fits: Sequence[Fit]) -> None:
        study, results = self.study, self.results
        shown = dict.fromkeys(id for id, task in self.tasks.items() if not task.part)
        rivals: dict[str, list[str]] = {}
        for fit in fits:
            if fit.source and "loo" in study.checks_of(fit.model):
                rivals.setdefault(fit.dataset, []).append(fit.model)
        for dataset, models in rivals.items():
            if len(models) > 1:
                reads = dict.fromkeys(f"{step}+{model}+{dataset}" for model in models for step in ("diagnose", "loo"))
                settings = {"report": study.report, "detailed": self.detailed}
                shown[self._add(Task("compare", results.comparison(dataset), "", dataset, "", settings, reads))] = None

        plain = {name: model.model_copy(update={"resources": Resources()}) for name, model in study.models.items()}
        told = study.model_copy(update={"models": plain, "store_gb": 0})
        numbers = {id: None for id in shown if not id.startswith("present+")}
        for file in study.notebooks:
            name = Path(file).stem
            settings = {"file": file, "name": name, "config": results.resolved_config, "study": told}
            shown[self._add(Task("notebook", results.notebook(name), "", "", name, settings, numbers, (file,)))] = None
        self._add(Task("report", results.root, settings={"study": told}, reads=shown))


def _definition(model: ModelSettings) -> ModelSettings:
    """What the model is, apart from how it is fitted, checked and shown."""
    keys = ("stan", "formula", "family", "link", "priors", "data", "outcomes")
    return ModelSettings(**{key: getattr(model, key) for key in keys})


def _shares(simulations: int) -> Iterator[list[int]]:
    for first in range(0, simulations, SIMULATIONS_PER_BATCH):
        yield list(range(first, min(first + SIMULATIONS_PER_BATCH, simulations)))
