"""Holds what more than one check uses."""
