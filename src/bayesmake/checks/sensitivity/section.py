"""Shows what the estimates owe to the priors, and whether the priors and the data disagree."""

import numpy as np

from bayesmake.base.wording import count, listed
from bayesmake.checks.sensitivity.result import Sensitivity, SensitivityResult
from bayesmake.checks.sensitivity.weight import FALSE_CONFLICT_RATE, TIGHT
from bayesmake.checks.shared.figures import Axes
from bayesmake.report import style
from bayesmake.report.blocks import Fold, Paragraph, Section, Table
from bayesmake.report.canvas import Canvas, forest_height
from bayesmake.report.numbers import fixed, percent

_MOST_ROWS = 16
_SLIGHT_PULL, _STRONG_PULL = 0.1, 1


def section(result: SensitivityResult, canvas: Canvas) -> Section:
    if result.limit is None:
        return _undiagnosed(result)
    limit = result.limit
    # The parameters that have priors come before what follows from them.
    own = {*result.too_tight, *(each.variable for each in result.scalars if each.conflict is not None)}
    ranked = sorted(result.scalars, key=lambda each: (each.variable not in own, -each.least_share))
    conflicts = [each for each in ranked if each.diagnosis == "prior-data conflict"]
    conflicts.sort(key=lambda each: -abs(each.conflict or 0))
    decided = [each for each in ranked if each.diagnosis == "strong prior, weak likelihood"]
    ranked = [*conflicts, *decided, *(each for each in ranked if each.diagnosis == "ok")]
    telling = [each for each in ranked if each.variable in own or each.diagnosis != "ok"] or ranked
    tabled = result.scalars if len(ranked) <= _MOST_ROWS else telling[:_MOST_ROWS]
    lead = " ".join(_lead(result, conflicts, decided))
    has_tests = any(each.conflict is not None for each in tabled)
    figure = canvas.figure(
        "sensitivity",
        "The priors' share of each posterior's precision, give or take three Monte Carlo errors. Right of the dashed "
        "line they count for more than the data."
        + " Beside it, how far the data lie from each parameter's own prior. Beyond the dashed lines they disagree."
        * has_tests,
        f"The priors' part in {count(len(tabled), 'estimate')}. {lead}",
        lambda axes: _draw(axes, tabled, limit),
        columns=1 + has_tests,
        height=forest_height(len(tabled) + 1),
        share_y=True,
    )
    table = _table(tabled, len(ranked))
    return Section(
        lead=[lead],
        attention=_attention(result, conflicts, decided),
        blocks=[
            figure,
            table if table.flagged else Fold(title="Sensitivity of each estimate", blocks=[table]),
            *(Paragraph(note, tone="note") for note in _notes(result)),
        ],
    )


def _names(scalars: list[Sensitivity]) -> str:
    return listed([each.variable for each in scalars], 3, code=True)


def _attention(result: SensitivityResult, conflicts: list[Sensitivity], decided: list[Sensitivity]) -> list[str]:
    sentences = []
    if conflicts:
        which = "its prior suits" if len(conflicts) == 1 else "their priors suit"
        sentences.append(
            f"The priors and the data disagree about {_names(conflicts)}: check that {which} the scale of the data."
        )
    if decided:
        sentences.append(
            f"The priors, more than the data, decide {_names(decided)}: say so when you report "
            f"{'it' if len(decided) == 1 else 'them'}, or justify the priors."
        )
    if result.too_tight:
        doubt = f"A conflict with the data cannot be ruled out for {listed(result.too_tight, 3, code=True)}: fit the "
        doubt += "model with wider priors too."
        sentences.append(f"{sentences.pop()} {doubt}" if decided else doubt)
    pulled = max(result.scalars, key=lambda each: abs(each.pull))
    if result.untested and not sentences and abs(pulled.pull) > _STRONG_PULL:
        sentences.append(f"The priors pull `{pulled.variable}` {_pull(pulled)}: fit the model with other priors too.")
    return sentences


def _pull(scalar: Sensitivity) -> str:
    direction = "up" if scalar.pull > 0 else "down"
    return f"{direction} by {fixed(abs(scalar.pull), 2)} posterior sds as their weight doubles"


def _lead(result: SensitivityResult, conflicts: list[Sensitivity], decided: list[Sensitivity]) -> list[str]:
    priors, sentences = "The top-level priors" if result.hierarchical else "The priors", []
    if result.flat_prior:
        sentences.append(f"{priors} are flat, so giving them more or less weight changes nothing.")
    if conflicts:
        worst, about = conflicts[0].conflict or 0, "at least" if (conflicts[0].prior_share or 0) > TIGHT else "about"
        sentences.append(
            f"The data put `{conflicts[0].variable}` {about} {fixed(abs(worst), 1)} sds "
            f"{'above' if worst > 0 else 'below'} its prior, where chance explains up to {fixed(result.limit, 1)}."
        )
    elif tested := sum(each.conflict is not None for each in result.scalars):
        sentences.append(f"No conflict with the data was found in the {count(tested, 'prior')} tested.")
    most = decided[0] if decided else max(result.scalars, key=lambda each: each.least_share)
    error = 3 * (most.prior_share_mcse or 0)
    share = percent(most.prior_share or 0) + f" (give or take {percent(error)})" * (error > 0.1)
    if decided:
        which = f"{count(len(decided))} of {count(len(result.scalars), 'estimate')}"
        sentences.append(
            f"{priors} outweigh the data for {which}: they give {share} of the precision of `{most.variable}`."
        )
    elif not result.flat_prior:
        sentences.append(
            f"{priors} give under 1% of the precision of every estimate."
            if max(each.prior_share or 0 for each in result.scalars) < 0.01
            else f"{priors} count most for `{most.variable}`, and give {share} of its precision."
        )
    if abs((pulled := max(result.scalars, key=lambda each: abs(each.pull))).pull) >= _SLIGHT_PULL:
        sentences.append(f"They pull `{pulled.variable}` furthest: {_pull(pulled)}.")
    if result.too_tight:
        names = listed(result.too_tight, 3, code=True)
        sentences.append(
            f"The data narrow the prior of {names} too little to show how far from it they lie, "
            "and a conflict cannot be ruled out."
        )
    return sentences


