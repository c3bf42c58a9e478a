"""The steps from a program and a data file to a fit, and what any step is."""
