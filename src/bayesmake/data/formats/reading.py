"""Chooses a file's reader by its ending. Readers are imported when needed, as their libraries are slow to load."""

from collections.abc import Callable
from pathlib import Path

from bayesmake.base.errors import UserError
from bayesmake.base.wording import shortened, suggestion
from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.contents import Contents
from bayesmake.data.formats.text import LARGEST_BYTES
from bayesmake.data.value import BadValue

_COMPRESSED = (".gz", ".bz2", ".zst")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_STATISTICAL = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")
_COLUMNAR = (".parquet", ".pq", ".feather", ".arrow")


def read_file(file: str, settings: DatasetSettings) -> Contents:
    path = Path(file).expanduser()
    if not path.is_file():
        beside = [other.name for other in path.parent.iterdir() if other.is_file()] if path.parent.is_dir() else []
        advice = f" {suggestion(path.name, sorted(beside))}" if beside else ""
        raise UserError(f"{file}: there is no such file.{advice}")
    is_packed = path.suffix.lower() in _COMPRESSED
    ending = (Path(path.stem) if is_packed else path).suffix.lower()
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise BadValue(f"it is larger than {LARGEST_BYTES >> 30} GB, which is the limit")
        if is_packed and (path.suffix not in _COMPRESSED or ending in (*_WORKBOOKS, *_COLUMNAR, *_STATISTICAL)):
            raise BadValue(f"a `{ending}{path.suffix}` file is not read while it is compressed; unpack it first")
        if settings.encoding and ending in (*_WORKBOOKS, *_COLUMNAR, ".por"):
            raise BadValue(f"a `{ending}` file has an encoding of its own, which cannot be changed; remove `encoding:`")
        contents = _reader(ending)(path, settings)
        if settings.object is not None and contents.object is None:
            raise BadValue("it has no objects or sheets to choose from; remove `object:`")
    except BadValue as error:
        raise UserError(f"{file}: {error}") from None
    except RecursionError:
        raise UserError(f"{file}: it is nested too deeply, or has too many objects; save only the data") from None
    except Exception as error:
        # Each library has its own ways to fail on a damaged file, down to bare assertions.
        cause = shortened(" ".join(str(error).split()) or type(error).__name__, 200)
        raise UserError(
            f"{file}: cannot be read as a `{ending}` file ({cause}). Is it damaged, or of another format?"
        ) from error
    return contents


def _reader(ending: str) -> Callable[[Path, DatasetSettings], Contents]:
    match ending:
        case ".rdata" | ".rda" | ".rds":
            from bayesmake.data.formats.r_binary import read
        case ".r" | ".rdump" | ".dump":
            from bayesmake.data.formats.r_dump import read
        case ".json":
            from bayesmake.data.formats.stan_json import read
        case _ if ending in _WORKBOOKS:
            from bayesmake.data.formats.workbook import read
        case _ if ending in _STATISTICAL:
            from bayesmake.data.formats.statistical import read
        case _ if ending in _COLUMNAR:
            from bayesmake.data.formats.columnar import read
        case _:
            from bayesmake.data.formats.delimited import read
    return read
