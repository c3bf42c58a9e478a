"""One folder for each check. Its `__init__.py` declares it, `step.py` computes it and `section.py` shows it."""
