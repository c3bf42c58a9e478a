"""Reads a file into named values, and binds named values to a program's data block."""
