"""Shows whether the posteriors that the sampler computes are the ones that the model implies."""

from bayesmake.base.wording import count, listed
from bayesmake.checks.calibration.arithmetic import FALSE_ALARM_RATE, LOG_LIK, RANKED_AMONG, Calibration, Quantity
from bayesmake.checks.shared.figures import Axes
from bayesmake.report import style
from bayesmake.report.blocks import Paragraph, Section, Table
from bayesmake.report.canvas import Canvas
from bayesmake.report.numbers import fixed, percent, significant

_MOST_PANELS = 6
_MOST_ROWS = 20


def section(result: Calibration, canvas: Canvas) -> Section:
    worst_first = sorted(result.quantities, key=lambda each: each.p_value)
    failing = [each for each in worst_first if not each.calibrated]
    drawn = worst_first[:_MOST_PANELS] if len(worst_first) > _MOST_PANELS else result.quantities
    tabled = worst_first[:_MOST_ROWS] if len(worst_first) > _MOST_ROWS else result.quantities
    lead = _lead(result, failing)
    which = f" These are the {len(drawn)} least uniform." if len(drawn) < len(worst_first) else ""
    figure = canvas.figure(
        "calibration",
        f"The ECDF of each true value's rank among {RANKED_AMONG} posterior draws, less the uniform ECDF. If the "
        f"computation is right, all the lines stay within their bands {percent(1 - FALSE_ALARM_RATE)} of the time. "
        f"A hump or a dip shows bias, and a wave shows posteriors of the wrong width.{which}",
        f"Rank ECDFs with their bands. {lead}",
        lambda axes: _draw(axes, result, drawn),
        panels=len(drawn),
        share_y=True,
    )
    caveat = Paragraph("This tests the computation, not whether the model suits your data.", tone="note")
    return Section(
        lead=[lead, *_losses(result)],
        attention=_attention(result, failing),
        blocks=[figure, _table(tabled, result), caveat],
    )


def _name(quantity: Quantity) -> str:
    return f"the {LOG_LIK}" if quantity.name == LOG_LIK else f"`{quantity.name}`"


def _lead(result: Calibration, failing: list[Quantity]) -> str:
    basis = f"Over {count(result.fitted, 'dataset')} simulated from the priors and fitted"
    tested = count(len(result.quantities), "quantity", "quantities")
    if not failing:
        return f"{basis}, the true values rank uniformly among the posterior draws, for {tested} tested."
    return (
        f"{basis}, the ranks of the true values are not uniform for {count(len(failing))} of {tested}: "
        f"the posteriors of {_name(failing[0])} are {failing[0].shape}."
    )


def _losses(result: Calibration) -> list[str]:
    sentences = []
    if result.out_of_bounds:
        sentences.append(
            f"Of {count(result.datasets, 'simulated dataset')}, {count(result.out_of_bounds)} broke a declared bound "
            f"({'; '.join(result.violations)}) and could not be fitted. Drawing others in their place leaves the test "
            "valid, but the priors allow impossible data."
        )
    if result.errors:
        sentences.append(f"Stan gave up on {count(result.errors, 'simulation')}, first with: {result.first_error}")
    if result.unconverged:
        sentences.append(f"The chains did not converge in {count(result.unconverged, 'fit')}, whose ranks still count.")
    return sentences


def _attention(result: Calibration, failing: list[Quantity]) -> list[str]:
    sentences = []
    if failing:
        sentences.append(
            f"Calibration fails for {listed([_name(each) for each in failing], 3)}, so the computed posterior cannot "
            "be trusted: look for a missing Jacobian, or a shape that the sampler cannot explore."
        )
    if result.troubled:
        sentences.append(
            f"Only {count(result.fitted - result.unconverged)} of {count(result.simulations, 'calibration fit')} "
            "ended well: narrower priors would give more realistic data."
        )
    if not result.prior_converged:
        sentences.append(
            "The priors could not be sampled well, which can itself spoil calibration: write group-level parameters "
            "in non-centred form."
        )
    return sentences


def _table(tabled: list[Quantity], result: Calibration) -> Table:
    total = len(result.quantities)
    note = (
        f"A quantity fails at p below {FALSE_ALARM_RATE:g} divided by {count(total)}, the number tested. "
        f"The {LOG_LIK} of the whole dataset catches a fit that ignores the data."
    )
    if len(tabled) < total:
        note += " `calibration.json` has every quantity."
    if result.unexamined:
        note += f" Of the largest variables, {count(result.unexamined, 'element')} were not tested."
    return Table(
        name="calibration",
        caption="Uniformity of the ranks. Their mean should be near 0.5, and the coverage near 90%.",
        columns=["Quantity", "Mean rank", "Coverage of 90% intervals", "p", "Posteriors"],
        rows=[
            [
                *(each.name if each.name == LOG_LIK else _name(each), fixed(each.mean_rank, 2), percent(each.coverage)),
                *("<0.000001" if each.p_value < 1e-6 else significant(each.p_value, 2), each.shape or "calibrated"),
            ]
            for each in tabled
        ],
        flagged=[number for number, each in enumerate(tabled) if not each.calibrated],
        note=note,
    )


def _draw(axes: list[Axes], result: Calibration, quantities: list[Quantity]) -> None:
    grid = [0, *result.grid, 1]
    for ax, quantity in zip(axes, quantities, strict=True):
        ax.fill_between(grid, [0, *result.lower, 0], [0, *result.upper, 0], color=style.FAINT, alpha=0.7)
        ax.axhline(0, color=style.REFERENCE, linewidth=0.6)
        ax.plot(grid, [0, *quantity.excess, 0], color=style.POSTERIOR if quantity.calibrated else style.WARNING)
        ax.set(title=quantity.name, xlim=(0, 1), xlabel="Rank of the truth")
    axes[0].set_ylabel("ECDF difference")
