"""Provides the blocks, figures and numbers that a section of the report is made of."""
