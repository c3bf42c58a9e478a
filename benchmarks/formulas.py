"""Writes models of public data, as formulas for bayesmake and for brms."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import yaml

DATA = Path(__file__).parents[1] / "tests" / "formula" / "r" / "public"


@dataclass(frozen=True)
class Model:
    data: str
    formulas: list[str]
    family: str


MODELS = {
    "ordinal": Model("wine", ["rating ~ temp + contact + (1 | judge)"], "cumulative"),
    "survival": Model("lung", ["time | cens(status == 1) ~ age + sex"], "weibull"),
    "zero-inflated": Model("articles", ["art ~ fem + kid5 + s(ment)", "zi ~ fem"], "zero_inflated_poisson"),
    "zero-inflated, by site": Model(
        "salamanders", ["count ~ mined + s(cover) + (1 | site)", "zi ~ mined"], "zero_inflated_poisson"
    ),
    "smooth": Model("crashes", ["accel ~ s(times)", "sigma ~ s(times)"], "gaussian"),
    "meta-analysis": Model("bcg", ["effect | se(error) ~ latitude + (1 | trial)"], "gaussian"),
}


def write(folder: Path, model: Model) -> Path:
    """Writes a study, and beside it `brm.R`, which fits the same model at brms's defaults with chains on all cores."""
    (folder / "config").mkdir(parents=True)
    shutil.copy(DATA / f"{model.data}.csv", folder / "data.csv")
    config = {
        "datasets": {"data": {"file": "data.csv"}},
        "models": {"model": {"formula": model.formulas, "family": model.family}},
    }
    (folder / "config" / "config.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    fit = f'bf({", ".join(model.formulas)}), read.csv("data.csv"), {model.family}(), cores = parallel::detectCores()'
    (folder / "brm.R").write_text(f"library(brms)\nfit <- brm({fit})\n", encoding="utf-8")
    return folder
