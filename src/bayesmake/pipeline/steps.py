"""The table of steps. Each is a module in `bayesmake.steps`, and a Snakemake rule."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    rule: str
    doing: str
    """What the terminal says while it runs."""
    makes: tuple[str, ...] = ()
    """Globs, from its folder, of the files that may be asked for before it has ever run."""
    priority: int = 0
    """The long steps, and those that they wait for, start first."""
    fits: float = 0
    """How many fits' worth of sampling it may do."""
    needs_stan: bool = True
    tolerant: bool = False
    """Runs even when steps before it failed, and is told how each ended."""
    light: bool = False
    """Needs no heavy import, so it need not wait for the workers to start."""
    late_imports: tuple[str, ...] = ()
    """Slow modules that it imports only as it runs. The workers' parent loads them once for all."""
    files: tuple[str, ...] = ()
    """Globs, from the package's folder, of code that its imports do not lead to."""
    shipped: tuple[str, ...] = ()
    """The same, from the repository's top level."""


_PAGE = ("report/**/*", "checks/**/*")
_FORMULAS = ("stan/formula/*",)
_SHOWN = ("figures/*", "tables/*", "sections.json")

STEPS = {
    "convert": Step("convert_dataset", "reading", ("*",), 2, needs_stan=False),
    "inspect": Step("inspect_model", "inspecting", ("*.stan", "program.json"), 4, light=True, shipped=_FORMULAS),
    "compile": Step("compile_model", "compiling", ("build.json",), 3, light=True),
    "bind": Step("bind_data", "binding", ("data.json", "labels.json"), 2, needs_stan=False),
    "explore": Step("explore_data", "looking at the data of", needs_stan=False),
    "chain": Step("sample_chain", "sampling", priority=1, fits=1),
    "sample": Step("sample_fit", "sampling", ("draws.nc", "provenance.json"), 1, fits=2),
    "diagnose": Step("diagnose_fit", "diagnosing", ("summary.csv", "diagnostics.json"), needs_stan=False),
    "prior": Step("check_prior", "checking the prior of", fits=0.5),
    "ppc": Step("check_posterior", "checking the predictions of"),
    "curves": Step("fit_curves", "finding the curves of"),
    "loo": Step("cross_validate", "cross-validating", ("loo.json",), fits=3),
    "sensitivity": Step("check_sensitivity", "power-scaling", ("sensitivity.csv",)),
    "recovery": Step("check_recovery", "recovering the parameters of", ("recovery.csv",), fits=2),
    "calibration_batch": Step("simulate_calibration", "calibrating", fits=15),
    "calibration": Step("check_calibration", "judging the calibration of", ("calibration.json",), needs_stan=False),
    "mle": Step("maximise_likelihood", "maximising the likelihood of", ("mle.csv",)),
    "predict": Step("predict_new_data", "predicting from", ("predictions/*",)),
    "present": Step(
        "present_fit",
        "drawing",
        _SHOWN,
        needs_stan=False,
        tolerant=True,
        late_imports=("bayesmake.report.drawing",),
        files=_PAGE,
    ),
    "compare": Step("compare_models", "comparing models on", ("*.csv", *_SHOWN), needs_stan=False, tolerant=True),
    "notebook": Step("run_notebook", "running the notebook", ("*",), needs_stan=False, tolerant=True),
    "report": Step(
        "render_report",
        "writing the report",
        ("report.html", "report.ipynb"),
        needs_stan=False,
        tolerant=True,
        late_imports=("papermill",),
        files=_PAGE,
        shipped=("workflow/notebooks/*",),
    ),
}

TARGETS = {
    "convert": ("convert",),
    "compile": ("compile",),
    "sample": ("sample",),
    "diagnose": ("diagnose",),
    "ppc": ("ppc",),
    "compare": ("loo", "compare"),
    "report": ("report",),
}
"""The named targets, and the steps that each asks for."""
