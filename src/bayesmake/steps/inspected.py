"""Reads what `inspect` stored, without loading the parser."""

import json

from bayesmake.base import files
from bayesmake.base.paths import Results
from bayesmake.program.description import Program
from bayesmake.program.notes import Notes
from bayesmake.steps.core import INSPECT

UNDERIVED = "underived"


def load_program(results: Results, model: str) -> Program:
    return Program.load(results.model(model) / files.PROGRAM)


def load_compiled(results: Results, model: str) -> Program:
    """Returns the program that was compiled, which has nothing derived if the compiler refused that."""
    plain = json.loads((results.model(model) / files.BUILD).read_bytes()).get(UNDERIVED)
    return Program.model_validate_json(plain) if plain else load_program(results, model)


def load_notes(results: Results, model: str) -> Notes:
    return Notes.load(results.model(model) / INSPECT.details)
