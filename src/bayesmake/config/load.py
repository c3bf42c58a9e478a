"""Reads the YAML, and turns each mistake into a message with its line and its fix."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bayesmake.base.errors import UserError
from bayesmake.base.wording import suggestion
from bayesmake.config.study import Study

Keys = tuple[str | int, ...]
MOST_VALUES = 2_000_000
"""Aliases let a short file stand for an enormous one."""


@dataclass(frozen=True)
class Config:
    study: Study
    places: Mapping[Keys, str]

    def problem(self, keys: Keys, text: str) -> str:
        return _problem(self.places, keys, text)


def load_config(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> Config:
    """Later files, and then the overrides, are merged over earlier ones."""
    values: dict[str, Any] = {}
    places: dict[Keys, str] = {}
    problems: list[str] = []
    for file in files:
        values = _merged(values, _ConfigReader(file, places, problems).read())
    try:
        study = Study.model_validate(_merged(values, overrides or {}))
    except ValidationError as error:
        problems += [_explained(mistake, places) for mistake in error.errors()]
    if problems:
        raise UserError(*dict.fromkeys(problems))
    return Config(study, places)


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as the number that people mean, and leaves dates, `010` and `1:10` as the text they typed."""

    yaml_implicit_resolvers = {
        first: [
            (tag, pattern) for tag, pattern in resolvers if not tag.endswith(("timestamp", "int", "float", "value"))
        ]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"[-+]?(0|[1-9][0-9_]*)$"), list("+-0123456789"))
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+|\.inf)$"),
    list("+-.0123456789"),
)


class _ConfigReader:
    def __init__(self, file: Path, places: dict[Keys, str], problems: list[str]) -> None:
        self.file, self.places, self.problems = file, places, problems
        self.count = 0

    def read(self) -> dict[str, Any]:
        try:
            self.loader = _Loader(self.file.read_bytes())
            root = self.loader.get_single_node()
            values = {} if root is None else self._value(root, ())
        except OSError as error:
            hint = " Run this in a study's folder, or make one with `bayesmake init`." * (not self.file.exists())
            raise UserError(f"{self.file}: {error.strerror}.{hint}") from error
        except yaml.MarkedYAMLError as error:
            raise UserError(self._syntax_problem(error)) from error
        except yaml.YAMLError as error:
            raise UserError(f"{self.file}: this is not UTF-8 text. Save it again as UTF-8.") from error
        except RecursionError as error:
            raise UserError(f"{self.file}: it is nested without end. Does an alias refer to itself?") from error
        if not isinstance(values, dict):
            raise UserError(f"{self.file}: it should hold `key: value` lines, starting with `models:`.")
        self.places.setdefault((), str(self.file))
        return values

    def _value(self, node: yaml.Node, keys: Keys) -> Any:
        self.count += 1
        if self.count > MOST_VALUES:
            raise UserError(f"{self.file}: more than {MOST_VALUES:,} values. Put the data in a file of its own.")
        if node.tag.startswith("!"):
            self._complain(node, f"YAML reads `{node.tag}` as a tag. Put the whole expression in quotes.")
            return ""
        if isinstance(node, yaml.MappingNode):
            return dict(self._entries(node, keys))
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*keys, position)) for position, item in enumerate(node.value)]
        try:
            value = self.loader.construct_object(node)
        except (ValueError, LookupError, AttributeError) as error:
            raise UserError(f"{self._place(node)}: `{node.value[:60]}` does not suit its YAML tag.") from error
        # A column called `no` or `on` is likelier than a truth value spelt that way; pydantic reads either.
        return node.value if isinstance(value, bool) and node.value.lower() not in ("true", "false") else value

    def _entries(self, node: yaml.MappingNode, keys: Keys) -> Iterator[tuple[str, Any]]:
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise UserError(f"{self._place(key)}: a key must be a plain name.")
            if key.value in lines:
                self._complain(key, f"`{key.value}` is repeated from line {lines[key.value]}. Keep one, or rename it.")
            lines[key.value] = key.start_mark.line + 1
        if node.flow_style and self._is_split_at_comma(node):
            return
        self.loader.flatten_mapping(node)
        for key, value in node.value:
            if keys in (("models",), ("datasets",)) and not key.tag.endswith(":str"):
                self._complain(key, f'YAML does not read the name {key.value} as text. Write "{key.value}" in quotes.')
            self.places[*keys, key.value] = self._place(key)
            # A key with nothing after it, as when its entries are commented out, takes its default.
            if not value.tag.endswith(":null") or keys in (("models",), ("datasets",)) or keys[-1:] == ("values",):
                yield key.value, self._value(value, (*keys, key.value))

    def _is_split_at_comma(self, node: yaml.MappingNode) -> bool:
        for _, value in node.value:
            is_unquoted = isinstance(value, yaml.ScalarNode) and not value.style
            if is_unquoted and value.value.count("(") > value.value.count(")"):
                self._complain(
                    value, f"inside braces YAML splits `{value.value}, …` at its comma. Put the whole of it in quotes."
                )
                return True
        return False

    def _syntax_problem(self, error: yaml.MarkedYAMLError) -> str:
        mark = error.problem_mark or error.context_mark
        hint = "Check the indentation, and put quotes round a value that holds `: ` or `[`, or starts with a sign."
        if "\\t" in str(error.problem):
            hint = "Indent with spaces, not tabs."
        elif "\N{NO-BREAK SPACE}".encode() in self.file.read_bytes():
            hint = "The file has no-break spaces, as text copied from a web page does. Type plain spaces instead."
        return f"{self.file}, line {mark.line + 1 if mark else 1}: this is not valid YAML ({error.problem}). {hint}"

    def _place(self, node: yaml.Node) -> str:
        return f"{self.file}, line {node.start_mark.line + 1}"

    def _complain(self, node: yaml.Node, text: str) -> None:
        self.problems.append(f"{self._place(node)}: {text}")


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merged(merged[key], value) if both else value
    return merged


