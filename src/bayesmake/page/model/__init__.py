"""Shows a model to a reader, as notation, diagram and program."""
