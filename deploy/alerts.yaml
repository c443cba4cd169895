# Example rules for Prometheus. Scrape each replica's /metrics as the job "jaxdepot", with a pull
# token: without one, the page leaves out the rollouts.
groups:
  - name: jaxdepot
    rules:
      - alert: JaxdepotDown
        expr: absent(up{job="jaxdepot"} == 1)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No replica answers. Robots boot from their caches, or compile.

      - alert: JaxdepotDependencyDown
        expr: sum by (code) (rate(jaxdepot_refusals_total{code=~"database_unavailable|storage_unavailable"}[2m])) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Requests fail with {{ $labels.code }}. The log has the cause."

      - alert: JaxdepotInternalErrors
        expr: sum(rate(jaxdepot_requests_total{status="500"}[15m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: A request hit a bug. The log has its traceback, under the event "failed".

      - alert: JaxdepotOverloaded
        expr: sum(rate(jaxdepot_requests_total{status="429"}[5m])) / sum(rate(jaxdepot_requests_total[5m])) > 0.05
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Over 5% of requests are turned away. Add replicas.

      - alert: JaxdepotSlowResolves
        expr: histogram_quantile(0.99, sum by (le) (rate(jaxdepot_request_seconds_bucket{route="resolve"}[5m]))) > 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: The slowest 1% of resolves take over a second.

      - alert: JaxdepotDamagedArtifacts
        expr: sum(rate(jaxdepot_queries_total{cause="damaged"}[30m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: Robots ask for an artifact whose blob is damaged. Run `jaxdepot fsck`.

      - alert: JaxdepotRobotsMiss
        expr: sum(rate(jaxdepot_loads_total{cause!="none"}[1h])) / sum(rate(jaxdepot_loads_total[1h])) > 0.1
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: Over 10% of loads miss. `jaxdepot fleet` says why, and what CI must build.

      - alert: JaxdepotLoadsFail
        expr: sum(rate(jaxdepot_loads_total{source="failed"}[15m])) > 0
        labels: { severity: page }
        annotations:
          summary: A robot rejected a program, or could not load it at all. See `jaxdepot fleet`.

      - alert: JaxdepotRolloutWorse
        expr: max by (program, channel) (jaxdepot_rollout_worse) == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "The staged version fares worse: jaxdepot rollback {{ $labels.program }} --channel {{ $labels.channel }}"

      - alert: JaxdepotRolloutHalted
        expr: max by (program, channel) (jaxdepot_rollout_halted) == 1
        labels: { severity: ticket }
        annotations:
          summary: "Too many robots failed, so the rollout was ended: jaxdepot fleet {{ $labels.program }}"

      - alert: JaxdepotRolloutsUnwatched
        expr: absent(jaxdepot_rollouts)
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: The scrape has no token, so rollouts cannot raise an alert.
