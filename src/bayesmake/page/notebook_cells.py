"""Turns an executed notebook into blocks, with its prose and outputs shown and its code folded away."""

import base64
import re
from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import nh3
from markdown_it import MarkdownIt
from PIL import Image

from bayesmake.report.blocks import Block, Figure, Fold, Listing, Paragraph, Rendered

WIDEST_PICTURE = 760
MOST_LINES = 200
MOST_BLOCKS = 400
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_NEEDS_ITS_OWN_STYLE = re.compile(r"<script|<iframe|<svg", re.IGNORECASE)


def _offline(tag: str, attribute: str, value: str) -> str | None:
    """Keeps what neither fetches anything nor points into a page that is not there."""
    if attribute == "src":
        return value if value.startswith("data:image/") else None
    return value if attribute != "href" or value.startswith(("http://", "https://", "mailto:")) else None


def _cleaned(html: str) -> Rendered:
    safe = nh3.clean(html, attribute_filter=_offline, url_schemes={"data", "http", "https", "mailto"})
    safe = re.sub(r'<img(?![^>]*\ssrc=")[^>]*>', "<i>[a picture that is not in the notebook]</i>", safe)
    safe = re.sub(r'<img(?![^>]*\salt=")', '<img alt="A picture from the notebook"', safe)
    return Rendered(html=f'<div class="cell">{safe}</div>')


def _text(text: str) -> Listing:
    lines = _TERMINAL_CODES.sub("", text).rstrip().splitlines()
    rest = [f"… {len(lines) - MOST_LINES:,} more lines are in the notebook"] * (len(lines) > MOST_LINES)
    return Listing(text="\n".join(lines[:MOST_LINES] + rest))


def _picture(data: bytes, alt: str, folder: Path, file: str) -> Figure:
    (folder / file).parent.mkdir(exist_ok=True)
    with Image.open(BytesIO(data)) as image:
        image.convert("RGBA").save(folder / file)
        scale = min(WIDEST_PICTURE / image.width, 1)
        width, height = (round(side * scale) for side in image.size)
    return Figure(file=file, caption="", alt=alt, width=width, height=height)


def _output(output: Mapping[str, Any], alt: str, folder: Path, file: str) -> Block:
    data = output.get("data", {})
    if output["output_type"] == "stream":
        listing = _text(output["text"])
        return listing if output["name"] == "stdout" else Fold(title="Messages", blocks=[listing])
    if picture := data.get("image/png") or data.get("image/jpeg"):
        return _picture(base64.b64decode(picture), alt, folder, file)
    if "image/svg+xml" in data:
        address = f"data:image/svg+xml;base64,{base64.b64encode(data['image/svg+xml'].encode()).decode()}"
        return _cleaned(f'<img src="{address}">')
    if "text/markdown" in data:
        return _cleaned(_MARKDOWN.render(data["text/markdown"]))
    if "text/html" in data and not _NEEDS_ITS_OWN_STYLE.search(data["text/html"]):
        return _cleaned(data["text/html"])
    if "text/plain" in data:
        return _text(data["text/plain"])
    return Paragraph("An output that this page cannot show is in the executed notebook.", tone="note")


def _blocks(cells: list[Mapping[str, Any]], folder: Path) -> Iterator[Block]:
    for number, cell in enumerate(cells, 1):
        tags = set(cell["metadata"].get("tags", []))
        if tags & {"parameters", "injected-parameters", "remove-cell"} or not cell["source"].strip():
            continue
        if cell["cell_type"] == "markdown":
            source = cell["source"]
            for name, forms in cell.get("attachments", {}).items():
                media, content = next(iter(forms.items()))
                source = source.replace(f"attachment:{name}", f"data:{media};base64,{content}")
            yield _cleaned(_MARKDOWN.render(source))
        elif cell["cell_type"] == "code":
            yield Fold(title="Code", blocks=[Listing(text=cell["source"], language="python")])
            alt = str(cell["metadata"].get("alt", f"The figure drawn by cell {number} of the notebook."))
            for place, output in enumerate(cell["outputs"], 1):
                yield _output(output, alt, folder, f"figures/cell-{number}-{place}.png")


def notebook_blocks(cells: list[Mapping[str, Any]], folder: Path) -> list[Block | None]:
    """Returns the blocks of the cells, and saves their pictures under the folder."""
    blocks: list[Block | None] = list(_blocks(cells, folder))
    rest = [Paragraph("The rest is in the executed notebook.", tone="note")] * (len(blocks) > MOST_BLOCKS)
    return [*blocks[:MOST_BLOCKS], *rest]
