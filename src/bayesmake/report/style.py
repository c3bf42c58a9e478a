"""Sets the look of every figure. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

from typing import Any

INK = "#1d2329"
MUTED = "#68727d"
FAINT = "#d5dae0"

OBSERVED = INK
POSTERIOR = "#0072b2"
REPLICATE = "#56b4e9"
PRIOR = "#e69f00"
WARNING = "#d55e00"
REFERENCE = MUTED

CHAINS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a6a00", "#1d2329")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")

OUTER_BAND = 0.25
INNER_BAND = 0.5
"""These are the opacities of a wide band and of the narrow one inside it."""

FONT = "DejaVu Sans"
FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS", "Droid Sans Fallback")
LONGEST_LABEL = 32


def color(number: int) -> str:
    """Returns the colour of the chain, group or model with this number, counted from 0."""
    return CHAINS[number % len(CHAINS)]


def fitted_label(label: object, most: int = LONGEST_LABEL) -> str:
    """Cuts a label to fit beside an axis. Both ends are kept, since names tend to differ at the end."""
    text = " ".join(str(label).split())
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


RC: dict[Any, Any] = {
    # The user's own matplotlibrc must not change the report, nor send their labels through TeX.
    "text.usetex": False,
    "text.parse_math": False,
    "text.color": INK,
    "text.hinting": "none",
    "font.size": 7.5,
    "figure.facecolor": "white",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": None,
    "axes.grid": False,
    "axes.titley": 1.0,
    "axes.titlelocation": "left",
    "axes.titlesize": 8.5,
    "axes.labelsize": 8,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#9aa3ad",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ed",
    "grid.linewidth": 0.6,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {"color": "#9aa3ad", "labelcolor": "#454e57", "major.size": 2.5, "major.pad": 2}.items()
    },
    "axes.prop_cycle": f"cycler('color', {[shade.lstrip('#') for shade in CHAINS]})",
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "patch.linewidth": 0,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.borderaxespad": 0.1,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.4,
    "pdf.fonttype": 42,
    "svg.hashsalt": "bayesmake",
}
