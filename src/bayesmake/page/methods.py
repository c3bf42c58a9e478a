"""Writes a methods paragraph that says what was really run."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from bayesmake.base import references
from bayesmake.base.references import Reference
from bayesmake.base.wording import count, listed
from bayesmake.checks.catalogue import FIT_CHECKS
from bayesmake.checks.diagnose.section import METRICS
from bayesmake.page.digest import Sampled
from bayesmake.page.reported import ReportedFit, ReportedStudy
from bayesmake.report.blocks import Paragraph, Rendered, Section
from bayesmake.report.numbers import fixed, interval_name, plain_number


def methods(study: ReportedStudy) -> list[Section]:
    """Returns the paragraph and its references, and writes them to `methods.txt` and `references.bib`."""
    fits = [fit for fit in study.fits if fit.sampled and not fit.sampled.simulated]
    if not fits:
        lead = "No model has a current fit, so there is nothing to describe."
        return [Section(id="paragraph", title="", lead=[lead])]
    writer = _Writer(study, fits)
    text = " ".join(writer.sentences())
    cited = sorted(writer.cited, key=lambda reference: (reference.citation.split()[0], reference.year))
    bibtex = "\n".join(reference.bibtex for reference in cited)
    (study.out / "methods.txt").write_text("\n\n".join([text, *(each.text for each in cited)]) + "\n", encoding="utf-8")
    (study.out / "references.bib").write_text(bibtex, encoding="utf-8")
    note = "Ready to copy, and saved as `methods.txt` with `references.bib`. Add why you chose the models and priors."
    if absent := sum(fit.sampled is None for fit in study.fits):
        note += f" It leaves out {count(absent, 'fit')} with no current result."
    items = Markup().join(Markup("<li>{}</li>").format(reference.text) for reference in cited)
    paragraph = Rendered(html=Markup('<div class="methods"><p>{}</p></div>').format(text))
    listing = Rendered(html=Markup('<ul class="references">{}</ul>').format(items))
    return [
        Section(id="paragraph", title="", blocks=[paragraph, Paragraph(note, tone="note")]),
        Section(id="references", title="References", blocks=[listing]),
    ]


def _between(values: Iterable[float]) -> str:
    ordered = sorted(values)
    ends = (count(end) if end >= 1 else plain_number(end) for end in (ordered[0], ordered[-1]))
    return " to ".join(dict.fromkeys(ends))


class _Writer:
    def __init__(self, study: ReportedStudy, fits: Sequence[ReportedFit]) -> None:
        self.study, self.fits = study, fits
        self.runs: list[Sampled] = [fit.sampled for fit in fits if fit.sampled]
        self.cited: set[Reference] = set()

    def sentences(self) -> list[str]:
        interval = interval_name(self.study.config.interval)
        summarised = f"Posteriors are summarised by their means and {interval}s."
        return [self._software(), *self._sampling(), *self._convergence(), summarised, *self._checks()]

    def _cite(self, reference: Reference) -> str:
        self.cited.add(reference)
        return reference.citation

    def _version(self, name: str) -> str:
        return listed(sorted({run.versions[name] for run in self.runs}))

    def _which(self, fits: Sequence[ReportedFit]) -> str:
        if len(fits) == len(self.fits):
            return "the fit" if len(fits) == 1 else "every fit"
        names = [f"“{fit.model}” on “{fit.dataset}”" if fit.subtitle else f"“{fit.model}”" for fit in fits]
        return listed(names) if len(fits) <= 3 else f"{count(len(fits))} of the fits"

    def _software(self) -> str:
        models = len({fit.model for fit in self.fits})
        fits = f" ({count(len(self.fits), 'fit')} in all)" if len(self.fits) > models else ""
        fitted = count(models, "Bayesian model") if models > 1 else "a Bayesian model"
        return (
            f"We fitted {fitted}{fits} with the No-U-Turn sampler "
            f"({self._cite(references.NUTS)}) in Stan ({self._cite(references.STAN)}), using CmdStan "
            f"{self._version('cmdstan')} through bayesmake {self._version('bayesmake')}, with the study's seed set to "
            f"{self.study.config.seed}."
        )

    def _sampling(self) -> list[str]:
        plans = [run.settings for run in self.runs]
        chains, draws = _between(plan.chains for plan in plans), _between(plan.draws for plan in plans)
        thinned = f", thinned by {_between(p.thin for p in plans)}," if any(p.thin > 1 for p in plans) else ""
        metrics = " or ".join(sorted({METRICS[plan.metric] for plan in plans if plan.metric}))
        sentences = [
            f"{'Each' if len(plans) > 1 else 'The'} fit had {chains} chain{'s' * (chains != '1')} of {draws} draws"
            f"{thinned} after {_between(plan.warmup for plan in plans)} warm-up iterations, with a {metrics} metric "
            f"and a target acceptance rate of {_between(plan.adapt_delta for plan in plans)}."
        ]
        if retried := [fit for fit, run in zip(self.fits, self.runs, strict=True) if run.attempts > 1]:
            which = f" for {self._which(retried)}" * (len(plans) > 1)
            most = max(run.attempts for run in self.runs)
            sentences.append(
                f"Sampling was repeated or extended by a fixed rule{which} "
                f"({'up to ' * (len(retried) > 1)}{most} attempts), and the last attempt is reported."
            )
        return sentences

    def _convergence(self) -> list[str]:
        worst = [run.statistics for run in self.runs]
        r_hat = max((each.r_hat for each in worst if each.r_hat is not None), default=None)
        bulk = min((each.ess_bulk for each in worst if each.ess_bulk is not None), default=None)
        tail = min((each.ess_tail for each in worst if each.ess_tail is not None), default=None)
        divergences = sum(each.divergences for each in worst)
        diverged = f"{count(divergences, 'transition') if divergences else 'no transition'} diverged"
        sentences = [f"In all, {diverged}."]
        if r_hat is not None and bulk is not None and tail is not None:
            sentences = [
                f"The largest rank-normalised split R-hat ({self._cite(references.R_HAT)}) was {fixed(r_hat, 3)}, the "
                f"smallest bulk and tail effective sample sizes were {count(bulk)} and {count(tail)}, and {diverged}."
            ]
        for verdict, words in (("warn", "gave a warning for"), ("fail", "failed for")):
            if fits := [fit for fit in self.fits if fit.badge == verdict]:
                sentences.append(f"The convergence checks {words} {self._which(fits)}.")
        return sentences

    def _checks(self) -> list[str]:
        checks, more = [], list[str]()
        for check in FIT_CHECKS:
            if (method := check.method) and (done := sum(check.name in fit.current for fit in self.fits)):
                asides = [self._cite(method.reference)] if method.reference else []
                asides += [f"for {count(done, 'fit')}"] * (done < len(self.fits))
                checks.append(f"{method.phrase} ({'; '.join(asides)})" if asides else method.phrase)
                more += filter(None, [method.sentence])
        noun = "fit" if len(self.fits) == 1 else "fits"
        sentences = [f"We assessed the {noun} by {listed(checks, most=len(checks))}."] * bool(checks) + more
        if self.study.rankings:
            sentences.append(
                "Models of the same observations were compared by their expected log predictive density and stacking "
                f"weights ({self._cite(references.STACKING)})."
            )
        arviz = f"ArviZ {self._version('arviz')} ({self._cite(references.ARVIZ)})"
        return [*sentences, f"The draws are stored in the format of {arviz}."]
