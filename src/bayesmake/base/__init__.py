"""Every layer uses these: errors, paths, draws, stored results and wording."""
