"""Shows many fits at a glance, in a plot across datasets and a table with a row for each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median
from typing import TYPE_CHECKING

from bayesmake.base.wording import MISSING, count, listed
from bayesmake.checks.diagnose.section import ess_text
from bayesmake.page.estimates import Estimate, draw_intervals
from bayesmake.page.outline import Entry
from bayesmake.page.reported import SEVERITY, ReportedFit
from bayesmake.report import style
from bayesmake.report.blocks import Figure, Fold, Section, Table, unmarked
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import fixed, interval_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_QUANTITIES = 3
MOST_UNFOLDED = 20
MOST_NAMED = 60
MOST_DRAWN = 600

_PREDICATES = {
    "pass": ("passes", "pass"),
    "warn": ("has a warning", "have a warning"),
    "fail": ("fails", "fail"),
    "error": ("stopped with an error", "stopped with an error"),
    "stale": ("is out of date", "are out of date"),
    "missing": ("has not been run", "have not been run"),
}


def tally(fits: Sequence[ReportedFit]) -> str:
    """Counts the verdicts in words, as `48 pass and 2 have a warning`."""
    badges = Counter(fit.badge for fit in fits)
    parts = [f"{count(badges[b])} {_PREDICATES[b][badges[b] > 1]}" for b in reversed(SEVERITY) if badges[b]]
    return listed(parts, most=len(SEVERITY))


def verdict_sentence(fits: Sequence[ReportedFit]) -> str:
    if all(fit.badge == "pass" for fit in fits):
        opening = {1: "The fit passes", 2: "Both fits pass"}.get(len(fits), f"All {count(len(fits))} fits pass")
        return f"{opening} the convergence checks."
    return f"Of {count(len(fits), 'fit')}, {tally(fits)}." if len(fits) > 1 else f"The fit{tally(fits)[1:]}."


def _estimates(fits: Sequence[ReportedFit]) -> dict[str, dict[str, Estimate]]:
    """Returns the leading estimates that most of the fits share, by quantity and then by dataset."""
    found: dict[str, dict[str, Estimate]] = {}
    for fit in fits:
        for row in fit.sampled.leading if fit.sampled else []:
            if row.is_drawable:
                found.setdefault(row.title, {})[fit.dataset] = row
    return {name: found[name] for name in sorted(found, key=lambda name: -len(found[name]))[:MOST_QUANTITIES]}


def _ranked(fits: Sequence[ReportedFit]) -> dict[str, list[tuple[str, Estimate]]]:
    """Returns each leading quantity's datasets and estimates, lowest first. Failed fits do not count."""
    usable = _estimates([fit for fit in fits if fit.badge != "fail"])
    return {name: sorted(rows.items(), key=lambda each: each[1].mean) for name, rows in usable.items()}


