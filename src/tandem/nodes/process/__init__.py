"""Starting, spinning and ending the processes that nodes run in."""
