"""Reads SPSS, Stata and SAS files, with their labels."""

import codecs
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.contents import Contents, catalogs_of
from bayesmake.data.table import Column, Legend, labelled, table_of, tidy
from bayesmake.data.value import BadValue

_READERS: dict[str, Callable[..., Any]] = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def read(path: Path, settings: DatasetSettings) -> Contents:
    # iconv knows fewer names for each encoding than Python does.
    encoding = settings.encoding and codecs.lookup(settings.encoding).name
    try:
        frame, metadata = _READERS[path.suffix.lower()](str(path), **({"encoding": encoding} if encoding else {}))
    except pyreadstat.ReadstatError as error:
        if not encoding:
            raise
        raise BadValue(
            f"it cannot be read with `encoding: {settings.encoding}` ({error}); correct or remove that"
        ) from None
    single = [name for name, kind in metadata.readstat_variable_types.items() if kind == "float"]
    frame = frame.astype({name: "float32" for name in single if frame[name].dtype == "float64"})
    labels = dict(metadata.variable_value_labels)
    if catalog := next(filter(Path.is_file, catalogs_of(path)), None):
        formats = pyreadstat.read_sas7bcat(str(catalog), encoding)[1].value_labels
        labels |= {name: formats[format] for name, format in metadata.variable_to_label.items() if format in formats}
    titles = {name: title for name, title in metadata.column_names_to_labels.items() if title}
    columns = ((str(name), _column(series, labels.get(name, {}))) for name, series in frame.items())
    return Contents(table_of(columns, len(frame), Legend(titles=titles, single_precision=single)))


def _column(series: pd.Series, labels: dict[float | str, str]) -> Column:
    column = tidy(series)
    if isinstance(column, pd.Series) and column.dtype == "str":
        # These formats have no missing string but the empty one.
        words = column.str.strip()
        return words.replace({key: label for key, label in labels.items() if isinstance(key, str)}).mask(words == "")
    return labelled(column, labels) if labels else column
