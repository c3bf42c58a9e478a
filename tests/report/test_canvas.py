import warnings
from itertools import pairwise

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image

from bayesmake.report.canvas import Canvas

AWKWARD = r"$\notacommand{ $ 身長 <b>"


def texts_around(panel):
    titles = [each for each in panel.get_children() if isinstance(each, Text) and each not in panel.texts]
    texts = [*titles, panel.xaxis.label, panel.yaxis.label]
    for axis in (panel.xaxis, panel.yaxis):
        low, high = sorted(axis.get_view_interval())
        texts += [
            tick.label1 for tick in axis.get_major_ticks(len(axis.get_majorticklocs())) if low <= tick.get_loc() <= high
        ]
    return [text for text in texts if text.get_text()]


@pytest.fixture
def lettered(tmp_path):
    """Draws a figure, and returns it with the texts around its panels."""

    def drawn(draw, **layout):
        kept = []
        Canvas(tmp_path).figure("figure", "", "", lambda axes: (kept.extend(axes), draw(axes)), **layout)
        figure = kept[0].figure
        return figure, [text for panel in figure.axes if panel.get_visible() for text in texts_around(panel)]

    return drawn


def test_any_label_is_drawn_as_it_is_without_a_warning(lettered):
    def draw(axes):
        axes[0].plot([1, 2], label=AWKWARD)
        axes[0].set(title=AWKWARD, xlabel=AWKWARD, ylabel=AWKWARD)
        axes[0].set_yticks([1], [AWKWARD])
        axes[0].text(0, 1, AWKWARD)

    with warnings.catch_warnings(), matplotlib.rc_context({"text.usetex": True}):
        warnings.simplefilter("error")
        figure, texts = lettered(draw)
    assert sum(text.get_text() == AWKWARD for text in texts) == 4
    assert [text.get_text() for text in figure.legends[0].texts] == [AWKWARD]


@pytest.mark.parametrize(
    ("low", "high", "scale"),
    [
        (0, 1, "linear"),
        (1e6 + 0.001, 1e6 + 0.002, "linear"),
        (-3e-9, 4e-9, "linear"),
        (9, -4, "linear"),
        (0.2, 9e3, "log"),
    ],
)
def test_each_tick_label_stands_where_its_value_is(lettered, low, high, scale):
    figure, texts = lettered(lambda axes: axes[0].set(xscale=scale, xlim=(low, high), yticks=[]))
    assert len(texts) >= 3
    for label in texts:
        digits = label.get_text().replace("×10", "e").translate(str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ","))
        expected = figure.axes[0].transData.transform((float(digits), 0))[0]
        assert np.mean(label.get_window_extent().intervalx) == pytest.approx(expected, abs=0.1 * figure.dpi / 72)
    assert not any(one.get_window_extent().overlaps(other.get_window_extent()) for one, other in pairwise(texts))


def test_long_labels_stay_inside_the_figure_and_empty_panels_go(lettered):
    def draw(axes):
        for panel in axes[:3]:
            panel.bar([f"a rather long level {number}" for number in range(9)], np.arange(9) * 1e5)
            panel.set(title="word " * 40, xlabel="x" * 200, ylabel="y" * 200)

    figure, texts = lettered(draw, rows=2, columns=3)
    assert [panel.get_visible() for panel in figure.axes] == [True] * 3 + [False] * 3
    for text in texts:
        assert all(figure.bbox.contains(*corner) for corner in text.get_window_extent().corners()), text


@pytest.mark.parametrize("vector", ["pdf", "svg"])
def test_files_are_small_safely_named_and_the_same_each_time(tmp_path, vector):
    for folder in "ab":
        figure = Canvas(tmp_path / folder, vector=vector).figure("../y/100", "", "", lambda axes: axes[0].plot([1, 3]))
    assert figure.file == "figures/y_100.png"
    for name in ("y_100.png", f"y_100.{vector}"):
        assert (tmp_path / "a/figures" / name).read_bytes() == (tmp_path / "b/figures" / name).read_bytes()
    with Image.open(tmp_path / "a" / figure.file) as image:
        assert image.mode == "P"
        assert image.convert("RGB").getpixel((0, 0)) == (255, 255, 255)


def test_a_canvas_that_is_off_draws_nothing(tmp_path):
    assert Canvas(tmp_path, enabled=False).figure("a", "", "", lambda axes: 1 / 0) is None
    assert not list(tmp_path.iterdir())
