"""Studies for the report's tests, and ways to read their pages."""

import re
from decimal import Decimal

import nbformat
import numpy as np
import pandas as pd
from studies import PROGRAMS, write_study

HOSTILE = '<img src=x onerror="alert(1)"> $\\frac{a & =SUM(A1) {{ 7*7 }}'
FORMULA_LIKE = "=1+<b>$x_"
PRIORS = {"alpha_mean": 0, "alpha_sd": 10, "beta_sd": 5, "sigma_scale": 2}
NUMBER = re.compile(r"(?<![\w.\[-])−?\d+(?:,\d{3})*(?:\.\d+)?(?:×10[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)?")


def value_of(shown):
    return Decimal(shown.replace("×10", "e").translate(str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ",")))


def agrees(shown, stored):
    """Whether the text is the stored number, rounded at its last digit."""
    return abs(float(value_of(shown)) - stored) <= 0.5000001 * 10.0 ** value_of(shown).as_tuple().exponent


def assert_numbers(text, *stored):
    """The text holds these numbers, in order, and no others."""
    shown = NUMBER.findall(text)
    assert len(shown) == len(stored), (text, shown, stored)
    assert all(map(agrees, shown, stored)), (text, stored)


def notebook(*cells, **metadata):
    made = [
        nbformat.v4.new_markdown_cell(cell[3:]) if cell.startswith("md:") else nbformat.v4.new_code_cell(cell)
        for cell in cells
    ]
    return nbformat.writes(nbformat.v4.new_notebook(cells=made, metadata=metadata))


def line_model(dataset, **settings):
    return {"stan": "line.stan", "datasets": [dataset], **settings, "data": PRIORS | settings.get("data", {})}


def write_mixed_study(folder):
    """Every kind of section, a fit that fails, one that breaks, and awkward text wherever the user's text goes."""
    chance = np.random.default_rng(4)
    x, other = chance.normal(size=(2, 90))
    table = pd.DataFrame({"x": x, FORMULA_LIKE: other, "w": x**2, "y": 3 + 1.5 * x + chance.normal(size=90)})
    table["hit"] = (chance.random(90) < 1 / (1 + np.exp(-x))).astype(int)
    table["side"] = np.where(other > 0, "<i>up</i>", "@down")
    table.loc[[4, 9], "y"] = np.nan
    every_check = ["prior", "posterior", "loo", "sensitivity", "recovery", "calibration", "mle"]
    config = {
        "title": HOSTILE,
        "description": f"{HOSTILE}\n\nA second paragraph.",
        "seed": 77,
        "sampler": {"chains": 2},
        "notebooks": ["own.ipynb"],
        "datasets": {
            "sample": {"file": "data.csv", "where": "x < 1.5", "missing": "drop", "description": HOSTILE},
            "new": {"file": "new.csv"},
        },
        "models": {
            "line": line_model(
                "sample",
                checks=every_check,
                calibration={"simulations": 10},
                posterior={"by": ["side"]},
                predict=["new"],
                focus=["beta"],
            ),
            "flat": line_model("sample", data={"beta_sd": 0.05}, checks=["loo", "sensitivity"]),
            "hurried": line_model("sample", sampler={"warmup": 0, "draws": 20, "attempts": 1}, checks=["loo"]),
            "hits": {
                "stan": "logistic.stan",
                "datasets": ["sample"],
                "data": {"y": "hit", "X": ["x", "w", f"`{FORMULA_LIKE}`"]},
                "checks": ["posterior"],
            },
            "broken": {"stan": "broken.stan", "datasets": ["sample"]},
        },
    }
    own = notebook(
        "md:# Mine\n\n<script>alert(1)</script>\n\n![far](https://example.org/a.png) and *emphasis*",
        "import sys, bayesmake\nprint(sys.prefix, bayesmake.load_study().fit('line').verdict)",
        "from IPython.display import HTML\nHTML('<table><tr><td onclick=\"alert(1)\">a cell</td></tr></table>')",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
        kernelspec={"name": "elsewhere", "display_name": "Another Python", "language": "python"},
    )
    files = {
        "data.csv": table,
        "new.csv": table[["x", "y"]].tail(12),
        "line.stan": PROGRAMS / "line.stan",
        "logistic.stan": PROGRAMS / "logistic.stan",
        "broken.stan": "parameters { real a; }\nmodel { b ~ normal(0, 1); } // <script>\n",
        "own.ipynb": own,
    }
    return write_study(folder, config, files)


def write_many_study(folder, datasets, **other_models):
    """A model on many datasets, the second of which has an outlier."""
    chance = np.random.default_rng(1)
    sites = np.repeat([f"s{number:02}" for number in range(datasets)], 100)
    x = chance.uniform(-1, 1, sites.size)
    y = np.repeat(chance.normal(1, 0.5, datasets), 100) * x + chance.uniform(-1, 1, sites.size)
    y[150] = 40
    config = {
        "checks": ["loo"],
        "sampler": {"chains": 2},
        "datasets": {"sites": {"file": "data.csv", "split_by": "site"}},
        "models": {"line": line_model("sites", focus=["beta", "sigma"]), **other_models},
    }
    files = {"data.csv": pd.DataFrame({"site": sites, "x": x, "y": y}), "line.stan": PROGRAMS / "line.stan"}
    return write_study(folder, config, files)
