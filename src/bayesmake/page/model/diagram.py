"""Draws the graphical model as SVG, with observed nodes shaded, discrete ones square, and repetition in plates."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from html import escape

from bayesmake.base.wording import listed
from bayesmake.page.model.mathematics import symbol_parts
from bayesmake.page.model.placement import NODE_HEIGHT, Box, Edge, Point, placed
from bayesmake.program.notes import DiagramNode
from bayesmake.report.style import INK, MUTED, fitted_label

MOST_NODES = 28
_FILLS = {"outcome": "#b9c2cb", "data": "#e4e8ec", "parameter": "#fff", "transformed": "#fff"}
_MARGIN = 4.0


@dataclass(frozen=True)
class Diagram:
    nodes: Sequence[DiagramNode]
    edges: Sequence[Edge]

    def without(self, names: Collection[str]) -> "Diagram":
        """The parents of a node that goes become those of its children."""
        edges = list(self.edges)
        for name in names:
            parents, children = [a for a, b in edges if b == name], [b for a, b in edges if a == name]
            edges = [edge for edge in edges if name not in edge] + [(a, b) for a in parents for b in children]
        nodes = [node for node in self.nodes if node.name not in names]
        kept = {node.name for node in nodes}
        return Diagram(nodes, [(a, b) for a, b in dict.fromkeys(edges) if a != b and {a, b} <= kept])

    @property
    def in_words(self) -> str:
        parents: dict[str, list[str]] = {}
        for parent, child in self.edges:
            parents.setdefault(child, []).append(parent)
        clauses = [f"{child} depends on {listed(names, most=MOST_NODES)}" for child, names in parents.items()]
        return f"Graphical model: {'; '.join(clauses) or listed([node.name for node in self.nodes])}."


def svg(graph: Diagram) -> str:
    nodes = {node.name: node for node in graph.nodes}
    layout = placed(graph.nodes, {name: _width(name) for name in nodes}, graph.edges)
    shapes = [_rectangle(box, 0, 7, "none", "#9aa3ad") for box in layout.plates]
    shapes += [*map(_arrow, layout.arrows), *map(_plate_label, layout.plates)]
    shapes += [_node(box, nodes[box.name]) for box in layout.nodes]
    left, top = layout.whole.left - _MARGIN, layout.whole.top - _MARGIN
    width, height = layout.whole.width + 2 * _MARGIN, layout.whole.height + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="diagram" role="img" aria-label="{escape(graph.in_words)}" '
        f'width="{width:.0f}" height="{height:.0f}" viewBox="{left:.1f} {top:.1f} {width:.1f} {height:.1f}" '
        f'font-family="serif" font-style="italic" font-size="16">{"".join(shapes)}</svg>'
    )


def _label(name: str) -> tuple[str, str]:
    letter, below = symbol_parts(name)
    return fitted_label(letter, 22), fitted_label(below, 12)


def _width(name: str) -> float:
    letter, below = _label(name)
    return max(NODE_HEIGHT, 7.4 * len(letter) + 5.4 * len(below) + 20)


def _rectangle(box: Box, inset: float, radius: float, fill: str, stroke: str) -> str:
    return (
        f'<rect x="{box.left + inset:.1f}" y="{box.top + inset:.1f}" width="{box.width - 2 * inset:.1f}" '
        f'height="{box.height - 2 * inset:.1f}" rx="{radius:g}" fill="{fill}" stroke="{stroke}"/>'
    )


def _plate_label(box: Box) -> str:
    """Gives the label a white rim, since an arrow may pass beneath it."""
    at = f'x="{box.left + box.width - 7:.1f}" y="{box.top + box.height - 6:.1f}" text-anchor="end"'
    rim = 'stroke="#fff" stroke-width="4" stroke-linejoin="round" paint-order="stroke"'
    return f'<text {at} {rim} font-size="14" fill="{MUTED}">{escape(box.name)}</text>'


def _node(box: Box, node: DiagramNode) -> str:
    half = NODE_HEIGHT / 2
    insets = (0, 3) if node.kind == "transformed" else (0,)
    outline = [_rectangle(box, inset, 0 if node.discrete else half - inset, _FILLS[node.kind], INK) for inset in insets]
    letter, below = _label(node.name)
    lower = f'<tspan dy="4" font-size="11.5">{escape(below)}</tspan>' if below else ""
    at = f'x="{box.left + box.width / 2:.1f}" y="{box.top + box.height / 2 + 4.5 - bool(below):.1f}"'
    return f'{"".join(outline)}<text {at} text-anchor="middle" fill="{INK}">{escape(letter)}{lower}</text>'


def _arrow(points: list[Point]) -> str:
    *curve, (x, y) = points
    angle = math.atan2(y - curve[-1][1], x - curve[-1][0])
    head = [(x, y), *((x - 8 * math.cos(angle + turn), y - 8 * math.sin(angle + turn)) for turn in (0.36, -0.36))]
    start, bends, tip = (" ".join(f"{x:.1f},{y:.1f}" for x, y in part) for part in (curve[:1], curve[1:], head))
    return f'<path d="M{start}C{bends}" fill="none" stroke="{INK}"/><polygon points="{tip}" fill="{INK}"/>'
