"""Has Graphviz place a graphical model: parents above children, and no stranger inside a plate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pygraphviz

from bayesmake.program.notes import DiagramNode

Edge = tuple[str, str]
Point = tuple[float, float]

NODE_HEIGHT = 38.0
_POINTS_PER_INCH = 72


@dataclass(frozen=True)
class Box:
    name: str
    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True)
class Placement:
    whole: Box
    plates: list[Box]
    nodes: list[Box]
    arrows: list[list[Point]]
    """Each has the control points of a cubic Bézier curve, and then the tip."""


def placed(nodes: Sequence[DiagramNode], widths: Mapping[str, float], edges: Sequence[Edge]) -> Placement:
    """Graphviz is given sizes and no words, so the result does not depend on this machine's fonts."""
    graph = pygraphviz.AGraph(directed=True, newrank=True, nodesep=0.28, ranksep=0.4)
    graph.node_attr.update(label="", fixedsize=True, height=NODE_HEIGHT / _POINTS_PER_INCH)
    plates: dict[tuple[str, ...], pygraphviz.AGraph] = {(): graph}
    for node in nodes:
        for path in (tuple(node.plates[:depth]) for depth in range(1, len(node.plates) + 1)):
            if path not in plates:
                room = f'<<TABLE BORDER="0"><TR><TD WIDTH="{8 * len(path[-1])}"></TD></TR></TABLE>>'
                name = f"cluster{len(plates)}"
                plates[path] = plates[path[:-1]].add_subgraph(name=name, label=room, labelloc="b", margin=10)
        is_round = not node.discrete and widths[node.name] < 1.5 * NODE_HEIGHT
        shape, inches = "ellipse" if is_round else "box", widths[node.name] / _POINTS_PER_INCH
        plates[tuple(node.plates)].add_node(node.name, width=inches, shape=shape)
    graph.add_edges_from(edges, arrowsize=0.7)
    graph.layout("dot")
    frames = [_frame(path[-1] if path else "", plate.graph_attr["bb"]) for path, plate in plates.items()]
    centres = {name: _point(graph.get_node(name).attr["pos"]) for name in widths}
    boxes = [
        Box(name, x - widths[name] / 2, y - NODE_HEIGHT / 2, widths[name], NODE_HEIGHT)
        for name, (x, y) in centres.items()
    ]
    splines = (graph.get_edge(*edge).attr["pos"].removeprefix("e,").split() for edge in edges)
    return Placement(frames[0], frames[1:], boxes, [list(map(_point, [*curve, tip])) for tip, *curve in splines])


def _point(text: str) -> Point:
    """Graphviz counts upwards, and SVG downwards."""
    x, y = map(float, text.split(","))
    return x, -y


def _frame(name: str, corners: str) -> Box:
    left, bottom, right, top = map(float, corners.split(","))
    return Box(name, left, -top, right - left, top - bottom)
