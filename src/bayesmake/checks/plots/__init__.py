"""What do the program's own curves look like?"""

from dataclasses import dataclass

from bayesmake.config.questions import PlotSettings
from bayesmake.steps.core import FITTED
from bayesmake.steps.declaration import Check
from bayesmake.steps.settings import Summarising


@dataclass(frozen=True)
class PlotInputs(Summarising):
    plots: list[PlotSettings]


CHECK = Check(
    name="plots",
    rule="plot_quantities",
    title="The program's curves",
    activity="summarising the curves of",
    place=56,
    settings=PlotInputs,
    reads=FITTED,
    parts=lambda model, chains: {"": None} if model.plots else {},
    needs_stan=False,
)
