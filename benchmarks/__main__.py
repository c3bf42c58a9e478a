"""Prints the ratios as Markdown. Nothing else should be running."""

import argparse
import csv
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks import formulas, gradients, simulated, studies
from benchmarks.libraries import seconds_for_a_kernel, seconds_for_arviz
from benchmarks.measure import Cost, measured, with_no_executables, with_stock_cmdstan

BASELINE = [sys.executable, str(Path(__file__).with_name("baseline.py"))]
BAYESMAKE = [sys.executable, "-m", "bayesmake", "run"]
AS_THE_BASELINE = ["posterior", "loo"]
HEADING = "| study | baseline | bayesmake | ratio | memory, MB | least bulk ESS | verdicts |\n|" + "---|" * 7


def race(name: str, random: Generator, folder: Path) -> Iterator[str]:
    study = studies.STUDIES[name](random)
    theirs = studies.write(folder / "baseline", study, None)
    baseline = measured(BASELINE, theirs, with_stock_cmdstan())
    for label, checks in [(f"{name}, default checks", None), (name, AS_THE_BASELINE)]:
        ours = studies.write(folder / label, study, checks, has_effects=checks is None)
        environment = with_no_executables(ours / "cache")
        yield _row(label, baseline, measured(BAYESMAKE, ours, environment), theirs, ours)
    if name == "small":
        for edited in (theirs, ours):
            studies.change_a_prior(edited)
        baseline = measured(BASELINE, theirs, with_stock_cmdstan())
        yield _row("edit", baseline, measured(BAYESMAKE, ours, environment), theirs, ours)


def idle(random: Generator, folder: Path) -> Iterator[str]:
    study, empty = studies.write(folder / "study", studies.small(random), None, True), folder / "empty"
    measured(BAYESMAKE, study)
    empty.mkdir()
    (empty / "Snakefile").write_text('rule all:\n    input: "Snakefile"\n')
    snakemake = [sys.executable, "-m", "snakemake", "--cores", "all"]
    pairs = [(measured(BAYESMAKE, study).seconds, measured(snakemake, empty).seconds) for _ in range(7)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    yield f"Nothing to do: {ours:.2f} s, {ours / theirs:.2f} times an empty workflow's."


def planning(random: Generator, folder: Path) -> Iterator[str]:
    for fits, options in [(100, []), (1000, []), (5000, []), (5000, ["--profile", "profiles/slurm"])]:
        study = {"regression": {f"site{i}": simulated.regression(random, 200, 3) for i in range(fits)}}
        cost = measured(
            [*BAYESMAKE, "--dry-run", *options], studies.write(folder / f"{fits}{len(options)}", study, None, True)
        )
        yield f"Planning {fits:,} fits{' for SLURM' * bool(options)}: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB."


def effects(random: Generator, folder: Path) -> Iterator[str]:
    for name in ("small", "many", "wide"):
        study, seconds = studies.STUDIES[name](random), []
        for has_effects in (False, True):
            ours = studies.write(folder / f"{name}-{has_effects}", study, AS_THE_BASELINE, has_effects)
            seconds.append(measured(BAYESMAKE, ours, with_no_executables(ours / "cache")).seconds)
        yield f"Default effects in {name}: from {seconds[0]:.1f} s to {seconds[1]:.1f} s."


def large(random: Generator, folder: Path) -> Iterator[str]:
    study = {"logistic": {"cases": simulated.regression(random, 100_000, 10, binary=True)}}
    ours = studies.write(folder, study, AS_THE_BASELINE, has_effects=True)
    cost = measured(BAYESMAKE, ours, with_no_executables(folder / "cache"))
    (timing,) = ours.glob("results/benchmarks/effects/*.tsv")
    of_effects = f"{float(timing.read_text().splitlines()[1].split()[0]):.0f} s of it for effects"
    yield f"Logistic, n = 100,000: {cost.seconds:.0f} s ({of_effects}), {cost.megabytes:.0f} MB, {_verdicts(folder)}."


def gradient(random: Generator, folder: Path) -> Iterator[str]:
    ratios = dict(gradients.ratios(random, folder))
    listed = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
    yield f"Gradient time over stock's: geometric mean {statistics.geometric_mean(ratios.values()):.2f} ({listed})."


def libraries(random: Generator, folder: Path) -> Iterator[str]:
    def run(name: str, data: simulated.Data) -> float:
        study = studies.write(folder / name, {name: {"data": data}}, AS_THE_BASELINE)
        return measured(BAYESMAKE, study, with_no_executables(study / "cache")).seconds

    whole = run("schools", simulated.schools(random, 3000, 500))
    arviz = seconds_for_arviz(folder / "schools/results/fits/schools/data")
    yield f"A model of 500 groups takes {whole:.0f} s, and ArviZ's diagnostics of it {arviz:.1f} s."
    whole = run("line", simulated.heights(random))
    kernel = seconds_for_a_kernel(folder / "line/results")
    yield f"A study of one line takes {whole:.1f} s, and its report's notebook in a kernel {kernel:.1f} s."


def brms(random: Generator, folder: Path) -> Iterator[str]:
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(brms)"], capture_output=True).returncode
    ):
        yield "brms is not raced, since no `Rscript` on the path has it."
        return
    for name, model in formulas.MODELS.items():
        study = formulas.write(folder / name, model)
        theirs = measured(["Rscript", "brm.R"], study).seconds
        ours = measured(BAYESMAKE, study, with_no_executables(study / "cache")).seconds
        yield f"{name}: brm() {theirs:.1f} s, bayesmake {ours:.1f} s, {theirs / ours:.1f}×, {_verdicts(study)}."


def _row(label: str, baseline: Cost, cost: Cost, theirs: Path, ours: Path) -> str:
    times = f"{baseline.seconds:.1f} s | {cost.seconds:.1f} s | {baseline.seconds / cost.seconds:.1f}×"
    memory = f"{baseline.megabytes:.0f} → {cost.megabytes:.0f}"
    return f"| {label} | {times} | {memory} | {_least_ess(theirs):.0f} → {_least_ess(ours):.0f} | {_verdicts(ours)} |"


def _least_ess(study: Path) -> float:
    summaries = [csv.DictReader(file.read_text().splitlines()) for file in study.glob("results/fits/*/*/summary.csv")]
    return min(float(row["ess_bulk"]) for summary in summaries for row in summary)


def _verdicts(study: Path) -> str:
    files = study.glob("results/fits/*/*/diagnostics.json")
    return ", ".join(sorted({json.loads(file.read_bytes())["verdict"] for file in files}))


PARTS: dict[str, Callable[[Generator, Path], Iterator[str]]] = {
    **{name: partial(race, name) for name in studies.STUDIES},
    **{part.__name__: part for part in (idle, effects, planning, large, gradient, libraries, brms)},
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
parser.add_argument("--seed", type=int, default=1, help="another seed gives other data")
arguments = parser.parse_args()
print(HEADING)
for part in arguments.parts or PARTS:
    with tempfile.TemporaryDirectory(prefix="benchmark-") as scratch:
        for line in PARTS[part](np.random.default_rng(arguments.seed), Path(scratch)):
            print(line if line.startswith("|") else f"\n{line}", flush=True)
