"""Gives a section somewhere to draw its figures."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from bayesmake.config.report import Interval
from bayesmake.report.blocks import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Draw = Callable[[list["Axes"]], object]

FULL_WIDTH = 7.2
"""This many inches fill the page's text column, or a journal's two."""
PAGE_PIXELS_PER_INCH = 105


@dataclass
class Canvas:
    folder: Path
    enabled: bool = True
    vector: Literal["pdf", "svg"] | None = None
    interval: Interval = field(default_factory=Interval)
    focus: Sequence[str] = ()
    _taken: set[str] = field(default_factory=set, init=False)

    def figure(
        self,
        name: str,
        caption: str,
        alt: str,
        draw: Draw,
        rows: int = 1,
        columns: int = 1,
        *,
        panels: int | None = None,
        height: float | None = None,
        width: float | None = None,
        share_x: bool = False,
        share_y: bool = False,
    ) -> Figure | None:
        """Calls `draw` with a flat list of axes, row by row, and saves the result.

        `panels=n` wraps n panels into rows of at most `columns` (3 if not given). `height` is that of one row and
        `width` that of the figure, in inches. Margins are fitted, panels left empty are removed, and whatever has a
        `label=` appears once in a legend above them all.
        """
        if not self.enabled:
            return None
        from bayesmake.report.drawing import Grid, draw_and_save

        if panels is not None:
            rows = math.ceil(panels / (columns if columns > 1 else 3))
            columns = math.ceil(panels / rows)
        width = width or (FULL_WIDTH if columns > 1 or rows > 1 else 5.6)
        height = height or (2.6 if rows == columns == 1 else 2.2 if rows == 1 else 1.7)
        grid = Grid(columns, panels or rows * columns, width, height, share_x, share_y)
        file = Path("figures") / f"{file_stem(name, self._taken)}.png"
        (self.folder / file.parent).mkdir(parents=True, exist_ok=True)
        size = draw_and_save(draw, grid, self.folder / file, self.vector)
        across, down = (round(inches * PAGE_PIXELS_PER_INCH) for inches in size)
        return Figure(file=file.as_posix(), caption=caption, alt=alt, width=across, height=down)


def file_stem(name: str, taken: set[str]) -> str:
    """Makes a name that is safe on any file system and not yet taken, and adds it to those that are."""
    stem = base = re.sub(r"[^\w-]+", "_", name).strip("_")[:60] or "unnamed"
    number = 1
    while stem.casefold() in taken:
        number += 1
        stem = f"{base}-{number}"
    taken.add(stem.casefold())
    return stem


def forest_height(lines: int) -> float:
    """Returns the `height` of a panel that lists this many labels down its side."""
    return 0.65 + 0.19 * max(lines, 2)
