"""`tandem plan` and its subcommands."""
