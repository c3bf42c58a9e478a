"""Decides what must run, and runs it under Snakemake."""
