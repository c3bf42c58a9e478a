"""Samples, and runs a derived program at given draws."""
