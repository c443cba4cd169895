"""Libraries count as `requirements` beside the key: their `packages`, and their `state`."""
