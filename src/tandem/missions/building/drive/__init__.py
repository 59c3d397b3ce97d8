"""`drive: tandem`: routes on the map, shared among the robots and followed by each."""
