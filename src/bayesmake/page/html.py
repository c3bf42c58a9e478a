"""Writes the outline as one HTML file that needs nothing else, and is never too large to send."""

import base64
import hashlib
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from bayesmake.base.paths import Results
from bayesmake.base.wording import count
from bayesmake.page.outline import BADGES, Outline
from bayesmake.report.blocks import Figure, Fold, Listing, Rendered, Table, flattened, spans, unmarked

TEMPLATES = Path(__file__).with_name("templates")
MOST_BYTES = 14_000_000
LARGEST_DOWNLOAD = 40_000
_MEDIA = {".csv": "text/csv", ".tex": "application/x-tex", ".svg": "image/svg+xml", ".png": "image/png"}


@dataclass(frozen=True)
class Limits:
    figure_bytes: int
    rows: int
    characters: int
    """This limits one block of text, code or HTML."""
    downloads: bool = True


LIMITS = (
    Limits(8_000_000, 300, 200_000),
    Limits(6_000_000, 50, 40_000),
    Limits(3_000_000, 10, 4_000, downloads=False),
    Limits(0, 3, 400, downloads=False),
)
"""These are tried in turn until the page is small enough."""
_IN_JUPYTER = Limits(0, 50, 40_000, downloads=False)


def write_page(outline: Outline, results: str | Path, output: str | Path) -> None:
    """Writes `report.html` in `output`. The paths that it gives count from either folder, which end up as one."""
    roots, template = (Path(output), Path(results)), _environment().get_template("page.html")
    for limits in LIMITS:
        html = template.render(outline=outline, page=_Page(outline, limits, roots)).encode()
        if len(html) <= MOST_BYTES:
            break
    Results(Path(output)).report.write_bytes(html)


@dataclass(frozen=True)
class ChaptersInJupyter:
    """Shows the page's chapters in a notebook of the results folder, which links to the figures and tables there."""

    outline: Outline
    results: str | Path
    output: str | Path

    def _repr_html_(self) -> str:
        page = _Page(self.outline, _IN_JUPYTER, (Path(self.output), Path(self.results)), links_figures=True)
        return _environment().get_template("notebook.html").render(outline=self.outline, page=page)


def marked_up(text: str) -> Markup:
    return Markup().join(Markup("<code>{}</code>").format(piece) if code else piece for piece, code in spans(text))


def _paragraphs(text: str) -> list[str]:
    return [paragraph for paragraph in re.split(r"\n\s*\n", text.strip()) if paragraph]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"text": marked_up, "unmarked": unmarked, "paragraphs": _paragraphs, "counted": count}
    style, script = ((TEMPLATES / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    constants = {"style": Markup(style), "script": Markup(script), "script_hash": script_hash, "badges": BADGES}
    environment.globals |= constants
    return environment


def _data_address(file: Path) -> Markup:
    return Markup(f"data:{_MEDIA[file.suffix]};base64,{base64.b64encode(file.read_bytes()).decode()}")


class _Page:
    """Supplies what the template asks for as it goes."""

    def __init__(self, outline: Outline, limits: Limits, roots: tuple[Path, ...], links_figures: bool = False) -> None:
        self.limits, self._roots, self._links_figures = limits, roots, links_figures
        self._numbers: dict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))
        figures = _figures_by_worth(outline)
        totals = itertools.accumulate(file.stat().st_size for file in figures)
        embedded = [file for file, total in zip(figures, totals, strict=True) if total <= limits.figure_bytes]
        self._embedded, self.figures_left_out = set(embedded), len(figures) - len(embedded)

    def number(self, kind: str) -> str:
        return f"{kind.title()} {next(self._numbers[kind])}."

    def path(self, file: Path) -> str:
        return next(file.relative_to(root) for root in self._roots if file.is_relative_to(root)).as_posix()

    def image(self, file: Path) -> str | None:
        if self._links_figures:
            return quote(self.path(file))
        return _data_address(file) if file in self._embedded else None

    def downloads(self, block: Table | Rendered, folder: Path) -> list[tuple[str, str, str]]:
        """Returns each stored copy's format, name and address. Small ones travel inside the page."""
        if isinstance(block, Table):
            files = {"CSV": f"tables/{block.name}.csv", "LaTeX": f"tables/{block.name}.tex"} if block.name else {}
        else:
            files = block.files
        stored = {kind: folder / file for kind, file in files.items() if (folder / file).is_file()}
        most = LARGEST_DOWNLOAD if self.limits.downloads else 0
        return [
            (kind, file.name, _data_address(file) if file.stat().st_size <= most else self.path(file))
            for kind, file in stored.items()
        ]

    def text(self, text: str) -> Markup:
        return marked_up(self._clipped(text))

    def code(self, block: Listing) -> Markup:
        text = self._clipped(block.text)
        if block.language == "text":
            return escape(text)
        # Stripping blank lines from the start would shift the numbers that messages refer to.
        lexer = get_lexer_by_name(block.language, stripnl=False)
        html = highlight(text.rstrip(), lexer, HtmlFormatter(nowrap=True))
        lines = re.sub(r'<span class="(?:[wnpo])">([^<]*)</span>', r"\1", html).rstrip("\n").split("\n")
        marked = set(block.marked)
        numbered = (
            f'<span class="line{" marked" * (number in marked)}">{line}\n</span>'
            for number, line in enumerate(lines, 1)
        )
        return Markup("".join(numbered) if block.numbered else "\n".join(lines))

    def _clipped(self, text: str) -> str:
        extra = len(text) - self.limits.characters
        return text if extra <= 0 else f"{text[:-extra]}… [{count(extra, 'more character')} left out]"


def _figures_by_worth(outline: Outline) -> list[Path]:
    """Ranks figures: those of sections that need attention first, then unfolded ones, then by their place."""
    ranked = []
    for _, entry in outline.entries():
        unfolded = [block for block in entry.section.blocks if not isinstance(block, Fold)]
        figures = [block for block in flattened(entry.section.blocks) if isinstance(block, Figure)]
        for place, figure in enumerate(figures if entry.same_as is None else []):
            ranked.append(((not entry.section.attention, figure not in unfolded, place), entry.folder / figure.file))
    return [file for _, file in sorted(ranked, key=lambda pair: pair[0]) if file.is_file()]
