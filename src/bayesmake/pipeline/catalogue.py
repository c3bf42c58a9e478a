"""Lists every step by name."""

from bayesmake.checks.catalogue import CHECKS, FIT_STEPS
from bayesmake.page.steps import NOTEBOOK, PRESENT, REPORT
from bayesmake.steps.core import CHAIN

_HELPERS = [earlier for check in CHECKS for earlier in check.reads]
STEPS = {step.name: step for step in (*FIT_STEPS, CHAIN, *_HELPERS, *CHECKS, PRESENT, NOTEBOOK, REPORT)}
