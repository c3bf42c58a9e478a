"""Finds the checks, and puts every step of a fit in the order of the workflow."""

import pkgutil
from importlib import import_module

from bayesmake import checks
from bayesmake.steps.core import BIND, COMPILE, CONVERT, INSPECT, SAMPLE
from bayesmake.steps.declaration import Check, Scope, Step

_FOLDERS = [
    import_module(f"{checks.__name__}.{each.name}") for each in pkgutil.iter_modules(checks.__path__) if each.ispkg
]
CHECKS = sorted(
    {value for folder in _FOLDERS for value in vars(folder).values() if isinstance(value, Check)},
    key=lambda check: check.place,
)
FIT_CHECKS = [check for check in CHECKS if check.scope is Scope.FIT]

_PLACES: dict[Step, int] = {CONVERT: 1, INSPECT: 2, COMPILE: 3, BIND: 10, SAMPLE: 30}
_PLACES |= {check: check.place for check in FIT_CHECKS}
FIT_STEPS = sorted(_PLACES, key=_PLACES.__getitem__)
