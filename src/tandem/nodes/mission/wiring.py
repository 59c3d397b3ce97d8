"""What the nodes of a mission agree on: how a step is passed around.

`/step` carries the step's number. A robot's `observation` and `action` are each a KeyValue, of that
number and a name from the model. All three are latched. So is a planner's `policy_id`: a KeyValue
of SOLVED or "file", and a digest of the team policy that it has its part from.
"""

STEP = "/step"
SOLVED = "solved"
TRUTH = "/truth"
"""From a simulator, latched: the judge's `Truth` as JSON in a String."""
