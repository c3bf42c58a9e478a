# From the user's files to the data that each model is given.
from bayesmake.steps.core import BIND, CONVERT


rule convert_dataset:
    """Read a dataset's file once, for all the models that use it."""
    input:
        pipeline.inputs(CONVERT),
    output:
        DATASET / files.DATASET,
    log:
        pipeline.log(CONVERT, "{dataset}"),
    benchmark:
        pipeline.benchmark(CONVERT, "{dataset}")
    priority: 2
    threads: pipeline.threads(CONVERT)
    resources:
        **pipeline.resources(CONVERT),
    params:
        key=pipeline.key(CONVERT),
    run:
        pipeline.run(CONVERT, wildcards, threads)


rule bind_data:
    """Give a model's data block its values, from the converted dataset."""
    input:
        pipeline.inputs(BIND, MODEL / files.PROGRAM),
    output:
        FIT / files.DATA,
        FIT / files.LABELS,
        FIT / BIND.details,
    log:
        pipeline.log(BIND),
    benchmark:
        pipeline.benchmark(BIND)
    priority: 2
    threads: pipeline.threads(BIND)
    resources:
        **pipeline.resources(BIND),
    params:
        key=pipeline.key(BIND),
    run:
        pipeline.run(BIND, wildcards, threads)