def _notes(result: SensitivityResult) -> list[str]:
    notes = [
        f"A conflict is found by chance in about {percent(FALSE_CONFLICT_RATE)} of fits whose truth suits the priors. "
        "A bound is taken as given, so data that press against one are no conflict."
    ]
    if result.untested:
        notes.append(
            f"The priors of {listed(result.untested, code=True)} count in the shares, but cannot be tested for a "
            "conflict: that needs a proper prior on one parameter with fixed bounds, or a joint normal one."
        )
    if result.hierarchical:
        names = listed(result.structural, code=True) or "any group effects, smooths and missing values"
        notes.append(
            f"The distribution of {names} is taken as part of the model's structure: only the priors at the top of the "
            "hierarchy are weighed."
        )
    if result.own_prior:
        notes.append(f"Only the priors that the program adds up in `{result.own_prior}` are weighed.")
    if result.unexamined:
        notes.append(f"Of the largest variables, {count(result.unexamined, 'element')} were not examined.")
    return notes


def _table(tabled: list[Sensitivity], total: int) -> Table:
    return Table(
        name="sensitivity",
        caption="The priors' part in each estimate.",
        columns=["Estimate", "Priors' share", "Conflict in sds", "Pull", "Prior", "Likelihood", "Diagnosis"],
        rows=[
            [
                *(f"`{each.variable}`", percent(each.prior_share or 0), fixed(each.conflict, 1), fixed(each.pull, 2)),
                *(fixed(each.prior, 3), fixed(each.likelihood, 3), each.diagnosis),
            ]
            for each in tabled
        ],
        flagged=[number for number, each in enumerate(tabled) if each.diagnosis != "ok"],
        note="The pull is the rate at which the posterior mean moves, in posterior sds, as the priors' weight doubles. "
        "Prior and Likelihood are the power-scaling sensitivities."
        + f" These are {len(tabled)} of {count(total)}; `sensitivity.csv` has them all."
        * (total > len(tabled)),
    )


def _undiagnosed(result: SensitivityResult) -> Section:
    tabled = sorted(result.scalars, key=lambda each: -each.prior)[:_MOST_ROWS]
    table = Table(
        name="sensitivity",
        caption="Power-scaling sensitivity, of the estimates that the priors move most.",
        columns=["Estimate", "Prior", "Likelihood", "Pull"],
        rows=[[f"`{s.variable}`", fixed(s.prior, 3), fixed(s.likelihood, 3), fixed(s.pull, 2)] for s in tabled],
    )
    lead = (
        f"The largest prior sensitivity is {fixed(tabled[0].prior, 3)}, for `{tabled[0].variable}`. The diagnoses that "
        "bayesmake 0.1.0 stored with these numbers were unsound, and are left out. Run the study again for new ones."
    )
    return Section(lead=[lead], blocks=[table])


def _draw(axes: list[Axes], scalars: list[Sensitivity], limit: float) -> None:
    lines = np.arange(len(scalars))
    share, mcse, conflict = np.array([(s.prior_share, s.prior_share_mcse, s.conflict) for s in scalars], float).T
    ends = (100 * (share + 3 * sign * mcse).clip(0, 1) for sign in (-1, 1))
    axes[0].axvline(50, color=style.REFERENCE, linestyle="--", linewidth=0.8)
    axes[0].hlines(lines, *ends, color=style.FAINT, linewidth=2.5)
    colors = [style.WARNING if each.least_share > 0.5 else style.PRIOR for each in scalars]
    axes[0].scatter(100 * share, lines, s=25, c=colors, linewidths=0, zorder=3)
    axes[0].set_yticks(lines, [each.variable for each in scalars])
    axes[0].set(xlim=(-3, 103), ylim=(len(scalars) - 0.4, -0.6), xlabel="The priors' share of the precision (%)")
    for ax in axes[1:]:
        reach = 1.15 * max(np.nanmax(np.abs(conflict)), limit)
        ax.axvline(0, color=style.FAINT, linewidth=0.8)
        for side in (-limit, limit):
            ax.axvline(side, color=style.REFERENCE, linestyle="--", linewidth=0.8)
        colors = [style.WARNING if abs(each) > limit else style.POSTERIOR for each in conflict]
        ax.scatter(conflict, lines, s=25, c=colors, linewidths=0, zorder=3)
        ax.set(xlim=(-reach, reach), xlabel="The data's distance from the prior (sds)")
