"""Climbs to the mode of a density with Stan's L-BFGS."""

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bayesmake.base.draws import Draws, stan_json
from bayesmake.base.errors import raise_if_killed
from bayesmake.engine.cmdstan import Instance, StanError, last_words, read_table

# Stan's own relative tolerances stop too soon when the log density is large.
_METHOD = "optimize algorithm=lbfgs tol_rel_obj=1 tol_rel_grad=1 history_size=20 jacobian=0 iter=5000 init=start.json"


def climb(instance: Instance, start: Mapping[str, Any]) -> Draws:
    """Returns where Stan stopped, as one draw. It often reports failure at a maximum, so the caller must judge."""
    with tempfile.TemporaryDirectory(dir=instance.scratch) as name:
        folder = Path(name)
        (folder / "start.json").write_bytes(stan_json(start))
        (folder / "out.csv").touch()
        command = [*instance.command(_METHOD), "refresh=0"]
        ran = subprocess.run(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace"
        )
        with (folder / "out.csv").open("rb") as stream:
            columns, blocks = read_table(stream)
            rows = next(blocks, None)
    raise_if_killed("The optimiser", ran.returncode)
    if rows is None:
        raise StanError(last_words(ran.stdout) or f"Stan stopped with status {ran.returncode} and gave no reason.")
    own = sum(column.endswith("__") for column in columns)
    return Draws(columns[own:], rows[None, -1:, own:])
