"""Makes the keys by which a result is known. Content decides them, never a time stamp."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from bayesmake.config.study import Study
from bayesmake.pipeline.code import code_digest, sampler_digest
from bayesmake.pipeline.records import Record, status_of
from bayesmake.pipeline.tasks import Task, TaskReads

type Records = Mapping[str, Record | None]


def digest_of(*parts: object) -> str:
    return hashlib.sha256(to_json(parts, inf_nan_mode="constants")).hexdigest()


class Keys:
    def __init__(self) -> None:
        self._blocks: dict[int, tuple[BaseModel, str]] = {}
        """Thousands of tasks share a few blocks of the config. Each is kept, so that its id stays its own."""

    def __getstate__(self) -> dict[str, Any]:
        return {"_blocks": {}}

    def of_result(self, task: Task, records: Records) -> str:
        """Digests the step's code, its settings and the files of earlier results that it reads."""
        return digest_of(code_digest(task.step.name), self.of_settings(task), _files(task.reads, records))

    def of_draws(self, task: Task, records: Records) -> str:
        """Posterior draws outlast a change to their labels, the generated quantities or the code that stores them."""
        settings = task.settings
        return digest_of(sampler_digest(), settings.seed, self._text(settings.sampler), _files(task.posterior, records))

    def of_settings(self, task: Task) -> str:
        return digest_of({name: self._text(value) for name, value in vars(task.settings).items()})

    def _text(self, value: Any) -> Any:
        """The order of a block's entries means nothing, except for `columns`, and for the report, which follows it."""
        if not isinstance(value, BaseModel):
            return value
        if id(value) not in self._blocks:
            entries = [value.model_dump(), list(getattr(value, "columns", ()))]
            self._blocks[id(value)] = value, json.dumps(entries, sort_keys=not isinstance(value, Study))
        return self._blocks[id(value)][1]


def _files(reads: TaskReads, records: Records) -> list[object]:
    found: list[object] = []
    for id, names in reads.items():
        outputs = record.outputs if (record := records[id]) else {}
        digests = sorted((name, output.digest) for name, output in outputs.items() if names is None or name in names)
        found.append((id, status_of(record), digests))
    return found
