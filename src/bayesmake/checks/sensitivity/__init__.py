"""Do the priors decide the result, or disagree with the data?"""

from bayesmake.base import references
from bayesmake.steps.core import FITTED
from bayesmake.steps.declaration import Check, Method
from bayesmake.steps.settings import Sampling

TABLE = "sensitivity.csv"

CHECK = Check(
    name="sensitivity",
    rule="check_sensitivity",
    title="Prior sensitivity",
    activity="weighing the priors of",
    place=90,
    shows_estimates=True,
    word="sensitivity",
    settings=Sampling,
    reads=FITTED,
    outputs=(TABLE,),
    method=Method(
        "power-scaling of the prior and likelihood",
        references.POWER_SCALING,
        "The priors' share of each posterior precision, and their conflict with the data, were estimated from the "
        "posterior of each parameter's normal score under its prior, where that prior was proper and did not depend "
        "on other parameters.",
    ),
)
