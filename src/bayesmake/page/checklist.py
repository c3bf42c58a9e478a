"""Lists what Kruschke's reporting guidelines ask for, and how much of it this report holds."""

from collections.abc import Sequence

from bayesmake.base.paths import NO_DATASET
from bayesmake.base.references import GUIDELINES
from bayesmake.base.wording import count, listed
from bayesmake.checks import diagnose, ppc, prior, sensitivity
from bayesmake.page.reported import ReportedStudy
from bayesmake.report.blocks import Section, Table
from bayesmake.steps.core import INSPECT, SAMPLE
from bayesmake.steps.declaration import Check, Step

SUPPLIED, PARTLY, LACKING, AUTHOR = "supplied", "in part", "not supplied", "author"
_DEPOSIT = "Deposit the study folder, which holds all that a rerun needs."

ItemStatus = tuple[str, str]


def checklist(study: ReportedStudy) -> Section:
    config = study.config
    sources = dict.fromkeys(fit.source for fit in study.fits if fit.dataset != NO_DATASET)
    datasets = [name for name in sources if not config.datasets[name].description]
    models = [name for name, model in config.models.items() if not model.description]
    aims = [] if config.description else ["the study"]
    fits = [fit for fit in study.fits if fit.sampled]

    def by_step(step: Step, where: str) -> ItemStatus:
        done, check = sum(step.name in fit.current for fit in fits), step.word if isinstance(step, Check) else None
        if done and done == len(fits):
            return SUPPLIED, where
        asked = not check or all(check in config.checks_of(model) for model in config.models)
        advice = "The other fits say why not." if asked else f"Add `{check}` to `checks:`."
        if done:
            return PARTLY, f"For {count(done)} of {count(len(fits), 'fit')}. {advice}"
        return LACKING, "Each fit says why not." if asked else advice

    items: dict[str, dict[str, ItemStatus]] = {
        "Preamble": {"The aims, and why Bayesian methods": _own_words(aims, named=False)},
        "Model": {
            "What the data's variables are": _own_words(datasets),
            "Why this likelihood and these priors": _own_words(models),
            "The model, stated formally": by_step(INSPECT, "Notation, diagram and program, under each model."),
            "A prior predictive check": by_step(prior.CHECK, "Under each fit."),
        },
        "Computation": {
            "The software and its versions": by_step(diagnose.CHECK, "In the methods paragraph."),
            "Convergence and effective sample size": by_step(diagnose.CHECK, "For every parameter, in `summary.csv`."),
        },
        "Posterior": {
            "A posterior predictive check": by_step(ppc.CHECK, "Under each fit."),
            "Central values and intervals, with their kind": by_step(diagnose.CHECK, "In each table of estimates."),
        },
        "Decisions": {
            "Decisions, if any, and their rule": (AUTHOR, "The report makes none, and computes no Bayes factors."),
        },
        "Sensitivity": {
            "Sensitivity to the prior": by_step(sensitivity.CHECK, "The priors' share and pull, under each fit."),
            "Results under other plausible priors": (AUTHOR, "Add each as a model of its own, and discuss them."),
        },
        "Reproducibility": {
            "The draws, seeds and settings": by_step(SAMPLE, "In each fit's `draws.nc` and `provenance.json`."),
            "Code and data, in a public place": (AUTHOR, _DEPOSIT),
        },
    }
    rows = [[stage, item, *status] for stage, own in items.items() for item, status in own.items()]
    flagged = [number for number, row in enumerate(rows) if row[2] != SUPPLIED]
    table = Table(
        name="checklist",
        caption="The guidelines' items in short.",
        columns=["Step", "Item", "Status", "Where it is, or what to do"],
        rows=rows,
        flagged=flagged,
        note=GUIDELINES.text,
    )
    lead = (
        f"This list follows the Bayesian Analysis Reporting Guidelines ({GUIDELINES.citation}). The report supplies "
        f"{len(rows) - len(flagged)} of the {len(rows)} items below; the shaded ones are left to the author."
    )
    absent = len(study.fits) - len(fits)
    caveat = [f"It does not cover {count(absent, 'fit')} with no current result."] * bool(absent)
    return Section(id="items", title="", lead=[lead, *caveat], blocks=[table])


def _own_words(lacking: Sequence[str], named: bool = True) -> ItemStatus:
    if lacking:
        return AUTHOR, f"Give {listed(lacking, most=3, code=named)} a `description:` in the config."
    return SUPPLIED, "In your own words, from `description:`."
