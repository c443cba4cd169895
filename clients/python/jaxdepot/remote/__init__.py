"""HTTP: the `registry`'s API and `blobs`, over one `transport`, within `timeouts`."""
