"""Boxing the leader in a user's footage, for `follow train --leader-photos`."""
