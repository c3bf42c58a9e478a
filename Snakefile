from bayesmake.layout import shipped


include: shipped("workflow/rules/study.smk")


# Rules of your own may go here: they can write a dataset's file, or read anything in results/.
rule all:
    default_target: True
    input:
        pipeline.everything,
