"""Puts the sections of every fit together as one page."""
