# A rule for each folder in bayesmake/checks/.
from bayesmake.checks import calibration, compare, curves, diagnose, explore, loo, mle, ppc, predict, prior, recovery
from bayesmake.checks import sensitivity

BOUND = (MODEL / files.PROGRAM, FIT / files.DATA)
FITTED = (*BOUND, MODEL / files.BUILD, FIT / files.DRAWS)


rule explore_data:
    """Describe the data as the model is given them."""
    input:
        pipeline.inputs(explore.CHECK, *BOUND),
    output:
        FIT / explore.CHECK.details,
    log:
        pipeline.log(explore.CHECK),
    benchmark:
        pipeline.benchmark(explore.CHECK)
    priority: explore.CHECK.priority
    threads: pipeline.threads(explore.CHECK)
    resources:
        mem_mb=pipeline.resource(explore.CHECK, "mem_mb"),
        runtime=pipeline.resource(explore.CHECK, "runtime"),
    params:
        key=pipeline.key(explore.CHECK),
    run:
        pipeline.run(explore.CHECK, wildcards, threads)


rule diagnose_fit:
    """Summarise the draws, and give the verdict on whether they can be trusted."""
    input:
        pipeline.inputs(diagnose.CHECK, *FITTED),
    output:
        report(FIT / diagnose.SUMMARY, category="Estimates", labels={"fit": "{model} on {dataset}"}),
        FIT / diagnose.DIAGNOSTICS,
        FIT / diagnose.CHECK.details,
    log:
        pipeline.log(diagnose.CHECK),
    benchmark:
        pipeline.benchmark(diagnose.CHECK)
    priority: diagnose.CHECK.priority
    threads: pipeline.threads(diagnose.CHECK)
    resources:
        mem_mb=pipeline.resource(diagnose.CHECK, "mem_mb"),
        runtime=pipeline.resource(diagnose.CHECK, "runtime"),
    params:
        key=pipeline.key(diagnose.CHECK),
    run:
        pipeline.run(diagnose.CHECK, wildcards, threads)


rule check_prior:
    """Simulate data from the priors alone."""
    input:
        pipeline.inputs(prior.CHECK, *FITTED),
    output:
        FIT / prior.CHECK.details,
    log:
        pipeline.log(prior.CHECK),
    benchmark:
        pipeline.benchmark(prior.CHECK)
    priority: prior.CHECK.priority
    threads: pipeline.threads(prior.CHECK)
    resources:
        mem_mb=pipeline.resource(prior.CHECK, "mem_mb"),
        runtime=pipeline.resource(prior.CHECK, "runtime"),
    params:
        key=pipeline.key(prior.CHECK),
    run:
        pipeline.run(prior.CHECK, wildcards, threads)


rule check_posterior:
    """Set each outcome against data replicated from the posterior."""
    input:
        pipeline.inputs(ppc.CHECK, *FITTED),
    output:
        FIT / ppc.CHECK.details,
    log:
        pipeline.log(ppc.CHECK),
    benchmark:
        pipeline.benchmark(ppc.CHECK)
    priority: ppc.CHECK.priority
    threads: pipeline.threads(ppc.CHECK)
    resources:
        mem_mb=pipeline.resource(ppc.CHECK, "mem_mb"),
        runtime=pipeline.resource(ppc.CHECK, "runtime"),
    params:
        key=pipeline.key(ppc.CHECK),
    run:
        pipeline.run(ppc.CHECK, wildcards, threads)


rule fit_curves:
    """Evaluate the fit along each predictor."""
    input:
        pipeline.inputs(curves.CHECK, *FITTED),
    output:
        FIT / curves.CHECK.details,
    log:
        pipeline.log(curves.CHECK),
    benchmark:
        pipeline.benchmark(curves.CHECK)
    priority: curves.CHECK.priority
    threads: pipeline.threads(curves.CHECK)
    resources:
        mem_mb=pipeline.resource(curves.CHECK, "mem_mb"),
        runtime=pipeline.resource(curves.CHECK, "runtime"),
    params:
        key=pipeline.key(curves.CHECK),
    run:
        pipeline.run(curves.CHECK, wildcards, threads)


rule cross_validate:
    """Estimate how well the fit predicts each observation when that is left out."""
    input:
        pipeline.inputs(loo.CHECK, *FITTED),
    output:
        FIT / loo.TOTALS,
        FIT / loo.POINTWISE,
        FIT / loo.CHECK.details,
    log:
        pipeline.log(loo.CHECK),
    benchmark:
        pipeline.benchmark(loo.CHECK)
    priority: loo.CHECK.priority
    threads: pipeline.threads(loo.CHECK)
    resources:
        mem_mb=pipeline.resource(loo.CHECK, "mem_mb"),
        runtime=pipeline.resource(loo.CHECK, "runtime"),
    params:
        key=pipeline.key(loo.CHECK),
    run:
        pipeline.run(loo.CHECK, wildcards, threads)