def _problem(places: Mapping[Keys, str], keys: Keys, text: str) -> str:
    place = next((places[keys[:end]] for end in range(len(keys), -1, -1) if keys[:end] in places), "The config")
    path = ".".join(key for key in keys if isinstance(key, str))
    return f"{place}: {f'`{path}`: ' if path else ''}{text}"


def _explained(mistake: ErrorDetails, places: Mapping[Keys, str]) -> str:
    keys, given = tuple(key for key in mistake["loc"] if key != "[key]"), mistake["input"]
    match mistake["type"]:
        case "extra_forbidden":
            text = f"there is no such key. {suggestion(str(keys[-1]), _block_at(keys[:-1]).model_fields)}"
        case "literal_error":
            text = f"`{given}` is unknown. {suggestion(str(given), re.findall(r"'(\w+)'", mistake['msg']))}"
        case "missing" | "too_short":
            text = "at least one model is needed, such as `models: {line: {stan: stan/line.stan}}`."
        case "string_type" if isinstance(given, int | float):
            text = f'YAML does not read {str(given).lower()} as text. Write "{str(given).lower()}" in quotes.'
        case "model_type" | "dict_type":
            text = "this should be a block of `key: value` lines, indented beneath it."
        case "value_error":
            text = f"{mistake['msg'].removeprefix('Value error, ')}."
        case _:
            text = f"{mistake['msg'].replace('Input', 'it', 1)}, not `{str(given)[:60]}`."
    return _problem(places, keys, text)


def _block_at(keys: Keys) -> type[BaseModel]:
    kind: Any = Study
    for key in keys:
        is_block = isinstance(kind, type) and issubclass(kind, BaseModel)
        kind = kind.model_fields[str(key)].annotation if is_block else get_args(kind)[-1]
    return kind
