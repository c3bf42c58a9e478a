"""The graphical model as SVG: observed nodes shaded, discrete ones square, repetition in plates."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from bayesmake.base.wording import listed
from bayesmake.page.model.mathematics import symbol_parts
from bayesmake.page.model.placement import NODE_HEIGHT, Box, Edge, Point, place
from bayesmake.program.notes import DiagramNode
from bayesmake.report.style import INK, MUTED, shortened

MOST_NODES = 28
_FILLS = {"outcome": "#b9c2cb", "data": "#e4e8ec", "parameter": "#fff", "transformed": "#fff"}
_MARGIN = 4.0
_BENDS = (40, -40, 70, -70, 100, -100, 140, -140, 200, -200)
_STEPS = 40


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
    whole = place(
        {name: _width(name) for name in nodes}, {name: node.plates for name, node in nodes.items()}, graph.edges
    )
    boxes = {box.name: box for box in whole.walk() if not box.inside}
    paths = [_route(boxes[parent], boxes[child], boxes, nodes[child].discrete) for parent, child in graph.edges]
    across = [x for path in paths for x, _ in path]
    across += [box.x + side * box.width / 2 for box in whole.inside for side in (-1, 1)]
    left, top = min(across) - _MARGIN, whole.top - _MARGIN
    width, height = max(across) + _MARGIN - left, whole.bottom + _MARGIN - top
    plates = [box for box in whole.walk() if box.inside and box is not whole]
    shapes = [_rectangle(box, 0, 7, "none", "#9aa3ad") for box in plates]
    shapes += [*map(_arrow, paths), *map(_plate_label, plates)]
    shapes += [_node(box, nodes[name]) for name, box in boxes.items()]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="diagram" role="img" aria-label="{escape(graph.in_words)}" '
        f'width="{width:.0f}" height="{height:.0f}" viewBox="{left:.1f} {top:.1f} {width:.1f} {height:.1f}" '
        f'font-family="serif" font-style="italic" font-size="16">{"".join(shapes)}</svg>'
    )


def _label(name: str) -> tuple[str, str]:
    letter, below = symbol_parts(name)
    return shortened(letter, 22), shortened(below, 12)


def _width(name: str) -> float:
    letter, below = _label(name)
    return max(NODE_HEIGHT, 7.4 * len(letter) + 5.4 * len(below) + 20)


def _rectangle(box: Box, inset: float, radius: float, fill: str, stroke: str) -> str:
    return (
        f'<rect x="{box.x - box.width / 2 + inset:.1f}" y="{box.top + inset:.1f}" width="{box.width - 2 * inset:.1f}" '
        f'height="{box.bottom - box.top - 2 * inset:.1f}" rx="{radius:g}" fill="{fill}" stroke="{stroke}"/>'
    )


def _plate_label(box: Box) -> str:
    """With a white rim, since an arrow may pass beneath it."""
    at = f'x="{box.x + box.width / 2 - 7:.1f}" y="{box.bottom - 6:.1f}" text-anchor="end"'
    rim = 'stroke="#fff" stroke-width="4" stroke-linejoin="round" paint-order="stroke"'
    return f'<text {at} {rim} font-size="14" fill="{MUTED}">{escape(box.name)}</text>'


def _node(box: Box, node: DiagramNode) -> str:
    insets = (0, 3) if node.kind == "transformed" else (0,)
    outline = [
        _rectangle(box, inset, 0 if node.discrete else NODE_HEIGHT / 2 - inset, _FILLS[node.kind], INK)
        for inset in insets
    ]
    letter, below = _label(node.name)
    lower = f'<tspan dy="4" font-size="11.5">{escape(below)}</tspan>' if below else ""
    at = f'x="{box.x:.1f}" y="{box.centre[1] + 4.5 - bool(below):.1f}"'
    return f'{"".join(outline)}<text {at} text-anchor="middle" fill="{INK}">{escape(letter)}{lower}</text>'


def _inside(box: Box, point: Point, square: bool, margin: float = 0) -> bool:
    across, down, radius = abs(point[0] - box.x), abs(point[1] - box.centre[1]), NODE_HEIGHT / 2
    if square:
        return across <= box.width / 2 and down <= radius
    return math.hypot(max(across - box.width / 2 + radius, 0), down) <= radius + margin


def _route(start: Box, end: Box, boxes: Mapping[str, Box], square_end: bool) -> list[Point]:
    """Straight if it can be, and otherwise bent just enough to miss other nodes. Ends at the child's edge."""
    (x0, y0), (x1, y1) = start.centre, end.centre
    others = [box for box in boxes.values() if box not in (start, end)]
    middle = (x0 + x1) / 2, (y0 + y1) / 2
    # A curve is set by the point that it leans towards: below its parent, or out to either side.
    dropping = [(x0 + (x1 - x0) * share, y0 + (y1 - y0) * depth) for depth in (0.7, 1) for share in (0.3, 0.1, 0)]
    leans = [middle, *dropping, *((middle[0] + bend, middle[1]) for bend in _BENDS)]

    def along(t: float, lean: Point) -> Point:
        a, b, c = (1 - t) ** 2, 2 * t * (1 - t), t**2
        return a * x0 + b * lean[0] + c * x1, a * y0 + b * lean[1] + c * y1

    def hits(lean: Point) -> int:
        points = [along(step / _STEPS, lean) for step in range(_STEPS)]
        return sum(_inside(box, point, square=False, margin=6) for box in others for point in points)

    lean = next((lean for lean in leans if not hits(lean)), None) or min(leans, key=hits)
    outside, within = 0.0, 1.0
    for _ in range(12):
        half = (outside + within) / 2
        outside, within = (outside, half) if _inside(end, along(half, lean), square_end) else (half, within)
    steps = 1 if lean == middle else 20
    return [along(outside * step / steps, lean) for step in range(steps + 1)]


def _arrow(path: list[Point]) -> str:
    (x0, y0), (x1, y1) = path[-2:]
    angle = math.atan2(y1 - y0, x1 - x0)
    head = [(x1, y1), *((x1 - 8 * math.cos(angle + turn), y1 - 8 * math.sin(angle + turn)) for turn in (0.36, -0.36))]
    line, tip = (" ".join(f"{x:.1f},{y:.1f}" for x, y in points) for points in (path, head))
    return f'<polyline points="{line}" fill="none" stroke="{INK}"/><polygon points="{tip}" fill="{INK}"/>'
