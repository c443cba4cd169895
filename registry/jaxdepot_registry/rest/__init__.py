"""The REST API, with one module for each group of routes.

A route names the role that it needs, parses its request, calls one function of a feature, and
returns the result. `openapi` and the examples describe each route for `/docs`.
"""
