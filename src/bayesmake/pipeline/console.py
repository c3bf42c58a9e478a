"""Keeps Snakemake's chatter off the terminal. All of it still goes to its log, in `.snakemake/log/`."""

import logging
import re
from collections.abc import Callable

from snakemake.logging import logger

from bayesmake.pipeline.session import StepFailed

_NEWS = re.compile(r"Trying to restart|Job \d+ has been submitted|Submitted job")
# The run's closing words say all this better.
_OF_FAILURE = re.compile(
    rf"{StepFailed.__name__}|Exiting because a job|At least one job did not|were not present when the DAG was created"
)


def quieten(
    is_running: Callable[[], bool],
    is_stopped: Callable[[], bool],
    is_our_rule: Callable[[str], bool],
    words_when_idle: Callable[[], str],
) -> None:
    def shown(record: logging.LogRecord) -> logging.LogRecord | bool:
        event, text = getattr(record, "event", None), str(record.msg)
        if event == "workflow_started" or text.startswith("Assuming unrestricted"):
            return False
        if not is_running():
            return True
        if is_stopped() or _OF_FAILURE.search(text):
            return False
        if text.startswith("Nothing to be done"):
            return _plain(f"{text}\n{words_when_idle()}")
        if event == "job_error" and is_our_rule(rule := getattr(record, "rule_name", "")):
            return _plain(f"  Error in rule {rule}; the rest goes on.")
        return record.levelno > logging.INFO or bool(_NEWS.match(text))

    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(shown)


def _plain(text: str) -> logging.LogRecord:
    return logging.makeLogRecord({"msg": text, "levelno": logging.INFO, "levelname": "INFO"})
