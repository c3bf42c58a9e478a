"""Downloads Stan and its compiler, builds programs, and keeps the executables."""
