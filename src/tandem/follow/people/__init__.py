"""Following a person: finding people, knowing which one was chosen, and how far away they are."""
