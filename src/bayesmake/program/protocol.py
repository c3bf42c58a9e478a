"""The engine and the derived program agree on these: the added data, and the order of what is written out."""

from enum import IntEnum

CONTROLS = {
    "prior": "1: the prior is part of the target",
    "likelihood": "0: no likelihood; 1: all of it; 2: the terms that the mask keeps",
    "mask_size": "",
    "walks": "1: go through the model block again, in generated quantities",
    "sums": "1: add up the log prior and the likelihood that has no terms",
    "terms": "how many log-likelihood terms to compute",
    "log_liks": "how many of them to write",
    "replicates": "how many replicated values to write",
    "expectations": "how many expected values to compute",
    "averages": "how many weighted sums of them to write in their place",
    "layout_room": "room to say which observation each term is about",
    "blanks": "1: each density inside a mixture is 1; 2: its log is minus the sum of its observations",
    "passes": "the most passes that a forward simulation may take",
    "keeps_summaries": "1: summaries of the data take their kept values",
    "summary_room": "",
    "dummy": "1: add a parameter, as Stan generates nothing for a program with none",
}
"""All of these are integers. Sampling sets the first two to 1, and the rest to 0."""


class Likelihood(IntEnum):
    NONE = 0
    WHOLE = 1
    MASKED = 2


class Total(IntEnum):
    """These are the positions in the vector of totals that every walk writes first."""

    TERMS = 0
    CELLS = 1
    POINTWISE = 2
    LUMP = 3
    TOP_PRIOR = 4
    GROUP_PRIOR = 5
    GIVEN = 6
    SUMMARIES = 7
    UNSETTLED = 8
    ORDER = 9
    """This is a checksum of which observation each term is about, where parameters decide which statements run."""

    @property
    def in_stan(self) -> str:
        return f"$totals[{self + 1}]"


class LayoutColumn(IntEnum):
    """The layout has a row for each observed number, or cell. A multivariate term has several."""

    FACTOR = 0
    TERM = 1
    POSITION = 2
    VALUE = 3
    SIZE = 4
    """This is the number of trials or of categories, or the upper end of a censoring interval."""