rule check_sensitivity:
    """Weigh the priors against the data."""
    input:
        pipeline.inputs(sensitivity.CHECK, *FITTED),
    output:
        FIT / sensitivity.TABLE,
        FIT / sensitivity.CHECK.details,
    log:
        pipeline.log(sensitivity.CHECK),
    benchmark:
        pipeline.benchmark(sensitivity.CHECK)
    priority: sensitivity.CHECK.priority
    threads: pipeline.threads(sensitivity.CHECK)
    resources:
        mem_mb=pipeline.resource(sensitivity.CHECK, "mem_mb"),
        runtime=pipeline.resource(sensitivity.CHECK, "runtime"),
    params:
        key=pipeline.key(sensitivity.CHECK),
    run:
        pipeline.run(sensitivity.CHECK, wildcards, threads)


rule check_recovery:
    """Fit one dataset that is simulated from known parameters."""
    input:
        pipeline.inputs(recovery.CHECK, *FITTED),
    output:
        FIT / recovery.TABLE,
        FIT / recovery.CHECK.details,
    log:
        pipeline.log(recovery.CHECK),
    benchmark:
        pipeline.benchmark(recovery.CHECK)
    priority: recovery.CHECK.priority
    threads: pipeline.threads(recovery.CHECK)
    resources:
        mem_mb=pipeline.resource(recovery.CHECK, "mem_mb"),
        runtime=pipeline.resource(recovery.CHECK, "runtime"),
    params:
        key=pipeline.key(recovery.CHECK),
    run:
        pipeline.run(recovery.CHECK, wildcards, threads)


rule simulate_calibration:
    """Simulate some of a calibration's datasets from the priors, and fit each."""
    input:
        pipeline.inputs(calibration.SIMULATE, *BOUND, MODEL / files.BUILD),
    output:
        FIT / calibration.BATCH,
    log:
        pipeline.log(calibration.SIMULATE, "{model}+{dataset}+{part}"),
    benchmark:
        pipeline.benchmark(calibration.SIMULATE, "{model}+{dataset}+{part}")
    priority: calibration.SIMULATE.priority
    threads: pipeline.threads(calibration.SIMULATE)
    resources:
        mem_mb=pipeline.resource(calibration.SIMULATE, "mem_mb"),
        runtime=pipeline.resource(calibration.SIMULATE, "runtime"),
    params:
        key=pipeline.key(calibration.SIMULATE),
    run:
        pipeline.run(calibration.SIMULATE, wildcards, threads)


rule check_calibration:
    """Judge whether the true values rank uniformly in all those fits."""
    input:
        pipeline.inputs(calibration.CHECK, *BOUND),
    output:
        FIT / calibration.VERDICT,
        FIT / calibration.CHECK.details,
    log:
        pipeline.log(calibration.CHECK),
    benchmark:
        pipeline.benchmark(calibration.CHECK)
    priority: calibration.CHECK.priority
    threads: pipeline.threads(calibration.CHECK)
    resources:
        mem_mb=pipeline.resource(calibration.CHECK, "mem_mb"),
        runtime=pipeline.resource(calibration.CHECK, "runtime"),
    params:
        key=pipeline.key(calibration.CHECK),
    run:
        pipeline.run(calibration.CHECK, wildcards, threads)


rule maximise_likelihood:
    """Find what the data say without the priors."""
    input:
        pipeline.inputs(mle.CHECK, *FITTED),
    output:
        FIT / mle.TABLE,
        FIT / mle.CHECK.details,
    log:
        pipeline.log(mle.CHECK),
    benchmark:
        pipeline.benchmark(mle.CHECK)
    priority: mle.CHECK.priority
    threads: pipeline.threads(mle.CHECK)
    resources:
        mem_mb=pipeline.resource(mle.CHECK, "mem_mb"),
        runtime=pipeline.resource(mle.CHECK, "runtime"),
    params:
        key=pipeline.key(mle.CHECK),
    run:
        pipeline.run(mle.CHECK, wildcards, threads)


rule predict_new_data:
    """Predict the datasets under the model's `predict`, each into a table of its own."""
    input:
        pipeline.inputs(predict.CHECK, *FITTED),
    output:
        FIT / predict.CHECK.details,
    log:
        pipeline.log(predict.CHECK),
    benchmark:
        pipeline.benchmark(predict.CHECK)
    priority: predict.CHECK.priority
    threads: pipeline.threads(predict.CHECK)
    resources:
        mem_mb=pipeline.resource(predict.CHECK, "mem_mb"),
        runtime=pipeline.resource(predict.CHECK, "runtime"),
    params:
        key=pipeline.key(predict.CHECK),
    run:
        pipeline.run(predict.CHECK, wildcards, threads)


rule compare_models:
    """Rank a dataset's models by their cross-validation."""
    input:
        pipeline.inputs(compare.CHECK),
    output:
        COMPARISON / files.SECTIONS,
        COMPARISON / compare.CHECK.details,
    log:
        pipeline.log(compare.CHECK, "{dataset}"),
    benchmark:
        pipeline.benchmark(compare.CHECK, "{dataset}")
    priority: compare.CHECK.priority
    threads: pipeline.threads(compare.CHECK)
    resources:
        mem_mb=pipeline.resource(compare.CHECK, "mem_mb"),
        runtime=pipeline.resource(compare.CHECK, "runtime"),
    params:
        key=pipeline.key(compare.CHECK),
    run:
        pipeline.run(compare.CHECK, wildcards, threads)
