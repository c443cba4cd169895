"""What every route shares, in the REST API and on the web pages.

A request passes `header_limit`, is named by `request_log`, and is admitted by `capacity`. Its route
reads it with `requests` and `parameters`, does blocking work on `capacity`'s threads, and answers
with `responses`. `problems` turns each error into a problem document.
"""
