"""Where the nodes and plates of a graphical model go: parents above children, and no stranger inside a plate."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

Edge = tuple[str, str]
Point = tuple[float, float]

NODE_HEIGHT = 38.0
GAP, ROW_GAP = 20.0, 30.0
PLATE_SIDE, PLATE_TOP, PLATE_FOOT = 14.0, 11.0, 22.0
ARRANGEMENTS = 24


@dataclass(eq=False)
class Box:
    """A node, or a plate with boxes inside it."""

    name: str
    width: float = 0.0
    first_row: int = 0
    last_row: int = 0
    inside: list["Box"] = field(default_factory=list)
    x: float = 0.0
    """Of its centre."""
    top: float = 0.0
    bottom: float = 0.0

    def walk(self) -> Iterator["Box"]:
        yield self
        for box in self.inside:
            yield from box.walk()

    def move(self, by: float) -> None:
        for box in self.walk():
            box.x += by

    @property
    def centre(self) -> Point:
        return self.x, (self.top + self.bottom) / 2


def rows_of(names: Sequence[str], edges: Sequence[Edge]) -> dict[str, int]:
    """Each node as low as its children allow. An edge that would close a cycle has no say."""
    heights: dict[str, int] = {}

    def height(name: str, path: frozenset[str]) -> int:
        if name not in heights:
            children = [child for parent, child in edges if parent == name and child not in path]
            heights[name] = 1 + max((height(child, path | {child}) for child in children), default=-1)
        return heights[name]

    tallest = max(height(name, frozenset([name])) for name in names)
    return {name: tallest - heights[name] for name in names}


def place(widths: Mapping[str, float], plates: Mapping[str, Sequence[str]], edges: Sequence[Edge]) -> Box:
    """The best of several arrangements, as the box that holds all others."""
    rows, shuffler = rows_of(list(widths), edges), random.Random(0)
    names = list(widths)
    candidates: list[tuple[float, int, Box]] = []
    for _ in range(ARRANGEMENTS if len(names) > 2 else 1):
        whole = _nest("", names, plates, widths, rows, 0)
        nodes = {box.name: box for box in whole.walk() if not box.inside}
        for _ in range(3):
            _arrange(whole, nodes, edges)
        _set_heights(whole)
        candidates.append((_cost(whole, nodes, edges), len(candidates), whole))
        names = shuffler.sample(names, len(names))
    return min(candidates)[2]


def _nest(
    label: str,
    names: list[str],
    plates: Mapping[str, Sequence[str]],
    widths: Mapping[str, float],
    rows: Mapping[str, int],
    depth: int,
) -> Box:
    members: dict[tuple[bool, str], list[str]] = {}
    for name in names:
        deeper = len(plates[name]) > depth
        members.setdefault((deeper, plates[name][depth] if deeper else name), []).append(name)
    inside = [
        _nest(key, held, plates, widths, rows, depth + 1) if is_plate else Box(key, widths[key], rows[key], rows[key])
        for (is_plate, key), held in members.items()
    ]
    return Box(label, 0, min(rows[name] for name in names), max(rows[name] for name in names), inside)


def _set_heights(whole: Box) -> None:
    def depth(box: Box, row: int, end: str) -> int:
        """How many plates, one inside another, start or end at this row."""
        own = bool(box.inside) and box is not whole and getattr(box, end) == row
        return own + max((depth(inner, row, end) for inner in box.inside), default=0)

    # In a wide graph, close rows would leave the arrows almost flat.
    tops, y, gap = [], 0.0, max(ROW_GAP, min(whole.width / 12, 2 * ROW_GAP))
    for row in range(whole.last_row + 1):
        y += depth(whole, row, "first_row") * PLATE_TOP
        tops.append(y)
        y += NODE_HEIGHT + max(depth(whole, row, "last_row") * PLATE_FOOT + gap / 2, gap)
    for box in reversed(list(whole.walk())):
        if box.inside:
            box.top = min(inner.top for inner in box.inside) - PLATE_TOP * (box is not whole)
            box.bottom = max(inner.bottom for inner in box.inside) + PLATE_FOOT * (box is not whole)
        else:
            box.top, box.bottom = tops[box.first_row], tops[box.first_row] + NODE_HEIGHT


def _arrange(plate: Box, nodes: Mapping[str, Box], edges: Sequence[Edge]) -> None:
    """Moves each box towards its neighbours, parts those that overlap, and closes the gaps that this leaves."""
    boxes = plate.inside
    for box in boxes:
        if box.inside:
            _arrange(box, nodes, edges)
    links = {box: _links(box, nodes, edges) for box in boxes}

    def pull(box: Box) -> float:
        return sum(other.x - own.x for own, other in links[box]) / max(len(links[box]), 1)

    for box in sorted(boxes, key=lambda box: -box.last_row):
        box.move(pull(box))
    # Packing from the left and from the right both part them, and so does the mean of the two.
    packings = [_packed(boxes, 1), _packed(boxes[::-1], -1)]
    for box in boxes:
        box.move(sum(packing[box] for packing in packings) / 2 - box.x)
    for box in (*boxes, *boxes[::-1]) * 2:
        gaps = [
            (other.x - box.x, _least_apart(box, other)) for other in boxes if other is not box and _level(box, other)
        ]
        leftmost = max((apart + least for apart, least in gaps if apart < 0), default=-math.inf)
        rightmost = min((apart - least for apart, least in gaps if apart > 0), default=math.inf)
        box.move(min(max(pull(box), leftmost), rightmost))
    left = min(box.x - box.width / 2 for box in plate.inside)
    right = max(box.x + box.width / 2 for box in plate.inside)
    plate.x, plate.width = (left + right) / 2, max(right - left + 2 * PLATE_SIDE, 8.0 * len(plate.name) + 14)


def _links(box: Box, nodes: Mapping[str, Box], edges: Sequence[Edge]) -> list[tuple[Box, Box]]:
    """The edges that cross its border, each as the node within and the node without."""
    held = {inner.name for inner in box.walk() if not inner.inside}
    return [(nodes[a], nodes[b]) if a in held else (nodes[b], nodes[a]) for a, b in edges if (a in held) != (b in held)]


def _level(one: Box, other: Box) -> bool:
    return other.first_row <= one.last_row and one.first_row <= other.last_row


def _least_apart(one: Box, other: Box) -> float:
    return (one.width + other.width) / 2 + GAP


def _packed(boxes: list[Box], direction: int) -> dict[Box, float]:
    places: dict[Box, float] = {}
    for box in boxes:
        clear = [direction * places[other] + _least_apart(box, other) for other in places if _level(box, other)]
        places[box] = direction * max([direction * box.x, *clear])
    return places


def _touches(node: Box, point: Point) -> bool:
    return abs(point[0] - node.x) < node.width / 2 + 4 and node.top - 4 < point[1] < node.bottom + 4


def _cost(whole: Box, nodes: Mapping[str, Box], edges: Sequence[Edge]) -> float:
    lines = [(nodes[parent].centre, nodes[child].centre) for parent, child in edges]
    crossings = sum(_cross(*one, *other) for one, other in itertools.combinations(lines, 2))
    hits = sum(
        _touches(node, (start[0] + (end[0] - start[0]) * (node.centre[1] - start[1]) / (end[1] - start[1]), node.top))
        for start, end in lines
        for node in nodes.values()
        if start[1] < node.centre[1] < end[1]
    )
    return round(sum(math.dist(*line) for line in lines) + 120 * crossings + 200 * hits + whole.width / 2)


def _cross(a: Point, b: Point, c: Point, d: Point) -> bool:
    def side(p: Point, q: Point, r: Point) -> float:
        return (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0])

    return side(a, b, c) * side(a, b, d) < 0 and side(c, d, a) * side(c, d, b) < 0
