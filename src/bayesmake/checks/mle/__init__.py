"""What do the data say without the priors?"""

from bayesmake.steps.core import FITTED
from bayesmake.steps.declaration import Check
from bayesmake.steps.settings import Summarising

TABLE = "mle.csv"

CHECK = Check(
    name="mle",
    rule="maximise_likelihood",
    title="Maximum likelihood",
    activity="maximising the likelihood of",
    place=120,
    shows_estimates=True,
    word="mle",
    settings=Summarising,
    reads=FITTED,
    outputs=(TABLE,),
)
