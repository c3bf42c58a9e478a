"""Can the draws be trusted, and what do they estimate?"""

from bayesmake.steps.core import FITTED, INSPECT
from bayesmake.steps.declaration import ALL_FILES, Check
from bayesmake.steps.settings import Summarising

SUMMARY = "summary.csv"
DIAGNOSTICS = "diagnostics.json"

CHECK = Check(
    name="diagnose",
    rule="diagnose_fit",
    title="Convergence",
    activity="diagnosing",
    place=50,
    settings=Summarising,
    reads={**FITTED, INSPECT: ALL_FILES},
    outputs=(SUMMARY, DIAGNOSTICS),
    needs_stan=False,
    trusts_draws=False,
)
