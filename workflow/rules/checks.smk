# A rule for each folder in bayesmake/checks/.
from bayesmake.checks import calibration, compare, curves, diagnose, effects, explore, hypotheses, loo, mle, plots, ppc
from bayesmake.checks import predict, prior, recovery, sensitivity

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
    threads: pipeline.threads(explore.CHECK)
    resources:
        **pipeline.resources(explore.CHECK),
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
    threads: pipeline.threads(diagnose.CHECK)
    resources:
        **pipeline.resources(diagnose.CHECK),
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
    threads: pipeline.threads(prior.CHECK)
    resources:
        **pipeline.resources(prior.CHECK),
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
    threads: pipeline.threads(ppc.CHECK)
    resources:
        **pipeline.resources(ppc.CHECK),
    params:
        key=pipeline.key(ppc.CHECK),
    run:
        pipeline.run(ppc.CHECK, wildcards, threads)


rule estimate_effects:
    """Find how much each predictor changes the outcome, in the outcome's own units."""
    input:
        pipeline.inputs(effects.CHECK, *FITTED),
    output:
        FIT / effects.TABLE,
        FIT / effects.CHECK.details,
    log:
        pipeline.log(effects.CHECK),
    benchmark:
        pipeline.benchmark(effects.CHECK)
    threads: pipeline.threads(effects.CHECK)
    resources:
        **pipeline.resources(effects.CHECK),
    params:
        key=pipeline.key(effects.CHECK),
    run:
        pipeline.run(effects.CHECK, wildcards, threads)


rule weigh_hypotheses:
    """Find the posterior probability of each hypothesis."""
    input:
        pipeline.inputs(hypotheses.CHECK, *FITTED),
    output:
        FIT / hypotheses.TABLE,
        FIT / hypotheses.CHECK.details,
    log:
        pipeline.log(hypotheses.CHECK),
    benchmark:
        pipeline.benchmark(hypotheses.CHECK)
    threads: pipeline.threads(hypotheses.CHECK)
    resources:
        **pipeline.resources(hypotheses.CHECK),
    params:
        key=pipeline.key(hypotheses.CHECK),
    run:
        pipeline.run(hypotheses.CHECK, wildcards, threads)


rule plot_quantities:
    """Summarise vectors of the program along a data variable."""
    input:
        pipeline.inputs(plots.CHECK, *FITTED),
    output:
        FIT / plots.CHECK.details,
    log:
        pipeline.log(plots.CHECK),
    benchmark:
        pipeline.benchmark(plots.CHECK)
    threads: pipeline.threads(plots.CHECK)
    resources:
        **pipeline.resources(plots.CHECK),
    params:
        key=pipeline.key(plots.CHECK),
    run:
        pipeline.run(plots.CHECK, wildcards, threads)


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
    threads: pipeline.threads(curves.CHECK)
    resources:
        **pipeline.resources(curves.CHECK),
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
    threads: pipeline.threads(loo.CHECK)
    resources:
        **pipeline.resources(loo.CHECK),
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
    threads: pipeline.threads(sensitivity.CHECK)
    resources:
        **pipeline.resources(sensitivity.CHECK),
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
    threads: pipeline.threads(recovery.CHECK)
    resources:
        **pipeline.resources(recovery.CHECK),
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
    threads: pipeline.threads(calibration.SIMULATE)
    resources:
        **pipeline.resources(calibration.SIMULATE),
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
    threads: pipeline.threads(calibration.CHECK)
    resources:
        **pipeline.resources(calibration.CHECK),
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
    threads: pipeline.threads(mle.CHECK)
    resources:
        **pipeline.resources(mle.CHECK),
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
    threads: pipeline.threads(predict.CHECK)
    resources:
        **pipeline.resources(predict.CHECK),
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
    threads: pipeline.threads(compare.CHECK)
    resources:
        **pipeline.resources(compare.CHECK),
    params:
        key=pipeline.key(compare.CHECK),
    run:
        pipeline.run(compare.CHECK, wildcards, threads)
