"""Prints config/README.md from the schema."""

import json
import sys
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from bayesmake.config.study import Study

_OPENING = """# The config

A study is one YAML file, `config/config.yaml`, or the one given to `--configfile`. Only `models` is required.
Paths are relative to the study folder. An unknown key is an error, and `bayesmake check` lists all mistakes at once.
A list of one may be written without its brackets. Names of models and datasets become folders, so they hold only
letters, digits, `_`, `-` and `.`.

<!-- Written by `make reference` from the descriptions in the schema. -->
"""
_WORDS = {str: "text", int: "whole number", float: "number", bool: "true or false", Any: "anything"}


def reference() -> str:
    return "\n".join([_OPENING, *_tables(Study, "", set())])


def _tables(block: type[BaseModel], path: str, seen: set[type]) -> Iterator[str]:
    # A block's own keys come before those that it inherits.
    fields = dict(sorted(block.model_fields.items(), key=lambda entry: entry[0] not in block.__annotations__))
    rows = [
        f"| `{field.alias or key}` | {_kind(field.annotation)} | {_default(field)} "
        f"| {(field.description or '').replace('|', '\\|')} |"
        for key, field in fields.items()
    ]
    heading = f"`{path.rstrip('.')}`" if path else "Top level"
    yield "\n".join([f"## {heading}", "", "| key | value | default | meaning |", "|---|---|---|---|", *rows, ""])
    for key, field in fields.items():
        inner: Any = field.annotation
        if get_origin(inner) in (Union, UnionType):
            inner = get_args(inner)[0]
        is_named = get_origin(inner) is dict
        inner = get_args(inner)[-1] if get_origin(inner) in (dict, list) else inner
        if _is_block(inner) and inner.model_fields and inner not in seen:
            seen.add(inner)
            yield from _tables(inner, f"{path}{key}.{'NAME.' * is_named}", seen)


def _is_block(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _kind(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return " or ".join(_kind(part) for part in parts if part is not NoneType)
    if origin is Annotated:
        return _kind(parts[0])
    if origin is Literal:
        return ", ".join(f"`{part}`" for part in parts)
    if origin is list:
        return f"list of {_kind(parts[0])}"
    if origin is dict:
        return f"name: {_kind(parts[1])}"
    return "block" if _is_block(kind) else _WORDS[kind]


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, [], {}) or isinstance(field.default, BaseModel):
        return ""
    return f"`{json.dumps(field.default).replace('"', '')}`"


if __name__ == "__main__":
    sys.stdout.write(reference())
