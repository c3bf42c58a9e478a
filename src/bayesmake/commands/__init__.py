"""Each subcommand of `bayesmake` has a module here."""
