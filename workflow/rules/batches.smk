# In a large study, and on a cluster, these take the place of the rules for single steps. docs/running.md says when.
for batch, batch_outputs in pipeline.batch_outputs.items():

    rule:
        """Do the steps of several small fits in turn, as the rules before this would one by one."""
        name:
            batch
        input:
            pipeline.inputs(batch),
        output:
            batch_outputs,
        log:
            pipeline.log(batch, batch),
        benchmark:
            pipeline.benchmark(batch, batch)
        threads: pipeline.threads(batch)
        resources:
            **pipeline.resources(batch),
        params:
            key=pipeline.key(batch),
            batch=batch,
        run:
            pipeline.run(params.batch, wildcards, threads)
