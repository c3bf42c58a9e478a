"""Finds the files that are shipped with the package. A study's Snakefile imports this."""

from pathlib import Path


def shipped(relative: str) -> Path:
    """A file from the repository's top level, which a wheel carries inside the package."""
    package = Path(__file__).parent
    in_wheel = package / "_shipped"
    return (in_wheel if in_wheel.is_dir() else package.parents[1]) / relative
