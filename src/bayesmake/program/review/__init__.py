"""Finds slips in a program that Stan accepts without a word."""

from bayesmake.program.analysis import Analysis
from bayesmake.program.notes import Slip
from bayesmake.program.review import arithmetic, priors, usage
from bayesmake.program.tree import Tree


def review(written: Tree, analysis: Analysis) -> list[Slip]:
    """Returns the gravest first."""
    slips = [
        *usage.repeated_statements(analysis),
        *usage.missing_likelihood(written, analysis),
        *arithmetic.reads_before_setting(written),
        *arithmetic.integer_divisions(written),
        *priors.missing_bounds(analysis),
        *priors.doubled_priors(analysis),
        *priors.missing_jacobians(analysis),
        *usage.unused_variables(written),
    ]
    return sorted({(each.place, each.problem): each for each in slips}.values(), key=lambda each: each.rank)
