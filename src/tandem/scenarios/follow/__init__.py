"""A follow scenario: its keys, what they resolve to, and its nodes."""
