"""The time of a gradient in our executables, against stock CmdStan's."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from numpy.random import Generator

from bayesmake.base.draws import stan_json
from bayesmake.engine.cmdstan import read_table
from bayesmake.engine.model import Model
from bayesmake.program.inspection import inspect_text
from bayesmake.toolchain.bundles import FULL
from benchmarks import simulated
from benchmarks.measure import with_stock_cmdstan
from benchmarks.studies import PROGRAMS


def ratios(random: Generator, folder: Path) -> Iterator[tuple[str, float]]:
    for name, data in simulated.for_gradients(random).items():
        # Without generated quantities, whose writing is no part of a gradient.
        program = folder / f"{name}.stan"
        program.write_text((PROGRAMS / program.name).read_text().partition("generated quantities")[0])
        subprocess.run(["make", folder / name], cwd=FULL.cmdstan, env=with_stock_cmdstan(), capture_output=True)
        (folder / "data.json").write_bytes(stan_json(data))
        ours = Model(inspect_text(program.read_text()).program, data, 1, folder).instance()
        pairs = [
            (
                _seconds_per_gradient(ours.executable, ours.data),
                _seconds_per_gradient(folder / name, folder / "data.json"),
            )
            for _ in range(3)
        ]
        yield name, min(pair[0] for pair in pairs) / min(pair[1] for pair in pairs)


def _seconds_per_gradient(executable: Path, data: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["sample", "num_warmup=400", "num_samples=400", "save_warmup=1", "random", "seed=1", "data"]
        said = subprocess.check_output(
            [executable, *arguments, f"file={data}"], cwd=folder, text=True, stderr=subprocess.DEVNULL
        )
        with Path(folder, "output.csv").open("rb") as output:
            columns, blocks = read_table(output)
            gradients = sum(block[:, columns.index("n_leapfrog__")].sum() for block in blocks)
    return float(re.findall(r"([\d.]+) seconds \(Total\)", said)[0]) / gradients
