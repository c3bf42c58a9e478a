# From a Stan program or a formula to an executable.
from bayesmake.steps.core import COMPILE, INSPECT


rule inspect_model:
    """Read the user's program, and derive the one that also has replicates and a log-likelihood."""
    input:
        pipeline.inputs(INSPECT),
    output:
        MODEL / files.PROGRAM,
        MODEL / files.SAMPLED_PROGRAM,
        MODEL / files.PROGRAM_TEXT,
        MODEL / files.DERIVED_TEXT,
        MODEL / INSPECT.details,
    log:
        pipeline.log(INSPECT, "{model}"),
    benchmark:
        pipeline.benchmark(INSPECT, "{model}")
    priority: 4
    retries: 0
    localrule: True
    threads: pipeline.threads(INSPECT)
    resources:
        **pipeline.resources(INSPECT),
    params:
        key=pipeline.key(INSPECT),
    run:
        pipeline.run(INSPECT, wildcards, threads)


rule compile_model:
    """Build the derived program, into the cache of executables that all studies share."""
    input:
        pipeline.inputs(COMPILE, MODEL / files.PROGRAM),
    output:
        MODEL / files.BUILD,
    log:
        pipeline.log(COMPILE, "{model}"),
    benchmark:
        pipeline.benchmark(COMPILE, "{model}")
    priority: 3
    threads: pipeline.threads(COMPILE)
    resources:
        **pipeline.resources(COMPILE),
    params:
        key=pipeline.key(COMPILE),
    run:
        pipeline.run(COMPILE, wildcards, threads)
