"""Defines what a step is, and the steps that lead from a program and a data file to a fit."""
