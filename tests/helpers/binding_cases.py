"""Binds data to a data block that is written out in the test."""

import re
from pathlib import Path

import pytest

from bayesmake.base.errors import UserError
from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.binding.binder import StanBinder
from bayesmake.data.convert import convert
from bayesmake.program.description import Declaration, Outcome, Program

FILES = Path(__file__).parents[1] / "data" / "files"


def written(folder, content, name="d.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def declarations(block):
    found = []
    for text in filter(None, map(str.strip, block.split(";"))):
        dims, kind, bounds, inner, name = re.fullmatch(
            r"(?:array\[(.*?)\] )?(\w+)(?:<(.*)>)?(?:\[(.*)\])? (\w+)", text
        ).groups()
        sizes = [*filter(None, f"{dims or ''}, {inner or ''}".split(", "))]
        sizes += sizes[-1:] * (kind in ("cov_matrix", "corr_matrix"))
        base = kind if kind == "int" else "complex" if "complex" in kind else "real"
        found.append(
            Declaration(
                name=name,
                base=base,
                kind=kind,
                sizes=sizes,
                text=text,
                **dict(re.findall(r"(lower|upper)=([^,]+)", bounds or "")),
            )
        )
    return found


def program_of(block, parameters="", outcomes=()):
    flags = {"has_log_lik": True, "has_replicate": True, "has_expected": True}
    observed = [Outcome(name=name, variable=name, distributions=[], support="continuous", **flags) for name in outcomes]
    return Program(
        source="",
        data=declarations(block),
        parameters=declarations(parameters),
        transformed=[],
        generated=[],
        outcomes=observed,
        improper=[],
        threaded=False,
    )


def read(file=None, **settings):
    return convert("d", DatasetSettings(file=file and str(file), **settings))["d"]


def binder(block, file=None, data=None, parameters="", outcomes=(), **settings):
    chosen = DatasetSettings(file=file and str(file), **settings)
    return StanBinder(program_of(block, parameters, outcomes), data or {}, convert("d", chosen)["d"], chosen)


def bind(*arguments, **options):
    return binder(*arguments, **options).training()


def given(*arguments, **options):
    """What Stan is given, as plain lists."""
    return {name: value.tolist() for name, value in bind(*arguments, **options).values.items()}


def refusal(action, *arguments, **options):
    with pytest.raises(UserError) as caught:
        action(*arguments, **options)
    return str(caught.value)
