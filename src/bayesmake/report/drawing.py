"""Draws a figure with matplotlib, with one legend above its panels, and saves it small."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from PIL import Image

from bayesmake.report.labels import LETTERS_PER_INCH, fit_side, fit_top_and_foot
from bayesmake.report.style import FALLBACK_FONTS, FONT, RC, fitted_label

DPI = 200
_MOST_LEGEND_ENTRIES = 16
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@dataclass(frozen=True)
class Grid:
    """Lengths are in inches."""

    columns: int
    panels: int
    width: float
    row_height: float
    share_x: bool
    share_y: bool


def draw_and_save(
    draw: Callable[[list[Axes]], object], grid: Grid, png: Path, vector: str | None
) -> tuple[float, float]:
    """Returns the figure's size in inches."""
    with matplotlib.rc_context(RC | {"font.family": _font_families()}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(dpi=DPI)
        canvas = FigureCanvasAgg(figure)
        places = figure.add_gridspec(math.ceil(grid.panels / grid.columns), grid.columns)
        first = figure.add_subplot(places[0])
        shared = {"sharex": first if grid.share_x else None, "sharey": first if grid.share_y else None}
        axes = [first, *(figure.add_subplot(places[number], **shared) for number in range(1, grid.panels))]
        draw(axes)
        _lay_out(figure, axes, grid)
        canvas.draw()
        _save_png(canvas, png)
        if vector:
            figure.savefig(png.with_suffix(f".{vector}"), metadata=_UNDATED[vector])
    return figure.get_figwidth(), figure.get_figheight()


@cache
def _font_families() -> list[str]:
    """Returns matplotlib's own font, then those of this machine that hold the scripts which it lacks."""
    installed = {entry.name for entry in fontManager.ttflist}
    return [FONT, *(name for name in FALLBACK_FONTS if name in installed)]


def _lay_out(figure: Figure, axes: list[Axes], grid: Grid) -> None:
    used = {number: one for number, one in enumerate(axes) if number == 0 or one.has_data() or one.texts}
    rows = max(used) // grid.columns + 1
    places = figure.add_gridspec(rows, grid.columns)
    for number, one in enumerate(axes):
        one.set_visible(number in used)
        one.set_subplotspec(places[number if number in used else 0])
        if grid.share_y and number % grid.columns:
            one.tick_params(labelleft=False)
    sides = {number: fit_side(one, grid.row_height) for number, one in used.items()}
    edge = max(side for number, side in sides.items() if number % grid.columns == 0)
    gap = max((side for number, side in sides.items() if number % grid.columns), default=0)
    across = (grid.width - edge - gap * (grid.columns - 1)) / grid.columns
    # Wrapped or slanted words make the figure taller, and not its panels flatter.
    more = max(fit_top_and_foot(one, across) for one in used.values())
    legend = _add_legend(figure, list(used.values()), grid.width)
    height = round((rows * (grid.row_height + more) + legend) * DPI) / DPI
    figure.set_size_inches(grid.width, height)
    figure.tight_layout(pad=0.4, h_pad=0.8, w_pad=1.2, rect=(0, 0, 0.99, 1 - legend / height))


def _add_legend(figure: Figure, axes: list[Axes], width: float) -> float:
    """Puts one legend above all panels, and returns the height that it takes."""
    entries: dict[str, Any] = {}
    drawn: list[Any] = [each for one in axes for each in (*one.lines, *one.patches, *one.collections, *one.containers)]
    for handle in drawn:
        # Matplotlib's own search would also pass over a user's name that starts with an underscore.
        if not (label := str(handle.get_label() or "_child")).startswith(("_child", "_container", "_nolegend")):
            entries.setdefault(fitted_label(label, 48), handle)
    if not (labels := list(entries)[:_MOST_LEGEND_ENTRIES]):
        return 0
    widths = np.array([(len(label) + 6) / LETTERS_PER_INCH for label in labels])
    fitting = (n for n in range(len(labels), 1, -1) if sum(map(max, np.array_split(widths, n))) <= width)
    columns = next(fitting, 1)
    legend = figure.legend([entries[label] for label in labels], labels, ncols=columns, loc="upper left")
    # A cloud of faint lines or points would give a key too faint to see.
    for key in legend.legend_handles:
        if key is not None and not hasattr(key, "get_hatch") and (key.get_alpha() or 1) < 0.7:
            key.set_alpha(0.7)
    return 0.16 * math.ceil(len(labels) / columns) + 0.04


def _save_png(canvas: FigureCanvasAgg, path: Path) -> None:
    """Saves with a palette, which is a third of the size and quicker to compress."""
    image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    small = image.quantize(256, method=Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    # The palette holds averages, and the background must stay as white as the page.
    palette = np.array(small.getpalette()).reshape(-1, 3)
    palette[palette.min(axis=1) >= 251] = 255
    small.putpalette(palette.astype(np.uint8).tobytes())
    small.save(path, compress_level=3, dpi=(DPI, DPI))
