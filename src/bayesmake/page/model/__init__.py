"""A model as a reader sees it: notation, diagram and program."""
