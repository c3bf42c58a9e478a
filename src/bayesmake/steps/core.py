"""Declares the steps that lead to a fit."""

from bayesmake.base import files
from bayesmake.steps import settings
from bayesmake.steps.declaration import ALL_FILES, Reads, Scope, Step

CONVERT = Step(
    name="convert",
    rule="convert_dataset",
    title="Reading the data",
    activity="reading",
    scope=Scope.DATASET,
    settings=settings.Converting,
    outputs=(files.DATASET,),
    extras=("*",),
    needs_stan=False,
)
INSPECT = Step(
    name="inspect",
    rule="inspect_model",
    title="Reading the program",
    activity="inspecting",
    scope=Scope.MODEL,
    settings=settings.Inspecting,
    outputs=(files.PROGRAM, files.SAMPLED_PROGRAM, files.PROGRAM_TEXT, files.DERIVED_TEXT, files.details("inspect")),
    is_light=True,
    shipped=("stan/formula/*",),
)
COMPILE = Step(
    name="compile",
    rule="compile_model",
    title="Compiling",
    activity="compiling",
    scope=Scope.MODEL,
    settings=settings.Compiling,
    reads={INSPECT: (files.PROGRAM,)},
    outputs=(files.BUILD,),
    is_announced=True,
    is_light=True,
)
BIND = Step(
    name="bind",
    rule="bind_data",
    title="Preparing the data",
    activity="binding",
    settings=settings.Binding,
    reads={CONVERT: ALL_FILES, INSPECT: (files.PROGRAM,)},
    outputs=(files.DATA, files.LABELS, files.ACCOUNT),
    extras=(files.PADDING, "bound/*"),
    needs_stan=False,
)

POSTERIOR: Reads = {INSPECT: (files.SAMPLED_PROGRAM,), COMPILE: ALL_FILES, BIND: (files.DATA,)}
"""Only these files can change a fit's posterior draws."""
_TO_SAMPLE: Reads = {
    INSPECT: (files.PROGRAM, files.SAMPLED_PROGRAM),
    COMPILE: ALL_FILES,
    BIND: (files.DATA, files.LABELS, files.PADDING),
}

CHAIN = Step(
    name="chain",
    rule="sample_chain",
    title="Sampling",
    activity="sampling",
    settings=settings.SamplingChain,
    reads=_TO_SAMPLE,
    outputs=(files.CHAIN,),
    parts=lambda model, chains: {str(number): number for number in range(1, chains + 1) if model.resources.chain_jobs},
    cost=1,
    is_announced=True,
)
SAMPLE = Step(
    name="sample",
    rule="sample_fit",
    title="Sampling",
    activity="sampling",
    settings=settings.Sampling,
    reads=_TO_SAMPLE,
    outputs=(files.DRAWS, files.PROVENANCE, files.details("sample")),
    cost=2,
    is_announced=True,
)

BOUND: Reads = {INSPECT: (files.PROGRAM,), BIND: ALL_FILES}
"""A check of the data alone reads these."""
FITTED: Reads = {**BOUND, COMPILE: ALL_FILES, SAMPLE: ALL_FILES}
"""A check of a fit reads these."""
