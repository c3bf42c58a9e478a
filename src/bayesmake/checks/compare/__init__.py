"""Which of a dataset's models predicts best?"""

from dataclasses import dataclass

from bayesmake.base import files
from bayesmake.checks import diagnose, loo
from bayesmake.config.report import ReportSettings
from bayesmake.steps.declaration import ALL_FILES, Check, Scope


@dataclass(frozen=True)
class CompareInputs:
    report: ReportSettings
    detailed: bool


CHECK = Check(
    name="compare",
    rule="compare_models",
    title="Model comparison",
    activity="comparing models on",
    place=140,
    scope=Scope.COMPARISON,
    settings=CompareInputs,
    reads={diagnose.CHECK: ALL_FILES, loo.CHECK: ALL_FILES},
    outputs=(files.SECTIONS,),
    extras=("*",),
    needs_stan=False,
    is_tolerant=True,
)
