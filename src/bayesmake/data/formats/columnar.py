"""Reads Parquet and Feather files."""

from pathlib import Path

import pyarrow.feather
import pyarrow.parquet

from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.contents import Contents
from bayesmake.data.table import table_of, tidy


def read(path: Path, settings: DatasetSettings) -> Contents:
    if path.suffix.lower() in (".feather", ".arrow"):
        table = pyarrow.feather.read_table(path)
    else:
        table = pyarrow.parquet.ParquetFile(path).read()
    return Contents(table_of(zip(table.column_names, map(tidy, table.columns), strict=True), table.num_rows))
