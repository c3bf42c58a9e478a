"""Holds what the checks that simulate or predict data have in common."""
