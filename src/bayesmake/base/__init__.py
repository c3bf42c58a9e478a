"""What every layer uses: errors, paths, draws, stored results and wording."""
