"""Finds the statements of a block that must run again to compute some of its variables afresh."""

from collections.abc import Collection
from dataclasses import replace

from bayesmake.program.tree import (
    Body,
    Command,
    Declare,
    Statement,
    assigned,
    declared,
    edited,
    find,
    names_in,
    with_bodies,
    writes_in,
)


def written_in(*statements: Statement) -> set[str]:
    return {variable for statement in writes_in(*statements) for variable in assigned(statement)}


def has_jump(statement: Statement) -> bool:
    return any(command.name in ("break", "continue") for command in find(Command, statement))


def statements_behind(block: Body, wanted: set[str], changed: Collection[str] = ()) -> tuple[Body, dict[str, str]]:
    """Returns the statements, to run in a local scope, and the new names that their variables need there.

    What they read is computed again too if it is in `changed`, or if the block goes on to overwrite it.
    """
    own = set(declared(block))
    writes = [written_in(statement) for statement in block]
    locals_ = set().union(*writes) - own
    needed = wanted & own
    while True:
        parts = [_pruned((statement,), needed) for statement in block]
        more = {
            variable
            for position, part in enumerate(parts)
            for variable in names_in(*part) & (own | locals_)
            if variable in changed or any(variable in later for later in writes[position:])
        }
        if more <= needed:
            break
        needed |= more
    body = tuple(statement for part in parts for statement in part)
    return as_locals(body), {variable: f"$again_{variable.lstrip('$')}" for variable in sorted(needed & own)}


def _pruned(body: Body, needed: set[str]) -> Body:
    def writes_needed(statement: Statement) -> bool:
        return bool(written_in(statement) & needed)

    def prune(statement: Statement) -> Body:
        if isinstance(statement, Command):
            return (statement,) if statement.name in ("break", "continue") else ()
        if not writes_needed(statement) and not has_jump(statement):
            return ()
        return (with_bodies(statement, lambda inner: edited(inner, prune)),)

    return edited(tuple(filter(writes_needed, body)), prune)


def as_locals(block: Body) -> Body:
    """Drops the constraints from a block's declarations, since Stan allows none on a local variable."""
    return edited(block, lambda s: (replace(s, shape=s.shape.unconstrained()),) if isinstance(s, Declare) else None)
