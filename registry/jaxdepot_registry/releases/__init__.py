"""What an operator does to steer the fleet: promote, roll back and yank.

Each of the `operations` locks the program, checks the request against the catalog, and a promotion
also against what the fleet needs. It then moves a channel or marks a version, and writes the audit
log.
"""
