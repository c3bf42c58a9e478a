"""Defines the study's YAML: its schema, defaults, messages and reference."""
