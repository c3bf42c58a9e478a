"""Reads what `inspect` stored, without loading the parser."""

from bayesmake.base import files
from bayesmake.base.paths import Results
from bayesmake.program.description import Program
from bayesmake.program.notes import Notes
from bayesmake.steps.core import INSPECT


def load_program(results: Results, model: str) -> Program:
    return Program.load(results.model(model) / files.PROGRAM)


def load_notes(results: Results, model: str) -> Notes:
    return Notes.load(results.model(model) / INSPECT.details)
