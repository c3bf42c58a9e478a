# Reads and checks the config, and lists the rules. docs/architecture.md explains what reruns, and why.
from bayesmake.base import files
from bayesmake.pipeline.rules import JOBS_VARIABLE, Pipeline
from bayesmake.steps.declaration import Scope

pipeline = Pipeline(workflow, config)

RESULTS = pipeline.folder(Scope.STUDY)
DATASET = pipeline.folder(Scope.DATASET)
MODEL = pipeline.folder(Scope.MODEL)
FIT = pipeline.folder(Scope.FIT)
COMPARISON = pipeline.folder(Scope.COMPARISON)
OWN_NOTEBOOK = pipeline.folder(Scope.NOTEBOOK)


envvars:
    JOBS_VARIABLE,


# Priorities start the long steps, and those that they wait for, first.
include: "models.smk"
include: "data.smk"
include: "fits.smk"
include: "checks.smk"
include: "report.smk"
include: "batches.smk"
include: "targets.smk"


onstart:
    pipeline.on_start()


onsuccess:
    pipeline.on_end()


onerror:
    pipeline.on_end(log)
