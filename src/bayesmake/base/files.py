"""Names the files on the way to a fit, each within its step's folder. A check names its own."""

DATASET = "shared.json"

PROGRAM_TEXT = "model.stan"
DERIVED_TEXT = "derived.stan"
PROGRAM = "program.json"
SAMPLED_PROGRAM = "sampled.json"
BUILD = "build.json"

DATA = "data.json"
LABELS = "labels.json"
PADDING = "padding.json"
CHAIN = "chains/{part}.npz"
DRAWS = "draws.nc"
PROVENANCE = "provenance.json"

SECTIONS = "sections.json"
REPORT_PAGE = "report.html"
REPORT_NOTEBOOK = "report.ipynb"


def details(step: str) -> str:
    """Names the file that has the numbers from which a step's figures and sentences are made."""
    return f"details/{step}.json"


ACCOUNT = details("bind")
