"""What do the data look like, before any model?"""

from bayesmake.steps.core import BOUND
from bayesmake.steps.declaration import Check
from bayesmake.steps.settings import NoSettings

CHECK = Check(
    name="explore",
    rule="explore_data",
    title="A look at the data",
    activity="looking at the data of",
    place=20,
    settings=NoSettings,
    reads=BOUND,
    needs_stan=False,
    trusts_draws=False,
)
