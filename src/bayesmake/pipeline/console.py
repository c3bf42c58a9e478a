"""Keeps Snakemake's chatter off the terminal. All of it still goes to its log, in `.snakemake/log/`."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass

from snakemake.logging import logger

from bayesmake.pipeline.session import StepFailed

_NEWS = re.compile(r"Trying to restart|Job \d+ has been submitted|Submitted job")
# The run's closing words say all this better.
_OF_FAILURE = re.compile(
    rf"{StepFailed.__name__}|Exiting because a job|At least one job did not|were not present when the DAG was created"
)


@dataclass
class Console:
    is_running: Callable[[], bool]
    """Whether jobs are being run, and not just described."""
    is_stopped: Callable[[], bool]
    is_ours: Callable[[str], bool]
    """Says whether a rule's name is that of one of our rules."""
    when_idle: Callable[[], str]
    """Gives what to say when there is nothing to do."""

    def attach(self) -> None:
        for handler in logger.handlers:
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(self._shown)

    def _shown(self, record: logging.LogRecord) -> logging.LogRecord | bool:
        event, text = getattr(record, "event", None), str(record.msg)
        if event == "workflow_started" or text.startswith("Assuming unrestricted"):
            return False
        if not self.is_running():
            return True
        if self.is_stopped() or _OF_FAILURE.search(text):
            return False
        if text.startswith("Nothing to be done"):
            return _plain(f"{text}\n{self.when_idle()}")
        if event == "job_error" and self.is_ours(rule := getattr(record, "rule_name", "")):
            return _plain(f"  Error in rule {rule}; the rest goes on.")
        return record.levelno > logging.INFO or bool(_NEWS.match(text))


def _plain(text: str) -> logging.LogRecord:
    return logging.makeLogRecord({"msg": text, "levelno": logging.INFO, "levelname": "INFO"})
