"""Makes the first screen: each fit's verdict and main estimates, the best model, and what needs attention."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from bayesmake.base.wording import count, listed
from bayesmake.checks import compare, diagnose, ppc
from bayesmake.page.across import finding_of, spreads, tally, verdict_sentence
from bayesmake.page.outline import Headline, Line, Summary
from bayesmake.page.present import ESTIMATES, FORMULA
from bayesmake.page.reported import SEVERITY, ReportedFit, ReportedStudy
from bayesmake.page.unfinished import TITLES
from bayesmake.report.numbers import interval_name
from bayesmake.steps.core import SAMPLE

MOST_LINES = 14
MOST_ESTIMATES = 18
"""These are shared among the lines, so that what needs attention is still on the first screen."""
MOST_ANSWERS, _ESTIMATES_PER_ANSWER = 2, 4
MOST_COMPARISONS = 4
MOST_FINDINGS = 40
RUN_AGAIN = "Run `bayesmake run` to bring the results up to date."

Anchors = Mapping[str, str]
"""It maps each place that a finding may concern to the nearest that the page shows."""


def comparison_place(dataset: str) -> str:
    return f"{compare.CHECK.name}:{dataset}"


def summary_of(study: ReportedStudy, grouped: Mapping[str, list[ReportedFit]], anchors: Anchors) -> Summary:
    lines = [_model_line(model, fits, anchors) for model, fits in grouped.items()]
    lines += [_fit_line(fit, anchors) for fit in study.fits if fit.model not in grouped]
    verdicts = [verdict_sentence(study.fits)]
    if len(lines) > MOST_LINES:
        lines.sort(key=lambda line: SEVERITY.index(line.badge))
        verdicts.append("Not every fit is listed here: see `tables/fits.csv`.")
    findings = attention_of(study, anchors)
    if findings:
        points = f"are {count(len(findings))} points" if len(findings) > 1 else "is one point"
        verdicts.insert(1, f"There {points} to look into.")
    answers = _answers(study, grouped, anchors)
    room = max((MOST_ESTIMATES - _ESTIMATES_PER_ANSWER * len(answers)) // len(lines), 1)
    return Summary(
        verdicts=verdicts,
        interval=interval_name(study.config.interval),
        answers=answers,
        lines=[replace(line, estimates=line.estimates[:room]) for line in lines[:MOST_LINES]],
        comparisons=_comparisons(study, anchors),
        attention=findings[:MOST_FINDINGS],
        more_attention=max(len(findings) - MOST_FINDINGS, 0),
    )


def _answers(study: ReportedStudy, grouped: Collection[str], anchors: Anchors) -> list[Headline]:
    """Leads with what the config asks, or else with default effects. One fit, the soundest, speaks for each dataset."""
    models, best = study.config.models, {ranking.best for ranking in study.rankings}

    def is_asked(fit: ReportedFit) -> bool:
        return bool(models[fit.model].effects or models[fit.model].hypotheses)

    def misfits(fit: ReportedFit) -> bool:
        return any(id == ppc.CHECK.name for id, _ in fit.digest.attention)

    fits = [
        fit for fit in study.fits if fit.model not in grouped and fit.badge in ("pass", "warn") and fit.digest.answers
    ]
    speakers: dict[str, ReportedFit] = {}
    for fit in sorted(list(filter(is_asked, fits)) or fits, key=lambda fit: (misfits(fit), fit.model not in best)):
        speakers.setdefault(fit.dataset, fit)
    ranked = []
    for fit in speakers.values():
        caveat = " This model does not reproduce the data: see below." * misfits(fit)
        firsts: dict[str, str] = {}
        for id, text in (answer for answer in fit.digest.answers if answer[0] in fit.current):
            firsts.setdefault(id, text)
        for rank, (id, text) in enumerate(firsts.items()):
            ranked.append(
                (rank, Headline(fit.name, text + caveat, anchors.get(f"{fit.anchor}:{id}", anchors[fit.anchor])))
            )
    return [headline for _, headline in sorted(ranked, key=lambda pair: pair[0])[:MOST_ANSWERS]]


def _fit_line(fit: ReportedFit, anchors: Anchors) -> Line:
    sampled = fit.digest.sampled
    remark = {
        "error": "No results.",
        "missing": "Not yet run.",
        "fail": "These estimates cannot be trusted.",
        "stale": f"From an earlier run, whose verdict was {sampled.verdict}." if sampled else "From an earlier run.",
    }.get(fit.badge, "")
    rows = [(row.title, row.rounded(row.mean), row.span) for row in sampled.leading] if sampled else []
    return Line(fit.badge, fit.model, fit.subtitle, anchors[fit.anchor], rows, remark)


def _model_line(model: str, fits: Sequence[ReportedFit], anchors: Anchors) -> Line:
    worst, rows = min(fits, key=lambda fit: fit.concern).badge, spreads(fits)
    remarks = ["Median and range of the means."] * bool(rows) + [f"Here {tally(fits)}."] * (worst != "pass")
    return Line(worst, model, f"on {count(len(fits), 'dataset')}", anchors[f"model:{model}"], rows, " ".join(remarks))


def _comparisons(study: ReportedStudy, anchors: Anchors) -> list[Headline]:
    findings = [
        Headline(dataset, finding_of(entry.section), anchors[comparison_place(dataset)])
        for dataset, entry in study.comparisons.items()
    ]
    if len(findings) <= MOST_COMPARISONS:
        return findings
    wins = Counter((each.outcome, each.best) for each in study.rankings)
    clear = Counter((each.outcome, each.best) for each in study.rankings if each.is_clear)
    sentences = [
        f"`{model}` predicts `{outcome}` best in {count(times)}, and clearly so in {count(clear[outcome, model])}."
        for (outcome, model), times in wins.most_common(MOST_COMPARISONS)
    ]
    text = " ".join(sentences) or "None has a current ranking."
    return [Headline(count(len(findings), "dataset"), text, findings[-1].anchor)]


def attention_of(study: ReportedStudy, anchors: Anchors) -> list[Headline]:
    """Returns the findings, gravest first. What several fits share is said once."""
    concerned: dict[str, dict[str, str]] = {}

    def add(text: str, topic: str, *places: str) -> None:
        anchor = next(anchors[place] for place in places if place in anchors)
        concerned.setdefault(text, {}).setdefault(topic, anchor)

    others = {
        **{("model", name): study.model(name) for name in study.config.models if f"model:{name}" in anchors},
        **{(compare.CHECK.name, name): entry for name, entry in study.comparisons.items()},
        **{("notebook", name): entry for name, entry in study.notebooks.items()},
    }
    for (kind, name), entry in others.items():
        if entry and entry.section.problem == "failed":
            add(entry.section.attention[0], name, f"{kind}:{name}")
    for fit in sorted(study.fits, key=lambda fit: fit.concern):
        if (fit.stale or fit.missing) and fit.badge != "error":
            add(f"{out_of_date(fit)} {RUN_AGAIN}", fit.name, fit.anchor)
        for id, text in sorted(fit.digest.attention, key=lambda pair: pair[0] != diagnose.CHECK.name):
            if (diagnose.CHECK.name if id in (ESTIMATES, FORMULA) else id) not in fit.stale:
                add(text, fit.name, f"{fit.anchor}:{id}", fit.anchor)
    for (kind, name), entry in others.items():
        if entry and kind == "notebook" and entry.section.problem in ("stale", "missing"):
            add(f"The notebook has not run since the study last changed. {RUN_AGAIN}", name, f"{kind}:{name}")
        elif entry and entry.section.problem != "stale":
            for text in entry.section.attention:
                add(text, name, f"{kind}:{name}")
    return [
        Headline(listed(list(topics), most=2), text, next(iter(topics.values()))) for text, topics in concerned.items()
    ]


def out_of_date(fit: ReportedFit) -> str:
    if fit.badge == "missing":
        return "Not yet fitted."
    if SAMPLE.name in fit.stale:
        return "The program, data, settings or software have changed since sampling, so these results are out of date."
    titles = [title.lower() for step, title in TITLES.items() if step in fit.stale | fit.missing]
    return f"Out of date or not yet run: {listed(titles, most=3)}."