def spreads(fits: Sequence[ReportedFit]) -> list[tuple[str, str, str]]:
    """Returns each leading quantity's name, and the median and range of its means."""
    found = []
    for name, ranked in _ranked(fits).items():
        rows = [row for _, row in ranked]
        middle = rows[len(rows) // 2].rounded(median(row.mean for row in rows))
        found.append((name, middle, f"{rows[0].rounded(rows[0].mean)} to {rows[-1].rounded(rows[-1].mean)}"))
    return found


def _ranges(fits: Sequence[ReportedFit]) -> list[str]:
    sentences = []
    for name, ranked in _ranked(fits).items():
        low, high = (f"{row.rounded(row.mean)} in {dataset}" for dataset, row in (ranked[0], ranked[-1]))
        sentences.append(f"The mean of {name} runs from {low} to {high}.")
    return sentences


def across_datasets(model: str, fits: Sequence[ReportedFit], canvas: Canvas) -> Section:
    estimates = _estimates(fits)
    interval = interval_name(canvas.interval, short=True)
    headings = [heading for name in estimates for heading in (name, f"{name} {interval}", f"{name} P(> 0)")]
    rows = []
    for fit in fits:
        own = [by_dataset.get(fit.dataset) for by_dataset in estimates.values()]
        cells = [
            cell for row in own for cell in ((row.rounded(row.mean), row.span, row.chance) if row else [MISSING] * 3)
        ]
        rows.append([fit.dataset, fit.badge, *cells, *_worst(fit)[:2]])
    table = Table(
        name="across-datasets",
        caption=f"Every fit of `{model}`: posterior means with their intervals, and the worst R-hat and bulk ESS.",
        columns=["Dataset", "Verdict", *headings, "R-hat", "ESS"],
        rows=rows,
        flagged=_flagged(fits),
        note=f"Shaded fits need attention. Each fit's own results are in `fits/{model}/`.",
    )
    folded = Fold(title=f"The table of all {count(len(rows))} fits", blocks=[table])
    listing = table if len(rows) <= MOST_UNFOLDED else folded
    lead = [verdict_sentence(fits), *_ranges(fits)]
    return Section(id="across", title="Across datasets", lead=lead, blocks=[_figure(fits, estimates, canvas), listing])


def all_fits(fits: Sequence[ReportedFit], name: str) -> Table:
    return Table(
        name=name,
        caption="Each fit's verdict and worst diagnostics.",
        columns=["Model", "Dataset", "Verdict", "R-hat", "Bulk ESS", "Tail ESS", "Divergent"],
        rows=[[fit.model, fit.dataset, fit.badge, *_worst(fit)] for fit in fits],
        flagged=_flagged(fits),
    )


def all_comparisons(comparisons: Mapping[str, Entry]) -> Section:
    sections = {dataset: entry.section for dataset, entry in comparisons.items()}
    table = Table(
        name="comparisons",
        caption="Which model predicts best, by leave-one-out cross-validation.",
        columns=["Dataset", "Finding"],
        rows=[[dataset, finding_of(section)] for dataset, section in sections.items()],
        flagged=[number for number, section in enumerate(sections.values()) if section.attention or section.problem],
        note="The numbers are in `comparisons/`.",
    )
    return Section(id="comparisons", title="", blocks=[table])


def finding_of(comparison: Section) -> str:
    text = [*comparison.lead, *comparison.attention][0]
    return f"Out of date: {text}" if comparison.problem == "stale" else text


def _flagged(fits: Sequence[ReportedFit]) -> list[int]:
    return [number for number, fit in enumerate(fits) if fit.badge != "pass" or fit.digest.attention]


def _worst(fit: ReportedFit) -> list[str]:
    if fit.sampled is None:
        return [MISSING] * 4
    worst = fit.sampled.statistics
    return [fixed(worst.r_hat, 3), ess_text(worst.ess_bulk), ess_text(worst.ess_tail), count(worst.divergences)]


def _figure(fits: Sequence[ReportedFit], estimates: dict[str, dict[str, Estimate]], canvas: Canvas) -> Figure | None:
    if not estimates:
        return None
    first, ordering = next(iter(estimates.items()))
    ranked = sorted(ordering, key=lambda dataset: -ordering[dataset].mean)
    every = -(-len(ranked) // MOST_DRAWN)
    datasets, named = ranked[::every], len(ranked) <= MOST_NAMED
    doubted = {fits[number].dataset for number in _flagged(fits)}

    def draw(axes: list["Axes"]) -> None:
        colors = [style.WARNING if dataset in doubted else style.POSTERIOR for dataset in datasets]
        for panel, (name, rows) in zip(axes, estimates.items(), strict=True):
            draw_intervals(panel, [rows.get(dataset, Estimate(variable=name)) for dataset in datasets], colors)
            panel.set_xlabel(unmarked(name))
            panel.set_title(unmarked(name) if len(datasets) > 20 else "")
            panel.grid(axis="x")
        labels = [f"* {dataset}" if dataset in doubted else dataset for dataset in datasets]
        axes[0].set_yticks(range(len(datasets) * named), labels * named)
        axes[0].set_ylabel("" if named else "Datasets")

    caption = (
        f"Posterior means and {interval_name(canvas.interval)}s for each dataset, in order of {first}"
        f"{f', one in {every} drawn' * (every > 1)}. {'Orange (*) marks a fit that needs attention. ' * bool(doubted)}"
        "Look for datasets that stand apart. Each was fitted alone, so the extremes are partly chance."
    )
    alt = f"Forest plot across {count(len(ranked), 'dataset')}. {' '.join(_ranges(fits))}"
    height = 0.7 + 0.135 * len(datasets) if named else 5.0
    return canvas.figure(
        "across-datasets", caption, alt, draw, columns=len(estimates), height=height, width=7.2, share_y=True
    )
