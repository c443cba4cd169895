"""What a replica tells its operators.

`serve` sets `logs` up once, and every part then writes to its `log`. Routes and features count what
they do in `metrics`, which `GET /metrics` renders for Prometheus.
"""
