"""Binds a formula to a table, with no pipeline and no Stan."""

import json
from pathlib import Path

import pandas as pd

from bayesmake.config.dataset import DatasetSettings
from bayesmake.config.study import ModelSettings
from bayesmake.data.dataset import Dataset
from bayesmake.data.table import tidy_frame
from bayesmake.formula.binder import FormulaBinder
from bayesmake.formula.program import inspected, stan_program
from bayesmake.formula.specification import Specification

FROM_R = Path(__file__).parents[1] / "formula" / "r"
"""Inputs and R's answers, written by the `answers.R` beside them."""
_PROGRAMS = {}


def table(name):
    return pd.read_csv(FROM_R / f"{name}.csv")


def answers(name):
    return json.loads((FROM_R / f"{name}.json").read_bytes())


def numbered(columns):
    frame = pd.DataFrame(columns)
    return frame.set_axis(range(1, len(frame) + 1))


def binder_of(dataset, settings, formula, **model):
    model = ModelSettings(formula=formula, **model)
    # Reading a program takes a call of stanc, and most formulas share theirs.
    if (text := stan_program(Specification(model))) not in _PROGRAMS:
        _PROGRAMS[text] = inspected(model).program
    return FormulaBinder(_PROGRAMS[text], model, dataset, settings)


def binder(formula, columns, missing="refuse", **model):
    frame = numbered(columns)
    dataset = Dataset("study", tidy_frame(frame).frame.set_axis(frame.index))
    return binder_of(dataset, DatasetSettings(file="study.csv", missing=missing), formula, **model)


def bind(formula, columns, **model):
    return binder(formula, columns, **model).training()
