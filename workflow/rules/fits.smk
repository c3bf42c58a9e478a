# Sampling.
from bayesmake.steps.core import CHAIN, SAMPLE


rule sample_chain:
    """Sample one chain as a job of its own, for a model with `resources: {chain_jobs: true}`."""
    input:
        pipeline.inputs(CHAIN, MODEL / files.PROGRAM, MODEL / files.BUILD, FIT / files.DATA),
    output:
        FIT / files.CHAIN,
    log:
        pipeline.log(CHAIN, "{model}+{dataset}+{part}"),
    benchmark:
        pipeline.benchmark(CHAIN, "{model}+{dataset}+{part}")
    priority: 1
    threads: pipeline.threads(CHAIN)
    resources:
        **pipeline.resources(CHAIN),
    params:
        key=pipeline.key(CHAIN),
    run:
        pipeline.run(CHAIN, wildcards, threads)


rule sample_fit:
    """Sample the posterior, and try again with better settings where they can help."""
    input:
        pipeline.inputs(SAMPLE, MODEL / files.PROGRAM, MODEL / files.BUILD, FIT / files.DATA),
    output:
        FIT / files.DRAWS,
        FIT / files.PROVENANCE,
        FIT / SAMPLE.details,
    log:
        pipeline.log(SAMPLE),
    benchmark:
        pipeline.benchmark(SAMPLE)
    priority: 1
    threads: pipeline.threads(SAMPLE)
    resources:
        **pipeline.resources(SAMPLE),
    params:
        key=pipeline.key(SAMPLE),
    run:
        pipeline.run(SAMPLE, wildcards, threads)
