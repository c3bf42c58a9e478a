"""Turns a regression formula into a Stan program and its data."""
