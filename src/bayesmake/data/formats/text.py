"""Decodes a file's bytes as text."""

import io
from pathlib import Path

import pyarrow as pa

from bayesmake.data.value import BadValue

LARGEST_BYTES = 8 * 2**30


def read_text(path: Path, encoding: str | None) -> str:
    """Gives the text of a file, which may be compressed, as in `data.csv.gz`. Every line ends in a line feed."""
    with pa.input_stream(str(path)) as stream:
        data = limited(stream)
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8").read().removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise BadValue(
            f"line {line} is not {encoding or 'UTF-8'} text. Give the dataset the file's `encoding:`, such as `cp1252` "
            "for a CSV from Excel on Western Windows, or `utf-16` for Excel's Unicode text; or save it as UTF-8. "
            "If it is not text at all, give the file the ending of its format, such as `.xlsx` or `.rds`"
        ) from None


def limited(stream: pa.NativeFile) -> bytes:
    """Gives all of a stream, unless it unpacks to more than the limit."""
    blocks: list[bytes] = []
    while block := stream.read(2**26):
        blocks.append(block)
        if len(blocks) * 2**26 > LARGEST_BYTES:
            raise BadValue(f"it unpacks to more than {LARGEST_BYTES >> 30} GB, which is the limit")
    return b"".join(blocks)
