"""A model's tables: building them, and their form for compiled code."""
