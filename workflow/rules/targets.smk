# What can be asked for: these names, or the path of any result.


rule convert:
    """Read every dataset."""
    input:
        pipeline.target("convert", CONVERT),
    localrule: True


rule compile:
    """Build every model."""
    input:
        pipeline.target("compile", COMPILE),
    localrule: True


rule sample:
    """Sample every fit."""
    input:
        pipeline.target("sample", SAMPLE),
    localrule: True


rule diagnose:
    """Summarise and judge every fit."""
    input:
        pipeline.target("diagnose", diagnose.CHECK),
    localrule: True


rule ppc:
    """Run the posterior predictive checks."""
    input:
        pipeline.target("ppc", ppc.CHECK),
    localrule: True


rule compare:
    """Cross-validate, and rank the models of each dataset."""
    input:
        pipeline.target("compare", loo.CHECK, compare.CHECK),
    localrule: True


rule report:
    """Write the report, and all that it shows."""
    input:
        pipeline.target("report", REPORT),
    localrule: True


rule result_file:
    """Stand for a figure, a table or another file whose name is known only once its step has run."""
    input:
        pipeline.makers,
    output:
        report(RESULTS / "{file}", category="Results", labels={"file": "{file}"}),
    wildcard_constraints:
        # A name in brackets stands for a job that the study does not have.
        file=r"[^(].*",
    retries: 0
    localrule: True
