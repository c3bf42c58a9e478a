"""Reads R's `dump()` and `dput()` files, and rstan's `stan_rdump()`. They are parsed, and never run."""

from pathlib import Path

from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.contents import Contents, Item, contents_of
from bayesmake.data.expression import SHORT_LOGICALS, evaluate
from bayesmake.data.formats.r_objects import RObject, settled, with_attributes
from bayesmake.data.formats.text import read_text
from bayesmake.data.functions import CONSTRUCTORS
from bayesmake.data.syntax import Call, Literal, Name, Node, parse_dump, walk
from bayesmake.data.value import BadValue, Value, text

_OLD_SPELLINGS = {".Dim": "dim", ".Dimnames": "dimnames", ".Names": "names", ".Label": "levels"}
_CONTAINERS = {"list", "data.frame", "structure"}


def read(path: Path, settings: DatasetSettings) -> Contents:
    source = read_text(path, settings.encoding)
    # What `dput()` writes has no name.
    if source.lstrip().startswith(("list(", "structure(", "c(")):
        source = f"`{path.name.partition('.')[0] or 'data'}` <- {source}"
    try:
        assignments = parse_dump(source)
        for name, node, line in assignments:
            if computation := _computation_in(node):
                raise BadValue(f"line {line} computes `{name}`, with `{computation}`")
    except BadValue as error:
        script = path.as_posix()
        raise BadValue(
            f"{error}, and R code is never run. If it is a script, run this once in R, and use the new file: "
            f'`source("{script}"); save.image("{script.removesuffix(path.suffix)}.RData")`'
        ) from None
    objects: dict[str, Item] = {}
    for name, node, line in assignments:
        try:
            objects[name] = settled(_built(node))
        except BadValue as error:
            raise BadValue(f"line {line}, `{name}`: {error}") from None
    if not objects:
        raise BadValue("it is empty")
    return contents_of(objects, settings.object)


def _computation_in(node: Node) -> str | None:
    for part in walk(node):
        if isinstance(part, Name) and part.name not in SHORT_LOGICALS:
            return part.name
        is_sign = isinstance(part, Call) and part.function in "+-" and len(part.arguments) == 1
        if isinstance(part, Call) and not is_sign and part.function not in {*CONSTRUCTORS, *_CONTAINERS, ":"}:
            return part.function
    return None


def _built(node: Node) -> RObject:
    if isinstance(node, Literal):
        return node.value
    if not isinstance(node, Call) or node.function not in _CONTAINERS:
        return evaluate(node, SHORT_LOGICALS)
    attributes: dict[str, RObject] = {}
    if node.function == "structure":
        if not node.arguments or not all(node.keywords[1:]):
            raise BadValue("`structure()` takes a value, and then named attributes")
        pairs = zip(node.keywords[1:], node.arguments[1:], strict=True)
        attributes = {_OLD_SPELLINGS.get(str(name), str(name)): _built(argument) for name, argument in pairs}
        node = node.arguments[0]
        if not isinstance(node, Call) or node.function != "list":
            inner = _built(node)
            names = inner.names_along(0) if isinstance(inner, Value) else None
            return with_attributes(inner, {"names": text(list(names or ()))} | attributes)
    members = [_built(argument) for argument in node.arguments]
    if node.function == "data.frame":
        if len({len(member.data) for member in members if isinstance(member, Value)}) > 1:
            raise BadValue("the columns of `data.frame()` differ in length")
        attributes["class"] = text(["data.frame"])
    return with_attributes(members, {"names": text(list(node.keywords))} | attributes)
