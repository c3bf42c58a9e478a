"""`bayesmake check` reports at once everything that can be known to be wrong without compiling."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bayesmake.base.draws import declared_name
from bayesmake.base.errors import NotApplicable, UserError
from bayesmake.base.wording import count
from bayesmake.checks import loo, ppc
from bayesmake.checks.effects.preview import EffectPreview
from bayesmake.checks.hypotheses.arithmetic import bare, blaming, names_used, require_known, statement, truth
from bayesmake.checks.plots.arithmetic import places_of
from bayesmake.checks.predict.new_groups import NewGroups
from bayesmake.config.fits import PlannedFit, fits_of, missing_files
from bayesmake.config.load import Config, load_config
from bayesmake.data.bound import Bound
from bayesmake.data.convert import convert
from bayesmake.data.dataset import Dataset
from bayesmake.engine.starts import check_inits
from bayesmake.page.estimates import in_focus, unknown_focus
from bayesmake.pipeline.setup import install
from bayesmake.program.description import Program
from bayesmake.program.source import takes_data
from bayesmake.steps.binder import binder_for
from bayesmake.steps.inspect import inspect_model
from bayesmake.steps.names import foreseen
from bayesmake.toolchain.bundles import needed_bundle

MOST_PROBLEMS = 100


def main(configfile: Path) -> None:
    config = load_config([configfile])
    install(needed_bundle())
    review = _Review(config)
    for note in list(review.notes)[:MOST_PROBLEMS]:
        print(f"Note: {note}")
    if problems := list(review.problems):
        cut_note = f"; the first {MOST_PROBLEMS} are shown" if len(problems) > MOST_PROBLEMS else ""
        raise UserError(
            *(f"{problem}\n" for problem in problems[:MOST_PROBLEMS]), f"{count(len(problems), 'problem')}{cut_note}."
        )
    but = f", but see the {count(len(review.notes), 'note')}" * bool(review.notes)
    print(f"No problems in {count(len(review.fits), 'fit')}{but}.")


class _Review:
    def __init__(self, config: Config) -> None:
        self.study = study = config.study
        self.problems = dict.fromkeys(missing_files(config))
        self.notes: dict[str, None] = {}
        self.datasets: dict[str, Dataset] = {}
        self.programs: dict[str, Program] = {}
        parts = {name: [name] for name in study.datasets}
        for name, dataset in study.datasets.items():
            if dataset.file is None or Path(dataset.file).is_file():
                with self._collecting(f"Dataset {name}: "):
                    converted = convert(name, dataset)
                    parts[name] = list(converted)
                    self.datasets |= converted
        for name, model in study.models.items():
            if model.stan is None or Path(model.stan).is_file():
                with self._collecting(f"Model {name}: "):
                    inspection = inspect_model(model)
                    self.programs[name] = inspection.program
                    self.notes |= dict.fromkeys(f"Model {name}: {slip}" for slip in inspection.notes.slips)
                    check_inits(study.sampler_of(name), self.programs[name])
        self.fits, mistakes = fits_of(config, parts, takes_data)
        self.problems |= dict.fromkeys(mistakes)
        for fit in self.fits:
            if fit.model in self.programs and (fit.source is None or fit.dataset in self.datasets):
                with self._collecting(f"Model {fit.model} on {fit.dataset}: "):
                    self._bind(fit)

    def _bind(self, fit: PlannedFit) -> None:
        model, program = self.study.models[fit.model], self.programs[fit.model]
        binder = binder_for(program, model, self.datasets.get(fit.dataset), self.study.datasets.get(fit.source or ""))
        bound = binder.training()
        self.notes |= dict.fromkeys(f"{fit.model} on {fit.dataset}: {warning}" for warning in bound.account.warnings)
        for check, by in [*((ppc.CHECK.word, by) for by in model.posterior.by), (loo.CHECK.word, model.loo.by)]:
            if by and check in self.study.checks_of(fit.model):
                with self._collecting(f"Model {fit.model} on {fit.dataset}, `{check}`: "):
                    _require_grouping(program, bound, by)
        self._questions(fit, program, bound)
        for name in fit.predicts:
            if name in self.datasets:
                with self._collecting(f"Model {fit.model}, predicting {name}: "):
                    binder.new(NewGroups(bound, program, self.datasets[name]).rows)

    def _questions(self, fit: PlannedFit, program: Program, bound: Bound) -> None:
        """Checks every name under `plots`, `focus`, `effects` and `hypotheses`."""
        model, prefix = self.study.models[fit.model], f"Model {fit.model} on {fit.dataset}: "
        for plot in model.plots:
            with self._collecting(prefix):
                places_of(plot, program, bound)
        names, unsized = foreseen(program, bound) if model.focus or model.hypotheses else ([], set())
        for name in (name for name in model.focus if _variable_in(name) not in unsized and not in_focus(name, names)):
            self.problems[prefix + unknown_focus(name, names)] = None
        if not (model.effects or model.hypotheses):
            return
        preview, effects, estimates = EffectPreview(program, bound), dict[str, None](), dict.fromkeys(map(bare, names))
        self.notes |= dict.fromkeys(prefix + refusal for refusal in preview.refusals if model.effects)
        for name, settings in (preview.defaults if model.effects is None else model.effects).items():
            # A hypothesis about an effect that cannot be had is no second mistake.
            unsized.add(name)
            with self._collecting(prefix):
                if labels := list(preview.labels(name, settings)):
                    effects |= dict.fromkeys(map(bare, labels))
                    unsized.remove(name)
        for name, expression in model.hypotheses.items():
            with self._collecting(prefix), blaming(name, expression):
                used = names_used(expression, estimates)
                sized = [each for each in used if _variable_in(each) not in unsized]
                require_known(sized, estimates, effects, model.effects is not None)
                truth(statement(expression), {each: np.arange(1.0, 4) for each in used})

    @contextmanager
    def _collecting(self, prefix: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.problems |= dict.fromkeys(prefix + problem for problem in error.problems)
        except NotApplicable as reason:
            self.notes[f"{prefix}{reason}"] = None


def _variable_in(name: str) -> str:
    return declared_name(name.partition("[")[0])


def _require_grouping(program: Program, bound: Bound, by: str | int) -> None:
    """Requires that the grouping suits some outcome. It need not suit all."""
    refusals = []
    for variable in filter(None, (outcome.variable for outcome in program.outcomes)):
        try:
            bound.along(by, variable, [])
        except UserError as refusal:
            refusals.append(refusal)
        else:
            return
    if refusals:
        raise refusals[0]
