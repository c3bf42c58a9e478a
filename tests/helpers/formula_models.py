"""Binds a formula to a table, with no pipeline and no Stan."""

import json
from pathlib import Path

import pandas as pd

from bayesmake.config.dataset import DatasetSettings
from bayesmake.config.study import ModelSettings
from bayesmake.data.dataset import Dataset
from bayesmake.data.table import tidy_frame
from bayesmake.formula.binder import FormulaBinder
from bayesmake.program.description import Program

FROM_R = Path(__file__).parents[1] / "formula" / "r"
"""Inputs and R's answers, written by the `answers.R` beside them."""


def table(name):
    return pd.read_csv(FROM_R / f"{name}.csv")


def answers(name):
    return json.loads((FROM_R / f"{name}.json").read_bytes())


def numbered(columns):
    frame = pd.DataFrame(columns)
    return frame.set_axis(range(1, len(frame) + 1))


def binder(formula, columns, missing="refuse", **model):
    frame = numbered(columns)
    dataset = Dataset("study", tidy_frame(frame).frame.set_axis(frame.index))
    settings = DatasetSettings(file="study.csv", missing=missing)
    return FormulaBinder(Program.model_construct(data=[]), ModelSettings(formula=formula, **model), dataset, settings)


def bind(formula, columns, **model):
    return binder(formula, columns, **model).training()
