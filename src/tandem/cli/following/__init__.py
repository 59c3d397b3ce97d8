"""`tandem follow` and its subcommands."""
