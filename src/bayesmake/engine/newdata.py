"""Prepares new rows for prediction, with the training data's summaries."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayesmake.base.draws import Draws
from bayesmake.base.errors import NotApplicable
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.observations import Layout


def layout_for_prediction(layout: Layout, new: Mapping[str, Any], draws: Draws) -> Layout:
    """This does not show that each row is predicted as it would be among the training rows; the caller tries that."""
    runner, program = layout.runner, layout.runner.program
    for outcome in program.outcomes:
        if outcome.per_observation:
            raise _unsound(f"each observation has its own `{outcome.per_observation[0]}`, and a new one has none")
    if program.pools_rows:
        # Only derived replicates can be shown not to depend on the other rows.
        outcomes = [outcome.model_copy(update={"own_replicate": None}) for outcome in program.outcomes]
        program = program.model_copy(update={"outcomes": outcomes})
    try:
        again = Layout(replace(runner, program=program, data=runner.keeping(new, layout.summaries)), draws)
    except StanError as error:
        raise _unsound(f"the fitted parameters do not suit the new data. Stan said: {error}") from error
    if again.complaints:
        raise _unsound(f"Stan cannot evaluate the model there. It said: {again.complaints[0]}")
    if len(again.summaries) != len(layout.summaries):
        raise _unsound("the program takes other summaries of the new data than of the training data")
    return again


def _unsound(reason: str) -> NotApplicable:
    return NotApplicable(f"New data cannot be predicted: {reason}.")
