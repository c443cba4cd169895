"""Tokens, what they permit, and the audit log.

`tokens` makes a secret and stores its hash. At each request, `authentication` turns the secret into
a `callers.Caller`, whose role and name patterns the routes and features check. Each change calls
`audit.record` in its own transaction.
"""
