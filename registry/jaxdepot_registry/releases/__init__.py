"""What steers the fleet: promotions, rollbacks, yanks and halts.

A `promotion`, a `rollback` or a `yank` locks its programs, checks the request, changes the catalog
and returns an `Outcome`, with what `warnings` and `results` find for the channels' robots.
`operations` runs one in a transaction, which for a preview it rolls back, so a preview cannot
differ from the deed. `halting` ends a rollout by itself when reports of failures arrive.
"""
