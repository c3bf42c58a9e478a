import itertools
import random
from xml.etree import ElementTree

import pytest

from bayesmake.page.model.diagram import Diagram, svg
from bayesmake.page.model.mathematics import distribution, expression
from bayesmake.page.model.placement import placed
from bayesmake.program.notes import DiagramNode


def plain(math):
    tags = {"<i>": "", "</i>": "", "<sub>": "_{", "</sub>": "}", "<sup>": "^{", "</sup>": "}"}
    text = math.html
    for tag, mark in tags.items():
        text = text.replace(tag, mark)
    return text


@pytest.mark.parametrize(
    ("stan", "shown"),
    [
        ("alpha + beta * weight", "α + β · weight"),
        ("mu_alpha[g[n], 2] - -1e-3", "μ_{α,g[n],2} − −1e-3"),
        ("beta1 * log_dose", "β_{1} · log_dose"),
        ("square(x - m) / square(s[j])", "(x − m)^{2} / s_{j}^{2}"),
        ("x ^ -(a + 1) .* y'", "x^{−(a+1)} ∘ y^{T}"),
        ("y[2 : N]", "y_{2:N}"),
        ("inv_logit(to_vector(y))", "logit^{−1}(y)"),
        ("a < b ? [1, 2] : c", "a &lt; b ? [1, 2] : c"),
    ],
)
def test_expressions(stan, shown):
    assert plain(expression(stan)) == shown


@pytest.mark.parametrize(
    ("name", "arguments", "shown"),
    [
        ("std_normal", [], "Normal(0, 1)"),
        ("poisson_log", ["eta"], "Poisson(exp(η))"),
        ("binomial_logit", ["n", "a"], "Binomial(n, logit^{−1}(a))"),
        ("normal_id_glm", ["X", "a", "b + c", "sigma"], "Normal(a + X · (b + c), σ)"),
        ("binomial_logit_glm", ["n", "X", "a", "b"], "Binomial(n, logit^{−1}(a + X · b))"),
        ("my_own", ["1"], "MyOwn(1)"),
    ],
)
def test_distributions(name, arguments, shown):
    assert plain(distribution(name, arguments)) == shown


def test_latex():
    shown = distribution("normal", ["mu_a[j] + log_dose", "lambda"]).latex
    assert shown.replace(" ", "") == r"\textrm{Normal}(\mu_{a,j}+\textit{log\_dose},\lambda)"


def overlap(a, b):
    across = min(a.left + a.width, b.left + b.width) - max(a.left, b.left)
    return across > 0.01 and min(a.top + a.height, b.top + b.height) - max(a.top, b.top) > 0.01


def holds(plate, box):
    across = plate.left <= box.left and box.left + box.width <= plate.left + plate.width
    return across and plate.top <= box.top and box.top + box.height <= plate.top + plate.height


@pytest.mark.parametrize("seed", range(12))
def test_parents_stand_above_and_a_plate_holds_only_its_own(seed):
    chance = random.Random(seed)
    names = [f"n{number}" for number in range(chance.randint(1, 12))]
    edges = [edge for edge in itertools.combinations(names, 2) if chance.random() < 0.25]
    plates = {name: chance.choice([[], ["J"], ["N"], ["J", "T"], ["J", "K"]]) for name in names}
    given = [DiagramNode(name=name, kind="parameter", plates=plates[name]) for name in names]
    layout = placed(given, {name: chance.uniform(38, 120) for name in names}, edges)
    nodes = {box.name: box for box in layout.nodes}
    assert all(nodes[parent].top + nodes[parent].height < nodes[child].top for parent, child in edges)
    assert not any(overlap(*pair) for pair in itertools.combinations(layout.nodes, 2))
    for name, box in nodes.items():
        around = [plate for plate in layout.plates if overlap(plate, box)]
        assert [plate.name for plate in around] == plates[name] and all(holds(plate, box) for plate in around)
    for one, other in itertools.combinations(layout.plates, 2):
        assert holds(one, other) or not overlap(one, other)


def test_observed_nodes_are_shaded_and_discrete_ones_square():
    kinds = {"raw": "parameter", "theta": "parameter", "y": "outcome"}
    nodes = [
        DiagramNode(name=name, kind=kind, discrete=name == "y", plates=["N < 2"] * (name == "y"))
        for name, kind in kinds.items()
    ]
    graph = Diagram(nodes, [("theta", "raw"), ("raw", "y"), ("y", "y")]).without(["raw"])
    assert graph.edges == [("theta", "y")]
    picture = ElementTree.fromstring(svg(graph))
    _, theta, y = picture.findall("{*}rect")
    assert (theta.get("fill"), theta.get("rx")) == ("#fff", "19")
    assert y.get("fill") != "#fff" and y.get("rx") == "0"
    assert [text.text for text in picture.findall("{*}text")] == ["N < 2", "θ", "y"]
