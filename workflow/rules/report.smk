# From stored numbers to the page. After a failed job, the run's last act is to do these all the same.
from bayesmake.page.steps import NOTEBOOK, PRESENT, REPORT


rule present_fit:
    """Turn the results of a fit's checks into sentences, tables and figures."""
    input:
        pipeline.inputs(PRESENT, FIT / diagnose.SUMMARY),
    output:
        FIT / files.SECTIONS,
        FIT / PRESENT.details,
    log:
        pipeline.log(PRESENT),
    benchmark:
        pipeline.benchmark(PRESENT)
    threads: pipeline.threads(PRESENT)
    resources:
        **pipeline.resources(PRESENT),
    params:
        key=pipeline.key(PRESENT),
    run:
        pipeline.run(PRESENT, wildcards, threads)


rule run_notebook:
    """Run one of the user's notebooks, once every fit is checked."""
    input:
        pipeline.inputs(NOTEBOOK),
    output:
        OWN_NOTEBOOK / "{part}.ipynb",
        OWN_NOTEBOOK / files.SECTIONS,
    log:
        pipeline.log(NOTEBOOK, "{part}"),
    benchmark:
        pipeline.benchmark(NOTEBOOK, "{part}")
    threads: pipeline.threads(NOTEBOOK)
    resources:
        **pipeline.resources(NOTEBOOK),
    params:
        key=pipeline.key(NOTEBOOK),
    run:
        pipeline.run(NOTEBOOK, wildcards, threads)


rule render_report:
    """Put every fit, comparison and notebook on one page."""
    input:
        pipeline.inputs(REPORT),
    output:
        report(RESULTS / files.REPORT_PAGE, category="Report", labels={"file": files.REPORT_PAGE}),
        RESULTS / files.REPORT_NOTEBOOK,
        RESULTS / REPORT.details,
    log:
        pipeline.log(REPORT, "study"),
    benchmark:
        pipeline.benchmark(REPORT, "study")
    threads: pipeline.threads(REPORT)
    resources:
        **pipeline.resources(REPORT),
    params:
        key=pipeline.key(REPORT),
    run:
        pipeline.run(REPORT, wildcards, threads)
