"""Each check has a folder, in which `__init__.py` declares it, `step.py` computes it and `section.py` shows it."""
