"""Random declarations and values, through each format, to what a running Stan program sees."""

import json
import random

import numpy as np
import pandas as pd
import pyreadr
import pyreadstat
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bayesmake.base.draws import Draws
from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.binding.binder import StanBinder
from bayesmake.data.convert import convert
from bayesmake.data.storage import load_part, save_parts
from bayesmake.engine.cmdstan import Instance
from bayesmake.program.inspection import inspect_text
from bayesmake.toolchain.build import executable

SIZES = ["N", "P", "Q"]
AXES = {"int": 0, "real": 0, "vector": 1, "row_vector": 1, "matrix": 2}


def random_declarations(seed):
    """Each one's element type and sizes. The first few can be columns of a table, and give every size."""
    chance = random.Random(seed)
    declared = [("int", ["N"]), ("vector", ["N"]), ("real", ["N"]), ("matrix", ["N", "P"]), ("row_vector", ["Q"])]
    for kind in [*AXES] * 3:
        declared.append((kind, chance.choices([*SIZES, "1", "2"], k=AXES[kind] + chance.randrange(3))))
    return {f"v{place}": entry for place, entry in enumerate(declared)}


DECLARED = random_declarations(seed=4)
COLUMNS = ["v0", "v1", "v2"]


def type_of(kind, sizes):
    outer, inner = sizes[: len(sizes) - AXES[kind]], sizes[len(sizes) - AXES[kind] :]
    return (f"array[{', '.join(outer)}] " if outer else "") + kind + (f"[{', '.join(inner)}]" if inner else "")


@pytest.fixture(scope="module")
def echo():
    """A program that does nothing but repeat its data."""
    data = [f"int {size};" for size in SIZES] + [f"{type_of(*entry)} {name};" for name, entry in DECLARED.items()]
    data += ["int J;", "array[N] int<lower=1, upper=J> group;", "array[2] tuple(int, vector[2]) pairs;", "complex z;"]
    seen = [f"{type_of(*entry)} seen_{name} = {name};" for name, entry in DECLARED.items()]
    seen += ["array[N] int seen_group = group;", "vector[3] seen_rest = [pairs[2].1, pairs[2].2[1], get_imag(z)]';"]
    text = "data {{ {} }} parameters {{ real p; }} model {{ p ~ std_normal(); }} generated quantities {{ {} }}"
    text = text.format("\n".join(data), "\n".join(seen))
    return inspect_text(text, {}).program, executable(text)


@st.composite
def values(draw):
    sizes = {"N": draw(st.integers(1, 4)), "P": draw(st.integers(1, 3)), "Q": draw(st.integers(0, 3)), "1": 1, "2": 2}
    # Spreadsheets keep 15 digits, and Stata's and SAS's numbers have a narrower range than doubles.
    reals = st.floats(-1e30, 1e30).map(lambda x: float(f"{x:.15g}") if abs(x) > 1e-30 else 0.0)
    integers = st.integers(-(2**31) + 1, 2**31 - 1).map(float)
    drawn = {
        name: draw(arrays(float, [sizes[size] for size in axes], elements=integers if kind == "int" else reals))
        for name, (kind, axes) in DECLARED.items()
    }
    return drawn, draw(
        st.lists(st.sampled_from(["alps", "Émile", "new york", "o'hare"]), min_size=sizes["N"], max_size=sizes["N"])
    )


def as_dump(value):
    if isinstance(value, list):
        return f"c({', '.join(map(json.dumps, value))})"
    flat = f"c({', '.join(map(repr, value.ravel('F').tolist()))})" if value.size else "numeric(0)"
    return f"structure({flat}, .Dim = c({', '.join(map(str, value.shape))}))" if value.ndim > 1 else flat


def as_r(named):
    return {name: np.array(value, order="F", ndmin=1) for name, value in named.items()}


def as_plain(named):
    return {name: np.asarray(value).tolist() for name, value in named.items()}


NAMED = {
    "d.json": lambda named, path: path.write_text(json.dumps(as_plain(named)), encoding="utf-8"),
    "d.R": lambda named, path: path.write_text(
        "\n".join(f"{name} <- {as_dump(value)}" for name, value in named.items()), encoding="utf-8"
    ),
    "list.rds": lambda named, path: rdata.write_rds(path, as_r(named), compression="xz"),
    "objects.RData": lambda named, path: rdata.write_rda(path, as_r(named)),
}
TABULAR = {
    "d.csv": lambda frame, path: frame.to_csv(path, index=False),
    "german.csv": lambda frame, path: frame.assign(proof=0.5).to_csv(path, sep=";", decimal=",", encoding="cp1252"),
    "d.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "d.txt": lambda frame, path: frame.to_csv(path, sep=" ", index_label=False),
    "d.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "d.parquet": lambda frame, path: frame.to_parquet(path),
    "d.sav": lambda frame, path: pyreadstat.write_sav(frame, path),
    "d.dta": lambda frame, path: pyreadstat.write_dta(frame, path),
    "d.xpt": lambda frame, path: pyreadstat.write_xport(frame, path),
    "frame.RData": lambda frame, path: pyreadr.write_rdata(path, frame, compress="gzip"),
}


@pytest.mark.parametrize("file", [*NAMED, *TABULAR])
@settings(derandomize=True, max_examples=6, deadline=None, database=None)
@given(values())
def test_stan_sees_what_was_written(echo, tmp_path_factory, file, case):
    (program, built), (drawn, groups), folder = echo, case, tmp_path_factory.mktemp("trip")
    written = {"pairs": [{1: 5, 2: [1, 2]}, {1: 6, 2: [3, 4]}], "z": [1, 7]}
    if file in NAMED:
        NAMED[file](drawn | {"group": groups}, folder / file)
    else:
        TABULAR[file](pd.DataFrame({"group": groups} | {name: drawn[name] for name in COLUMNS}), folder / file)
        written |= as_plain({name: value for name, value in drawn.items() if name not in COLUMNS})
    chosen = DatasetSettings(file=str(folder / file), values=written, encoding="cp1252" if "german" in file else None)
    save_parts(convert("d", chosen).values(), folder)
    bound = StanBinder(program, {}, load_part(folder, "d"), chosen).training()
    bound.save(folder)

    seen = Instance(built, folder / "data.json", 1, folder).generate(Draws(["p"], np.zeros((1, 1, 1)))).draws
    by_name = dict(zip(seen.columns, seen.pooled[0], strict=True))
    for name, value in drawn.items():
        for index in np.ndindex(value.shape):
            assert by_name.pop(".".join([f"seen_{name}", *(str(at + 1) for at in index)])) == value[index]
    assert [
        bound.labels.sizes["J"][int(by_name.pop(f"seen_group.{row + 1}")) - 1] for row in range(len(groups))
    ] == groups
    assert by_name == {"seen_rest.1": 6, "seen_rest.2": 3, "seen_rest.3": 7}
