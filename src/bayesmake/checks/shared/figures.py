"""Lets a section draw without importing matplotlib, which is slow to load and not needed when figures are off."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import matplotlib.axes

type Axes = matplotlib.axes.Axes


def panel_each[Item](items: Sequence[Item], draw: Callable[[Axes, Item], object]) -> Callable[[list[Axes]], None]:
    def draw_all(panels: list[Axes]) -> None:
        for panel, item in zip(panels, items, strict=True):
            draw(panel, item)

    return draw_all
