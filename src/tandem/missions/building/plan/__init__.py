"""The Dec-POMDP of a building, whose actions take time, and a team policy for it."""
